//! How a sandbox ended.

use anteroom_schema::{Code, Error, build::Usage, limits::Limits};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Exit {
    pub ending: Ending,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Code(i32),
    Signal(i32),
    /// Reaching a limit ends a sandbox even if its command would carry on.
    Limit(Limit),
    /// The worker asked for it.
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Limit {
    Memory,
    Tasks,
    Written,
}

impl Limit {
    pub fn error(self, limits: &Limits) -> Error {
        let (what, key, value) = match self {
            Self::Memory => ("memory", "sandbox_memory_bytes", limits.sandbox_memory_bytes),
            Self::Tasks => ("processes and threads", "sandbox_tasks", limits.sandbox_tasks),
            Self::Written => ("written files", "sandbox_written_bytes", limits.sandbox_written_bytes),
        };
        Error::new(
            Code::LimitReached,
            format!("the sandbox reached its limit on {what} (`limits.{key}` = {value})"),
            format!("Make the build need less, or ask an admin to raise `limits.{key}`."),
        )
    }
}
