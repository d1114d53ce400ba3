//! A file in the target's git folder that lasts as long as a landing. It tells recovery how far the landing
//! came and which locks are its own, so that a user's lock is never taken for one of them.
//!
//! Every git process of the landing holds the file open, and with it a `flock`. They outlive a killed daemon,
//! and taking that lock waits for them.

use std::{
    borrow::Borrow,
    fs::{self, File, TryLockError},
    io::Write,
    os::unix::fs::{MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    thread::sleep,
    time::{Duration, Instant, SystemTime},
};

use anteroom_schema::{Context, Result};
use bstr::ByteSlice;
use nix::fcntl::OFlag;
use serde::{Deserialize, Serialize};

use super::{
    Journal,
    site::{Worktree, busy},
};
use crate::Target;

const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Git locks the index as it starts. File times come from a clock that lags by up to a tick.
const STARTING_TIME: Duration = Duration::from_secs(2);
const CLOCK_TICK: Duration = Duration::from_millis(20);

pub(super) struct Witness {
    path: PathBuf,
    file: File,
}

/// One a line, among whatever `git update-ref` prints as errors.
#[derive(Serialize, Deserialize)]
pub(super) enum Note {
    /// Git is about to be told to take these.
    Locking {
        locks: Vec<PathBuf>,
        since: SystemTime,
    },
    Holding {
        lock: PathBuf,
        identity: Identity,
    },
    ChangingFiles {
        index_lock: PathBuf,
        since: SystemTime,
    },
    FilesChanged,
    FilesUnchanged,
    /// A remote target's server has said no.
    Refused,
}

type Identity = (u64, i64, i64);

impl Note {
    pub fn locking(locks: Vec<PathBuf>) -> Self {
        Self::Locking { locks, since: SystemTime::now() - CLOCK_TICK }
    }

    pub fn holding(lock: PathBuf) -> Option<Self> {
        Some(Self::Holding { identity: identity(&lock)?, lock })
    }

    /// The lock of a `Holding`, if that very file is still there.
    pub fn still_held(&self) -> Option<&PathBuf> {
        let Self::Holding { lock, identity: noted } = self else { return None };
        (identity(lock) == Some(*noted)).then_some(lock)
    }

    pub fn changing_files(worktree: &Worktree) -> Self {
        Self::ChangingFiles {
            index_lock: worktree.own.join("index.lock"),
            since: SystemTime::now() - CLOCK_TICK,
        }
    }
}

impl Witness {
    pub fn open(target: &Target, journal: &Journal) -> Result<Self> {
        let path = target.common().join(format!("anteroom-landing-{}", journal.new));
        let mut options = File::options();
        options.read(true).append(true).create(true).mode(0o600).custom_flags(OFlag::O_NOFOLLOW.bits());
        let file = options.open(&path).context(format_args!("open {}", path.display()))?;
        let started = Instant::now();
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if started.elapsed() < LONGEST_WAIT => sleep(CLOCK_TICK),
                Err(TryLockError::WouldBlock) => {
                    return Err(busy(
                        "a git command of an interrupted landing still runs".into(),
                        "Let it finish.",
                    ));
                }
                locked => return locked.map(|()| Self { path, file }).context("lock the landing's witness"),
            }
        }
    }

    pub fn share(&self) -> Result<File> {
        self.file.try_clone().context("share the landing's witness")
    }

    pub fn note(&mut self, note: &Note) -> Result<()> {
        self.note_all([note])
    }

    /// By one write, so that a kill leaves all or none.
    pub fn note_all(&mut self, notes: impl IntoIterator<Item = impl Borrow<Note>>) -> Result<()> {
        let line = |note: &Note| serde_json::to_string(note).map(|line| line + "\n");
        let lines: Result<String, _> = notes.into_iter().map(|note| line(note.borrow())).collect();
        self.file.write_all(lines.context("encode a note")?.as_bytes()).context("write the landing's witness")
    }

    pub fn git_errors(&self) -> Result<Vec<u8>> {
        let text = self.read()?;
        Ok(bstr::concat(
            text.lines_with_terminator().filter(|line| serde_json::from_slice::<Note>(line).is_err()),
        ))
    }

    pub fn files_may_have_changed(&self) -> Result<bool> {
        let last = self
            .notes()?
            .into_iter()
            .rfind(|note| !matches!(note, Note::Locking { .. } | Note::Holding { .. }));
        Ok(matches!(last, Some(Note::ChangingFiles { .. } | Note::FilesChanged)))
    }

    pub fn was_refused(&self) -> Result<bool> {
        Ok(self.notes()?.iter().any(|note| matches!(note, Note::Refused)))
    }

    /// Removes the ref locks that the landing's git was killed holding. Tells whether there were any.
    pub fn remove_ref_locks(&self, target: &Target, journal: &Journal) -> Result<bool> {
        let mut own = Vec::new();
        for note in self.notes()? {
            if let Some(lock) = note.still_held().filter(|lock| !own.contains(*lock)) {
                own.push(lock.clone());
            }
        }
        // A kill or a power cut may have come before the note, but only we would write this commit's id.
        let lock = target.branch_lock();
        if !own.contains(&lock)
            && fs::read(&lock).is_ok_and(|id| id.trim_ascii() == journal.new.as_str().as_bytes())
        {
            own.push(lock);
        }
        // Killed while it took them, git had no word to say, and may have left them empty.
        if let Some(Note::Locking { locks, since }) = self.notes()?.pop()
            && self.git_errors()?.is_empty()
        {
            let is_bare = |lock: &PathBuf| lock.metadata().is_ok_and(|it| it.len() == 0);
            for lock in locks {
                if is_bare(&lock) && was_made_just_after(&lock, since) && !own.contains(&lock) {
                    own.push(lock);
                }
            }
        }
        own.iter().try_for_each(|lock| remove_lock(target, lock))?;
        Ok(!own.is_empty())
    }

    /// The index's lock bears no mark of its maker. So this asks, besides the caller's evidence that the
    /// landing's git was killed, that the lock was made just as that git started.
    pub fn remove_index_lock(&self, target: &Target) -> Result<()> {
        for note in self.notes()? {
            if let Note::ChangingFiles { index_lock, since } = note
                && was_made_just_after(&index_lock, since)
            {
                remove_lock(target, &index_lock)?;
            }
        }
        Ok(())
    }

    pub fn remove(self) -> Result<()> {
        fs::remove_file(&self.path).context("remove the landing's witness")
    }

    fn notes(&self) -> Result<Vec<Note>> {
        Ok(self.read()?.lines().flat_map(serde_json::from_slice).collect())
    }

    fn read(&self) -> Result<Vec<u8>> {
        fs::read(&self.path).context("read the landing's witness")
    }
}

fn was_made_just_after(lock: &Path, since: SystemTime) -> bool {
    let made = lock.metadata().and_then(|lock| lock.created().or(lock.modified()));
    made.is_ok_and(|made| (since..since + STARTING_TIME).contains(&made))
}

fn identity(lock: &Path) -> Option<Identity> {
    lock.symlink_metadata().ok().map(|lock| (lock.ino(), lock.ctime(), lock.ctime_nsec()))
}

/// The repository's owner can write the witness, so its notes count only for locks in that repository.
pub(super) fn remove_lock(target: &Target, lock: &Path) -> Result<()> {
    let lock = lock.canonicalize().context("find a stale lock")?;
    if lock.starts_with(target.common()) && lock.extension().is_some_and(|extension| extension == "lock") {
        fs::remove_file(lock).context("remove a stale lock")?;
    }
    Ok(())
}

impl Target {
    pub(super) fn branch_lock(&self) -> PathBuf {
        self.common().join(self.reference() + ".lock")
    }
}
