//! What the gateway asks of the daemon.

use std::{ops::Range, sync::Arc, time::Duration};

use anteroom_schema::{
    BuildId, JobId, MirrorId, Result, TokenId,
    artifact::{Artifact, ArtifactFile},
};
use async_trait::async_trait;
use axum::body::Body;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Backend;

/// One stream to a server.
pub trait Connection: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Connection for T {}

/// What the gateway serves. It is used as an object, so that the gateway is compiled in this crate, for speed.
#[async_trait]
pub trait Previews: Send + Sync + 'static {
    /// The site at `label`, if it is public or `holder`, a token or a share, may still see it. Every request
    /// asks, so that the end of a job, a token or a share takes effect at once.
    async fn site(&self, label: &str, holder: Option<&TokenId>) -> Result<Option<Arc<Site>>>;

    /// `range` lies inside the file and is not empty.
    async fn read(&self, file: &ArtifactFile, range: Range<u64>) -> Result<Body>;

    /// Starts the server if need be. `no_preview` says that it has crashed, and ends with its log.
    async fn connect(&self, server: &Server) -> Result<Box<dyn Connection>>;

    /// `text` is bounded, and untrusted.
    fn note(&self, log: &PreviewLog, text: String);
}

pub struct Site {
    pub content: Content,
    /// The label in the path base that the content was built for. A label that follows others has theirs here.
    pub built_for: String,
    /// Other hosts that the page may fetch from.
    pub connect: Vec<String>,
    pub backends: Vec<Backend>,
    pub cookie_life: Duration,
    /// A release has none.
    pub log: Option<PreviewLog>,
}

pub enum Content {
    Files(Arc<Artifact>),
    Server {
        server: Server,
        /// Whether it knows its path base, and so gets each path whole.
        routes_by_base: bool,
    },
}

#[derive(Clone)]
pub enum Server {
    Build(BuildId),
    Dev(JobId),
}

/// Where a page's reports go.
pub struct PreviewLog {
    pub job: JobId,
    pub mirror: MirrorId,
    /// Whether the page also reports its uncaught errors, which takes a script that the build did not make.
    pub takes_errors: bool,
}
