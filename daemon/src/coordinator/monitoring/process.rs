//! What the daemon takes of its machine, under the names that Prometheus's own clients use.

use std::{fs, io, path::Path};

use nix::sys::{
    resource::{Resource, UsageWho, getrlimit, getrusage},
    statvfs::statvfs,
    time::TimeValLike,
};
use prometheus::{Counter, core::Collector, proto::MetricFamily};

use super::gauge;

pub fn metrics(data: &Path) -> io::Result<Vec<MetricFamily>> {
    let status = fs::read_to_string("/proc/self/status")?;
    let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next());
    let resident = resident.and_then(|kib| kib.parse::<f64>().ok()).unwrap_or_default() * 1024.0;
    let (usage, disk) = (getrusage(UsageWho::RUSAGE_SELF)?, statvfs(data)?);
    let cpu = Counter::new("process_cpu_seconds_total", "User and system time.").expect("a valid name");
    cpu.inc_by((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6);
    let free = disk.blocks_available() as f64 * disk.fragment_size() as f64;
    Ok([
        cpu.collect(),
        gauge("process_resident_memory_bytes", "Resident memory.", resident),
        gauge("process_open_fds", "Open files and sockets.", fs::read_dir("/proc/self/fd")?.count() as f64),
        gauge("process_max_fds", "How many may be open.", getrlimit(Resource::RLIMIT_NOFILE)?.0 as f64),
        gauge("anteroom_disk_free_bytes", "Free space on the data folder's file system.", free),
    ]
    .concat())
}
