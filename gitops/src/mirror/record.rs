//! What is known of a base but must not be in its repository: what was left out of it, and why.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use anteroom_hooks::{LeftOut, Omission};
use anteroom_schema::{Context, Digest, ObjectId, Result};
use bstr::{BString, ByteVec};
use serde::{Deserialize, Serialize};

use super::lfs::Pointer;
use crate::{Base, durable};

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    pub base: Base,
    /// The target's tree, and the rules that it was filtered by.
    pub source_tree: ObjectId,
    pub hiding: Digest,
    /// The size of the visible files together.
    pub bytes: u64,
    /// By path, with backslash escapes for bytes that are not printable text.
    pub omissions: BTreeMap<String, Omission>,
    /// By blob: the Git LFS pointers that this base or an earlier one shows.
    #[serde(default)]
    pub pointers: BTreeMap<ObjectId, Pointer>,
    #[serde(skip)]
    pub left_out: OnceLock<LeftOut>,
}

impl Record {
    pub fn load(mirror: &Path, commit: &ObjectId) -> Result<Self> {
        let action = format!("read the record of base {commit}");
        serde_json::from_slice(&fs::read(path(mirror, commit)).context(&action)?).context(&action)
    }

    pub fn save(&self, mirror: &Path) -> Result<()> {
        durable::write(&path(mirror, &self.base.commit), &serde_json::to_vec(self).context("encode a base")?)
    }

    pub fn left_out(&self) -> &LeftOut {
        self.left_out.get_or_init(|| {
            self.omissions.keys().map(|path| BString::from(Vec::unescape_bytes(path))).collect()
        })
    }
}

fn path(mirror: &Path, commit: &ObjectId) -> PathBuf {
    mirror.join(format!("bases/{commit}.json"))
}
