//! A toolchain: the programs that a recipe runs on, as the mounts and variables that give them to a sandbox.

mod host;
mod image;
mod templates;
mod unpack;

use std::{
    ffi::OsStr,
    path::{Component, Path, PathBuf},
    process::{Output, Stdio},
};

use anteroom_schema::{Code, Digest, Error, Result};
pub use host::names;
pub use templates::Templates;

use crate::{Environment, cache::InUse, sandbox::Mount};

#[derive(Debug)]
pub struct Toolchain {
    /// What a build records: the programs' versions, or the image.
    pub version: String,
    pub digest: Digest,
    pub mounts: Vec<Mount>,
    /// Has `PATH`.
    pub env: Environment,
    /// Each mount's size and time when the toolchain was found.
    stamps: Stamps,
    /// For an image.
    pub in_use: Option<InUse>,
}

type Stamps = Vec<Option<(u64, std::time::SystemTime)>>;

impl Toolchain {
    /// False once the host has upgraded or removed any part.
    pub fn is_current(&self) -> bool {
        stamps(&self.mounts) == self.stamps
    }
}

fn stamps(mounts: &[Mount]) -> Stamps {
    let stamp = |host: &PathBuf| host.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok();
    let stamp = |mount: &Mount| match mount {
        Mount::ReadOnly { host, .. } => Some(stamp(host)),
        _ => None,
    };
    mounts.iter().filter_map(stamp).collect()
}

/// The output of one of the operator's own programs.
pub async fn ask(command: &[impl AsRef<OsStr>], environment: &Environment) -> Result<String> {
    let output = run(command, environment).await?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy_owned(output.stdout));
    }
    let errors = String::from_utf8_lossy(&output.stderr);
    Err(failed(command[0].as_ref(), errors.lines().last().unwrap_or("it failed")))
}

pub fn is_installed(program: &str, environment: &Environment) -> bool {
    environment
        .get("PATH")
        .is_some_and(|path| std::env::split_paths(path).any(|at| at.join(program).is_file()))
}

/// Runs it where no project's config can steer it.
async fn run(command: &[impl AsRef<OsStr>], environment: &Environment) -> Result<Output> {
    let mut process = tokio::process::Command::new(&command[0]);
    process.args(&command[1..]).env_clear().envs(environment).current_dir("/");
    let output = process.stdin(Stdio::null()).kill_on_drop(true).output().await;
    output.map_err(|cause| failed(command[0].as_ref(), &cause.to_string()))
}

fn failed(program: &OsStr, cause: &str) -> Error {
    let detail = format!("the worker could not run `{}`: {cause}", program.display());
    Error::new(Code::Unavailable, detail, "Check that it runs in the worker's environment.")
}

/// Resolves `..` by name alone, for a path as a sandbox sees it.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            Component::CurDir => {}
            part => plain.push(part),
        }
    }
    plain
}
