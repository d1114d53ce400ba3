//! The benchmark. Each row times Anteroom through REST, with every protection on, taking turns with the same
//! work done by hand with none.

mod capacity;
mod dotnet;
mod footprint;
mod gateway;
mod growth;
mod interfaces;
mod pages;
mod podman;
mod preview;
mod repository;
mod sandbox;
mod transport;

use std::time::{Duration, Instant};

use anteroom_tests::{Daemon, Installation};

type Measure = fn(&Daemon) -> Rounds;

const ROWS: &[(&str, &str, Measure)] = &[
    ("create a job, 6,000 files", "`git worktree add`", repository::create_job),
    ("one-file patch, 6,000 files", "write, `git add`, `git commit`, synced", repository::patch),
    ("landing into a checkout, 6,000 files", "`git merge --ff-only`, synced", repository::landing),
    ("first mirror, 6,000 files", "`git clone --bare --depth 1`", repository::first_mirror),
    ("refresh, 6,000 files", "`git merge`, synced", repository::refresh),
    ("diff of 100 files in 6,000", "`git diff`", repository::diff),
    ("clone of a job, 6,000 files", "`git http-backend` behind nginx", transport::clone),
    ("push to a job, 6,000 files", "`git http-backend` behind nginx", transport::push),
    ("patch to served preview, edits 2 s apart", "`vite build`", preview::template),
    ("patch to served preview, beside podman", "copy, `npm ci`, build", preview::beside_podman),
    (
        "patch to served preview, beside podman with a cache",
        "the same, npm's cache kept",
        preview::beside_podman_with_cache,
    ),
    ("patch to served preview, 500 components", "`vite build`", preview::many_components),
    ("patch to served preview, 8 back to back", "`vite build`", preview::back_to_back),
    ("patch to hot-reload message", "`vite build`", sandbox::hot_reload),
    (".NET: edit to served preview, edits 30 s apart", "clean restore, publish and start", dotnet::edit_page),
    ("sandbox start", "bubblewrap", sandbox::start),
    ("sandbox start, beside podman", "`podman run`", sandbox::start_beside_podman),
    ("gateway, requests for a file", "nginx", gateway::files),
    ("gateway, requests to a server", "nginx `proxy_pass`", gateway::server),
    ("growth: create a job, 60,000 files", "the same, 6,000 files", growth::create_among_files),
    ("growth: one-file patch, 60,000 files", "the same, 6,000 files", growth::patch_among_files),
    ("growth: create a job, 10,000 open", "the same on a new daemon", growth::create_among_jobs),
    ("growth: one-file patch, 10,000 open", "the same on a new daemon", growth::patch_among_jobs),
    ("growth: one-file patch, 1,000 snapshots", "the same in a new job", growth::patch_after_snapshots),
    ("CLI: `job new`", "`git worktree add`", interfaces::create_by_command),
    ("CLI: `job patch`", "write, `git add`, `git commit`, synced", interfaces::patch_by_command),
    ("CLI: `job checkout`", "`git clone --no-local`", interfaces::check_out),
    ("MCP: `apply_patch`", "write, `git add`, `git commit`, synced", interfaces::patch_by_tool),
    ("MCP: `read_file`", "`git show`", interfaces::read_by_tool),
    ("MCP: `search_files`", "`git grep`", interfaces::search_by_tool),
    ("REST: a patch of 1,000 files", "write, `git commit -a`, synced", interfaces::large_patch),
    ("REST: a snapshot's 6,000 files", "`git archive`", interfaces::list),
    ("REST: rollback", "`git revert`, synced", interfaces::roll_back),
    ("first diff lines, 5,000 files", "the same text as a file in Chromium", pages::many_files),
    ("first diff lines, 50,000 lines", "the same text as a file in Chromium", pages::long_file),
    ("first log lines, 4 MiB", "the same text as a file in Chromium", pages::long_log),
];

/// Anteroom's time and the peer's, for each round.
struct Rounds(Vec<(Duration, Duration)>);

fn main() {
    let words: Vec<_> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    // It takes minutes, and has a table of its own.
    if words == ["capacity"] {
        return capacity::report();
    }
    let is_wanted = |work: &str| words.is_empty() || words.iter().any(|word| work.contains(word));
    println!("| work | median | p95 | peer | its median | its p95 | times as fast |");
    println!("| --- | ---: | ---: | --- | ---: | ---: | ---: |");
    for (work, peer, measure) in ROWS.iter().copied() {
        if is_wanted(work) {
            let (ours, theirs): (Vec<_>, Vec<_>) =
                measure(&Installation::default().start(&["up"])).0.into_iter().unzip();
            let ([our_median, our_p95], [median, p95]) = (milliseconds(ours), milliseconds(theirs));
            let ratio = median / our_median;
            println!(
                "| {work} | {our_median:.1} ms | {our_p95:.1} ms | {peer} | {median:.1} ms | {p95:.1} ms | {ratio:.2} |"
            );
        }
    }
    if is_wanted("footprint") {
        footprint::report();
    }
}

impl Rounds {
    /// One more round than `count` runs, as the first fills caches on both sides and is not kept.
    fn of(count: usize, round: impl FnMut(usize) -> (Duration, Duration)) -> Self {
        Self((0..=count).map(round).collect::<Vec<_>>().split_off(1))
    }
}

fn time<T>(work: impl FnOnce() -> T) -> Duration {
    let start = Instant::now();
    let _kept_until_timed = work();
    start.elapsed()
}

/// The median and the 95th percentile, by nearest rank.
fn milliseconds(mut times: Vec<Duration>) -> [f64; 2] {
    times.sort();
    [50, 95].map(|percent| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0)
}
