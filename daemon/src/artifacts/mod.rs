//! The artifact store. Files, and the indexes that list them, are immutable and named by their SHA-256.

mod archive;
mod bucket;
mod inventory;

use std::{ops::Range, path::Path, sync::Arc};

use anteroom_schema::{
    Code, Context, Digest, Error, Result,
    artifact::{Artifact, ArtifactFile},
    limits::MIB,
};
use axum::body::Body;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{
    GetOptions, ObjectStore, ObjectStoreExt, buffered::BufWriter, local::LocalFileSystem, path,
};
use quick_cache::{Weighter, sync::Cache};
use sha2::{Digest as _, Sha256};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

/// Files up to this size are served from memory; larger ones stream.
const SMALL_FILE: u64 = MIB;
const CACHE_BYTES: u64 = 16 * MIB;

pub struct Artifacts {
    store: Arc<dyn ObjectStore>,
    small_files: Cache<Digest, Bytes, BySize>,
    indexes: Cache<Digest, Arc<Artifact>>,
}

impl Artifacts {
    pub fn open(folder: &Path) -> Result<Self> {
        std::fs::create_dir_all(folder).context("create the artifact folder")?;
        let store = LocalFileSystem::new_with_prefix(folder).context("open the artifact folder")?;
        Ok(Self::over(Arc::new(store.with_fsync(true))))
    }

    pub fn in_bucket(url: &str, environment: impl IntoIterator<Item = (String, String)>) -> Result<Self> {
        bucket::open(url, environment).map(Self::over)
    }

    fn over(store: Arc<dyn ObjectStore>) -> Self {
        Self { store, small_files: Cache::with_weighter(64, CACHE_BYTES, BySize), indexes: Cache::new(64) }
    }

    /// Tries a write and a removal. The error gives the cause, so it is for the operator alone.
    pub async fn probe(&self) -> Result<()> {
        let probe = path::Path::from("probe");
        match async {
            self.store.put(&probe, "".into()).await?;
            self.store.delete(&probe).await
        }
        .await
        {
            Err(error) if let Some(cause) = bucket::cause(&error) => Err(bucket::unusable(&cause)),
            probed => probed.context("write to the artifact store"),
        }
    }

    pub async fn missing(&self, files: Vec<Digest>) -> Result<Vec<Digest>> {
        let checks = stream::iter(files).map(|digest| async move {
            match self.store.head(&location(&digest)).await {
                Ok(_) => Ok(None),
                Err(object_store::Error::NotFound { .. }) => Ok(Some(digest)),
                Err(error) => Err(error).stored("look up an artifact's file"),
            }
        });
        Ok(checks.buffered(16).try_collect::<Vec<_>>().await?.into_iter().flatten().collect())
    }

    /// Nothing appears under the file's name unless the content has that hash.
    pub async fn put_file(&self, file: &ArtifactFile, content: impl AsyncRead + Unpin) -> Result<()> {
        let mut writer = BufWriter::new(self.store.clone(), location(&file.digest)).with_max_concurrency(2);
        match copy_checked(file, content, &mut writer).await {
            Ok(()) => writer.shutdown().await.stored("store an artifact's file"),
            Err(error) => {
                let _ = writer.abort().await;
                Err(error)
            }
        }
    }

    pub async fn put_index(&self, artifact: Artifact) -> Result<Digest> {
        let json = serde_json::to_vec(&artifact).context("encode an artifact's index")?;
        let digest = Digest::of(&json);
        self.store.put(&location(&digest), json.into()).await.stored("store an artifact's index")?;
        self.indexes.insert(digest.clone(), Arc::new(artifact));
        Ok(digest)
    }

    pub async fn index(&self, digest: &Digest) -> Result<Arc<Artifact>> {
        let load =
            async { serde_json::from_slice(&self.whole(digest).await?).context("read an artifact's index") };
        self.indexes.get_or_insert_async(digest, load).await
    }

    pub async fn read(&self, file: &ArtifactFile, range: Range<u64>) -> Result<Body> {
        if file.size > SMALL_FILE {
            let options = GetOptions::new().with_range(Some(range));
            let found =
                self.store.get_opts(&location(&file.digest), options).await.stored("read an artifact")?;
            return Ok(Body::from_stream(found.into_stream()));
        }
        let bytes = self.small_files.get_or_insert_async(&file.digest, self.whole(&file.digest)).await?;
        if bytes.len() as u64 != file.size {
            return Err(Error::internal(format!(
                "artifact file {} is not the size that its index gives",
                file.digest
            )));
        }
        Ok(bytes.slice(range.start as usize..range.end as usize).into())
    }

    async fn whole(&self, digest: &Digest) -> Result<Bytes> {
        async { self.store.get(&location(digest)).await?.bytes().await }.await.stored("read an artifact")
    }
}

async fn copy_checked(
    file: &ArtifactFile,
    content: impl AsyncRead + Unpin,
    writer: &mut BufWriter,
) -> Result<()> {
    let mut content = content.take(file.size);
    let mut hasher = Sha256::new();
    let mut chunk = Vec::with_capacity(64 * 1024);
    while content.read_buf(&mut chunk).await.context("receive an artifact's file")? > 0 {
        hasher.update(&chunk);
        writer.write_all(&chunk).await.stored("store an artifact's file")?;
        chunk.clear();
    }
    if content.limit() == 0 && Digest::from(hasher) == file.digest {
        return Ok(());
    }
    Err(Error::new(
        Code::HashMismatch,
        format!("the upload of {} has other content", file.digest),
        "Build again.",
    ))
}

/// `context` for a call on the store, which tells a server's trouble apart.
trait Stored<T> {
    fn stored(self, action: &str) -> Result<T>;
}

impl<T, E: std::error::Error + Send + Sync + 'static> Stored<T> for Result<T, E> {
    fn stored(self, action: &str) -> Result<T> {
        let Some(cause) = self.as_ref().err().and_then(|error| bucket::cause(error)) else {
            return self.context(action);
        };
        // The cause names hosts.
        tracing::warn!(cause, "the S3 store failed: could not {action}");
        let hint = "Try again shortly. If it lasts, tell the operator: the daemon's log gives the cause.";
        Err(Error::new(Code::StorageUnavailable, "the daemon cannot use its artifact store", hint))
    }
}

fn location(digest: &Digest) -> path::Path {
    let (fan_out, rest) = digest.as_str().split_at(2);
    path::Path::from_iter([fan_out, rest])
}

#[derive(Clone)]
struct BySize;

impl Weighter<Digest, Bytes> for BySize {
    fn weight(&self, _: &Digest, bytes: &Bytes) -> u64 {
        bytes.len() as u64 + 256
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn an_upload_with_other_content_stores_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let artifacts = Artifacts::open(folder.path()).unwrap();
        let file = ArtifactFile { digest: Digest::of("good"), size: 4 };
        for wrong in ["evil", "goo"] {
            assert_eq!(
                artifacts.put_file(&file, wrong.as_bytes()).await.unwrap_err().code,
                Code::HashMismatch
            );
            assert_eq!(artifacts.missing(vec![file.digest.clone()]).await.unwrap().len(), 1);
        }
        artifacts.put_file(&file, "good".as_bytes()).await.unwrap();
        assert_eq!(artifacts.missing(vec![file.digest.clone()]).await.unwrap(), []);
    }
}
