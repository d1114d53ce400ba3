//! A snapshot's files, for authors and for builds.

use std::collections::BTreeMap;

use anteroom_schema::{
    Code, Digest, Error, RepoPath, Result,
    api::{Encoding, FileContent, SnapshotFile},
    worker,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use mime_guess::mime;

use super::Snapshot;
use crate::{git, objects::Kind};

impl Snapshot {
    /// A hidden file is not in the snapshot, so it is simply missing.
    pub fn read(&self, path: &RepoPath) -> Result<FileContent> {
        let (objects, tree) = self.open()?;
        let node = objects.file(tree, path)?.ok_or_else(|| {
            let hint = "Paths start at the repository's top. The snapshot lists the files that it has.";
            Error::new(Code::NotFound, format!("there is no file {path}"), hint)
        })?;
        let bytes = objects.read(node.id, Kind::Blob)?;
        let (content, encoding) = encode(&bytes);
        Ok(FileContent {
            path: path.clone(),
            snapshot_id: self.id.clone(),
            content,
            encoding,
            sha256: Digest::of(bytes),
        })
    }

    pub fn files(&self) -> Result<Vec<SnapshotFile>> {
        let (objects, tree) = self.open()?;
        let described = objects.files(tree)?.map(|(path, node)| {
            let bytes = objects.read(node.id, Kind::Blob)?;
            let is_text = as_text(&bytes).is_some();
            Ok(SnapshotFile {
                content_digest: Digest::of(&bytes),
                size_bytes: bytes.len() as u64,
                media_type: media_type(&path, is_text),
                encoding: if is_text { Encoding::Utf8 } else { Encoding::Base64 },
                executable: node.mode.is_executable(),
                path,
            })
        });
        described.collect()
    }

    /// How the snapshot differs from its base; `None` removes a file.
    pub fn changes(&self) -> Result<BTreeMap<RepoPath, Option<worker::File>>> {
        let (objects, differences) = self.differences()?;
        let changes = differences.into_iter().map(|(path, difference)| {
            Ok((path, difference.new.map(|node| objects.worker_file(node)).transpose()?))
        });
        changes.collect()
    }
}

/// A file's bytes as they travel in JSON.
pub(crate) fn encode(bytes: &[u8]) -> (String, Encoding) {
    match as_text(bytes) {
        Some(text) => (text.to_owned(), Encoding::Utf8),
        None => (BASE64_STANDARD.encode(bytes), Encoding::Base64),
    }
}

fn as_text(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

fn media_type(path: &RepoPath, is_text: bool) -> String {
    // By extension alone, TypeScript is a video format.
    let guess = mime_guess::from_path(git::on_disk(path))
        .iter()
        .find(|guess| !is_text || guess.type_() != mime::VIDEO);
    guess.unwrap_or(if is_text { mime::TEXT_PLAIN } else { mime::APPLICATION_OCTET_STREAM }).to_string()
}
