//! One reason why the gate refuses a change.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Violation {
    /// The path as the author gave it; empty when the reason concerns the whole change.
    pub path: String,
    pub code: ViolationCode,
    /// The reason and its remedy.
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ViolationCode {
    InvalidPath,
    OutsideScope,
    Hidden,
    Protected,
    NotWritable,
    Symlink,
    Submodule,
    Executable,
    NameClash,
    Collision,
    PrivateKey,
    PathTooLong,
    FileTooLarge,
    DataUrlTooLarge,
    TooManyFiles,
    TreeTooLarge,
    ConflictMarkers,
    Structure,
    Package,
}

impl Violation {
    pub fn new(path: impl fmt::Display, code: ViolationCode, message: impl Into<String>) -> Self {
        Self { path: path.to_string(), code, message: message.into() }
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.as_str() {
            "" => f.write_str(&self.message),
            path => write!(f, "{path}: {}", self.message),
        }
    }
}
