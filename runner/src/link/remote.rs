//! The worker's end of its connection.

use std::{future::poll_fn, task::Poll};

use anteroom_schema::{
    Digest, Error, LeaseId, ObjectId, RepoPath, Result,
    artifact::ArtifactFile,
    build::{BuildKind, Progress},
    server::ServerLease,
    worker::{Lease, Manifest, Report},
};
use serde::de::DeserializeOwned;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite},
    sync::{mpsc, oneshot},
};
use tokio_util::compat::FuturesAsyncReadCompatExt;
use yamux::Mode;

use super::{ANSWER_BYTES, Call, Stream, lost, multiplex, receive, receive_frame, send};
use crate::queue::Queue;

/// The daemon's queue, across a connection.
#[derive(Clone)]
pub struct Remote {
    open: mpsc::UnboundedSender<oneshot::Sender<yamux::Stream>>,
}

impl Remote {
    /// The future carries the calls, and resolves with the reason when the connection ends.
    pub fn over(io: impl AsyncRead + AsyncWrite + Unpin) -> (Self, impl Future<Output = Error>) {
        let mut connection = multiplex(io, Mode::Client);
        let (open, mut requests) = mpsc::unbounded_channel::<oneshot::Sender<_>>();
        let mut waiting = None;
        let carry = poll_fn(move |cx| {
            loop {
                if waiting.is_none()
                    && let Poll::Ready(request) = requests.poll_recv(cx)
                {
                    waiting = request;
                }
                let Some(request) = waiting.take() else { break };
                match connection.poll_new_outbound(cx) {
                    Poll::Ready(Ok(stream)) => drop(request.send(stream)),
                    Poll::Ready(Err(cause)) => return Poll::Ready(lost(cause)),
                    Poll::Pending => {
                        waiting = Some(request);
                        break;
                    }
                }
            }
            // The daemon opens no stream, so whatever this gives is the end.
            connection.poll_next_inbound(cx).map(|inbound| match inbound {
                Some(Err(cause)) => lost(cause),
                _ => lost("the daemon hung up"),
            })
        });
        (Self { open }, carry)
    }

    async fn start(&self, call: Call) -> Result<Stream> {
        let (request, opened) = oneshot::channel();
        self.open.send(request).map_err(lost)?;
        let mut stream = opened.await.map_err(lost)?.compat();
        send(&mut stream, &call).await?;
        Ok(stream)
    }

    /// For a call whose content follows its answer.
    async fn granted(&self, call: Call) -> Result<Stream> {
        let mut stream = self.start(call).await?;
        receive::<Result<()>>(&mut stream, ANSWER_BYTES).await??;
        Ok(stream)
    }

    async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T> {
        receive(&mut self.start(call).await?, ANSWER_BYTES).await?
    }
}

impl Queue for Remote {
    async fn ping(&self) -> Result<u64> {
        self.call(Call::Ping).await
    }

    async fn drain(&self) -> Result<()> {
        self.call(Call::Drain).await
    }

    async fn lease(&self, kind: BuildKind) -> Result<Lease> {
        self.call(Call::Lease(kind)).await
    }

    async fn renew(&self, lease: &LeaseId) -> Result<()> {
        self.call(Call::Renew(lease.clone())).await
    }

    async fn ended(&self, lease: &LeaseId) {
        // A broken connection ends its leases too.
        let _: Result<()> = self.call(Call::Ended(lease.clone())).await;
    }

    async fn manifest(&self, lease: &LeaseId) -> Result<Manifest> {
        self.call(Call::Manifest(lease.clone())).await
    }

    async fn blobs(&self, lease: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>> {
        let count = blobs.len();
        let mut stream = self.granted(Call::Blobs(lease.clone(), blobs)).await?;
        let mut contents = Vec::with_capacity(count);
        for _ in 0..count {
            contents.push(receive_frame(&mut stream, ANSWER_BYTES).await?);
        }
        Ok(contents)
    }

    async fn reuse(&self, lease: &LeaseId, environment: Digest) -> Result<bool> {
        self.call(Call::Reuse(lease.clone(), environment)).await
    }

    async fn log(&self, lease: &LeaseId, text: String) -> Result<()> {
        self.call(Call::Log(lease.clone(), text)).await
    }

    async fn progress(&self, lease: &LeaseId, progress: Option<Progress>) -> Result<()> {
        self.call(Call::Progress(lease.clone(), progress)).await
    }

    async fn missing(&self, lease: &LeaseId, files: Vec<Digest>) -> Result<Vec<Digest>> {
        self.call(Call::Missing(lease.clone(), files)).await
    }

    async fn upload(
        &self,
        lease: &LeaseId,
        file: ArtifactFile,
        content: impl AsyncRead + Send + Unpin,
    ) -> Result<()> {
        let size = file.size;
        let mut stream = self.start(Call::Upload(lease.clone(), file)).await?;
        match tokio::io::copy(&mut content.take(size), &mut stream).await {
            Ok(sent) if sent < size => Err(Error::internal("an artifact's file shrank while it was read")),
            // A daemon that refuses the file stops reading, and its answer says why.
            Err(cause) if cause.kind() != std::io::ErrorKind::WriteZero => Err(lost(cause)),
            _ => receive(&mut stream, ANSWER_BYTES).await?,
        }
    }

    async fn finish(&self, lease: &LeaseId, report: Report) -> Result<()> {
        self.call(Call::Finish(lease.clone(), report)).await
    }

    async fn lease_server(&self) -> Result<ServerLease> {
        self.call(Call::LeaseServer).await
    }

    async fn output(&self, lease: &LeaseId, path: RepoPath) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        self.granted(Call::Output(lease.clone(), path)).await
    }

    async fn accept(&self, lease: &LeaseId) -> Result<impl AsyncRead + AsyncWrite + Send + use<>> {
        self.granted(Call::Accept(lease.clone())).await
    }

    async fn next_snapshot(&self, lease: &LeaseId) -> Result<Lease> {
        self.call(Call::NextSnapshot(lease.clone())).await
    }
}
