//! Everything that touches a repository: targets, mirrors, jobs' snapshots, diffs and landing.
//! All of it blocks. The caller holds the job's and the target's locks, and the database.

mod bare;
mod carry;
mod diff;
mod durable;
mod git;
mod job;
mod landing;
mod listing;
mod mirror;
mod objects;
mod search;
mod snapshot;
mod target;
pub mod transport;
mod unified;
pub mod worktree;

pub use carry::Carried;
pub use diff::*;
pub use git::Git;
pub use job::JobRepo;
pub use landing::*;
pub use listing::Listing;
pub use mirror::*;
pub use snapshot::*;
pub use target::*;
