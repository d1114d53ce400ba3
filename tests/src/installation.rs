//! The binary with a data folder of its own, as one user has it.

use std::{
    env, fs,
    io::Write,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use crate::{POSTGRES, S3, is_cluster_pass, scratch};

/// Whom tests become when they run as root and need an ordinary user. No account has to exist.
pub const ORDINARY_USER: u32 = 54321;

pub struct Installation {
    pub data: PathBuf,
    /// A scratch folder that holds the data folder and the log.
    pub folder: TempDir,
    program: Vec<PathBuf>,
    env: Vec<(String, PathBuf)>,
    user: Option<u32>,
}

/// A command that has ended.
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Default for Installation {
    /// Its worker's cache is shared with every other test's, so each dependency layer is installed once.
    fn default() -> Self {
        let (folder, binary) = (scratch(), binary());
        let cache = binary.ancestors().nth(2).unwrap().join("tmp/worker-cache");
        let installation = Self {
            data: folder.path().join("data"),
            folder,
            program: vec![binary],
            env: Vec::new(),
            user: None,
        };
        let installation = installation
            .env("ANTEROOM_CACHE", cache)
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("USER", "operator");
        if is_cluster_pass() { installation.on_engines() } else { installation.embedded() }
    }
}

impl Installation {
    pub fn env(mut self, name: &str, value: impl AsRef<Path>) -> Self {
        self.env.push((name.into(), value.as_ref().into()));
        self
    }

    /// Keeps its state in PostgreSQL and its artifacts in S3, in either pass.
    pub fn on_engines(self) -> Self {
        self.env("ANTEROOM_DATABASE_URL", POSTGRES.new_schema(POSTGRES.port))
            .env("ANTEROOM_S3_URL", S3.new_prefix(S3.port))
    }

    /// Keeps both in its data folder, in either pass. A test that calls this says why.
    pub fn embedded(self) -> Self {
        self.env("ANTEROOM_DATABASE_URL", "").env("ANTEROOM_S3_URL", "")
    }

    /// The value that its commands are given.
    pub fn variable(&self, name: &str) -> &str {
        self.env.iter().rfind(|(known, _)| known == name).map_or("", |(_, value)| value.to_str().unwrap())
    }

    /// Writes the daemon's `config.toml`.
    pub fn settings(self, toml: &str) -> Self {
        fs::create_dir_all(&self.data).unwrap();
        fs::write(self.data.join("config.toml"), toml).unwrap();
        self.give(&self.data);
        self
    }

    /// Starts with no blob and no dependency layer.
    pub fn private_cache(self) -> Self {
        let cache = self.data.join("cache");
        self.env("ANTEROOM_CACHE", cache)
    }

    /// Runs every command through another, such as `unshare`, which must end by executing its arguments.
    pub fn wrapped(mut self, wrapper: &[&str]) -> Self {
        self.program.splice(0..0, wrapper.iter().map(PathBuf::from));
        self
    }

    /// Runs as a user other than root: the tests' own, unless that is root.
    pub fn unprivileged(mut self) -> Self {
        if !nix::unistd::geteuid().is_root() {
            return self;
        }
        let home = self.folder.path().to_owned();
        // The build folder may be below root's home, where nobody else can go.
        let binary = self.program.last_mut().unwrap();
        assert!(Command::new("cp").arg(&binary).arg(&home).status().unwrap().success());
        *binary = home.join("anteroom");
        self.user = Some(ORDINARY_USER);
        self.give(&home);
        self.private_cache().env("HOME", home)
    }

    /// Hands a folder, such as a repository, to the user that the binary runs as.
    pub fn give(&self, path: &Path) {
        let Some(user) = self.user.filter(|_| !path.is_symlink()) else { return };
        chown(path, Some(user), Some(user)).unwrap();
        fs::read_dir(path).into_iter().flatten().for_each(|entry| self.give(&entry.unwrap().path()));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.program[0]);
        command.args(&self.program[1..]).args(arguments).current_dir(self.folder.path()).stdin(Stdio::null());
        command.env_remove("ANTEROOM_URL").env_remove("ANTEROOM_TOKEN").env("ANTEROOM_DATA", &self.data);
        command.envs(self.env.iter().cloned());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Ran {
        Ran::of(&mut self.command(arguments), "")
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: impl AsRef<[u8]>) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that refuses early never reads its input.
        let _ = child.stdin.take().unwrap().write_all(input.as_ref());
        let output = child.wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(String::from_utf8_lossy_owned);
        Self { code: output.status.code(), stdout, stderr }
    }

    /// Asserts success, and gives stdout without its last newline.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout.trim_end_matches('\n').into()
    }

    /// Asserts an error that names `cause` and gives a hint, and gives stderr.
    #[track_caller]
    pub fn fails(self, cause: &str) -> String {
        assert_eq!(self.code, Some(1), "{}{}", self.stdout, self.stderr);
        assert!(self.stderr.contains(cause) && self.stderr.contains("\nhint: "), "{}", self.stderr);
        self.stderr
    }
}

/// The binary that `ANTEROOM_BINARY` names, or else the one that was built with this test's profile.
pub fn binary() -> PathBuf {
    // A test is PROFILE/build/PACKAGE/HASH/out/NAME.
    let built = || env::current_exe().unwrap().ancestors().nth(5).unwrap().join("anteroom");
    let binary = env::var_os("ANTEROOM_BINARY").map_or_else(built, PathBuf::from);
    assert!(binary.exists(), "{} is missing: run `cargo build` first", binary.display());
    binary
}
