//! Tests on real repositories, with the `git` program as the judge.

mod carries;
mod diffs;
mod exceptions;
mod fixture;
mod landings;
mod lfs;
mod mirrors;
mod moves;
mod options;
mod patches;
mod properties;
mod recoveries;
mod remotes;
mod replays;
mod targets;
