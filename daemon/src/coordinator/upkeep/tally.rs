//! Counts who needs each file of the artifact store, so that a plan knows what letting go of an artifact frees.

use std::collections::{HashMap, HashSet};

use anteroom_schema::{Digest, Result};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::artifacts::Artifacts;

pub(super) struct Tally<'a> {
    artifacts: &'a Artifacts,
    sizes: HashMap<Digest, u64>,
    /// For an index, the builds that have it.
    builds: HashMap<Digest, usize>,
    /// For a file or an index, the indexes that take it in.
    needs: HashMap<Digest, usize>,
    /// The size of what nothing needs.
    pub free_bytes: u64,
}

impl<'a> Tally<'a> {
    /// `indexes` has one item for each build. One that cannot be read fails the clean-up: its files are unknown.
    pub async fn new(
        artifacts: &'a Artifacts,
        sizes: HashMap<Digest, u64>,
        indexes: Vec<Digest>,
    ) -> Result<Self> {
        let (mut builds, mut needs) = (HashMap::new(), HashMap::new());
        indexes.into_iter().for_each(|index| *builds.entry(index).or_default() += 1);
        // One that the listing lacks is newer than it, and pinned with its files, or else lost already.
        let listed: Vec<Digest> = builds.keys().filter(|index| sizes.contains_key(index)).cloned().collect();
        let mut parts =
            stream::iter(listed).map(|index| async move { artifacts.parts(&index).await }).buffered(8);
        while let Some(files) = parts.try_next().await? {
            HashSet::<_>::from_iter(files).into_iter().for_each(|file| *needs.entry(file).or_default() += 1);
        }
        let mut tally = Self { artifacts, sizes, builds, needs, free_bytes: 0 };
        tally.free_bytes = tally.free().map(|(_, size)| size).sum();
        Ok(tally)
    }

    /// One build fewer has this artifact.
    pub async fn let_go(&mut self, index: &Digest) -> Result<()> {
        let builds = self.builds.get_mut(index).expect("every build was counted");
        *builds -= 1;
        if *builds > 0 || !self.sizes.contains_key(index) {
            return Ok(());
        }
        for file in HashSet::<_>::from_iter(self.artifacts.parts(index).await?) {
            let needs = self.needs.get_mut(&file).expect("every index was counted");
            *needs -= 1;
            self.free_bytes += self.sizes.get(&file).filter(|_| *needs == 0).unwrap_or(&0);
        }
        Ok(())
    }

    pub fn free(&self) -> impl Iterator<Item = (&Digest, u64)> {
        let is_free = |file: &Digest| self.needs.get(file).is_none_or(|needs| *needs == 0);
        self.sizes.iter().filter(move |(file, _)| is_free(file)).map(|(file, size)| (file, *size))
    }
}
