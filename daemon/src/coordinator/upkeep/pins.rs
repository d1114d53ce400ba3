//! Artifact files that no row names yet. A running build pins each one before it counts on its being there.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Weak},
};

use anteroom_schema::{BuildId, Digest, Result};

use crate::{
    coordinator::{Coordinator, builds::leases::Held},
    store::BuildRow,
};

/// A build's pins outlast it while a clean-up runs, which may have read its row before that named the artifact.
#[derive(Default)]
pub(super) struct Pins(HashMap<BuildId, (Weak<Held>, HashSet<Digest>)>);

impl Pins {
    pub fn forget_ended(&mut self) {
        self.0.retain(|_, (held, _)| held.strong_count() > 0);
    }

    pub fn contains(&self, file: &Digest) -> bool {
        self.0.values().any(|(_, files)| files.contains(file))
    }
}

impl Coordinator {
    pub(in crate::coordinator) async fn pin(&self, held: &Arc<Held>, files: Vec<Digest>) -> Result<()> {
        self.mark_as_owner().await?;
        let mut pins = self.upkeep.pins.lock().await;
        if let Ok(_no_clean_up) = self.upkeep.running.try_lock() {
            pins.forget_ended();
        }
        let none = || (Arc::downgrade(held), HashSet::new());
        pins.0.entry(held.build.id.clone()).or_insert_with(none).1.extend(files);
        Ok(())
    }

    /// Pins an earlier build's artifact, if it has one. False if a clean-up has taken that meanwhile.
    pub(in crate::coordinator) async fn pin_result(
        &self,
        held: &Arc<Held>,
        earlier: &BuildRow,
    ) -> Result<bool> {
        let Some(index) = &earlier.artifact else { return Ok(true) };
        let Ok(parts) = self.artifacts.parts(index).await else { return Ok(false) };
        self.pin(held, parts).await?;
        Ok(self.store.build(&earlier.id).await?.is_some_and(|build| build.artifact.is_some()))
    }

    pub(super) async fn mark_as_owner(&self) -> Result<()> {
        let mark = || self.artifacts.add_owner(&self.upkeep.owner);
        self.upkeep.marked_as_owner.get_or_try_init(mark).await.copied()
    }
}
