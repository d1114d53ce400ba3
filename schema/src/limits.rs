//! A project's limits: the `[limits]` table of its config.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub const KIB: u64 = 1 << 10;
pub const MIB: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Size of a file that a job writes.
    pub file_bytes: u64,
    /// Size of an inline `data:` URL that a job adds.
    pub data_url_bytes: u64,
    /// Length of a path.
    pub path_bytes: u64,
    /// Depth of a path.
    pub path_levels: u64,
    /// Files that one job changes.
    pub changed_files: u64,
    /// Size of a pushed pack.
    pub pack_bytes: u64,
    /// Size of that pack's objects, unpacked.
    pub unpacked_bytes: u64,
    /// New commits in one push, or patches in one mailbox.
    pub push_commits: u64,
    /// Size of all visible files together.
    pub tree_bytes: u64,
    /// A sandbox's memory, its tmpfs included.
    pub sandbox_memory_bytes: u64,
    /// A sandbox's CPUs.
    pub sandbox_cpus: u64,
    /// A sandbox's processes and threads.
    pub sandbox_tasks: u64,
    /// Size of the files that a sandbox writes.
    pub sandbox_written_bytes: u64,
    /// Time that a build may run.
    pub build_seconds: u64,
    /// Size of an artifact.
    pub artifact_bytes: u64,
    /// Files in an artifact.
    pub artifact_files: u64,
    /// Size of a build's log; past it, the head and the tail are kept.
    pub log_bytes: u64,
    /// Life of a preview link.
    pub preview_link_seconds: u64,
    /// Life of the cookie that a preview link is traded for.
    pub preview_cookie_seconds: u64,
    /// Time that a preview's server may go without a request.
    pub idle_server_seconds: u64,
    /// Time that a server may take to listen.
    pub server_start_seconds: u64,
    /// Times that the built-in agent may repair its work in one turn.
    pub repair_rounds: u64,
    /// Open jobs of one author.
    pub open_jobs: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            file_bytes: 4 * MIB,
            data_url_bytes: 256 * KIB,
            path_bytes: 1024,
            path_levels: 32,
            changed_files: 5000,
            pack_bytes: 64 * MIB,
            unpacked_bytes: 256 * MIB,
            push_commits: 500,
            tree_bytes: 768 * MIB,
            sandbox_memory_bytes: 1536 * MIB,
            sandbox_cpus: 2,
            sandbox_tasks: 512,
            sandbox_written_bytes: 1024 * MIB,
            build_seconds: 600,
            artifact_bytes: 256 * MIB,
            artifact_files: 20_000,
            log_bytes: 4 * MIB,
            preview_link_seconds: 300,
            preview_cookie_seconds: 3600,
            idle_server_seconds: 1800,
            server_start_seconds: 60,
            repair_rounds: 3,
            open_jobs: 1000,
        }
    }
}
