//! A sandbox from its start to its end, and what is left afterwards.

use std::{path::PathBuf, time::Duration};

use anteroom_schema::Code;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use tokio::{io::AsyncWriteExt, time::sleep};

use super::*;
use crate::sandbox::cgroup::PREFIX;

#[tokio::test]
async fn the_streams_and_the_exit_code_reach_the_worker() {
    let script = "cat; echo error >&2; read word <&3; echo got $word >&3; exit 3";
    let (mut sandbox, mut streams) = Sandbox::start(shell(script)).await.unwrap();
    streams.stdin.write_all(b"input\n").await.unwrap();
    streams.channel.write_all(b"secret\n").await.unwrap();
    drop(streams.stdin);
    sandbox.run().await.unwrap();
    assert_eq!(sandbox.wait().await.unwrap().ending, Ending::Code(3));
    assert_eq!(sandbox.stop().await.unwrap().ending, Ending::Code(3));

    let mut heard = String::new();
    streams.output.chain(streams.channel).read_to_string(&mut heard).await.unwrap();
    assert_eq!(heard, "input\nerror\ngot secret\n");
}

#[tokio::test]
async fn a_workload_can_kill_only_itself() {
    let (mut sandbox, streams) = Sandbox::start(shell("kill -9 1; kill -9 0")).await.unwrap();
    assert_eq!(finish(&mut sandbox, streams).await.0.ending, Ending::Signal(9));
}

#[tokio::test]
async fn what_cannot_start_says_why() {
    let (mut sandbox, _streams) = Sandbox::start(command(&["no-such-program"])).await.unwrap();
    sandbox.run().await.unwrap();
    let error = sandbox.wait().await.unwrap_err();
    assert!(error.code == Code::InvalidConfig && error.detail.contains("no-such-program"), "{error}");

    let mounts = vec![Mount::ReadOnly { host: "/no/such/folder".into(), at: "/tools".into() }];
    let error = Sandbox::start(Spec { mounts, ..Spec::default() }).await.err().unwrap();
    assert!(error.detail.contains("/no/such/folder"), "{error}");
}

#[tokio::test]
async fn usage_is_readable_while_the_command_runs() {
    let (mut sandbox, _streams) =
        running(shell("perl -e '1 until (times)[0] >= 0.1'; echo; sleep 600")).await;
    let so_far = sandbox.usage().await.unwrap();
    assert!(so_far.cpu_ms >= 100 && so_far.wall_ms > 0 && so_far.peak_memory_bytes > 0, "{so_far:?}");
    let exit = sandbox.stop().await.unwrap();
    assert!(exit.ending == Ending::Stopped && exit.usage.cpu_ms >= so_far.cpu_ms, "{exit:?}");
}

#[tokio::test]
async fn nothing_is_left_after_a_stop() {
    let (mut sandbox, _streams, traces) = traced(Priority::Normal).await;
    sandbox.stop().await.unwrap();
    assert!(!traces.workload.exists() && !traces.cgroups.iter().any(|cgroup| cgroup.exists()));
}

#[tokio::test]
async fn what_a_command_leaves_running_is_dead_when_its_end_is_reported() {
    let (mut sandbox, _streams, traces) = traced(Priority::Normal).await;
    sandbox.signal(Signal::SIGTERM as i32).await.unwrap();
    assert_eq!(sandbox.wait().await.unwrap().ending, Ending::Signal(Signal::SIGTERM as i32));
    assert!(!traces.workload.exists());
}

#[tokio::test]
async fn nothing_is_left_after_a_drop() {
    let (sandbox, _streams, traces) = traced(Priority::Normal).await;
    drop(sandbox);
    until(async || !traces.workload.exists() && !traces.cgroups.iter().any(|cgroup| cgroup.exists())).await;
}

#[tokio::test]
async fn a_killed_launcher_takes_its_sandbox_along_and_its_cgroup_is_swept() {
    let (mut sandbox, _streams, traces) = traced(Priority::Normal).await;
    kill(traces.launcher, Signal::SIGKILL).unwrap();
    assert!(sandbox.wait().await.is_err());
    until(async || !traces.workload.exists()).await;
    until(async || {
        output(command(&["true"])).await;
        !traces.cgroups.iter().any(|cgroup| cgroup.exists())
    })
    .await;
}

#[tokio::test]
async fn a_low_priority_is_raised_where_a_cgroup_holds_it() {
    let (mut sandbox, _streams, traces) = traced(Priority::LowUntilRaised).await;
    let weight = || {
        let files =
            traces.cgroups.iter().flat_map(|cgroup| [cgroup.join("cpu.weight"), cgroup.join("cpu.shares")]);
        files.flat_map(fs::read_to_string).map(|weight| weight.trim().parse::<u32>().unwrap()).next()
    };
    let low = weight();
    assert_eq!(low.is_some(), probe::hierarchy().await.unwrap().is_some_and(|found| found.cpu.is_some()));
    sandbox.raise_priority().await.unwrap();
    // Orders are followed in turn, so an answer means that the one before is done.
    sandbox.usage().await.unwrap();
    assert_eq!(weight().map(|raised| raised / 20), low);
}

/// What a running sandbox looks like from the host.
struct Traces {
    launcher: Pid,
    /// The /proc folder of a process that has left the command's session.
    workload: PathBuf,
    cgroups: Vec<PathBuf>,
}

async fn traced(priority: Priority) -> (Sandbox, Streams, Traces) {
    let unique = public_folder();
    let mark = unique.path().to_str().unwrap();
    let script = "use POSIX; if (fork) { sleep 600 } setsid; $0 = $ARGV[0]; syswrite STDOUT, '.'; sleep 600";
    let (sandbox, streams) = running(Spec { priority, ..command(&["perl", "-e", script, mark]) }).await;

    let mut processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let marked = |process: &PathBuf| {
        fs::read(process.join("cmdline")).is_ok_and(|line| line.starts_with(mark.as_bytes()))
    };
    let workload = processes.find(marked).unwrap();
    let parent =
        |pid: u64| census::sum(&fs::read_to_string(format!("/proc/{pid}/status")).unwrap(), &["PPid:"]);
    let launcher = parent(parent(parent(workload.file_name().unwrap().to_str().unwrap().parse().unwrap())));
    let own = probe::hierarchy().await.unwrap().map(|found| found.child(&format!("{PREFIX}{launcher}")));
    let cgroups: Vec<_> = own.iter().flat_map(|own| own.folders().map(Path::to_owned)).collect();
    assert!(cgroups.iter().all(|cgroup| cgroup.exists()));
    (sandbox, streams, Traces { launcher: Pid::from_raw(launcher as i32), workload, cgroups })
}

async fn until(done: impl AsyncFn() -> bool) {
    for _ in 0..3000 {
        if done().await {
            return;
        }
        sleep(Duration::from_millis(10)).await;
    }
    panic!("something of the sandbox is still there");
}
