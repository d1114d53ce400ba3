//! The store as a whole, for clean-up and backup: what it holds, and whose it is.

use std::collections::HashMap;

use anteroom_schema::{
    Context, Digest, Result,
    artifact::{Artifact, ArtifactFile},
};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use object_store::{ObjectStoreExt, path::Path};

use super::{Artifacts, Stored, location};

/// Each database that has artifacts here leaves an empty file in this folder.
const OWNERS: &str = "owners";

#[derive(Default)]
pub struct Inventory {
    /// Files and indexes, with their sizes.
    pub files: HashMap<Digest, u64>,
    pub owners: Vec<String>,
}

impl Artifacts {
    /// The name of the secret that tells one database's mark from any other's.
    pub const OWNER_KEY: &str = "artifacts";

    pub fn owner(key: &[u8; 32]) -> String {
        hex::encode(&key[..8])
    }

    /// Whatever else a bucket holds is left out.
    pub async fn inventory(&self) -> Result<Inventory> {
        let (mut listing, mut inventory) = (self.store.list(None), Inventory::default());
        while let Some(object) = listing.try_next().await.stored("list the artifacts")? {
            match object.location.as_ref().split_once('/') {
                Some((OWNERS, owner)) => inventory.owners.push(owner.into()),
                Some((fan_out, rest)) if fan_out.len() == 2 => {
                    let digest = format!("{fan_out}{rest}").parse().ok();
                    inventory.files.extend(digest.map(|digest| (digest, object.size)));
                }
                _ => (),
            }
        }
        Ok(inventory)
    }

    pub async fn add_owner(&self, owner: &str) -> Result<()> {
        let mark = Path::from_iter([OWNERS, owner]);
        if self.store.head(&mark).await.is_ok() {
            return Ok(());
        }
        self.store.put(&mark, "".into()).await.map(drop).stored("mark the artifact store")
    }

    pub async fn remove_owner(&self, owner: &str) -> Result<()> {
        self.store.delete(&Path::from_iter([OWNERS, owner])).await.stored("unmark the artifact store")
    }

    /// An index and the files that it lists. It passes the cache by, which a clean-up would flush.
    pub async fn parts(&self, index: &Digest) -> Result<Vec<Digest>> {
        let artifact: Artifact =
            serde_json::from_slice(&self.whole(index).await?).context("read an artifact's index")?;
        Ok(artifact.files.into_values().map(|file| file.digest).chain([index.clone()]).collect())
    }

    pub async fn content(&self, file: &ArtifactFile) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let found = self.store.get(&location(&file.digest)).await.stored("read an artifact")?;
        Ok(found.into_stream().map(|chunk| chunk.stored("read an artifact")))
    }

    pub async fn remove(&self, files: Vec<Digest>) -> Result<()> {
        let locations = stream::iter(files).map(|digest| Ok(location(&digest)));
        let mut outcomes = self.store.delete_stream(locations.boxed());
        while let Some(outcome) = outcomes.next().await {
            if !matches!(outcome, Err(object_store::Error::NotFound { .. })) {
                outcome.stored("remove an artifact's file")?;
            }
        }
        Ok(())
    }
}
