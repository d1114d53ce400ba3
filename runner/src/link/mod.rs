//! A worker's one connection, which carries [`Queue`](crate::queue::Queue) and nothing else.
//!
//! Each call has a yamux stream of its own, so that an upload never holds up a renewal, and takes one round
//! trip: a [`Call`] frame, then a `Result` frame. A frame is a 32-bit length and that many bytes. File
//! content follows the frame that announces it as it is, outside JSON, and so does a connection to a server.

mod relay;
mod remote;
mod serve;
#[cfg(test)]
mod tests;

use anteroom_schema::{
    Code, Context, Digest, Error, LeaseId, ObjectId, RepoPath, Result,
    artifact::ArtifactFile,
    build::{BuildKind, Progress},
    worker::Report,
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use serve::serve;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufStream};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt};
use yamux::{Connection, Mode};
pub(crate) use {relay::relay, remote::Remote};

/// The `Upgrade` header's value.
pub const PROTOCOL: &str = "anteroom-worker";
pub const ROUTE: &str = "/api/v1/worker";

/// The largest call is a report, which lists an artifact's files.
const CALL_BYTES: u32 = 64 << 20;
/// The largest answer is one file of a tree.
const ANSWER_BYTES: u32 = 1 << 30;
/// yamux ends a connection that passes this, so a worker bounds its servers and their connections.
pub(crate) const STREAMS: usize = 4096;

const BUFFER_BYTES: usize = 64 << 10;

type Stream = Compat<yamux::Stream>;

#[derive(Serialize, Deserialize)]
pub enum Call {
    Ping,
    Drain,
    Lease(BuildKind),
    Renew(LeaseId),
    Ended(LeaseId),
    Manifest(LeaseId),
    Blobs(LeaseId, Vec<ObjectId>),
    Reuse(LeaseId, Digest),
    Log(LeaseId, String),
    Progress(LeaseId, Option<Progress>),
    Missing(LeaseId, Vec<Digest>),
    Upload(LeaseId, ArtifactFile),
    Finish(LeaseId, Report),
    LeaseServer,
    Output(LeaseId, RepoPath),
    Accept(LeaseId),
    NextSnapshot(LeaseId),
}

/// yamux reads and writes each frame's header and body apart. Buffered, many frames share one system call.
fn multiplex<Io: AsyncRead + AsyncWrite + Unpin>(io: Io, mode: Mode) -> Connection<Compat<BufStream<Io>>> {
    let mut config = yamux::Config::default();
    config.set_max_num_streams(STREAMS).set_split_send_size(64 << 10);
    // Beyond each stream's first window, this is all that a slow reader can make the other end hold.
    config.set_max_connection_receive_window(Some(STREAMS * yamux::DEFAULT_CREDIT as usize + (64 << 20)));
    Connection::new(BufStream::with_capacity(BUFFER_BYTES, BUFFER_BYTES, io).compat(), config, mode)
}

pub async fn read_call(stream: &mut (impl AsyncRead + Unpin)) -> Result<Call> {
    receive(stream, CALL_BYTES).await
}

async fn send(stream: &mut Stream, message: &impl Serialize) -> Result<()> {
    send_frame(stream, &serde_json::to_vec(message).context("encode a message")?).await
}

async fn send_frame(stream: &mut Stream, content: &[u8]) -> Result<()> {
    let length = u32::try_from(content.len()).context("frame a message")?;
    // One write makes one packet.
    stream.write_all(&[&length.to_be_bytes(), content].concat()).await.map_err(lost)
}

async fn receive<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin), limit: u32) -> Result<T> {
    serde_json::from_slice(&receive_frame(stream, limit).await?).map_err(|cause| {
        let hint = "Run the same version of Anteroom as daemon and as worker.";
        Error::new(Code::MalformedRequest, format!("a worker's message cannot be read: {cause}"), hint)
    })
}

async fn receive_frame(stream: &mut (impl AsyncRead + Unpin), limit: u32) -> Result<Vec<u8>> {
    let length = stream.read_u32().await.map_err(lost)?;
    if length > limit {
        let detail =
            format!("a message of {length} bytes is past the {limit} that a worker's connection carries");
        return Err(Error::new(Code::TooLarge, detail, "Build fewer or smaller files."));
    }
    // Memory grows with the bytes that arrive, not with the length that was claimed.
    let mut content = Vec::new();
    stream.take(length.into()).read_to_end(&mut content).await.map_err(lost)?;
    if content.len() < length as usize { Err(lost("a message was cut short")) } else { Ok(content) }
}

fn lost(cause: impl std::fmt::Display) -> Error {
    let detail = format!("the connection between worker and daemon broke: {cause}");
    Error::new(Code::Unavailable, detail, "The worker reconnects by itself. Then build again.")
}
