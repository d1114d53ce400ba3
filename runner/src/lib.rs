//! Runs project code, and only in a sandbox. It knows nothing of git, the database or the target.

pub mod queue;
pub mod sandbox;
