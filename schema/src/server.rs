//! What a worker is told about a server that it is to run.

use serde::{Deserialize, Serialize};

use crate::{artifact::Artifact, worker::Lease};

/// One run of a server, lent to one worker on the same terms as a build.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServerLease {
    pub lease: Lease,
    /// What the build left for the recipe's `serve` command. A dev server has no build, and runs `dev`.
    pub output: Option<Artifact>,
}
