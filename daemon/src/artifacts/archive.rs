//! An artifact as a tar file, streamed. The same artifact and time always give the same bytes.

use std::{future::ready, io, mem, os::unix::ffi::OsStrExt, sync::Arc};

use anteroom_schema::{Context, RepoPath, Result, Timestamp, artifact::Artifact};
use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::{Artifacts, location};

const BLOCK: usize = 512;
static ZEROS: [u8; 2 * BLOCK] = [0; _];

impl Artifacts {
    pub fn tar(&self, artifact: &Artifact, modified: Timestamp) -> Body {
        let store = Arc::clone(&self.store);
        let entries = stream::iter(artifact.files.clone()).then(move |(path, file)| {
            let store = Arc::clone(&store);
            async move {
                let found = store.get(&location(&file.digest)).await.context("read an artifact")?;
                let content = found.into_stream().map(|chunk| chunk.context("read an artifact"));
                let padding =
                    Bytes::from_static(&ZEROS[..(file.size.wrapping_neg() % BLOCK as u64) as usize]);
                let [before, after] =
                    [header(&path, file.size, modified), Ok(padding)].map(ready).map(stream::once);
                Result::<_>::Ok(before.chain(content).chain(after))
            }
        });
        Body::from_stream(entries.try_flatten().chain(stream::once(ready(Ok(Bytes::from_static(&ZEROS))))))
    }
}

/// The builder is given no content, so it writes only what comes before: the header, and a long name's entry.
fn header(path: &RepoPath, size: u64, modified: Timestamp) -> Result<Bytes> {
    let mut header = tar::Header::new_gnu();
    header.set_size(size);
    header.set_mode(0o644);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(modified.millis.unsigned_abs() / 1000);
    let mut builder = tar::Builder::new(Vec::new());
    let name = std::ffi::OsStr::from_bytes(path.as_bytes().as_ref());
    builder.append_data(&mut header, name, io::empty()).context("write a tar header")?;
    Ok(mem::take(builder.get_mut()).into())
}
