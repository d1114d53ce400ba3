//! Everything that a sandbox is given. What is not named here, it does not have.

use std::{collections::BTreeMap, path::PathBuf};

use anteroom_schema::limits::Limits;
use serde::{Deserialize, Serialize};

/// The writable folder that [`Files`](super::Files) reaches from outside.
pub const WORK: &str = "/work";
/// The workload's home folder, writable and empty.
pub const HOME: &str = "/home/sandbox";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Spec {
    pub limits: Limits,
    /// Made in order. Missing mount points are created, except inside a read-only mount.
    pub mounts: Vec<Mount>,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    /// The working folder. It must exist by the time the command starts.
    pub folder: PathBuf,
    /// The program, absolute or on `env`'s `PATH`, and its arguments.
    pub command: Vec<String>,
    pub priority: Priority,
    /// A port on the sandbox's own loopback, whose listener is handed out.
    pub listen: Option<u16>,
    /// Whether to hand out a [`Dialer`](super::Dialer), which reaches what listens inside.
    pub dial: bool,
    pub console: Console,
}

/// What the command has as its standard streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Console {
    /// Output and errors share one pipe.
    #[default]
    Log,
    /// Errors have a pipe of their own, and the command may open ptys.
    Pipes,
    /// A pty of the sandbox's own, which is its controlling terminal. It may open more.
    Terminal,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Mount {
    /// A file or folder of the host. Everyone must be allowed to read it, though not its ancestors.
    ReadOnly { host: PathBuf, at: PathBuf },
    /// An empty folder that counts against the written limit.
    Writable { at: PathBuf },
    /// A symbolic link.
    Link { at: PathBuf, to: PathBuf },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Priority {
    #[default]
    Normal,
    Low,
    /// Low only where it can be raised again, which takes a cgroup.
    LowUntilRaised,
}
