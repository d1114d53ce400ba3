//! Counts what a sandbox's processes use, through a /proc of their PID namespace that they cannot
//! reach. A process may end at any moment, so whatever cannot be read counts as nothing.

use std::{io::Read, os::fd::OwnedFd};

use anteroom_schema::limits::KIB;
use cap_std::fs::Dir;

/// /proc gives times in hundredths of a second, whatever the kernel's own tick.
const TICK_MS: u64 = 10;
/// /proc does not show what sockets and pipes have queued. So each socket counts as a full buffer of
/// the default size, and each descriptor as one end of a pipe of the smallest.
const SOCKET_BYTES: u64 = 208 * KIB;
const DESCRIPTOR_BYTES: u64 = 4 * KIB;

pub struct Census(Dir);

pub struct Count {
    pub tasks: u64,
    /// Bytes, leaving out the tmpfs and files that the kernel can read again.
    pub memory: u64,
}

impl Census {
    pub fn new(proc: OwnedFd) -> Self {
        Self(proc.into())
    }

    /// The quick count of memory takes pages shared after a fork twice, so past `allowed` it is
    /// replaced by the slow, exact one.
    pub fn count(&self, allowed: u64) -> Count {
        let processes: Vec<_> = self.numbered(".").filter_map(|pid| self.live_thread(&pid)).collect();
        let total = |fields: &[&str]| processes.iter().map(|(_, status)| sum(status, fields)).sum::<u64>();
        let sockets = sum(&self.read("1/net/sockstat"), &["sockets: used"]);
        let kernel =
            sockets * SOCKET_BYTES + total(&["FDSize:"]) * DESCRIPTOR_BYTES + total(&["VmPTE:"]) * KIB;
        let mut pages = total(&["RssAnon:", "VmSwap:"]) * KIB;
        if kernel + pages > allowed {
            let share =
                |thread| sum(&self.read(&format!("{thread}/smaps_rollup")), &["Pss_Anon:", "SwapPss:"]);
            pages = processes.iter().map(|(thread, _)| share(thread)).sum::<u64>() * KIB;
        }
        Count { tasks: total(&["Threads:"]), memory: kernel + pages }
    }

    /// The time of every process, and of the children that each has reaped.
    pub fn cpu_ms(&self) -> u64 {
        let ticks = |pid| {
            let stat = self.read(&format!("{pid}/stat"));
            let after_name = stat.rsplit(')').next().unwrap_or_default();
            after_name.split_whitespace().skip(11).take(4).flat_map(str::parse::<u64>).sum::<u64>()
        };
        self.numbered(".").map(ticks).sum::<u64>() * TICK_MS
    }

    /// A thread's folder and status. A process whose first thread has exited shows its memory only
    /// through the others.
    fn live_thread(&self, pid: &str) -> Option<(String, String)> {
        let with_status = |thread: String| {
            let status = self.read(&format!("{thread}/status"));
            (thread, status)
        };
        let first = with_status(pid.to_owned());
        if first.1.contains("\nRssAnon:") {
            return Some(first);
        }
        let threads = self.numbered(&format!("{pid}/task")).map(|tid| format!("{pid}/task/{tid}"));
        threads.map(with_status).max_by_key(|(_, status)| status.contains("\nRssAnon:"))
    }

    fn numbered(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        let names = self.0.read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        names.flat_map(|name| name.into_string()).filter(|name| name.parse::<u32>().is_ok())
    }

    /// A process chooses its own name, which need not be UTF-8.
    fn read(&self, file: &str) -> String {
        let mut bytes = Vec::with_capacity(4096);
        let _ = self.0.open(file).and_then(|mut file| file.read_to_end(&mut bytes));
        String::from_utf8_lossy_owned(bytes)
    }
}

/// Adds up the numbers that follow `labels` at the start of a line.
pub fn sum(text: &str, labels: &[&str]) -> u64 {
    let rests = text.lines().filter_map(|line| labels.iter().find_map(|label| line.strip_prefix(label)));
    rests.filter_map(|rest| rest.split_whitespace().next()?.parse::<u64>().ok()).sum()
}
