//! Where one side has a file and the other a folder, the job's file gets a name of its own, and markers.

use std::collections::HashSet;

use anteroom_schema::{Context, Error, Folder, RepoPath, Result};
use bstr::ByteSlice;

use super::{Carry, Step, edits};

const ASIDE: &str = "~job";

impl Carry<'_> {
    pub(super) fn make_way(&mut self, steps: &mut [Step]) -> Result<()> {
        let removed = HashSet::<RepoPath>::from_iter(steps.iter().flat_map(|step| step.remove.clone()));
        let written = HashSet::<RepoPath>::from_iter(edits(steps).into_keys().cloned());
        for (path, node) in steps.iter_mut().flat_map(|step| &mut step.write) {
            if let Some((place, what)) = self.obstacle(path, &removed)? {
                let deeds = [format!("wrote this as {path}"), format!("has a {what} at {place}")];
                *node = self.conflict(path, [Some(*node), None], [&deeds[0], &deeds[1]])?;
                let mut mark = String::from(ASIDE);
                let is_taken = |name| {
                    Ok::<_, Error>(
                        written.contains(&name) || self.objects.lookup(self.base(), &name)?.is_some(),
                    )
                };
                while is_taken(aside(path, &place, &mark)?)? {
                    mark += ASIDE;
                }
                *path = aside(path, &place, &mark)?;
            }
        }
        Ok(())
    }

    fn obstacle(
        &self,
        path: &RepoPath,
        removed: &HashSet<RepoPath>,
    ) -> Result<Option<(RepoPath, &'static str)>> {
        for folder in path.ancestors() {
            if self.in_base(&folder)?.is_some() && !removed.contains(&folder) {
                return Ok(Some((folder, "file")));
            }
        }
        let Some(folder) = self.objects.lookup(self.base(), path)?.filter(|node| node.mode.is_tree()) else {
            return Ok(None);
        };
        let is_removed = |below: &RepoPath| {
            Folder::from(path.clone()).join(below.as_bytes()).is_ok_and(|file| removed.contains(&file))
        };
        let remains = self.objects.files(folder.id)?.any(|(below, _)| !is_removed(&below));
        Ok(remains.then(|| (path.clone(), "folder")))
    }
}

/// `path` with another name at `place`. A file keeps its extension, which is what makes it writable.
fn aside(path: &RepoPath, place: &RepoPath, mark: &str) -> Result<RepoPath> {
    let (name, end) = (path.name(), place.as_bytes().len());
    let (at, extension) = match name.rfind_byte(b'.') {
        _ if path != place => (end, ""),
        Some(dot @ 1..) => (end - name.len() + dot, ""),
        _ => (end, ".txt"),
    };
    let (start, rest) = path.as_bytes().split_at(at);
    RepoPath::from_bytes([start, mark.as_bytes(), extension.as_bytes(), rest].concat())
        .context("name a conflicting file")
}
