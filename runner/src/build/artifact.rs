//! Takes a build's output out of its dead sandbox: regular files only, and never through a link.

use std::{collections::BTreeMap, io::Read, os::unix::ffi::OsStrExt};

use anteroom_schema::{
    Code, Context, Error, Folder, Result,
    artifact::{Artifact, ArtifactFile},
    limits::Limits,
    worker::Lease,
};
use cap_std::fs::Dir;
use futures_util::{StreamExt, TryStreamExt, stream};
use sha2::{Digest as _, Sha256};

use super::{past_limit, tree::native, workspace::output_folder};
use crate::{
    blocking,
    queue::Queue,
    sandbox::{Files, WORK},
};

const UPLOADS: usize = 8;
const READ: &str = "read a build's output";

/// Lists the output, and uploads the files that the store lacks.
pub async fn upload(files: Files, queue: &impl Queue, lease: &Lease) -> Result<Artifact> {
    let (limits, folder) = (lease.limits.clone(), output_folder(lease));
    let (output, artifact) = blocking(move || {
        let output = files
            .open_dir(&folder)?
            .ok_or_else(|| refuse(&format!("the build left no folder {WORK}/{}", folder.display())))?;
        let mut listing = Listing { limits, artifact: Artifact::default(), bytes: 0 };
        listing.add(&output, &Folder::TOP)?;
        Ok((output, listing.artifact))
    })
    .await?;

    let by_digest: BTreeMap<_, _> =
        artifact.files.iter().map(|(path, file)| (&file.digest, (path, file))).collect();
    let missing = queue.missing(&lease.id, by_digest.keys().copied().cloned().collect()).await?;
    let send = async |digest| {
        let (path, file) =
            *by_digest.get(&digest).ok_or("it asked for another file").context("answer the daemon")?;
        let content = tokio::fs::File::from_std(output.open(native(path)).context(READ)?.into_std());
        queue.upload(&lease.id, file.clone(), content).await
    };
    stream::iter(missing).map(Ok).try_for_each_concurrent(UPLOADS, &send).await?;
    Ok(artifact)
}

struct Listing {
    limits: Limits,
    artifact: Artifact,
    bytes: u64,
}

impl Listing {
    fn add(&mut self, dir: &Dir, folder: &Folder) -> Result<()> {
        for entry in dir.entries().context(READ)? {
            let entry = entry.context(READ)?;
            let kind = entry.file_type().context(READ)?;
            if !kind.is_dir() && !kind.is_file() {
                continue;
            }
            let name = entry.file_name();
            let path = folder
                .join(name.as_bytes())
                .map_err(|why| refuse(&format!("the output has {name:?}: {why}")))?;
            let Limits { path_levels, path_bytes, artifact_files, artifact_bytes, .. } = self.limits;
            within(
                "a path in the output is deeper than",
                "path_levels",
                path.components().count(),
                path_levels,
            )?;
            within("a path in the output is longer than", "path_bytes", path.as_bytes().len(), path_bytes)?;
            if kind.is_dir() {
                self.add(&entry.open_dir().context(READ)?, &path.into())?;
                continue;
            }
            // The size is checked before the hash is taken: a sparse file can be of any length.
            let size = entry.metadata().context(READ)?.len();
            self.bytes = self.bytes.saturating_add(size);
            within("the output is larger than", "artifact_bytes", self.bytes as usize, artifact_bytes)?;
            within(
                "the output has more files than",
                "artifact_files",
                self.artifact.files.len() + 1,
                artifact_files,
            )?;
            let digest = hash(entry.open().context(READ)?)?.into();
            self.artifact.files.insert(path, ArtifactFile { digest, size });
        }
        Ok(())
    }
}

fn hash(mut file: impl Read) -> Result<Sha256> {
    let (mut hasher, mut buffer) = (Sha256::new(), [0; 32 << 10]);
    loop {
        match file.read(&mut buffer).context(READ)? {
            0 => return Ok(hasher),
            read => hasher.update(&buffer[..read]),
        }
    }
}

fn within(what: &str, key: &str, value: usize, limit: u64) -> Result<()> {
    if value as u64 > limit { Err(past_limit(what, key, limit)) } else { Ok(()) }
}

fn refuse(detail: &str) -> Error {
    Error::new(Code::BuildsFailed, detail, "Change what the build writes.")
}
