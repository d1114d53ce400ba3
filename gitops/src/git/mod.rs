//! The one place that starts `git`: with a scrubbed environment, and with none of the programs that a
//! user's config can name. Only to reach a remote or to sign does it act as the operator.

mod output;
mod paths;

use std::{
    collections::BTreeMap,
    env::split_paths,
    ffi::{OsStr, OsString},
    os::unix::{ffi::OsStrExt, fs::MetadataExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use anteroom_schema::{Code, Context, Error, Result};
use bstr::{BString, ByteSlice};
use nix::unistd::{AccessFlags, User, access, geteuid};
pub(crate) use output::{ask, attempt, attempt_within, failure, no_permission, run};
pub(crate) use paths::{on_disk, quote};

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
