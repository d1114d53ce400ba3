//! File contents by id, so that each crosses the worker's connection once.

use std::{
    collections::BTreeMap,
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use anteroom_schema::{Context, Digest, LeaseId, ObjectId, Result, limits::MIB, worker::File};

use super::trim::{BLOB_GRACE, touch};
use crate::{blocking, supply::Supply};

const BATCH_BYTES: u64 = 4 * MIB;
const BATCH_FILES: usize = 2000;

#[derive(Clone)]
pub struct Blobs(pub(super) Arc<Path>);

impl Blobs {
    /// Asks for those of `files` that are not here.
    pub async fn fetch(&self, supply: &impl Supply, lease: &LeaseId, files: Vec<File>) -> Result<()> {
        let cache = self.clone();
        let lacking = blocking(move || {
            let lacking = files.into_iter().filter(|file| !cache.has(file));
            Ok(lacking.map(|file| (file.blob, file.size)).collect::<BTreeMap<_, _>>())
        });
        let mut lacking = lacking.await?;
        while !lacking.is_empty() {
            let (mut batch, mut bytes) = (Vec::new(), 0);
            while bytes < BATCH_BYTES
                && batch.len() < BATCH_FILES
                && let Some((blob, size)) = lacking.pop_first()
            {
                batch.push(blob);
                bytes += size;
            }
            let contents = supply.contents(lease, batch.clone()).await?;
            let cache = self.clone();
            blocking(move || {
                batch.iter().zip(contents).try_for_each(|(blob, content)| cache.store(blob, &content))
            })
            .await?;
        }
        Ok(())
    }

    /// Stores a file that is in no repository.
    pub fn add(&self, content: &str) -> Result<File> {
        // The prefix keeps these ids apart from those of a SHA-256 repository.
        let blob = Digest::of(format!("text\0{content}")).as_str().parse()?;
        let file = File { blob, size: content.len() as u64, executable: false };
        if !self.has(&file) {
            self.store(&file.blob, content.as_bytes())?;
        }
        Ok(file)
    }

    pub fn read(&self, file: &File) -> Result<Vec<u8>> {
        fs::read(self.path(&file.blob)).context("read the worker's cache")
    }

    /// Blobs are not synced, so after a power cut one may be short. It is then fetched again.
    fn has(&self, file: &File) -> bool {
        let path = self.path(&file.blob);
        let Ok(found) = path.metadata() else { return false };
        if found.modified().is_ok_and(|used| used.elapsed().is_ok_and(|idle| idle > BLOB_GRACE / 2)) {
            fs::File::open(path).iter().for_each(touch);
        }
        found.len() == file.size
    }

    fn store(&self, blob: &ObjectId, content: &[u8]) -> Result<()> {
        let store = || {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(content)?;
            file.persist(self.path(blob)).map(drop).map_err(|failure| failure.error)
        };
        store().context("write to the worker's cache")
    }

    fn path(&self, blob: &ObjectId) -> PathBuf {
        self.0.join(blob.as_str())
    }
}
