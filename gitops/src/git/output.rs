//! Waits for a git command, and turns what it prints into an answer or an error.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    process::{Command, Output, Stdio},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use anteroom_schema::{Code, Context, Error, Result};
use bstr::{BString, ByteSlice};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

/// What a command that must succeed prints.
pub(crate) fn run(command: &mut Command, input: &[u8]) -> Result<Vec<u8>> {
    let output = attempt(command, input)?;
    if output.status.success() { Ok(output.stdout) } else { Err(failure(&output.stderr)) }
}

/// What a command prints, or `None` if it answers "no" by exiting with 1.
pub(crate) fn ask(command: &mut Command) -> Result<Option<BString>> {
    let output = attempt(command, b"")?;
    match output.status.code() {
        Some(0) => Ok(Some(output.stdout.trim_ascii_end().into())),
        Some(1) => Ok(None),
        _ => Err(failure(&output.stderr)),
    }
}

pub(crate) fn attempt(command: &mut Command, input: &[u8]) -> Result<Output> {
    if !input.is_empty() {
        command.stdin(Stdio::piped());
    }
    let mut child = command.spawn().context("start git")?;
    thread::scope(|scope| {
        if let Some(mut stdin) = child.stdin.take() {
            // If git stops reading, its exit status tells why.
            scope.spawn(move || stdin.write_all(input));
        }
        child.wait_with_output().context("wait for git")
    })
}

/// For a command that waits on a server or an agent: it is stopped once it has printed nothing for a whole
/// period of `patience`. It prints to files, as a helper that stays behind would hold a pipe open.
pub(crate) fn attempt_within(command: &mut Command, patience: Duration) -> Result<Output> {
    let mut attempt = || -> io::Result<Output> {
        let (stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
        let mut child = command.stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
        let group = Pid::from_raw(child.id().cast_signed());
        let (status, was_silent) = thread::scope(|scope| {
            let (ends, ended) = mpsc::channel();
            scope.spawn(move || ends.send(child.wait()));
            let (mut printed, mut was_silent) = (0, false);
            loop {
                match ended.recv_timeout(patience) {
                    Err(RecvTimeoutError::Timeout) => {
                        let now = stderr.metadata().map_or(printed, |file| file.len());
                        if now == printed {
                            let _ = killpg(group, if was_silent { Signal::SIGKILL } else { Signal::SIGTERM });
                            was_silent = true;
                        }
                        printed = now;
                    }
                    status => break (status.expect("waiting does not panic"), was_silent),
                }
            }
        });
        if was_silent {
            writeln!(stderr, "\nthere was no answer for {} seconds", patience.as_secs())?;
        }
        let content = |mut file: File| {
            let mut bytes = Vec::new();
            file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
        };
        Ok(Output { status: status?, stdout: content(stdout)?, stderr: content(stderr)? })
    };
    attempt().context("run git")
}

pub(crate) fn failure(stderr: &[u8]) -> Error {
    let said = stderr.trim().to_str_lossy();
    let detail = format!("git failed: {}", if said.is_empty() { "it was stopped" } else { &said });
    if said.contains("No space left") || said.contains("quota exceeded") || said.contains("Out of diskspace")
    {
        Error::storage_full(detail)
    } else if said.contains("Permission denied") || said.contains("Read-only file system") {
        no_permission(detail)
    } else {
        Error::internal(detail)
    }
}

pub(crate) fn no_permission(detail: String) -> Error {
    let hint = "Run Anteroom as the repository's owner, who must be able to reach and write all of it.";
    Error::new(Code::InvalidRepository, detail, hint)
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::CommandExt;

    use super::*;

    #[test]
    fn a_silent_command_is_stopped_with_all_that_it_started() {
        let mut command = Command::new("sh");
        command.args(["-c", "echo begun; sleep 600; echo ended"]).process_group(0);
        let output = attempt_within(&mut command, Duration::from_secs(1)).unwrap();
        assert!(!output.status.success() && !output.stdout.contains_str("ended"));
        assert_eq!(output.stderr.trim(), b"there was no answer for 1 seconds");
    }
}
