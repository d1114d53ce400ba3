//! The daemon's end of a worker's connection.

use std::{future::poll_fn, sync::Arc};

use anteroom_schema::{Error, Result};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio_util::{compat::FuturesAsyncReadCompatExt, task::TaskTracker};
use yamux::Mode;

use super::{Call, Stream, multiplex, read_call, relay, send, send_frame};
use crate::queue::Queue;

/// Answers a worker until its connection ends. No call is still running when this returns.
pub async fn serve(io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, queue: Arc<impl Queue>) {
    let mut connection = multiplex(io, Mode::Server);
    let calls = TaskTracker::new();
    while let Some(Ok(stream)) = poll_fn(|cx| connection.poll_next_inbound(cx)).await {
        let queue = queue.clone();
        calls.spawn(async move {
            let mut stream = stream.compat();
            if let Err(error) = answer(&mut stream, &*queue).await {
                // If the stream itself failed, there is nobody left to tell.
                let _ = send(&mut stream, &Err::<(), _>(error)).await;
            }
        });
    }
    drop(connection);
    calls.close();
    calls.wait().await;
}

async fn answer(stream: &mut Stream, queue: &impl Queue) -> Result<()> {
    match read_call(stream).await? {
        Call::Ping => send(stream, &queue.ping().await).await,
        Call::Drain => send(stream, &queue.drain().await).await,
        Call::Lease(kind) => send_when_ready(stream, queue.lease(kind)).await,
        Call::Ended(lease) => {
            while_wanted(stream, queue.ended(&lease)).await;
            send(stream, &Ok::<_, Error>(())).await
        }
        Call::Renew(lease) => send(stream, &queue.renew(&lease).await).await,
        Call::Manifest(lease) => send(stream, &queue.manifest(&lease).await).await,
        Call::Blobs(lease, ids) => send_files(stream, queue.blobs(&lease, ids).await?).await,
        Call::Reuse(lease, environment) => send_when_ready(stream, queue.reuse(&lease, environment)).await,
        Call::Log(lease, text) => send(stream, &queue.log(&lease, text).await).await,
        Call::Progress(lease, progress) => send(stream, &queue.progress(&lease, progress).await).await,
        Call::Missing(lease, files) => send(stream, &queue.missing(&lease, files).await).await,
        Call::Upload(lease, file) => {
            let content = stream.take(file.size);
            let stored = queue.upload(&lease, file, content).await;
            send(stream, &stored).await
        }
        Call::Finish(lease, report) => send_when_ready(stream, queue.finish(&lease, report)).await,
        Call::LeaseServer => send_when_ready(stream, queue.lease_server()).await,
        Call::Output(lease, path) => {
            let content = queue.output(&lease, path).await?;
            send(stream, &Ok::<_, Error>(())).await?;
            // An error sent now would pass for content. The worker knows the size, and notices a short file.
            if let Err(error) =
                tokio::io::copy_buf(&mut BufReader::with_capacity(64 << 10, content), stream).await
            {
                tracing::warn!(%error, "could not send a server's file");
            }
            Ok(())
        }
        Call::Accept(lease) => {
            if let Some(client) = while_wanted(stream, queue.accept(&lease)).await.transpose()? {
                send(stream, &Ok::<_, Error>(())).await?;
                relay(client, stream).await;
            }
            Ok(())
        }
        Call::NextSnapshot(lease) => send_when_ready(stream, queue.next_snapshot(&lease)).await,
    }
}

async fn send_files(stream: &mut Stream, files: Vec<Vec<u8>>) -> Result<()> {
    send(stream, &Ok::<_, Error>(())).await?;
    for file in files {
        send_frame(stream, &file).await?;
    }
    Ok(())
}

async fn send_when_ready(stream: &mut Stream, wait: impl Future<Output: Serialize>) -> Result<()> {
    match while_wanted(stream, wait).await {
        Some(answer) => send(stream, &answer).await,
        None => Ok(()),
    }
}

/// Drops a call that may wait for long once the worker hangs up. Such a call records things in a task of its own.
async fn while_wanted<T>(stream: &mut Stream, wait: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = stream.read_u8() => None,
        value = wait => Some(value),
    }
}
