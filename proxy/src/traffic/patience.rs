//! `slow_client_seconds`: ends the wait for a client that dribbles a body, or does not read its answer.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Context, Poll, ready},
};

use anteroom_schema::{Code, Error};
use axum::body::Body;
use futures_util::{StreamExt, stream};
use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Instant, Sleep, sleep, timeout},
};

use super::{Place, Traffic};

/// What a body must gain in each stretch of `slow_client_seconds`.
const LEAST_BYTES: u64 = 16 * 1024;

/// A client's socket. It keeps its place for as long as it is open, also after an upgrade.
pub struct Socket {
    stream: TcpStream,
    traffic: Arc<Traffic>,
    /// Bytes read since the last answer began.
    pub received: Arc<AtomicU64>,
    stall: Option<Pin<Box<Sleep>>>,
    _place: Option<Place>,
}

impl Traffic {
    /// Only time spent waiting for the client counts, so a handler may take as long as it likes.
    pub(crate) fn paced(self: Arc<Self>, body: Body) -> Body {
        let start = (body.into_data_stream(), self.patience, 0, self);
        Body::from_stream(stream::try_unfold(start, async |(mut chunks, left, gained, traffic)| {
            let asked = Instant::now();
            let next =
                timeout(left, chunks.next()).await.map_err(|_| axum::Error::new(traffic.too_slow()))?;
            let Some(chunk) = next.transpose()? else { return Ok::<_, axum::Error>(None) };
            let (left, gained) = match gained + chunk.len() as u64 {
                LEAST_BYTES.. => (traffic.patience, 0),
                gained => (left.saturating_sub(asked.elapsed()), gained),
            };
            Ok(Some((chunk, (chunks, left, gained, traffic))))
        }))
    }

    /// The same for a body that goes to an app untouched, as far as its socket tells.
    pub(crate) async fn overdue(&self, received: &AtomicU64, length: Option<u64>) -> Error {
        loop {
            let before = received.load(Relaxed);
            sleep(self.patience).await;
            match received.load(Relaxed) {
                bytes if length.is_some_and(|length| bytes >= length) => std::future::pending().await,
                bytes if bytes < before + LEAST_BYTES => return self.too_slow(),
                _ => (),
            }
        }
    }

    pub(crate) fn too_slow(&self) -> Error {
        self.meters.limited("slow_client_seconds");
        let detail = format!(
            "less than {LEAST_BYTES} bytes of the request came in `slow_client_seconds`, which is {}",
            self.patience.as_secs()
        );
        Error::new(Code::RequestTimeout, detail, "Check the network, and send it again.")
    }
}

impl Socket {
    pub fn new(stream: TcpStream, traffic: Arc<Traffic>, place: Option<Place>) -> Self {
        traffic.meters.connections.inc();
        Self { stream, traffic, received: Arc::default(), stall: None, _place: place }
    }

    fn unless_stalled(
        &mut self,
        cx: &mut Context,
        written: Poll<io::Result<usize>>,
    ) -> Poll<io::Result<usize>> {
        if written.is_ready() {
            self.stall = None;
            return written;
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(self.traffic.patience))).as_mut().poll(cx));
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, self.traffic.too_slow())))
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.traffic.meters.connections.dec();
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(cx, buffer))?;
        self.received.fetch_add((buffer.filled().len() - before) as u64, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write(cx, bytes);
        self.unless_stalled(cx, written)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.unless_stalled(cx, written)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
