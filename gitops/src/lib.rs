//! Everything that touches a repository: targets, mirrors, jobs' snapshots, diffs and landing.
//! All of it blocks. The caller holds the job's and the target's locks, and the database.

mod bare;
mod diff;
mod durable;
mod git;
mod job;
mod landing;
mod mirror;
mod objects;
mod snapshot;
mod target;

pub use diff::Hunks;
pub use git::Git;
pub use job::JobRepo;
pub use landing::{Approved, Journal, Landing, Recovery, recover};
pub use mirror::{Base, Mirror};
pub use snapshot::{NewSnapshot, Snapshot, Stored, Validation};
pub use target::Target;
