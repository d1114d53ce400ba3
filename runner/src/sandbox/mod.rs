//! The one sandbox. It takes three processes:
//!
//! - the worker holds a [`Sandbox`];
//! - the `launcher`, which the `forker` makes, stays outside, holds the limits and cleans up;
//! - its child is process 1 `inside` the namespaces: it confines itself, then starts the command.
//!
//! Each ends when the one above it does. All `unsafe` code is in `sys`.

mod census;
mod cgroup;
mod dial;
mod exit;
mod files;
mod forker;
mod handle;
mod identity;
mod inside;
mod launcher;
mod probe;
mod remedy;
mod spec;
mod supervisor;
#[allow(unsafe_code)]
mod sys;
#[cfg(test)]
mod tests;
mod wire;

pub use dial::Dialer;
pub use exit::{Ending, Exit, Limit};
pub use files::Files;
pub use forker::launch_if_asked;
pub use handle::{Sandbox, Streams};
pub use probe::{Mechanism, Protections, probe};
pub use spec::{Console, HOME, Mount, Priority, Spec, WORK};
pub use sys::release_free_memory;
