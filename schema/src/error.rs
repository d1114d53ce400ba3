//! The one error shape that reaches REST, the pages and the CLI: a kind, a cause and what to do next.

use std::{fmt, io, iter};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::violation::Violation;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Error {
    pub code: Code,
    /// What went wrong.
    pub detail: String,
    /// What to do next.
    pub hint: String,
    /// Every reason for a `policy_violation`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub violations: Vec<Violation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    MalformedRequest,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    RequestTimeout,
    TooLarge,
    TooManyRequests,
    UnsupportedMediaType,
    UnknownHost,

    AlreadyExists,
    BuildsFailed,
    BuildsPending,
    HashMismatch,
    InUse,
    LeaseLost,
    NoPreview,
    StaleSnapshot,
    TargetBusy,
    TargetChanged,
    TargetDirty,
    WrongStage,

    EditMismatch,
    EmptyChange,
    InvalidConfig,
    InvalidRepository,
    InvalidRequest,
    LimitReached,
    PolicyViolation,
    QuotaExceeded,
    Unsupported,
    WrongConfirmation,

    Internal,
    NoSandbox,
    Unavailable,
    StorageFull,
    StorageUnavailable,
}

impl Code {
    pub fn http_status(self) -> u16 {
        use Code::*;
        match self {
            MalformedRequest => 400,
            Unauthenticated => 401,
            Forbidden => 403,
            NotFound => 404,
            MethodNotAllowed => 405,
            RequestTimeout => 408,
            AlreadyExists | BuildsFailed | BuildsPending | HashMismatch | InUse | LeaseLost | NoPreview
            | StaleSnapshot | TargetBusy | TargetChanged | TargetDirty | WrongStage => 409,
            TooLarge => 413,
            UnsupportedMediaType => 415,
            UnknownHost => 421,
            EditMismatch | EmptyChange | InvalidConfig | InvalidRepository | InvalidRequest
            | LimitReached | PolicyViolation | QuotaExceeded | Unsupported | WrongConfirmation => 422,
            TooManyRequests => 429,
            Internal => 500,
            NoSandbox | Unavailable | StorageUnavailable => 503,
            StorageFull => 507,
        }
    }
}

impl Error {
    pub fn new(code: Code, detail: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { code, detail: detail.into(), hint: hint.into(), violations: Vec::new() }
    }

    /// A fault of the machine or of Anteroom. Its detail may name host paths, so only admins see it.
    pub fn internal(detail: impl Into<String>) -> Self {
        Self::new(
            Code::Internal,
            detail,
            "Try again. If it repeats, run `anteroom doctor` and read the daemon's log.",
        )
    }

    pub fn storage_full(detail: impl Into<String>) -> Self {
        Self::new(
            Code::StorageFull,
            detail,
            "Free some disk space, then try again. Nothing acknowledged was lost.",
        )
    }

    pub fn database_away() -> Self {
        let hint = "Try again shortly: the daemon reconnects by itself. Nothing acknowledged was lost.";
        Self::new(Code::StorageUnavailable, "the daemon cannot reach its database", hint)
    }

    /// Whether the machine or the target is at fault, and not the request, so that trying again may help.
    pub fn is_fault(&self) -> bool {
        self.code.http_status() >= 500 || self.code == Code::InvalidRepository
    }

    /// For a job whose creation did not finish.
    pub fn no_snapshot() -> Self {
        Self::new(
            Code::WrongStage,
            "the job has no snapshot: its notice says why",
            "Discard it and start a new one.",
        )
    }

    /// For a stored snapshot that fails validation.
    pub fn invalid_snapshot(violations: Vec<Violation>) -> Self {
        Self { hint: "Send a patch that mends each path listed.".into(), ..violations.into() }
    }
}

impl From<Vec<Violation>> for Error {
    fn from(violations: Vec<Violation>) -> Self {
        let detail = match violations.as_slice() {
            [only] => format!("the gate refused the change: {only}"),
            all => format!("the gate refused the change for {} reasons", all.len()),
        };
        let hint = "Nothing was stored. Fix or leave out each path listed, then send the change again.";
        Self { violations, ..Self::new(Code::PolicyViolation, detail, hint) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.detail)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] as an RFC 9457 problem.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub r#type: String,
    pub title: String,
    pub status: u16,
    #[serde(flatten)]
    pub error: Error,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let code = error.code;
        let title = code.to_string().replace('_', " ");
        Self { r#type: format!("urn:anteroom:problem:{code}"), title, status: code.http_status(), error }
    }
}

/// Turns a library's failure into an [`Error`] that says what was being done.
pub trait Context<T> {
    /// `action` completes "could not …".
    fn context(self, action: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> Context<T> for Result<T, E> {
    fn context(self, action: impl fmt::Display) -> Result<T> {
        self.map_err(|failure| {
            let failure: Box<dyn std::error::Error> = failure.into();
            let mut detail = format!("could not {action}");
            let mut disk_full = false;
            for cause in iter::successors(Some(&*failure), |cause| cause.source()) {
                let kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
                disk_full |= matches!(kind, Some(io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded));
                let cause = cause.to_string();
                if !detail.contains(&cause) {
                    detail = format!("{detail}: {cause}");
                }
            }
            if disk_full { Error::storage_full(detail) } else { Error::internal(detail) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_is_told_apart_from_other_faults() {
        let full = Err::<(), _>(io::Error::from(io::ErrorKind::StorageFull)).context("write").unwrap_err();
        assert_eq!(full.code, Code::StorageFull);
        let other = Err::<(), _>(io::Error::other("odd")).context("write").unwrap_err();
        assert_eq!((other.code, other.detail.as_str()), (Code::Internal, "could not write: odd"));
    }
}
