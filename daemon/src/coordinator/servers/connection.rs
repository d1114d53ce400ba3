//! The gateway's end of one TCP stream to a server. Its traffic is what keeps the server from being idle.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex},
    task::{Context, Poll},
};

use tokio::{
    io::{AsyncRead, AsyncWrite, DuplexStream, ReadBuf},
    time::Instant,
};

const BUFFER_BYTES: usize = 64 << 10;

/// It has no half-close: shutting it down ends both directions.
pub struct Connection {
    stream: DuplexStream,
    used: LastUse,
}

#[derive(Clone)]
pub(super) struct LastUse(Arc<Mutex<Instant>>);

impl Connection {
    /// With the end that goes to the worker.
    pub(super) fn pair(used: LastUse) -> (Self, DuplexStream) {
        let (stream, far_end) = tokio::io::duplex(BUFFER_BYTES);
        (Self { stream, used }, far_end)
    }

    fn note<T>(&self, poll: Poll<T>) -> Poll<T> {
        if poll.is_ready() {
            self.used.touch();
        }
        poll
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.stream).poll_read(cx, buffer);
        self.note(read)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.note(written)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}

impl LastUse {
    pub fn at(&self) -> Instant {
        *self.0.lock().unwrap()
    }

    pub fn touch(&self) {
        *self.0.lock().unwrap() = Instant::now();
    }
}

impl Default for LastUse {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }
}
