//! Real sandboxes, with the host's /usr as their toolchain. Perl makes the raw system calls.

mod files;
mod isolation;
mod life;
mod limits;

use std::{
    env,
    fs::{self, Permissions},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::Path,
    process::Command,
};

use nix::unistd::geteuid;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;

use super::*;

#[test]
fn every_test_also_passes_as_an_ordinary_user() {
    let folder = public_folder();
    let program = folder.path().join("tests");
    // Copied by another process: a descriptor open for writing here could leak into a sibling
    // test's fork, and keep the copy from being run.
    assert!(Command::new("cp").arg(env::current_exe().unwrap()).arg(&program).status().unwrap().success());
    fs::set_permissions(&program, Permissions::from_mode(0o755)).unwrap();
    let mut again = Command::new(program);
    again.args(["sandbox::tests::", "--skip", "as_an_ordinary_user"]).current_dir("/");
    if geteuid().is_root() {
        again.uid(61234).gid(61234);
    }
    let output = again.output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && !report.contains(" 0 passed"), "{report}");
}

fn public_folder() -> TempDir {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(folder.path(), Permissions::from_mode(0o755)).unwrap();
    folder
}

fn shell(script: &str) -> Spec {
    command(&["sh", "-c", script])
}

fn perl(script: &str) -> Spec {
    command(&["perl", "-e", script])
}

fn command(words: &[&str]) -> Spec {
    let toolchain =
        ["/usr", "/bin", "/lib", "/lib64"].into_iter().filter(|folder| Path::new(folder).exists());
    Spec {
        mounts: toolchain.map(|folder| Mount::ReadOnly { host: folder.into(), at: folder.into() }).collect(),
        env: [("PATH".to_owned(), "/usr/bin:/bin".to_owned())].into(),
        folder: WORK.into(),
        command: words.iter().map(|&word| word.to_owned()).collect(),
        ..Spec::default()
    }
}

/// Runs a started sandbox to its end, and returns that with its output.
async fn finish(sandbox: &mut Sandbox, mut streams: Streams) -> (Exit, String) {
    drop(streams.stdin);
    sandbox.run().await.unwrap();
    let mut output = String::new();
    streams.output.read_to_string(&mut output).await.unwrap();
    (sandbox.wait().await.unwrap(), output)
}

/// The output of a command that must succeed.
async fn output(spec: Spec) -> String {
    let (mut sandbox, streams) = Sandbox::start(spec).await.unwrap();
    let (exit, output) = finish(&mut sandbox, streams).await;
    assert_eq!(exit.ending, Ending::Code(0), "{output}");
    output
}

/// Starts a command and waits for the first byte that it prints.
async fn running(spec: Spec) -> (Sandbox, Streams) {
    let (mut sandbox, mut streams) = Sandbox::start(spec).await.unwrap();
    sandbox.run().await.unwrap();
    streams.output.read_u8().await.unwrap();
    (sandbox, streams)
}
