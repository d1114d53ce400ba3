//! Lists what a worktree holds, less what `.gitignore` files and editors' habits say is no part of the change.
//! It reads no other file.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsStr,
    io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Context, Error, Folder, RepoPath, Result, violation::ViolationCode};
use cap_std::fs::{Dir, MetadataExt};
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{
    disk::{self, DRAFT_PREFIX, Disk, Identity, Stamp},
    receive::THEIRS,
};

/// What editors, agents and file managers write beside a file.
const TEMPORARY: &str = "*~ .*.sw[a-px] 4913 .#* \\#*# *.tmp *.tmp.[0-9]* *___jb_tmp___ *___jb_old___ *.crswap \
                         *.kate-swp .goutputstream-* .DS_Store";

const LARGEST_GITIGNORE: u64 = 256 << 10;
/// Of all `.gitignore` files together. Every scan compiles them, outside any sandbox's limits.
const PATTERN_BYTES: usize = 1 << 20;
/// Entries that are neither the job's nor ignored.
const MOST_UNTRACKED: usize = 200_000;

#[derive(Default)]
pub(super) struct Scan {
    pub found: BTreeMap<RepoPath, Found>,
    /// What no path can name, and why.
    pub misnamed: BTreeMap<PathBuf, String>,
    pub folders: Vec<(PathBuf, Identity)>,
}

pub(super) enum Found {
    File(Stamp),
    /// Why it cannot be synced.
    Other(String),
}

struct Walk<'a> {
    policy: &'a Policy,
    /// As in git, no pattern leaves these out.
    tracked: &'a BTreeSet<&'a [u8]>,
    /// From the top down to the folder at hand.
    rules: Vec<Gitignore>,
    pattern_bytes: usize,
    scan: Scan,
}

impl Scan {
    pub fn of(disk: &Disk, policy: &Policy, ignored: &[String], tracked: &BTreeSet<&[u8]>) -> Result<Self> {
        let drafts = format!("{DRAFT_PREFIX}*");
        let ignored = ignored.iter().chain([&drafts]).map(String::as_str);
        let rules = vec![rules(Path::new(""), TEMPORARY.split_whitespace().chain(ignored))];
        let mut walk = Walk { policy, tracked, rules, pattern_bytes: 0, scan: Self::default() };
        let walked = walk.folder(&disk.top, &Folder::TOP, false);
        // Checked last, so that an `rm -r` under way is less likely to be sent as deletions.
        if disk.top.dir_metadata().context("look at the worktree")?.nlink() == 0 {
            let detail = format!("{} has been removed", disk.path().display());
            return Err(Error::new(
                Code::InvalidRequest,
                detail,
                "The job keeps its snapshots. Check it out again.",
            ));
        }
        if walk.pattern_bytes > PATTERN_BYTES {
            let detail =
                format!("the worktree's .gitignore files have more than {PATTERN_BYTES} bytes in all");
            return Err(Error::new(
                Code::TooLarge,
                detail,
                "Shorten them, or ignore the folders that they are in.",
            ));
        }
        if walk.is_full() {
            let detail = format!("the worktree has more than {MOST_UNTRACKED} new files and folders");
            return Err(Error::new(Code::TooLarge, detail, "Add what is generated to .gitignore."));
        }
        walked.map(|()| walk.scan).context("list the worktree")
    }
}

impl Walk<'_> {
    fn folder(&mut self, handle: &Dir, folder: &Folder, is_ignored: bool) -> io::Result<()> {
        let here = folder.path().map_or(Path::new(""), on_disk);
        let names = handle.entries()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        self.scan.folders.push((here.into(), Identity::of(handle)?));
        let is_small =
            |size| if size <= LARGEST_GITIGNORE { Ok(()) } else { Err(io::ErrorKind::FileTooLarge.into()) };
        let (patterns, _) = disk::read(handle, ".gitignore".as_ref(), is_small).ok().unzip();
        let patterns = String::from_utf8_lossy(patterns.as_deref().unwrap_or_default());
        self.pattern_bytes += patterns.len();
        if self.is_full() {
            return Ok(());
        }
        self.rules.push(rules(here, patterns.trim_start_matches('\u{feff}').lines()));
        for name in names.iter().filter(|name| *name != ".git") {
            if !self.is_full() {
                self.entry(handle, folder, name, is_ignored);
            }
        }
        self.rules.pop();
        Ok(())
    }

    fn entry(&mut self, handle: &Dir, folder: &Folder, name: &OsStr, is_below_ignored: bool) {
        let place = folder.path().map_or(Path::new(""), on_disk).join(name);
        let metadata = handle.symlink_metadata(name);
        let is_folder = metadata.as_ref().is_ok_and(|metadata| metadata.is_dir());
        let mut matches = self.rules.iter().rev().map(|rules| rules.matched(&place, is_folder));
        let is_ignored =
            is_below_ignored || matches.find(|rule| !rule.is_none()).is_some_and(|rule| rule.is_ignore());
        let is_tracked = self.holds_tracked(place.as_os_str().as_bytes());
        if is_ignored && !is_tracked && !name.as_bytes().ends_with(THEIRS.as_bytes()) {
            return;
        }
        let path = match folder.join(name.as_bytes()) {
            Ok(path) => path,
            Err(bad) => return drop(self.scan.misnamed.insert(place, bad.to_string())),
        };
        // A secret is not even sent to be refused.
        let unreachable = if is_tracked { None } else { self.unreachable(&path, is_folder) };
        let found = match (metadata, unreachable) {
            (Err(gone), _) if gone.kind() == io::ErrorKind::NotFound => return,
            (_, Some(why)) => Found::Other(why),
            (Ok(file), _) if file.is_file() => Found::File(Stamp::of(&file)),
            (Ok(_), _) if !is_folder => {
                Found::Other("links, FIFOs and the like are not synced; use a regular file".into())
            }
            (metadata, _) => {
                let below = metadata.and_then(|_| disk::open_folder(handle, name));
                let Err(error) =
                    below.and_then(|below| self.folder(&below, &path.clone().into(), is_ignored))
                else {
                    return;
                };
                Found::Other(format!("it cannot be read: {error}"))
            }
        };
        self.scan.found.insert(path, found);
    }

    fn unreachable(&self, path: &RepoPath, is_folder: bool) -> Option<String> {
        if is_folder && self.policy.hides_folder(path) {
            return Some("the folder is hidden (policy.hidden), so nothing in it is sent".into());
        }
        let violation = self.policy.unreachable(path, None)?;
        (!is_folder || violation.code != ViolationCode::Hidden).then_some(violation.message)
    }

    fn holds_tracked(&self, path: &[u8]) -> bool {
        let below = [path, b"/"].concat();
        self.tracked.contains(path)
            || self
                .tracked
                .range::<&[u8], _>(below.as_slice()..)
                .next()
                .is_some_and(|first| first.starts_with(&below))
    }

    fn is_full(&self) -> bool {
        let Scan { found, misnamed, folders } = &self.scan;
        // A tracked file may come with a folder of its own.
        found.len() + misnamed.len() + folders.len() > MOST_UNTRACKED + 2 * self.tracked.len()
            || self.pattern_bytes > PATTERN_BYTES
    }
}

/// As in git, a line that is no pattern is passed over.
fn rules<'a>(folder: &Path, lines: impl Iterator<Item = &'a str>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    lines.for_each(|line| drop(builder.add_line(None, line)));
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

fn on_disk(path: &RepoPath) -> &Path {
    Path::new(OsStr::from_bytes(path.as_bytes()))
}
