//! Gives freed memory back once work has paused. glibc would keep the heaps of a busy hour's threads for good.

use std::{sync::Arc, time::Duration};

use anteroom_runner::sandbox::release_free_memory;
use tokio::{task::spawn_blocking, time::timeout};

use crate::coordinator::Coordinator;

const QUIET: Duration = Duration::from_secs(3);

impl Coordinator {
    pub(in crate::coordinator) async fn keep_small(self: Arc<Self>) {
        let mut changes = self.changes.subscribe();
        loop {
            while timeout(QUIET, changes.recv()).await.is_ok() {}
            spawn_blocking(release_free_memory);
            let _ = changes.recv().await;
        }
    }
}
