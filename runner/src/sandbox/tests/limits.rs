//! Each limit, under this machine's cgroups if it has any, and under the supervisor alone.

use anteroom_schema::limits::{Limits, MIB};
use nix::libc;

use super::*;

#[tokio::test]
async fn a_fork_loop_is_stopped_at_the_task_limit() {
    reaches(Limit::Tasks, perl("while (1) { my $child = fork; sleep 600 if defined $child && !$child }"))
        .await;
    // A shell gives up at the first refusal.
    reaches(Limit::Tasks, shell("while :; do sleep 600 & done")).await;
}

#[tokio::test]
async fn a_memory_hog_is_stopped_at_the_memory_limit() {
    reaches(Limit::Memory, perl("push @all, 'x' x 1e6 while 1")).await;
    reaches(Limit::Memory, perl("fork; fork; push @all, 'x' x 1e6 for 1..30; sleep 600")).await;
    let hide = format!("syscall({}, {}, 0)", libc::SYS_prctl, libc::PR_SET_DUMPABLE);
    reaches(Limit::Memory, perl(&format!("{hide}; push @all, 'x' x 1e6 for 1..90; sleep 600"))).await;
}

#[tokio::test]
async fn files_count_as_memory() {
    let script =
        "head -c 30m /dev/zero > /dev/shm/file; perl -e 'push @all, q(x) x 1e6 for 1..45; sleep 600'";
    reaches(Limit::Memory, shell(script)).await;
}

#[tokio::test]
async fn memory_shared_by_a_fork_counts_once() {
    let spec = perl("push @all, 'x' x 1e6 for 1..30; fork; fork; select undef, undef, undef, 0.2");
    for (exit, output) in under_each_mechanism(spec).await {
        assert_eq!(exit.ending, Ending::Code(0), "{output}");
        assert!((28 * MIB..64 * MIB).contains(&exit.usage.peak_memory_bytes), "{exit:?}");
    }
}

#[tokio::test]
async fn memory_that_shows_in_no_process_is_counted_or_refused() {
    let (mmap, shared) = (libc::SYS_mmap, libc::MAP_SHARED);
    let (memfd, anonymous) = (libc::SYS_memfd_create, shared | libc::MAP_ANONYMOUS);
    // Each makes a megabyte at `$at`, which is then filled and unmapped but for one page.
    for make in [
        format!("$at = syscall({mmap}, 0, 1 << 20, 3, {anonymous}, -1, 0)"),
        format!(
            "open my $zero, '+<', '/dev/zero'; $at = syscall({mmap}, 0, 1 << 20, 3, {shared}, fileno $zero, 0)"
        ),
        format!(
            "$fd = syscall({memfd}, my $name = 'hog', 0); syscall({}, $fd, 1 << 20);
             $at = syscall({mmap}, 0, 1 << 20, 3, {shared}, $fd, 0)",
            libc::SYS_ftruncate
        ),
        format!("$at = syscall({}, syscall({}, 0, 1 << 20, 0600), 0, 0)", libc::SYS_shmat, libc::SYS_shmget),
    ] {
        let (read, munmap) = (libc::SYS_read, libc::SYS_munmap);
        let script = format!(
            "open $source, '/dev/zero'; for (1..200) {{ {make}; exit 7 if $at == -1;
             syscall({read}, fileno $source, $at, 1 << 20); syscall({munmap}, $at, (1 << 20) - 65536) }}"
        );
        for (exit, output) in under_each_mechanism(perl(&script)).await {
            let held = matches!(exit.ending, Ending::Limit(Limit::Memory) | Ending::Code(7));
            assert!(held, "{make}: {exit:?} {output}");
        }
    }
}

#[tokio::test]
async fn a_disk_filler_is_stopped_at_the_written_limit() {
    reaches(
        Limit::Written,
        shell("for at in /work /tmp /dev/shm; do head -c 12m /dev/zero > $at/file; done"),
    )
    .await;
    reaches(Limit::Written, perl("open my $empty, '>', ++$name while 1")).await;
}

#[tokio::test]
async fn the_workload_gets_only_its_cpus() {
    let widen = format!(
        "my $all = chr(255) x 8; syscall({}, 0, 8, $all); exec 'nproc'",
        nix::libc::SYS_sched_setaffinity
    );
    for (_, output) in under_each_mechanism(perl(&widen)).await {
        assert_eq!(output, "1\n");
    }
}

#[tokio::test]
async fn without_a_cgroup_only_a_priority_that_stays_low_is_lowered() {
    let mut niceness = Vec::new();
    for priority in [Priority::Normal, Priority::LowUntilRaised, Priority::Low] {
        let spec = Spec { priority, ..command(&["nice"]) };
        let (mut sandbox, streams) = Sandbox::start_in(None, spec).await.unwrap();
        niceness.push(finish(&mut sandbox, streams).await.1.trim().parse::<i32>().unwrap());
    }
    assert_eq!(niceness[1..], [niceness[0], (niceness[0] + 13).min(19)]);
}

async fn reaches(limit: Limit, spec: Spec) {
    for (exit, output) in under_each_mechanism(spec).await {
        assert_eq!(exit.ending, Ending::Limit(limit), "{output}");
    }
}

async fn under_each_mechanism(mut spec: Spec) -> Vec<(Exit, String)> {
    spec.limits = Limits {
        sandbox_memory_bytes: 64 * MIB,
        sandbox_written_bytes: 32 * MIB,
        sandbox_tasks: 20,
        sandbox_cpus: 1,
        ..Limits::default()
    };
    let mut ends = Vec::new();
    for hierarchy in probe::hierarchy().await.unwrap().into_iter().map(Some).chain([None]) {
        let (mut sandbox, streams) = Sandbox::start_in(hierarchy, spec.clone()).await.unwrap();
        ends.push(finish(&mut sandbox, streams).await);
    }
    ends
}
