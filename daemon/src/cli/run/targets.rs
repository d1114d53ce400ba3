//! Every folder in which a target has files or history, so that a run can close them all.

use std::{
    ffi::OsStr,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

/// The target, its common git folder and each worktree of that. Git itself would not answer for another user's.
pub fn folders(target: PathBuf) -> Vec<PathBuf> {
    let dot_git = target.join(".git");
    let own = named_in(&dot_git).or(dot_git.canonicalize().ok()).unwrap_or_else(|| target.clone());
    let common = named_in(&own.join("commondir")).unwrap_or(own);
    let linked = fs::read_dir(common.join("worktrees")).into_iter().flatten().flatten();
    let dot_gits = linked.filter_map(|entry| named_in(&entry.path().join("gitdir"))).chain([common.clone()]);
    let worktrees = dot_gits.filter(|it| it.ends_with(".git")).filter_map(|it| Some(it.parent()?.to_owned()));
    worktrees.chain([common, target]).collect()
}

/// Where one of git's pointer files leads.
fn named_in(file: &Path) -> Option<PathBuf> {
    let line = fs::read(file).ok()?;
    let path = line.trim_prefix(b"gitdir: ").trim_ascii_end();
    file.parent()?.join(OsStr::from_bytes(path)).canonicalize().ok()
}
