//! Typed ids. Each is checked when parsed, so any of them is safe as a file name or in a URL.

use std::{fmt, str::FromStr};

use sha2::{Digest as _, Sha256};

use crate::{Code, Error, Result, text::travels_as_text};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident, $what:literal, $form:literal, $valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self> {
                let valid: fn(&str) -> bool = $valid;
                if valid(text) {
                    return Ok(Self(text.to_owned()));
                }
                let detail = format!("{:?} is not {}", text.chars().take(80).collect::<String>(), $what);
                Err(Error::new(Code::InvalidRequest, detail, concat!("Use ", $form, ".")))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }

        travels_as_text!($name);
    };
}

macro_rules! random_id {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        id!($(#[$doc])* $name, $what, "its 16 hexadecimal digits", |text| text.len() == 16 && is_hex(text));

        impl From<[u8; 8]> for $name {
            fn from(random: [u8; 8]) -> Self {
                Self(hex::encode(random))
            }
        }
    };
}

random_id!(JobId, "a job id");
random_id!(BuildId, "a build id");
random_id!(CommentId, "a comment id");
random_id!(GrantId, "a grant id");
random_id!(MirrorId, "a mirror id");
random_id!(TurnId, "a turn id");
random_id!(WebhookId, "a webhook id");
random_id!(
    /// One worker's hold on one build.
    LeaseId,
    "a lease id"
);
random_id!(
    /// Names a token without being able to act as it.
    TokenId,
    "a token id"
);

id!(
    ProjectName,
    "a project name",
    "1 to 64 letters, digits, '.', '_' or '-', starting with a letter or digit",
    |text| {
        text.len() <= 64
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
    }
);

id!(
    /// A platform's own id for one of its end users.
    OwnerId,
    "an end user's id",
    "1 to 100 letters, digits or any of ._-@+:|, starting with a letter or digit",
    |text| {
        text.len() <= 100
            && text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@+:|".contains(&byte))
    }
);

id!(
    /// A git object's id, SHA-1 or SHA-256. A snapshot's id is its commit's.
    ObjectId,
    "a full git object id",
    "all of its 40 or 64 lower-case hexadecimal digits",
    |text| matches!(text.len(), 40 | 64) && is_hex(text)
);

id!(
    /// A SHA-256 hash.
    Digest,
    "a SHA-256 hash",
    "its 64 lower-case hexadecimal digits",
    |text| text.len() == 64 && is_hex(text)
);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Sha256::new_with_prefix(bytes).into()
    }

    /// The hash of a value's JSON form, for cache keys.
    pub fn of_json(value: &impl serde::Serialize) -> Self {
        Self::of(serde_json::to_vec(value).expect("cache keys have string map keys"))
    }
}

impl From<Sha256> for Digest {
    fn from(hasher: Sha256) -> Self {
        Self(hex::encode(hasher.finalize()))
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_name_cannot_leave_a_folder_or_pass_for_an_option() {
        for bad in ["", ".", "..", "a/b", "-x", "a b", "é", &"a".repeat(65)] {
            assert!(bad.parse::<ProjectName>().is_err(), "{bad:?}");
        }
        assert!("My-app_2.0".parse::<ProjectName>().is_ok());
    }

    #[test]
    fn a_digest_is_sha256() {
        assert_eq!(
            Digest::of("abc").as_str(),
            "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        );
    }
}
