//! Brings in what the job has gained elsewhere. A file that was also saved here is merged or, failing that, left
//! as it is, with the job's version beside it.

use std::collections::BTreeSet;

use anteroom_gitops::worktree as git;
use anteroom_schema::{
    Code, Context, ObjectId, RepoPath, Result,
    api::{Encoding, FileContent},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{
    Outcome, Worktree,
    record::{Synced, Version},
};
use crate::client::Client;

/// While a file has one of these beside it, it is not sent.
pub(super) const THEIRS: &str = ".anteroom-theirs";

/// Whether the folder was written to, or why a path cannot be brought in for now.
type Brought = Result<bool, String>;

impl Worktree {
    pub(super) async fn receive(&mut self, client: &Client, outcome: &mut Outcome) -> Result<()> {
        self.rescan()?;
        let paths = BTreeSet::from_iter(self.record.files.keys().chain(self.theirs.keys()));
        let mut behind = Vec::from_iter(paths.into_iter().filter(|path| self.is_behind(path)).cloned());
        // A deleted file may make way for a folder.
        behind.sort_by_key(|path| self.theirs.contains_key(path));
        behind.iter().for_each(|path| self.record.leave_behind(path));
        let bring_all = async {
            for path in &behind {
                match self.bring(client, path).await? {
                    Ok(is_written) => outcome.received.extend(is_written.then(|| path.clone())),
                    Err(why) => drop(outcome.held.insert(path.to_string(), why)),
                }
            }
            Ok(())
        };
        // What has been brought in is recorded even if the rest fails.
        bring_all.await.and(self.record.save(&self.head))?;
        // A file that the job no longer has may be an ignored one now.
        let is_as_scanned = outcome.received.is_empty()
            && outcome.held.is_empty()
            && behind.iter().all(|path| self.theirs.contains_key(path));
        if is_as_scanned { Ok(()) } else { self.rescan() }
    }

    /// Whether the job has changed `path` since the two last agreed on it.
    pub(super) fn is_behind(&self, path: &RepoPath) -> bool {
        let common = self.record.files.get(path).map(|file| (&file.version.blob_id, file.executable));
        common != self.theirs.get(path).map(|file| (&file.blob_id, file.executable))
    }

    pub(super) fn has_clash(&self, path: &RepoPath) -> bool {
        self.scan.found.contains_key(&beside(path))
    }

    async fn bring(&mut self, client: &Client, path: &RepoPath) -> Result<Brought> {
        let ours = match self.version(path) {
            Ok(ours) => ours,
            Err(why) => return Ok(Err(why)),
        };
        let common = self.record.files.get(path).map(|file| file.version.clone());
        let Some(entry) = self.theirs.get(path).cloned() else {
            // A file that was saved here stays, and is sent as a new one.
            let is_untouched = ours.is_some() && ours == common;
            let removed =
                if is_untouched { settled(self.disk.replace(path, ours.as_ref(), None)) } else { Ok(false) };
            return Ok(removed.inspect(|_| self.record.set(path.clone(), None)));
        };
        let executable = entry.executable;
        if let Some(version) =
            ours.clone().filter(|version| version.blob_id == entry.blob_id && ours != common)
        {
            self.record.set(path.clone(), Some(Synced { version, executable }));
            return Ok(Ok(false));
        }
        let theirs = self.fetch(client, &self.head, path).await?;
        let merged = match (self.has_clash(path), ours == common) {
            (true, _) => None,
            (false, true) => Some((ours, theirs.clone())),
            (false, false) => self.merge(client, path, &theirs).await?,
        };
        let written = match merged {
            Some((ours, merged)) => self.disk.replace(path, ours.as_ref(), Some((&merged, executable))),
            None => {
                let earlier = common.filter(|_| self.has_clash(path));
                self.disk.replace(&beside(path), earlier.as_ref(), Some((&theirs, executable)))
            }
        };
        let version = self.version_of(&theirs)?;
        Ok(settled(written).inspect(|_| self.record.set(path.clone(), Some(Synced { version, executable }))))
    }

    /// The version on the disk, and what it becomes with the job's change. `None` if the two clash.
    async fn merge(
        &mut self,
        client: &Client,
        path: &RepoPath,
        theirs: &[u8],
    ) -> Result<Option<(Option<Version>, Vec<u8>)>> {
        let (Ok((ours, version)), Some(snapshot)) = (self.read(path), self.record.source_of(path)) else {
            return Ok(None);
        };
        let ancestor = match self.fetch(client, snapshot, path).await {
            // Both added the file, or a new mirror has put the snapshot out of reach.
            Err(error) if error.code == Code::NotFound => return Ok(None),
            ancestor => ancestor?,
        };
        if self.record.files.get(path).map(|common| &common.version) != Some(&self.version_of(&ancestor)?) {
            return Ok(None);
        }
        Ok(git::merge(&ancestor, &ours, theirs)?.map(|merged| (Some(version), merged)))
    }

    async fn fetch(&self, client: &Client, snapshot: &ObjectId, path: &RepoPath) -> Result<Vec<u8>> {
        let path = utf8_percent_encode(&path.to_string(), NON_ALPHANUMERIC).to_string().replace("%2F", "/");
        let file: FileContent =
            client.get(&format!("/jobs/{}/files/{path}?snapshotId={snapshot}", self.job)).await?;
        match file.encoding {
            Encoding::Utf8 => Ok(file.content.into()),
            Encoding::Base64 => BASE64_STANDARD.decode(file.content).context("read the daemon's answer"),
        }
    }
}

fn beside(path: &RepoPath) -> RepoPath {
    RepoPath::from_bytes([path.as_bytes().as_ref(), THEIRS.as_bytes()].concat())
        .unwrap_or_else(|_| path.clone())
}

fn settled(replaced: std::io::Result<bool>) -> Brought {
    match replaced {
        Ok(true) => Ok(true),
        Ok(false) => Err("it changed while the job's version was being brought in".into()),
        Err(error) => Err(format!("the job's version cannot be brought in: {error}")),
    }
}
