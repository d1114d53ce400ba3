//! Where a landing happens: the worktree that has the branch checked out, if any, and a git that runs none of
//! the user's programs there.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
};

use anteroom_schema::{Code, Error, Result};
use bstr::ByteSlice;

use crate::{
    Git, Target, git,
    target::{Config, MainCheckout},
};

/// Files that name a branch while HEAD is detached from it. `rebase --abort` would erase a landing.
const HOLDS_NAMED_BRANCH: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "rebase"),
    ("rebase-merge/update-refs", "rebase"),
    ("rebase-apply/head-name", "rebase"),
    ("BISECT_START", "bisect"),
];

/// Files that mean an unfinished operation on the branch that is checked out.
const HOLDS_CURRENT_BRANCH: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer", "cherry-pick or revert"),
    ("rebase-apply", "am"),
];

pub(super) struct Site {
    pub target: Target,
    pub worktree: Option<Worktree>,
    pub config: Config,
    git: Git,
}

#[derive(PartialEq)]
pub(super) struct Worktree {
    pub top: PathBuf,
    /// Its own git folder, with its HEAD and its index.
    pub own: PathBuf,
}

impl Site {
    pub fn survey(target: &Target) -> Result<Self> {
        let worktree = worktree_on_branch(target)?;
        let git = target.git().clone().run_by_owner_of(target.common())?;
        let config = Config::read(command(&git, target, worktree.as_ref())?)?;
        Ok(Self { target: target.clone(), worktree, git: git.with_config(config.disarmed()), config })
    }

    pub fn git(&self) -> Result<Command> {
        command(&self.git, &self.target, self.worktree.as_ref())
    }

    /// Who git runs as, if not the daemon's own user.
    pub fn user(&self) -> Option<(u32, u32)> {
        self.git.user
    }

    /// The repository's config names the signing program, so root runs it as the owner of that config.
    pub fn signing_git(&self) -> Result<Command> {
        let git = self.git.clone().run_as_operator().run_by_owner_of(self.target.common())?;
        command(&git, &self.target, self.worktree.as_ref())
    }

    /// The user may have switched branches, or begun a rebase, since the survey.
    pub fn confirm(&self) -> Result<()> {
        if worktree_on_branch(&self.target)? == self.worktree {
            return Ok(());
        }
        Err(busy("the branch was checked out or left during the landing".into(), "Approve again."))
    }
}

fn command(git: &Git, target: &Target, worktree: Option<&Worktree>) -> Result<Command> {
    let Some(Worktree { top, own }) = worktree else { return target.command(git) };
    let mut command = git.command(top)?;
    command.arg("--git-dir").arg(own).arg("--work-tree=.");
    Ok(command)
}

/// Reads the files that `git worktree list` reads, which saves a process and also tells of rebases.
fn worktree_on_branch(target: &Target) -> Result<Option<Worktree>> {
    let (branch, reference) = (target.branch(), target.reference());
    let linked = fs::read_dir(target.common().join("worktrees")).into_iter().flatten().flatten();
    let mut found = None;
    for own in [target.common().to_owned()].into_iter().chain(linked.map(|entry| entry.path())) {
        let names_branch = |file: &str| {
            let text = fs::read(own.join(file)).unwrap_or_default();
            text.lines().any(|line| line == branch.as_bytes() || line == reference.as_bytes())
        };
        let is_current = head_of(target, &own)?.is_some_and(|head| head == reference.as_bytes());
        let by_name = HOLDS_NAMED_BRANCH.iter().filter(|(file, _)| names_branch(file));
        let as_current =
            HOLDS_CURRENT_BRANCH.iter().filter(|(file, _)| is_current && own.join(file).exists());
        if let Some((_, operation)) = by_name.chain(as_current).next() {
            let detail = format!("a git {operation} is under way on {branch}");
            return Err(busy(detail, "Finish or abort it in the target's checkout, then approve again."));
        }
        if is_current
            && let Some(top) = top_of(target, &own)?
            && found.replace(Worktree { top, own }).is_some()
        {
            let detail = format!("{branch} is checked out in two worktrees");
            return Err(busy(detail, "Switch one of them to another branch, then approve again."));
        }
    }
    Ok(found)
}

/// The ref that a worktree has checked out.
fn head_of(target: &Target, own: &Path) -> Result<Option<Vec<u8>>> {
    let head = fs::read(own.join("HEAD")).unwrap_or_default();
    // A reftable repository has a placeholder in this file, and old set-ups have a link.
    if head.starts_with(b"ref: refs/heads/.invalid") || own.join("HEAD").is_symlink() {
        let head = git::ask(target.git().command(own)?.args(["--git-dir=.", "symbolic-ref", "-q", "HEAD"]))?;
        return Ok(head.map(Vec::from));
    }
    Ok(head.strip_prefix(b"ref:").map(|name| name.trim_ascii().into()))
}

/// `None` if there are no files to update: the repository is bare, or the user deleted the worktree.
fn top_of(target: &Target, own: &Path) -> Result<Option<PathBuf>> {
    if own != target.common() {
        let link = fs::read(own.join("gitdir")).unwrap_or_default();
        let link = own.join(OsStr::from_bytes(link.trim_ascii_end()));
        return Ok(link.parent().filter(|_| link.is_file()).map(PathBuf::from));
    }
    match target.main_checkout() {
        MainCheckout::At(top) => Ok(Some(top.clone())),
        MainCheckout::Bare => Ok(None),
        MainCheckout::Unknown => Err(Error::new(
            Code::InvalidRepository,
            "the branch is checked out in a folder that its git folder does not name",
            "Add the project by the path of that checkout.",
        )),
    }
}

pub(super) fn busy(detail: String, hint: &str) -> Error {
    Error::new(Code::TargetBusy, detail, hint)
}
