//! Fills a sandbox before its command starts: the home folder with copies, and the worktree from a checkout.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anteroom_runner::{
    sandbox::Files,
    session::{Private, TREE},
};
use anteroom_schema::{Context, Result};

use super::credentials::{Credentials, Screen};
use crate::cli::output::note;

/// Without it, `git commit` and `git stash` would refuse.
const GIT_CONFIG: &str = "[user]\n\tname = Agent\n\temail = agent@sandbox.invalid\n";

pub fn home(
    files: &Files,
    room: u64,
    copies: &[(PathBuf, PathBuf)],
    private: &Private,
    credentials: &mut Credentials,
) -> Result<()> {
    let home = files.home()?;
    home.write(".gitconfig".as_ref(), GIT_CONFIG.as_bytes(), false)?;
    for (source, place) in copies {
        let is_wanted = |path: &Path| !private.closes(path);
        copy(&private.admit(source)?, &home, place, room, &is_wanted, &mut |path, content| {
            credentials.learn_file(&path.display().to_string(), content)
        })?;
    }
    Ok(())
}

pub fn worktree(files: &Files, checkout: &Path, layer: Option<&str>, screen: &mut Screen) -> Result<()> {
    copy(checkout, files, TREE.as_ref(), u64::MAX, &|_| true, &mut |_, content| screen.excuse(content))?;
    let excluded = layer.map(|folder| format!("{folder}/\n")).unwrap_or_default();
    files.write(&Path::new(TREE).join(".git/info/exclude"), excluded.as_bytes(), false)
}

/// Regular files only: a link could lead to anything of the operator's.
fn copy(
    from: &Path,
    files: &Files,
    to: &Path,
    room: u64,
    is_wanted: &dyn Fn(&Path) -> bool,
    seen: &mut dyn FnMut(&Path, &[u8]),
) -> Result<()> {
    let action = format!("copy {}", from.display());
    let metadata = from.symlink_metadata().context(&action)?;
    if metadata.is_dir() && is_wanted(from) {
        let names =
            fs::read_dir(from).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let names: io::Result<Vec<_>> = names;
        return names
            .context(&action)?
            .iter()
            .try_for_each(|name| copy(&from.join(name), files, &to.join(name), room, is_wanted, seen));
    }
    if !metadata.is_file() {
        note(format_args!("not copied: {} is a link, a special file or a private folder", from.display()));
        return Ok(());
    }
    let mut content = Vec::new();
    // One byte too many is enough for the sandbox to name its limit.
    File::open(from)
        .and_then(|file| file.take(room.saturating_add(1)).read_to_end(&mut content))
        .context(&action)?;
    files.write(to, &content, metadata.permissions().mode() & 0o100 != 0)?;
    seen(from, &content);
    Ok(())
}
