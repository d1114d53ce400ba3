//! Everything that a worker can ask of the daemon. A worker's connection carries these calls and no others.

use anteroom_schema::{
    Digest, LeaseId, ObjectId, RepoPath, Result,
    artifact::ArtifactFile,
    build::{BuildKind, Progress},
    server::ServerLease,
    worker::{Lease, Manifest, Report},
};
use tokio::io::{AsyncRead, AsyncWrite};

/// The build queue, as one worker sees it. A call on a lease that this worker does not hold, or no longer
/// holds, fails with `lease_lost`.
pub trait Queue: Send + Sync + 'static {
    /// Says that the worker lives, and gives the milliseconds within which it must say so again. One that never
    /// calls this is watched through its leases alone.
    fn ping(&self) -> impl Future<Output = Result<u64>> + Send;

    /// From now on this worker is lent no build: each `lease` fails, and so does one that waits.
    fn drain(&self) -> impl Future<Output = Result<()>> + Send;

    /// Waits for the next build of a kind. Each kind has its own slots, so that checks never crowd out a preview.
    fn lease(&self, kind: BuildKind) -> impl Future<Output = Result<Lease>> + Send;

    fn renew(&self, lease: &LeaseId) -> impl Future<Output = Result<()>> + Send;

    /// Resolves once the lease is over: finished, cancelled, stale or expired.
    fn ended(&self, lease: &LeaseId) -> impl Future<Output = ()> + Send;

    /// The files of the lease's base tree.
    fn manifest(&self, lease: &LeaseId) -> impl Future<Output = Result<Manifest>> + Send;

    /// The content of each blob, in order. The caller bounds memory by asking for a few MiB at a time.
    fn blobs(
        &self,
        lease: &LeaseId,
        blobs: Vec<ObjectId>,
    ) -> impl Future<Output = Result<Vec<Vec<u8>>>> + Send;

    /// Names the toolchain and layer that the build will use. True means that the same inputs have been built
    /// before: the build has succeeded with that result, and the lease is over.
    fn reuse(&self, lease: &LeaseId, environment: Digest) -> impl Future<Output = Result<bool>> + Send;

    fn log(&self, lease: &LeaseId, text: String) -> impl Future<Output = Result<()>> + Send;

    /// `None` ends the long step.
    fn progress(
        &self,
        lease: &LeaseId,
        progress: Option<Progress>,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Those of an artifact's files that the store lacks.
    fn missing(
        &self,
        lease: &LeaseId,
        files: Vec<Digest>,
    ) -> impl Future<Output = Result<Vec<Digest>>> + Send;

    /// Stores one of an artifact's files, reading exactly `file.size` bytes and checking their hash.
    fn upload(
        &self,
        lease: &LeaseId,
        file: ArtifactFile,
        content: impl AsyncRead + Send + Unpin,
    ) -> impl Future<Output = Result<()>> + Send;

    /// For a preview that is a server, this returns once that server listens or has failed. A server's own
    /// lease is finished only by its crash.
    fn finish(&self, lease: &LeaseId, report: Report) -> impl Future<Output = Result<()>> + Send;

    /// Waits for the next server to run.
    fn lease_server(&self) -> impl Future<Output = Result<ServerLease>> + Send;

    /// One of the files that a server's build left.
    fn output(
        &self,
        lease: &LeaseId,
        path: RepoPath,
    ) -> impl Future<Output = Result<impl AsyncRead + Send + Unpin + use<Self>>> + Send;

    /// Waits for the next connection to a server. The first call says that the server listens.
    fn accept(
        &self,
        lease: &LeaseId,
    ) -> impl Future<Output = Result<impl AsyncRead + AsyncWrite + Send + use<Self>>> + Send;

    /// Waits for a dev server's next snapshot. From then on, the lease is the one returned.
    fn next_snapshot(&self, lease: &LeaseId) -> impl Future<Output = Result<Lease>> + Send;
}
