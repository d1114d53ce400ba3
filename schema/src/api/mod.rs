//! The REST API's bodies. The OpenAPI file, and from it the web app's types, are generated from these.

mod audit;
mod build;
mod comment;
mod diff;
mod files;
mod grant;
mod job;
mod owner;
mod page;
mod patch;
mod preview;
mod project;
mod release;
mod snapshot;
mod token;
mod turn;
mod upkeep;
mod webhook;

pub use self::{
    audit::*, build::*, comment::*, diff::*, files::*, grant::*, job::*, owner::*, page::*, patch::*,
    preview::*, project::*, release::*, snapshot::*, token::*, turn::*, upkeep::*, webhook::*,
};
