//! Tests on real repositories, with the `git` program as the judge.

mod diffs;
mod fixture;
mod landings;
mod mirrors;
mod patches;
mod properties;
mod recoveries;
mod targets;
