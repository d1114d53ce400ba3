//! Both ends of a connection, around a queue that echoes what it is given.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::SeqCst},
};

use anteroom_schema::{
    server::ServerLease,
    worker::{Lease, Manifest},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    sync::Notify,
    task::JoinHandle,
};
use tokio_util::compat::{FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

use super::*;
use crate::queue::Queue;

#[derive(Default)]
struct Echo {
    waits: AtomicUsize,
    changed: Notify,
}

struct Waiting<'a>(&'a Echo);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.waits.fetch_sub(1, SeqCst);
        self.0.changed.notify_one();
    }
}

impl Echo {
    async fn wait<T>(&self) -> T {
        let _waiting = Waiting(self);
        self.waits.fetch_add(1, SeqCst);
        self.changed.notify_one();
        std::future::pending().await
    }

    async fn until_waits(&self, count: usize) {
        while self.waits.load(SeqCst) != count {
            self.changed.notified().await;
        }
    }
}

impl Queue for Echo {
    async fn ping(&self) -> Result<u64> {
        Ok(1)
    }
    async fn drain(&self) -> Result<()> {
        Ok(())
    }
    async fn lease(&self, _: BuildKind) -> Result<Lease> {
        self.wait().await
    }
    async fn renew(&self, _: &LeaseId) -> Result<()> {
        Err(Error::new(Code::LeaseLost, "over", "stop"))
    }
    async fn ended(&self, _: &LeaseId) {
        self.wait().await
    }
    async fn manifest(&self, _: &LeaseId) -> Result<Manifest> {
        Ok(Manifest::new())
    }
    async fn blobs(&self, _: &LeaseId, blobs: Vec<ObjectId>) -> Result<Vec<Vec<u8>>> {
        Ok((0..blobs.len()).map(|at| vec![0xff; at << 20]).collect())
    }
    async fn reuse(&self, _: &LeaseId, _: Digest) -> Result<bool> {
        Ok(true)
    }
    async fn log(&self, _: &LeaseId, _: String) -> Result<()> {
        Ok(())
    }
    async fn progress(&self, _: &LeaseId, _: Option<Progress>) -> Result<()> {
        Ok(())
    }
    async fn missing(&self, _: &LeaseId, files: Vec<Digest>) -> Result<Vec<Digest>> {
        Ok(files)
    }
    async fn upload(
        &self,
        _: &LeaseId,
        file: ArtifactFile,
        mut content: impl AsyncRead + Send + Unpin,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        if file.size < 2 << 20 {
            content.read_to_end(&mut bytes).await.unwrap();
        }
        if Digest::of(bytes) == file.digest { Ok(()) } else { Err(Error::storage_full("no room")) }
    }
    async fn finish(&self, _: &LeaseId, _: Report) -> Result<()> {
        Ok(())
    }
    async fn lease_server(&self) -> Result<ServerLease> {
        self.wait().await
    }
    async fn output(&self, _: &LeaseId, path: RepoPath) -> Result<impl AsyncRead + Send + Unpin + use<>> {
        Ok(std::io::Cursor::new(path.as_bytes().to_vec()))
    }
    async fn accept(&self, _: &LeaseId) -> Result<impl AsyncRead + AsyncWrite + Send + use<>> {
        Ok(tokio::io::join(tokio::io::repeat(7).take(1 << 20), tokio::io::sink()))
    }
    async fn next_snapshot(&self, _: &LeaseId) -> Result<Lease> {
        self.wait().await
    }
}

fn connect() -> (Remote, Arc<Echo>, JoinHandle<Error>, JoinHandle<()>) {
    let (near, far) = tokio::io::duplex(64 << 10);
    let (echo, (remote, connection)) = (Arc::new(Echo::default()), Remote::over(near));
    (remote, echo.clone(), tokio::spawn(connection), tokio::spawn(serve(far, echo)))
}

#[tokio::test]
async fn content_and_refusals_cross_unchanged() {
    let (remote, ..) = connect();
    let lease = LeaseId::from([1; 8]);
    assert_eq!(remote.renew(&lease).await.unwrap_err(), Error::new(Code::LeaseLost, "over", "stop"));
    let blobs = remote.blobs(&lease, vec!["a".repeat(40).parse().unwrap(); 2]).await.unwrap();
    assert!(blobs == [vec![], vec![0xff; 1 << 20]]);
    let (mut file, mut content) =
        (remote.output(&lease, "a/b".parse().unwrap()).await.unwrap(), String::new());
    file.read_to_string(&mut content).await.unwrap();
    assert_eq!(content, "a/b");
    let (connection, mut sent) = (remote.accept(&lease).await.unwrap(), Vec::new());
    std::pin::pin!(connection).read_to_end(&mut sent).await.unwrap();
    assert!(sent == vec![7; 1 << 20], "all that was sent before a connection closed");

    let upload = async |size: usize| {
        let content = vec![7; size];
        remote
            .upload(&lease, ArtifactFile { digest: Digest::of(&content), size: size as u64 }, &content[..])
            .await
    };
    upload(0).await.unwrap();
    upload(1 << 20).await.unwrap();
    assert_eq!(upload(4 << 20).await.unwrap_err().code, Code::StorageFull, "a refusal before the last byte");
}

#[tokio::test]
async fn a_wait_ends_when_its_caller_or_its_connection_goes() {
    let (remote, echo, connection, server) = connect();
    let wait = |remote: Remote| tokio::spawn(async move { remote.lease(BuildKind::Preview).await });
    let (given_up, cut_off) = (wait(remote.clone()), wait(remote));
    echo.until_waits(2).await;
    given_up.abort();
    echo.until_waits(1).await;
    connection.abort();
    server.await.unwrap();
    assert_eq!(echo.waits.load(SeqCst), 0);
    assert_eq!(cut_off.await.unwrap().unwrap_err().code, Code::Unavailable);
}

#[tokio::test]
async fn an_oversized_call_is_refused_before_it_is_read() {
    let (near, far) = tokio::io::duplex(1024);
    tokio::spawn(serve(far, Arc::new(Echo::default())));
    let mut connection = yamux::Connection::new(near.compat(), yamux::Config::default(), yamux::Mode::Client);
    let mut stream = std::future::poll_fn(|cx| connection.poll_new_outbound(cx)).await.unwrap().compat();
    tokio::spawn(std::future::poll_fn(move |cx| connection.poll_next_inbound(cx)));
    stream.write_u32(CALL_BYTES + 1).await.unwrap();
    let answer: Result<()> = receive(&mut stream, ANSWER_BYTES).await.unwrap();
    assert_eq!(answer.unwrap_err().code, Code::TooLarge);
}
