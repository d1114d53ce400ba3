//! Keeps the cache within its allowance, by removing what was used longest ago. An entry's time of change is when
//! it was last used.

use std::{
    cmp::Reverse,
    fs::{self, File},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, SystemTime},
};

use anteroom_schema::{
    Context, Digest, Result,
    api::{CleanUp, Garbage},
    retention::days,
};

use crate::disk;

/// Blobs take no lock, so one that was used this recently is spared. Its time is kept right to half of that.
pub(super) const BLOB_GRACE: Duration = Duration::from_hours(1);
/// No install or pull lasts this long, so a draft of this age is a dead worker's.
const ABANDONED: Duration = days(1);
const PAUSE: Duration = Duration::from_mins(15);
/// A file whose time tells all the workers that share the cache when it was last trimmed.
const STAMP: &str = "trimmed";
const REMOVED: &str = "removed";

#[derive(Clone, Copy)]
pub struct Allowance {
    pub bytes: u64,
    pub days: u32,
}

/// Keeps a layer or an image from being removed, by any process, for as long as a sandbox may have it mounted.
#[derive(Clone, Debug)]
pub struct InUse {
    _lock: Arc<File>,
}

struct Entry {
    kind: Garbage,
    path: PathBuf,
    bytes: u64,
    idle: Duration,
}

impl InUse {
    /// `None` if there is no such entry.
    pub fn of(folder: &Path) -> io::Result<Option<Self>> {
        let lock = match File::open(folder) {
            Err(absent) if absent.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        lock.lock_shared()?;
        touch(&lock);
        Ok(folder.exists().then(|| Self { _lock: lock.into() }))
    }
}

impl Allowance {
    /// Whether the caller is the one to trim now.
    pub(crate) fn take_turn(cache: &Path) -> bool {
        let stamp = cache.join(STAMP);
        let is_due = !stamp.exists() || disk::age(&stamp) >= PAUSE;
        if is_due && let Ok(stamp) = File::create(stamp) {
            touch(&stamp);
        }
        is_due
    }

    /// Adds what goes to `report`, and removes it unless that is a dry run.
    pub fn trim(self, cache: &Path, report: &mut CleanUp) -> Result<()> {
        let mut entries = entries(cache);
        entries.sort_by_key(|entry| Reverse(entry.idle));
        let mut used: u64 = entries.iter().map(|entry| entry.bytes).sum();
        for Entry { kind, path, bytes, idle } in entries {
            let goes = match kind {
                Garbage::Leftovers => idle >= ABANDONED || path.extension().is_some_and(|it| it == REMOVED),
                _ => idle >= days(self.days) || used > self.bytes,
            };
            if !goes || (kind == Garbage::Blobs && disk::age(&path) < BLOB_GRACE) {
                continue;
            }
            let Some(lock) = disk::seize(&path) else { continue };
            if !report.dry_run {
                // Half a layer must never pass for one.
                let is_mounted = matches!(kind, Garbage::Layers | Garbage::Images);
                let remains = if is_mounted { path.with_extension(REMOVED) } else { path.clone() };
                if is_mounted {
                    disk::remove(&remains)?;
                    fs::rename(&path, &remains).context(format_args!("remove {}", path.display()))?;
                    drop(lock);
                }
                disk::remove(&remains)?;
            }
            used -= bytes;
            report.add(kind, disk::name(&path), bytes);
        }
        Ok(())
    }
}

/// If this fails, the entry only seems older than it is.
pub(super) fn touch(entry: &File) {
    let _ = entry.set_modified(SystemTime::now());
}

fn entries(cache: &Path) -> Vec<Entry> {
    let mut entries = Vec::new();
    for kind in [Garbage::Layers, Garbage::Images, Garbage::Blobs] {
        for path in disk::inside(cache.join(kind.to_string())) {
            let is_whole = match kind {
                Garbage::Blobs => !disk::name(&path).starts_with('.'),
                _ => disk::name(&path).parse::<Digest>().is_ok(),
            };
            let kind = if is_whole { kind } else { Garbage::Leftovers };
            entries.push(Entry { kind, bytes: disk::usage(&path), idle: disk::age(&path), path });
        }
    }
    entries
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_unused_go_first_but_none_that_is_in_use() {
        let cache = tempfile::tempdir().unwrap();
        let layer = |idle: u32| cache.path().join("layers").join(Digest::of(idle.to_string()).as_str());
        let mut mounted = None;
        for idle in [1, 2, 3, 40, 50] {
            fs::create_dir_all(layer(idle)).unwrap();
            fs::write(layer(idle).join("package"), [1; 100_000]).unwrap();
            mounted = InUse::of(&layer(idle)).unwrap();
            File::open(layer(idle)).unwrap().set_modified(SystemTime::now() - days(idle)).unwrap();
        }
        let left_by = |bytes, dry_run| {
            let mut report = CleanUp { dry_run, ..CleanUp::default() };
            Allowance { bytes, days: 30 }.trim(cache.path(), &mut report).unwrap();
            let left = [1, 2, 3, 40, 50].into_iter().filter(|idle| layer(*idle).exists());
            (report.removed[0].count, left.collect::<Vec<_>>())
        };
        assert_eq!(left_by(0, true), (4, vec![1, 2, 3, 40, 50]));
        assert_eq!(left_by(u64::MAX, false), (1, vec![1, 2, 3, 50]));
        assert_eq!(left_by(250_000, false), (2, vec![1, 50]));
        drop(mounted);
        assert_eq!(left_by(250_000, false), (1, vec![1]));
    }
}
