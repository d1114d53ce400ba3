//! Finds the repository and the branch that a path means, by asking git, which knows every layout.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anteroom_schema::{Code, Context, Error, Folder, Result};
use bstr::ByteSlice;

use super::{Config, MainCheckout, Repository, Target};
use crate::{Git, git, objects::Hash};

impl Target {
    /// `path` is a checkout, a folder inside one, or a bare repository.
    /// The default branch is the one that it has checked out.
    pub fn open(git: &Git, path: &Path, branch: Option<&str>) -> Result<Self> {
        let (repository, branch) = Repository::open(git, path, branch)?;
        Ok(Self::new(Arc::new(repository), branch))
    }
}

impl Repository {
    pub(super) fn open(git: &Git, path: &Path, branch: Option<&str>) -> Result<(Self, String)> {
        let not_a_repository = |why: &dyn std::fmt::Display| {
            let hint = "Give the path of a git repository that Anteroom may read. `git init` makes one.";
            invalid(format!("{} is not a git repository: {why}", path.display()), hint)
        };
        let opened = path.canonicalize().map_err(|why| not_a_repository(&why))?;
        let questions =
            "--path-format=absolute --git-common-dir --git-dir --show-object-format --is-inside-work-tree";
        let answer = git::attempt(git.command(&opened)?.arg("rev-parse").args(questions.split(' ')), b"")?;
        let [common, own, hash, inside] = Vec::from_iter(answer.stdout.lines())[..] else {
            return Err(not_a_repository(&answer.stderr.trim().as_bstr()));
        };
        let (common, own) = (canonical(common)?, canonical(own)?);
        let top = match inside {
            b"true" => {
                let top = git::run(git.command(&opened)?.args(["rev-parse", "--show-toplevel"]), b"")?;
                Some(canonical(top.strip_suffix(b"\n").unwrap_or(&top))?)
            }
            _ => None,
        };
        let root = match top.as_ref().and_then(|top| opened.strip_prefix(top).ok()) {
            Some(below) if !below.is_empty() => {
                Folder::TOP.join(below.as_os_str().as_bytes()).map_err(|why| not_a_repository(&why))?.into()
            }
            _ => Folder::TOP,
        };
        let in_git_folder = |folder: &Path| {
            let mut command = git.command(folder)?;
            command.arg("--git-dir=.");
            Ok(command)
        };
        let main_checkout = match &top {
            Some(top) if own == common => MainCheckout::At(top.clone()),
            _ => main_checkout(&common, &Config::read(in_git_folder(&common)?)?),
        };
        let branch = local_branch(&|| in_git_folder(&own), branch)?;
        let hash = if hash == b"sha256" { Hash::Sha256 } else { Hash::Sha1 };
        let path = top.unwrap_or(own);
        Ok((Self { git: git.clone(), url: None, path, common, main_checkout, hash, root }, branch))
    }
}

fn main_checkout(common: &Path, config: &Config) -> MainCheckout {
    let is_true =
        |value: &[u8]| ["true", "yes", "on", "1"].iter().any(|it| value.eq_ignore_ascii_case(it.as_bytes()));
    match (config.get("core.worktree"), common.parent()) {
        _ if config.get("core.bare").is_some_and(|value| is_true(value)) => MainCheckout::Bare,
        (Some(top), _) => MainCheckout::At(common.join(OsStr::from_bytes(top))),
        (None, Some(top)) if common.ends_with(".git") => MainCheckout::At(top.into()),
        (None, _) => MainCheckout::Unknown,
    }
}

fn local_branch(git: &dyn Fn() -> Result<Command>, wanted: Option<&str>) -> Result<String> {
    let head = git::ask(git()?.args(["symbolic-ref", "-q", "HEAD"]))?;
    let head = head.as_ref().and_then(|head| head.to_str().ok()?.strip_prefix("refs/heads/"));
    // A branch that is only another name for a second one is left out: it has no lock of its own.
    let format = "--format=%(if)%(symref)%(then)%(else)%(refname:lstrip=2)%(end)";
    let listing =
        git::run(git()?.args(["for-each-ref", "--sort=-committerdate", format, "refs/heads"]), b"")?;
    let branches = Vec::from_iter(listing.lines().flat_map(str::from_utf8).filter(|name| !name.is_empty()));
    choose_branch(&branches, head, wanted)
}

pub(super) fn choose_branch(branches: &[&str], head: Option<&str>, wanted: Option<&str>) -> Result<String> {
    let hint = match &branches[..branches.len().min(8)] {
        [] => "Check out the branch that changes should land on.".to_owned(),
        some => format!("Name the branch that changes should land on, such as: {}.", some.join(", ")),
    };
    let branch = match (wanted.map(|name| name.trim_prefix("refs/heads/")), head) {
        (Some(wanted), _) => wanted,
        // `git init --bare` points HEAD at `master`, whichever branch is pushed later.
        (None, Some(_)) if branches.len() == 1 => branches[0],
        (None, Some(head)) => head,
        (None, None) => {
            return Err(invalid("the repository's HEAD is detached: it is on no branch".into(), &hint));
        }
    };
    if branches.contains(&branch) || branches.is_empty() && head == Some(branch) {
        Ok(branch.to_owned())
    } else {
        Err(invalid(format!("the repository has no branch {branch:?}"), &hint))
    }
}

fn canonical(path: &[u8]) -> Result<PathBuf> {
    Path::new(OsStr::from_bytes(path)).canonicalize().context(format_args!("resolve {}", path.as_bstr()))
}

fn invalid(detail: String, hint: &str) -> Error {
    Error::new(Code::InvalidRepository, detail, hint)
}
