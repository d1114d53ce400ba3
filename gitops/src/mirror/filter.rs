//! Decides what a base shows. It looks only at what changed in the target since the base before.

use std::{
    collections::BTreeMap,
    num::NonZero,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use anteroom_hooks::{Omission, Policy};
use anteroom_schema::{Code, Error, ObjectId, RepoPath, Result, build::Progress};
use bstr::{BStr, ByteSlice};
use gix::objs::tree::EntryKind;

use super::{Record, lfs::Pointer};
use crate::objects::{Database, Kind, Node, Objects, Oid, object_id, oid};

/// Fewer files than this are not worth a thread or a progress report.
const CHUNK: usize = 256;

pub(super) struct Filter<'a> {
    pub source: &'a Database,
    pub policy: &'a Policy,
    pub progress: &'a (dyn Fn(Progress) + Sync),
}

#[derive(Default)]
pub(super) struct Filtered {
    /// What turns the earlier base's tree into the new one.
    pub edits: BTreeMap<RepoPath, Option<Node>>,
    pub omissions: BTreeMap<String, Omission>,
    pub pointers: Vec<(ObjectId, Pointer)>,
    pub bytes: u64,
}

/// A file that its content does not hide.
struct Shown {
    size: u64,
    pointer: Option<Pointer>,
}

impl Filter<'_> {
    /// `earlier` was filtered by the same rules, and `mirror` holds its files.
    pub fn run(&self, tree: Oid, earlier: Option<&Record>, mirror: &Objects) -> Result<Filtered> {
        let source = self.source.objects();
        let mut filtered = Filtered::default();
        let mut earlier_tree = source.empty_tree();
        if let Some(earlier) = earlier {
            (filtered.omissions, filtered.bytes) = (earlier.omissions.clone(), earlier.bytes);
            earlier_tree = oid(&earlier.source_tree);
        }
        let opens =
            |folder: &BStr| RepoPath::from_bytes(folder).is_ok_and(|it| !self.policy.hides_folder(&it));
        let mut unread = Vec::new();
        for (bytes, difference) in source.compare(earlier_tree, tree, &opens)? {
            let path = RepoPath::from_bytes(bytes.clone()).ok();
            if let Some(old) = difference.old
                && filtered.omissions.remove(&bytes.escape_bytes().to_string()).is_none()
            {
                filtered.bytes -= mirror.size(old.id)?;
                filtered.edits.extend(path.clone().map(|path| (path, None)));
            }
            match difference.new.map(|new| self.by_name(path, new)) {
                Some(Ok(file)) => unread.push(file),
                Some(Err(why)) => drop(filtered.omissions.insert(bytes.escape_bytes().to_string(), why)),
                None => {}
            }
        }
        let verdicts = self.read_all(&unread, filtered.bytes)?;
        for ((path, node), shown) in unread.into_iter().zip(verdicts) {
            let Some(Shown { size, pointer }) = shown else {
                filtered.omissions.insert(path.as_bytes().escape_bytes().to_string(), Omission::PrivateKey);
                continue;
            };
            filtered.bytes += size;
            filtered.pointers.extend(pointer.map(|pointer| (object_id(node.id), pointer)));
            filtered.edits.insert(path, Some(node));
        }
        Ok(filtered)
    }

    fn by_name(&self, path: Option<RepoPath>, node: Node) -> Result<(RepoPath, Node), Omission> {
        let path = path.ok_or(Omission::BadName)?;
        match node.mode.kind() {
            _ if self.policy.hides_name(&path) => Err(Omission::Hidden),
            EntryKind::Tree => Err(Omission::Hidden),
            EntryKind::Link => Err(Omission::Symlink),
            EntryKind::Commit => Err(Omission::Submodule),
            EntryKind::Blob | EntryKind::BlobExecutable => Ok((path, node)),
        }
    }

    fn read_all(&self, files: &[(RepoPath, Node)], bytes_so_far: u64) -> Result<Vec<Option<Shown>>> {
        let (bytes, done) = (AtomicU64::new(bytes_so_far), AtomicU64::new(0));
        let read_share = |share: &[(RepoPath, Node)]| -> Result<Vec<Option<Shown>>> {
            let source = self.source.objects();
            // Sizes come first, so that a tree past its limit is refused and not read.
            let measure = |(_, node): &(RepoPath, Node)| {
                let size = source.size(node.id)?;
                check_size(self.policy, bytes.fetch_add(size, Relaxed) + size).map(|()| size)
            };
            let sizes = share.iter().map(measure).collect::<Result<Vec<_>>>()?;
            let read = |((path, node), size): (&(RepoPath, Node), u64)| {
                check_size(self.policy, bytes.load(Relaxed))?;
                let done = done.fetch_add(1, Relaxed) + 1;
                if done.is_multiple_of(CHUNK as u64) {
                    (self.progress)(Progress {
                        step: "Reading files".into(),
                        done,
                        total: Some(files.len() as u64),
                    });
                }
                let content = source.read(node.id, Kind::Blob)?;
                let is_shown = !self.policy.hides_content(path, &content);
                Ok(is_shown.then(|| Shown { size, pointer: Pointer::parse(&content) }))
            };
            share.iter().zip(sizes).map(read).collect()
        };
        if files.len() <= CHUNK {
            return read_share(files);
        }
        let threads = thread::available_parallelism().map_or(1, NonZero::get);
        thread::scope(|scope| {
            let shares = files.chunks(files.len().div_ceil(threads).max(CHUNK));
            let readers = Vec::from_iter(shares.map(|share| scope.spawn(|| read_share(share))));
            let shares = readers.into_iter().map(|reader| reader.join().expect("a reader does not panic"));
            Ok(shares.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
        })
    }
}

pub(super) fn check_size(policy: &Policy, bytes: u64) -> Result<()> {
    let limit = policy.limits().tree_bytes;
    if bytes <= limit {
        return Ok(());
    }
    let detail = format!("the target's visible files total more than {limit} bytes (limits.tree_bytes)");
    Err(Error::new(
        Code::LimitReached,
        detail,
        "Raise limits.tree_bytes, or list large folders in policy.hidden.",
    ))
}
