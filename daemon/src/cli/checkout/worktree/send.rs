//! Sends what was saved in a worktree as patches. What the gate refuses is set aside, and the rest goes again.

use std::collections::{BTreeSet, HashMap};

use anteroom_gitops::worktree as git;
use anteroom_schema::{
    Code, Error, Folder, RepoPath, Result,
    api::{FileEntry, Patch, PatchOperation, Patched},
};

use super::{
    Outcome, Worktree,
    receive::THEIRS,
    record::{Synced, Version},
};
use crate::client::Client;

/// The bytes of files in one patch, well within a daemon's default `request_body_bytes`.
const PATCH_BYTES: u64 = 8 << 20;

/// A path to write or delete. A file that was moved goes as one change, which alone keeps an executable bit.
#[derive(Clone)]
pub(super) struct Change {
    path: RepoPath,
    moved_from: Option<RepoPath>,
}

impl Worktree {
    /// The paths to send. Those that cannot be sent go into `outcome`.
    pub(super) fn changes(&mut self, outcome: &mut Outcome) -> Vec<Change> {
        outcome
            .held
            .extend(self.scan.misnamed.iter().map(|(path, why)| (path.display().to_string(), why.clone())));
        let mut changed = Vec::new();
        for path in BTreeSet::from_iter(self.record.files.keys().chain(self.scan.found.keys()).cloned()) {
            if !self.is_behind(&path) && !path.as_bytes().ends_with(THEIRS.as_bytes()) {
                match self.is_changed(&path) {
                    Ok(is_changed) => changed.extend(is_changed.then_some(path)),
                    Err(why) => drop(outcome.held.insert(path.to_string(), why)),
                }
            }
        }
        let is_refused =
            |path: &RepoPath| self.refused.get(path).is_some_and(|(stamp, _)| self.stamp(path) == Ok(*stamp));
        let (refused, fresh): (Vec<_>, Vec<_>) = changed.iter().cloned().partition(is_refused);
        // A deletion may end a collision, make room within a limit, or be half of a move.
        if fresh.iter().any(|path| self.stamp(path) == Ok(None)) {
            return self.pair_moves(changed);
        }
        outcome.held.extend(refused.iter().map(|path| (path.to_string(), self.refused[path].1.clone())));
        self.pair_moves(fresh)
    }

    pub(super) async fn send(
        &mut self,
        client: &Client,
        mut changes: Vec<Change>,
        outcome: &mut Outcome,
    ) -> Result<()> {
        // Sent in parts, a generated folder would fill the job up to its limit.
        while let Some(too_many) =
            self.policy.too_many_files(changes.iter().filter(|it| self.is_new(it)).count())
        {
            self.set_aside_most(&mut changes, &too_many.message, outcome);
        }
        let mut most_bytes = PATCH_BYTES;
        while !changes.is_empty() {
            let mut bytes = 0;
            let fitting = changes.iter().take_while(|change| {
                let fits = bytes <= most_bytes;
                bytes += self.stamp(&change.path).ok().flatten().map_or(0, |stamp| stamp.size) + 1;
                fits
            });
            let count = fitting.count();
            let mut part = Vec::from_iter(changes.drain(..count));
            match self.post(client, &mut part, outcome).await {
                Ok(()) => continue,
                Err(error) if error.code == Code::TooLarge && part.len() > 1 => most_bytes /= 2,
                Err(error) if matches!(error.code, Code::PolicyViolation | Code::TooLarge) => {
                    self.set_aside(&mut part, &error, outcome)
                }
                Err(error) => return Err(error),
            }
            changes.splice(..0, part);
        }
        Ok(())
    }

    fn is_changed(&mut self, path: &RepoPath) -> Result<bool, String> {
        if self.has_clash(path) {
            return Err(format!(
                "it was changed both here and in the job, whose version is now in {path}{THEIRS}; \
                 take what you need from that file, then delete it"
            ));
        }
        match self.record.files.get(path).map(|common| common.version.clone()) {
            None => self.stamp(path).map(|stamp| stamp.is_some()),
            common => Ok(self.version(path)? != common),
        }
    }

    fn is_new(&self, change: &Change) -> bool {
        change.moved_from.is_none() && !self.record.files.contains_key(&change.path)
    }

    /// Deletions come first, as they may make way for what follows.
    fn pair_moves(&mut self, paths: Vec<RepoPath>) -> Vec<Change> {
        let (deleted, written): (Vec<_>, Vec<_>) =
            paths.into_iter().partition(|path| self.stamp(path) == Ok(None));
        let mut gone = HashMap::<u64, Vec<(RepoPath, Version)>>::new();
        for (path, common) in deleted.iter().filter_map(|path| self.record.files.get_key_value(path)) {
            gone.entry(common.version.size).or_default().push((path.clone(), common.version.clone()));
        }
        let mut changes = Vec::new();
        for path in written {
            let size = self.stamp(&path).ok().flatten().filter(|_| !self.record.files.contains_key(&path));
            let moved_from = size.and_then(|stamp| gone.get_mut(&stamp.size)).and_then(|alike| {
                let version = self.version(&path).ok()??;
                Some(alike.remove(alike.iter().position(|(_, old)| *old == version)?).0)
            });
            changes.push(Change { path, moved_from });
        }
        let deleted = BTreeSet::from_iter(gone.into_values().flatten().map(|(path, _)| path));
        deleted.into_iter().map(|path| Change { path, moved_from: None }).chain(changes).collect()
    }

    /// One snapshot. A file that can no longer be read is taken out of `part`.
    async fn post(&mut self, client: &Client, part: &mut Vec<Change>, outcome: &mut Outcome) -> Result<()> {
        let (mut operations, mut results) = (Vec::new(), Vec::new());
        part.retain(|change| match self.operation(change) {
            Ok((operation, result)) => {
                operations.push(operation);
                results.extend(change.moved_from.clone().map(|from| (from, None)));
                results.push((change.path.clone(), result));
                true
            }
            Err(why) => {
                outcome.held.insert(change.path.to_string(), why);
                false
            }
        });
        let summary = match &part[..] {
            [] => return Ok(()),
            [only] => format!("Change {}", only.path),
            all => format!("Change {} files", all.len()),
        };
        let patch = Patch { summary, operations, base_snapshot_id: Some(self.head.clone()) };
        self.unanswered = results;
        self.head = client.post::<Patched>(&format!("/jobs/{}/patches", self.job), &patch).await?.snapshot_id;
        for (path, result) in std::mem::take(&mut self.unanswered) {
            self.theirs.remove(&path);
            if let Some(Synced { version, executable }) = result.clone() {
                let entry = FileEntry {
                    path: path.clone(),
                    size_bytes: version.size,
                    blob_id: version.blob_id,
                    executable,
                };
                self.theirs.insert(path.clone(), entry);
            }
            self.refused.remove(&path);
            self.record.set(path.clone(), result);
            outcome.sent.push(path);
        }
        self.record.save(&self.head)
    }

    /// With what the job will then have at the change's path.
    fn operation(&mut self, change: &Change) -> Result<(PatchOperation, Option<Synced>), String> {
        let common = self.record.files.get(change.moved_from.as_ref().unwrap_or(&change.path)).cloned();
        let old = common.as_ref().map(|common| &common.version.sha256);
        let (path, expected_sha256) = (change.path.to_string(), old.map(ToString::to_string));
        if let Some(from) = &change.moved_from {
            return Ok((
                PatchOperation::RenameFile { path: from.to_string(), to: path, expected_sha256 },
                common,
            ));
        }
        if self.stamp(&change.path)?.is_none() {
            return Ok((PatchOperation::DeleteFile { path, expected_sha256 }, None));
        }
        let (content, version) = self.read(&change.path)?;
        (self.objection)(&content).map_or(Ok(()), Err)?;
        let executable = common.as_ref().is_some_and(|common| common.executable);
        Ok((git::write(&change.path, old, &content), Some(Synced { version, executable })))
    }

    /// Takes at least one change out of `part`.
    fn set_aside(&mut self, part: &mut Vec<Change>, refusal: &Error, outcome: &mut Outcome) {
        let reasons =
            refusal.violations.iter().rev().map(|violation| (violation.path.as_str(), &violation.message));
        let (reasons, before) = (HashMap::<_, _>::from_iter(reasons), part.len());
        part.retain(|change| {
            // A clash of names may lie with a folder.
            let mut named =
                change.paths().flat_map(|path| [path.clone()].into_iter().chain(path.ancestors()));
            let why = named.find_map(|path| reasons.get(path.to_string().as_str()));
            why.inspect(|why| self.refuse(change, why, outcome)).is_none()
        });
        if part.len() == before {
            let why = refusal.violations.first().map_or(refusal.detail.clone(), ToString::to_string);
            self.set_aside_most(part, &why, outcome);
        }
    }

    /// When a change is refused as a whole, the likely cause is the folder with the most new files.
    fn set_aside_most(&mut self, changes: &mut Vec<Change>, why: &str, outcome: &mut Outcome) {
        let known = BTreeSet::from_iter(self.record.files.keys().flat_map(RepoPath::ancestors));
        let folder = |change: &Change| {
            let outermost = change.path.ancestors().filter(|folder| !known.contains(folder)).last();
            outermost.map_or(change.path.parent(), Folder::from)
        };
        let groups = Vec::from_iter(changes.iter().map(|change| self.is_new(change).then(|| folder(change))));
        let mut counts = HashMap::<_, usize>::new();
        groups.iter().flatten().for_each(|group| *counts.entry(group).or_default() += 1);
        let largest = counts.into_iter().max_by_key(|(_, count)| *count).map(|(group, _)| group);
        for (change, group) in std::mem::take(changes).into_iter().zip(&groups) {
            if group.as_ref() == largest {
                self.refuse(&change, why, outcome);
            } else {
                changes.push(change);
            }
        }
    }

    fn refuse(&mut self, change: &Change, why: &str, outcome: &mut Outcome) {
        for path in change.paths() {
            self.refused.insert(path.clone(), (self.stamp(path).ok().flatten(), why.into()));
            outcome.held.insert(path.to_string(), why.into());
        }
    }
}

impl Change {
    fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        [&self.path].into_iter().chain(&self.moved_from)
    }
}
