//! The gate: a pure function from a policy and changed entries to violations or an [`Admitted`] value.
//! It knows no repository, so every way in can share it.

mod content;
mod exceptions;
mod gate;
mod left_out;
mod listing;
mod name;
mod patterns;
mod policy;
mod proposal;
pub mod protocol;
mod siblings;
mod suggest;

pub use content::{Findings, holds_private_key, is_binary};
pub use gate::Admitted;
pub use left_out::{LeftOut, Omission};
pub use policy::Policy;
pub use proposal::{Change, Changes, Entry, Kind, Proposal};
pub use siblings::Siblings;
