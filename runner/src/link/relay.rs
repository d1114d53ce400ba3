//! Carries one connection's bytes across a stream. Each side reads only as fast as the other writes.

use std::future::pending;

use tokio::io::{AsyncRead, AsyncWrite, BufReader, copy_buf, split};

const BUFFER_BYTES: usize = 64 << 10;

/// Returns when either end closes. There is no half-close: yamux never tells the writer that the reader of a
/// half-closed stream has gone, and it would wait for ever.
pub async fn relay(client: impl AsyncRead + AsyncWrite, server: impl AsyncRead + AsyncWrite) {
    let ((requests, mut to_client), (answers, mut to_server)) = (split(client), split(server));
    let mut requests = BufReader::with_capacity(BUFFER_BYTES, requests);
    let mut answers = BufReader::with_capacity(BUFFER_BYTES, answers);
    let ask = async {
        // A server that has stopped reading may have said why, and that must still arrive.
        if copy_buf(&mut requests, &mut to_server).await.is_err() {
            pending::<()>().await;
        }
    };
    tokio::select! {
        () = ask => {}
        _ = copy_buf(&mut answers, &mut to_client) => {}
    }
}
