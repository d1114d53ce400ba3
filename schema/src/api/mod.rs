//! The REST API's bodies. The OpenAPI file, and from it the web app's types, are generated from these.

mod audit;
mod build;
mod diff;
mod files;
mod job;
mod page;
mod patch;
mod project;
mod snapshot;
mod token;

pub use self::{
    audit::*, build::*, diff::*, files::*, job::*, page::*, patch::*, project::*, snapshot::*, token::*,
};
