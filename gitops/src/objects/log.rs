//! A job's own objects, in one file that only grows. A snapshot costs one append and one sync, where loose
//! objects cost two syncs and a block or two each.
//!
//! A record is its body's length (8 bytes), the body's CRC-32 (4), and the body: the object's id, then its loose
//! form. Numbers are little-endian. The log ends before the first record that is not whole, which a crash may
//! leave. The next append moves that tail to a file of its own, as a failing disk could cut the log short too.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom},
    ops::Range,
    os::unix::fs::{FileExt, MetadataExt},
    path::{Path, PathBuf},
    sync::{Arc, LazyLock, RwLock, RwLockReadGuard},
};

use anteroom_schema::{Context, Result};
use quick_cache::sync::Cache;

use super::{Hash, Kind, Oid, loose};
use crate::durable;

const FILE: &str = "objects.log";
const HEADER_BYTES: u64 = 12;
/// How much of an append gathers in memory before it is written.
const BATCH_BYTES: usize = 1 << 20;
const STORE: &str = "store a job's objects";

static INDEXES: LazyLock<Cache<PathBuf, Arc<RwLock<Index>>>> = LazyLock::new(|| Cache::new(512));

#[derive(Clone)]
pub(crate) struct Log {
    file: Arc<File>,
    hash: Hash,
    index: Arc<RwLock<Index>>,
}

#[derive(Default)]
struct Index {
    inode: u64,
    /// Of the last whole record.
    end: u64,
    places: HashMap<Oid, Place>,
}

#[derive(Clone)]
struct Place {
    kind: Kind,
    size: u64,
    loose: Range<u64>,
}

impl Log {
    /// `None` for a job that has stored nothing yet.
    pub fn open(folder: &Path, hash: Hash) -> Result<Option<Self>> {
        let path = folder.join(FILE);
        match File::open(&path) {
            Err(absent) if absent.kind() == ErrorKind::NotFound => Ok(None),
            file => {
                file.and_then(|file| Self::of(file, &path, hash)).map(Some).context("read a job's objects")
            }
        }
    }

    /// The objects are on the disk when this returns. The caller holds the job's lock.
    pub fn append(
        folder: &Path,
        hash: Hash,
        objects: impl Iterator<Item = Result<(Oid, Kind, impl AsRef<[u8]>)>>,
    ) -> Result<()> {
        let path = folder.join(FILE);
        fs::create_dir_all(folder).context(STORE)?;
        let file = File::options().read(true).write(true).create(true).truncate(false).open(&path);
        let log = file.and_then(|file| Self::of(file, &path, hash)).context(STORE)?;
        let end = log.index().end;
        if end == 0 {
            folder.ancestors().take(3).try_for_each(durable::sync)?;
        }
        // No reader may index a record that is then taken back.
        log.file.lock().context(STORE)?;
        log.set_tail_aside(end, &path)?;
        log.write_at(end, objects).inspect_err(|_| drop(log.file.set_len(end)))
    }

    pub fn contains(&self, id: Oid) -> bool {
        self.index().places.contains_key(&id)
    }

    pub fn size(&self, id: Oid) -> Option<u64> {
        self.index().places.get(&id).map(|place| place.size)
    }

    pub fn find(&self, id: Oid, kind: Kind) -> Result<Option<Vec<u8>>> {
        let place = self.index().places.get(&id).filter(|place| place.kind == kind).cloned();
        let read = |place: Place| loose::content(&self.read(&place.loose)?);
        place.map(read).transpose().context("read an object")
    }

    /// Gives `take` the loose form of each object from the offset `start` on. Returns the offset after them.
    pub fn export(&self, start: u64, mut take: impl FnMut(Oid, &[u8]) -> Result<()>) -> Result<u64> {
        let index = self.index();
        for (id, place) in index.places.iter().filter(|(_, place)| place.loose.start > start) {
            take(*id, &self.read(&place.loose).context("read an object")?)?;
        }
        Ok(index.end)
    }

    /// The index is only a cache of the file, so it first catches up with whatever that has gained.
    fn of(file: File, path: &Path, hash: Hash) -> io::Result<Self> {
        let index = INDEXES.get_or_insert_with(path, || io::Result::Ok(Arc::default()))?;
        let (now, log) = (file.metadata()?, Self { file: file.into(), hash, index });
        let is_current = |index: RwLockReadGuard<Index>| (index.inode, index.end) == (now.ino(), now.len());
        if !is_current(log.index()) {
            log.file.lock_shared()?;
            log.catch_up()?;
            log.file.unlock()?;
        }
        Ok(log)
    }

    fn catch_up(&self) -> io::Result<()> {
        let (now, mut index) = (self.file.metadata()?, self.index.write().expect("nothing panics with it"));
        if index.inode != now.ino() || index.end > now.len() {
            *index = Index { inode: now.ino(), ..Index::default() };
        }
        let mut records = BufReader::new(&*self.file);
        records.seek(SeekFrom::Start(index.end))?;
        while let Some(body) = next_body(&mut records, now.len() - index.end)? {
            let Some((id, stored)) = body.split_at_checked(self.hash.len_in_bytes()) else { break };
            let (kind, size) = loose::header(stored)?;
            index.end += HEADER_BYTES + body.len() as u64;
            let loose = index.end - stored.len() as u64..index.end;
            index.places.insert(Oid::from_bytes_or_panic(id), Place { kind, size, loose });
        }
        Ok(())
    }

    fn set_tail_aside(&self, end: u64, path: &Path) -> Result<()> {
        let length = self.file.metadata().context(STORE)?.len();
        if length > end {
            let tail = self.read(&(end..length)).context(STORE)?;
            let name = format!("from-{end}-{:08x}", crc32fast::hash(&tail));
            durable::write(&path.with_added_extension(name), &tail)?;
            self.file.set_len(end).context(STORE)?;
        }
        Ok(())
    }

    fn write_at(
        &self,
        mut end: u64,
        objects: impl Iterator<Item = Result<(Oid, Kind, impl AsRef<[u8]>)>>,
    ) -> Result<()> {
        let mut records = Vec::new();
        for object in objects {
            let (id, kind, data) = object?;
            let body = [id.as_bytes(), &loose::encode(kind, data.as_ref()).context(STORE)?].concat();
            records.extend((body.len() as u64).to_le_bytes());
            records.extend(crc32fast::hash(&body).to_le_bytes());
            records.extend(body);
            if records.len() > BATCH_BYTES {
                self.file.write_all_at(&records, end).context(STORE)?;
                end += std::mem::take(&mut records).len() as u64;
            }
        }
        self.file.write_all_at(&records, end).and_then(|()| self.file.sync_data()).context(STORE)
    }

    fn read(&self, range: &Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        self.file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
    }

    fn index(&self) -> RwLockReadGuard<'_, Index> {
        self.index.read().expect("nothing panics with it")
    }
}

/// `None` unless the `left` bytes start with a whole record.
fn next_body(records: &mut impl Read, left: u64) -> io::Result<Option<Vec<u8>>> {
    let Some(left) = left.checked_sub(HEADER_BYTES) else { return Ok(None) };
    let (mut length, mut checksum) = ([0; 8], [0; 4]);
    records.read_exact(&mut length)?;
    records.read_exact(&mut checksum)?;
    let length = u64::from_le_bytes(length);
    if length > left {
        return Ok(None);
    }
    let mut body = vec![0; length as usize];
    records.read_exact(&mut body)?;
    Ok((crc32fast::hash(&body) == u32::from_le_bytes(checksum)).then_some(body))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(text: &str) -> Oid {
        gix::objs::compute_hash(Hash::Sha1, Kind::Blob, text.as_bytes()).unwrap()
    }

    fn append(folder: &Path, text: &str) {
        Log::append(folder, Hash::Sha1, [Ok((id(text), Kind::Blob, text))].into_iter()).unwrap();
    }

    #[test]
    fn an_append_that_is_cut_or_zeroed_at_any_byte_loses_only_itself() {
        let scratch = tempfile::tempdir().unwrap();
        let [first, both] = ["kept", "torn"].map(|text| {
            append(scratch.path(), text);
            fs::read(scratch.path().join(FILE)).unwrap()
        });
        for cut in first.len()..both.len() {
            for length in [cut, both.len()] {
                let (folder, mut left) =
                    (scratch.path().join(format!("{cut}-{length}")), both[..cut].to_vec());
                left.resize(length, 0);
                fs::create_dir(&folder).and_then(|()| fs::write(folder.join(FILE), left)).unwrap();
                append(&folder, "next");
                assert_eq!(fs::read_dir(&folder).unwrap().count(), 1 + usize::from(length > first.len()));
                let log = Log::open(&folder, Hash::Sha1).unwrap().unwrap();
                let found = ["kept", "torn", "next"].map(|text| log.find(id(text), Kind::Blob).unwrap());
                assert_eq!(found, [Some("kept".into()), None, Some("next".into())], "{cut} of {length}");
            }
        }
    }
}
