//! What the model last saw of each file. A person may edit while it thinks, and a rewrite must not undo that.

use std::collections::HashMap;

use anteroom_schema::{
    Code, Digest, ObjectId, RepoPath, Result,
    api::{FileContent, PatchOperation, Side},
};

use super::plan::elision;
use crate::coordinator::OpenTurn;

#[derive(Default)]
pub struct Seen(HashMap<RepoPath, Digest>);

impl Seen {
    pub fn note(&mut self, path: RepoPath, sha256: Digest) {
        self.0.insert(path, sha256);
    }

    /// Ties each rewrite and deletion to the version that the model knows. An edit needs no tie: its `find` is
    /// one. Gives the complaint against a plan that leaves code out.
    pub async fn guard(&self, open: &OpenTurn, operations: &mut [PatchOperation]) -> Result<Option<String>> {
        let mut touched = Vec::new();
        for operation in operations {
            let first_touch = paths(operation).all(|path| !touched.contains(&path));
            touched.extend(paths(operation));
            let Some(path) = paths(operation).next() else { continue };
            let complaint = match operation {
                PatchOperation::UpdateFile { content: Some(content), .. } => {
                    let now = read(open, None, &path).await?;
                    now.and_then(|now| elision(&now.content, content))
                }
                PatchOperation::UpdateFile { edits: Some(edits), .. } => {
                    edits.iter().find_map(|edit| elision(&edit.find, &edit.replace))
                }
                _ => None,
            };
            if let Some(line) = complaint {
                return Ok(Some(format!(
                    "In {path}, code is replaced by the comment {line:?}, which would delete it. \
                     Send small `edits`, or the complete file."
                )));
            }
            match operation {
                PatchOperation::UpdateFile { content: Some(_), expected_sha256, .. }
                | PatchOperation::DeleteFile { expected_sha256, .. }
                    if first_touch =>
                {
                    *expected_sha256 = Some(self.known(open, &path).await?.to_string());
                }
                _ => (),
            }
        }
        Ok(None)
    }

    /// The model knows the files that it has just written whole. One that it edited may hold a person's edit too.
    pub async fn note_written(
        &mut self,
        open: &OpenTurn,
        snapshot: &ObjectId,
        parent: &ObjectId,
        operations: &[PatchOperation],
    ) -> Result<()> {
        for path in operations.iter().flat_map(paths) {
            let before = read(open, Some(parent), &path).await?.map(|file| file.sha256);
            if (before.is_none() || before == Some(self.known(open, &path).await?))
                && let Some(file) = read(open, Some(snapshot), &path).await?
            {
                self.note(path, file.sha256);
            }
        }
        Ok(())
    }

    /// A file that was not there at the start, and that it has not read, gets a hash that matches nothing.
    async fn known(&self, open: &OpenTurn, path: &RepoPath) -> Result<Digest> {
        if let Some(sha256) = self.0.get(path) {
            return Ok(sha256.clone());
        }
        let at_start = read(open, Some(&open.turn.input.base_snapshot_id), path).await?;
        Ok(at_start.map_or_else(|| Digest::of("a file that was not there"), |file| file.sha256))
    }
}

async fn read(open: &OpenTurn, snapshot: Option<&ObjectId>, path: &RepoPath) -> Result<Option<FileContent>> {
    match open
        .coordinator
        .read_file(&open.author, &open.turn.job_id, snapshot.cloned(), Side::New, path.clone())
        .await
    {
        Err(missing) if missing.code == Code::NotFound => Ok(None),
        file => file.map(Some),
    }
}

/// A path that does not parse is the gate's to refuse.
fn paths(operation: &PatchOperation) -> impl Iterator<Item = RepoPath> + use<> {
    let paths = match operation {
        PatchOperation::CreateFile { path, .. }
        | PatchOperation::UpdateFile { path, .. }
        | PatchOperation::DeleteFile { path, .. } => vec![path.parse()],
        PatchOperation::RenameFile { path, to, .. } => vec![path.parse(), to.parse()],
        PatchOperation::PackageManifestRequest { .. } => Vec::new(),
    };
    paths.into_iter().flatten()
}
