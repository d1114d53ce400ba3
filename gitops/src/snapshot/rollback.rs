//! A rollback is a new snapshot with an earlier tree and that tree's base. On a newer base, the earlier tree
//! would revert other people's work.

use anteroom_hooks::Policy;
use anteroom_schema::{Folder, Result};

use super::{Note, Snapshot, Stored};
use crate::objects::oid;

impl Snapshot {
    /// `earlier` is of the same repository. It passes the gate again, under today's policy.
    pub fn roll_back_to(
        &self,
        earlier: &Self,
        policy: &Policy,
        scope: &Folder,
        note: Note<'_>,
    ) -> Result<Stored> {
        let mut series = self.series(policy, scope)?;
        let tree = series.objects.tree_of(Some(oid(&earlier.id)))?;
        series.head.exceptions = earlier.exceptions.clone();
        series.add_tree(&earlier.base, tree, None, note)?;
        series.store_one()
    }
}
