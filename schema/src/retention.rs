//! How long what is no longer needed is kept, and how much room it may take: `[retention]` in the daemon's settings.

use std::{
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use serde::Deserialize;

use crate::limits::MIB;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Life of a job after it is applied or discarded.
    pub job_days: u32,
    /// Life of its artifacts, which by then serve only to spare a build of the same inputs.
    pub artifact_days: u32,
    /// Size of the data folder, less the worker's cache. By default it is half of its file system.
    pub disk_bytes: Option<NonZeroU64>,
    /// Time that a worker keeps a layer, an image or a blob that it does not use.
    pub cache_days: u32,
    /// Size of a worker's cache.
    pub cache_bytes: u64,
    /// Time between the clean-ups that the daemon starts by itself.
    pub every_seconds: NonZeroU32,
}

impl Default for Retention {
    fn default() -> Self {
        Self {
            job_days: 90,
            artifact_days: 7,
            disk_bytes: None,
            cache_days: 30,
            cache_bytes: 10 * 1024 * MIB,
            every_seconds: NonZeroU32::new(3600).expect("it is not zero"),
        }
    }
}

pub const fn days(count: u32) -> Duration {
    Duration::from_hours(24 * count as u64)
}
