//! How long a worker holds a lease: for as long as it renews it.

use std::time::Duration;

use anteroom_schema::{Code, Error, LeaseId};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::queue::Worker;

/// What the leases of builds and of servers have in common.
pub(in crate::coordinator) struct Term {
    pub id: LeaseId,
    pub worker: Worker,
    pub ended: CancellationToken,
    pub renewed: Notify,
}

impl Term {
    pub fn new(id: LeaseId, worker: Worker, ended: CancellationToken) -> Self {
        Self { id, worker, ended, renewed: Notify::new() }
    }

    /// Waits for the end. If the worker was lost first, it says how.
    pub async fn lapse(&self, length: Duration) -> Option<&'static str> {
        loop {
            tokio::select! {
                biased;
                () = self.ended.cancelled() => return None,
                () = self.worker.gone.cancelled() => return Some("its worker's connection ended"),
                () = self.renewed.notified() => (),
                () = tokio::time::sleep(length) => {
                    // A silent worker must not be handed the retry as well.
                    self.worker.gone.cancel();
                    return Some("its worker stayed silent for longer than `lease_seconds`");
                }
            }
        }
    }
}

pub(in crate::coordinator) fn lease_lost() -> Error {
    Error::new(Code::LeaseLost, "this worker does not hold that lease", "Stop the build and ask for another.")
}
