//! The daemon's end of a worker's connection.

use std::{future::poll_fn, sync::Arc};

use anteroom_schema::{Error, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio_util::{
    compat::{FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt},
    task::TaskTracker,
};
use yamux::{Config, Connection, Mode};

use super::{CALL_BYTES, Call, Stream, receive, send, send_frame};
use crate::queue::Queue;

/// Answers a worker until its connection ends. No call is still running when this returns.
pub async fn serve(io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static, queue: Arc<impl Queue>) {
    let mut connection = Connection::new(io.compat(), Config::default(), Mode::Server);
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
    match receive(stream, CALL_BYTES).await? {
        Call::Lease(kind) => match while_wanted(stream, queue.lease(kind)).await {
            Some(lease) => send(stream, &lease).await,
            None => Ok(()),
        },
        Call::Ended(lease) => {
            while_wanted(stream, queue.ended(&lease)).await;
            send(stream, &Ok::<_, Error>(())).await
        }
        Call::Renew(lease) => send(stream, &queue.renew(&lease).await).await,
        Call::Manifest(lease) => send(stream, &queue.manifest(&lease).await).await,
        Call::Blobs(lease, ids) => {
            let blobs = queue.blobs(&lease, ids).await?;
            send(stream, &Ok::<_, Error>(())).await?;
            for blob in blobs {
                send_frame(stream, &blob).await?;
            }
            Ok(())
        }
        Call::Reuse(lease, environment) => send(stream, &queue.reuse(&lease, environment).await).await,
        Call::Log(lease, text) => send(stream, &queue.log(&lease, text).await).await,
        Call::Progress(lease, progress) => send(stream, &queue.progress(&lease, progress).await).await,
        Call::Missing(lease, files) => send(stream, &queue.missing(&lease, files).await).await,
        Call::Upload(lease, file) => {
            let content = stream.take(file.size);
            let stored = queue.upload(&lease, file, content).await;
            send(stream, &stored).await
        }
        Call::Finish(lease, report) => send(stream, &queue.finish(&lease, report).await).await,
    }
}

/// Drops a call that only waits once the worker hangs up. Calls that change something run to their end.
async fn while_wanted<T>(stream: &mut Stream, wait: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        _ = stream.read_u8() => None,
        value = wait => Some(value),
    }
}
