//! The one place that starts `git`: with a scrubbed environment, and with none of the programs that a
//! user's config can name. Only to reach a remote or to sign does it act as the operator.

use std::{
    collections::BTreeMap,
    env::split_paths,
    ffi::{OsStr, OsString},
    fs::File,
    io::{self, Read, Seek, Write},
    os::unix::{ffi::OsStrExt, fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use anteroom_schema::{Code, Context, Error, RepoPath, Result};
use bstr::{BString, ByteSlice};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::{AccessFlags, Pid, User, access, geteuid},
};

/// The first to sync refs, by `core.fsync`.
const OLDEST_VERSION: [u32; 2] = [2, 36];

/// Where git is, and where the operator's config is: it holds their name and their line-ending rules.
const KEPT_VARIABLES: [&str; 6] =
    ["PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"];

const FIXED_VARIABLES: [(&str, &str); 7] = [
    ("LC_ALL", "C"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("GIT_PAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
];

const FIXED_CONFIG: [(&str, &str); 7] = [
    ("core.hooksPath", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.fsync", "all"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
    ("submodule.recurse", "false"),
    // That check keeps another user's config from running programs, and here it can run none.
    ("safe.directory", "*"),
];

/// Of git's own variables, those about reaching a server. The rest choose a repository, or trace passwords.
const CONNECTION_VARIABLES: [&str; 7] =
    ["GIT_ASKPASS", "GIT_CONFIG_", "GIT_EXEC_PATH", "GIT_HTTP_", "GIT_PROXY_", "GIT_SSH", "GIT_SSL_"];

/// Nobody watches the daemon's terminal. Ssh asks there unless it is made to ask a program.
const NO_PROMPTS: [(&str, &str); 2] = [("SSH_ASKPASS_REQUIRE", "force"), ("GCM_INTERACTIVE", "never")];

#[derive(Clone)]
pub struct Git {
    operator: Arc<[(OsString, OsString)]>,
    variables: BTreeMap<OsString, OsString>,
    config: Vec<(BString, BString)>,
    pub(crate) user: Option<(u32, u32)>,
}

impl Git {
    pub fn new(environment: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        let operator = Arc::from_iter(environment);
        let kept = operator.iter().filter(|(name, _)| KEPT_VARIABLES.iter().any(|kept| name == kept));
        let variables = kept.cloned().collect();
        Self { operator, variables, config: Vec::new(), user: None }.with_config(FIXED_CONFIG)
    }

    pub fn version(&self) -> Result<String> {
        let line = run(self.command(Path::new("/"))?.arg("version"), b"")?;
        let version = line.trim().to_str_lossy().trim_start_matches("git version ").to_owned();
        if version.split('.').map(|number| number.parse().unwrap_or(0)).lt(OLDEST_VERSION) {
            return Err(no_usable_git(format!("git {version} is too old")));
        }
        Ok(version)
    }

    pub(crate) fn command(&self, folder: &Path) -> Result<Command> {
        let mut command = Command::new(self.program()?);
        command.env_clear().envs(&self.variables).envs(FIXED_VARIABLES).arg("-C").arg(folder);
        // Unlike `-c`, these take a key with '=' in it, and are in no list of processes.
        let operators = self.variables.get(OsStr::new("GIT_CONFIG_COUNT"));
        let first = operators.and_then(|count| count.to_str()?.parse().ok()).unwrap_or(0);
        command.env("GIT_CONFIG_COUNT", (first + self.config.len()).to_string());
        for (index, (key, value)) in (first..).zip(&self.config) {
            command.env(format!("GIT_CONFIG_KEY_{index}"), OsStr::from_bytes(key));
            command.env(format!("GIT_CONFIG_VALUE_{index}"), OsStr::from_bytes(value));
        }
        if let Some((uid, gid)) = self.user {
            command.uid(uid).gid(gid);
        }
        // In a group of its own, git outlives a Ctrl-C and finishes the files that it has begun.
        command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        Ok(command)
    }

    /// With the operator's environment, of which a credential helper or a signing agent may need any part.
    pub(crate) fn run_as_operator(mut self) -> Self {
        let is_passed = |name: &str| match name {
            "GPG_TTY" | "GIT_CONFIG_PARAMETERS" => false,
            _ if name.starts_with("GIT_") => CONNECTION_VARIABLES.iter().any(|it| name.starts_with(it)),
            _ => !name.starts_with("ANTEROOM_"),
        };
        let passed = self.operator.iter().filter(|(name, _)| is_passed(&name.to_string_lossy()));
        self.variables.insert("SSH_ASKPASS".into(), "false".into());
        self.variables.extend(passed.cloned());
        self.variables.extend(NO_PROMPTS.map(|(name, value)| (name.into(), value.into())));
        self
    }

    /// Root becomes the owner of `path`, who could not use the files that root would leave there.
    pub(crate) fn run_by_owner_of(mut self, path: &Path) -> Result<Self> {
        let owner = path.metadata().context("find the repository's owner")?;
        if geteuid().is_root() && owner.uid() != 0 {
            self.user = Some((owner.uid(), owner.gid()));
            self.variables.retain(|name, _| name == "PATH");
            let account = User::from_uid(owner.uid().into()).context("look up the repository's owner")?;
            self.variables.extend(account.map(|account| ("HOME".into(), account.dir.into())));
        }
        Ok(self)
    }

    /// Of two settings of one key, the later wins.
    pub(crate) fn with_config(
        mut self,
        more: impl IntoIterator<Item = (impl Into<BString>, impl Into<BString>)>,
    ) -> Self {
        self.config.extend(more.into_iter().map(|(key, value)| (key.into(), value.into())));
        self
    }

    /// Given a bare name, the standard library would `fork` the whole daemon to search `PATH`.
    fn program(&self) -> Result<PathBuf> {
        let folders = self.variables.get(OsStr::new("PATH")).into_iter().flat_map(split_paths);
        folders
            .map(|folder| folder.join("git"))
            .find(|git| git.is_absolute() && git.is_file() && access(git, AccessFlags::X_OK).is_ok())
            .ok_or_else(|| no_usable_git("git is not on the daemon's PATH".into()))
    }
}

fn no_usable_git(detail: String) -> Error {
    let [major, minor] = OLDEST_VERSION;
    Error::new(
        Code::Unavailable,
        detail,
        format!("Install git {major}.{minor} or newer, on the daemon's PATH."),
    )
}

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

/// A path in the quoted form that git reads wherever it takes a list of them.
pub(crate) fn quote(path: &[u8]) -> String {
    let escaped = |byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.iter().map(escaped).collect::<String>())
}

pub(crate) fn on_disk(path: &RepoPath) -> &Path {
    Path::new(OsStr::from_bytes(path.as_bytes()))
}

#[cfg(test)]
mod tests {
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
