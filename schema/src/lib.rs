//! The words that every other crate shares: ids, config, limits, errors, messages and both state machines.
//! Nothing here does I/O.

pub mod access;
pub mod api;
pub mod artifact;
pub mod build;
pub mod config;
pub mod error;
pub mod exception;
pub mod id;
pub mod limits;
pub mod module;
pub mod network;
pub mod oidc;
pub mod packages;
pub mod path;
pub mod period;
pub mod reach;
pub mod recipe;
pub mod retention;
pub mod server;
pub mod settings;
pub mod stage;
mod text;
pub mod time;
pub mod violation;
pub mod worker;

pub use error::{Code, Context, Error, Result};
pub use id::{
    BuildId, CommentId, Digest, GrantId, JobId, LeaseId, MirrorId, ObjectId, OwnerId, ProjectName, TokenId,
    TurnId, WebhookId,
};
pub use path::{Folder, RepoPath};
pub use time::Timestamp;
