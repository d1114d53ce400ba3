//! What a job's authors have changed since an earlier snapshot, although the base may have moved meanwhile.

use std::collections::BTreeSet;

use anteroom_schema::Result;

use super::Differences;
use crate::{
    Snapshot,
    carry::merge_text,
    objects::{Difference, Kind, Node, Objects, oid},
};

impl Snapshot {
    pub(super) fn since(&self, earlier: &Snapshot) -> Result<(Objects, Differences)> {
        let ((mut objects, now), (_, then)) = (self.differences()?, earlier.differences()?);
        let mut differences = Differences::new();
        for path in BTreeSet::from_iter(now.keys().chain(then.keys())) {
            let base = objects.file(oid(&self.base.tree), path)?;
            let new = now.get(path).map_or(base, |change| change.new);
            let old = match then.get(path) {
                Some(&seen) => carried(&mut objects, seen, Difference { old: base, new })?,
                None => base,
            };
            if old != new {
                differences.insert(path.clone(), Difference { old, new });
            }
        }
        Ok((objects, differences))
    }
}

/// The file as it would be `now`, had nobody touched it since the change that was `seen`.
///
/// Where that change clashes with the target's, the answer is neither side's file: an author who settles the
/// clash by throwing one side away has decided something, and the reviewer must see it.
fn carried(objects: &mut Objects, seen: Difference, now: Difference) -> Result<Option<Node>> {
    if now.old == seen.old || now.old == seen.new {
        return Ok(seen.new);
    }
    let [ancestor, job, target] =
        [objects.content(seen.old)?, objects.content(seen.new)?, objects.content(now.old)?];
    let (Some((job, target)), Some(merged)) = (seen.new.zip(now.old), merge_text(&ancestor, &job, &target)?)
    else {
        return Ok(if now.new == now.old { seen.new } else { now.old });
    };
    let mode = if seen.old.is_some_and(|old| old.mode == job.mode) { target.mode } else { job.mode };
    Ok(Some(Node { mode, id: objects.add(Kind::Blob, merged.content)? }))
}
