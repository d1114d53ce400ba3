//! Packs the objects that a mirror's updates have left loose, each whole and in a block of its own.

use std::{
    fs,
    thread::sleep,
    time::{Duration, Instant},
};

use anteroom_schema::Result;

use super::Mirror;
use crate::{durable, git, objects::Database};

const WORTH_PACKING: usize = 500;
const LONGEST_READ: Duration = Duration::from_secs(30);

impl Mirror {
    /// Jobs can be opened and read meanwhile.
    pub fn pack_loose(&self) -> Result<()> {
        let folder = self.objects_folder();
        let shards = (0..=u8::MAX).flat_map(|shard| fs::read_dir(folder.join(format!("{shard:02x}"))));
        if shards.map(Iterator::count).sum::<usize>() < WORTH_PACKING {
            return Ok(());
        }
        let run = |arguments: &[&str]| {
            let mut command = self.target().git().command(&self.0.folder.join("git"))?;
            git::run(command.arg("--git-dir=.").args(arguments), b"").map(drop)
        };
        run(&["repack", "-q", "-n", "--threads=1", "--window-memory=64m", "--no-write-bitmap-index"])?;
        durable::sync(&folder.join("pack"))?;

        let no_update = || self.0.newest.lock().expect("nothing panics while holding it");
        let earlier = {
            let (_no_update, reopened) = (no_update(), Database::open(&folder, self.target().hash())?);
            std::mem::replace(
                &mut *self.0.database.write().expect("nothing panics while holding it"),
                reopened,
            )
        };
        // Its readers know nothing of the new pack. If one takes too long, the next clean-up goes on from here.
        let started = Instant::now();
        while earlier.is_being_read() {
            if started.elapsed() > LONGEST_READ {
                return Ok(());
            }
            sleep(LONGEST_READ / 1000);
        }
        // This also removes the folders that it empties, which an update may be about to write to.
        let _no_update = no_update();
        run(&["prune-packed", "-q"])
    }
}
