//! A user's repository, worked on with the stock git client.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::scratch;

pub struct Repo {
    pub path: PathBuf,
    _folder: Option<TempDir>,
}

impl Repo {
    /// A checkout of `main`, in a folder named `app`, with these files in one commit.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let repo = Self::init(&[]);
        repo.commit(files);
        repo
    }

    /// `git init` with further options, and no commit.
    pub fn init(options: &[&str]) -> Self {
        let folder = scratch();
        let repo = Self { path: folder.path().join("app"), _folder: Some(folder) };
        fs::create_dir(&repo.path).unwrap();
        repo.git(&[&["init", "-q", "-b", "main"], options].concat());
        repo
    }

    /// A repository that something else made, and will remove.
    pub fn at(path: impl AsRef<Path>) -> Self {
        Self { path: path.as_ref().into(), _folder: None }
    }

    pub fn command(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(&self.path).envs([("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        for setting in ["user.name=Test", "user.email=test@example.com", "safe.directory=*", "gc.auto=0"] {
            git.args(["-c", setting]);
        }
        git
    }

    /// Asserts that git succeeds, and gives its output without the last newline.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.command().args(arguments).output().unwrap();
        assert!(output.status.success(), "git {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let file = self.path.join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path.join(path)).unwrap()
    }

    /// Writes these files and commits them, ignored or not, with whatever is staged. Gives the commit.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, content)| self.write(path, content));
        let paths: Vec<_> = files.iter().map(|(path, _)| *path).collect();
        self.git(&[&["--literal-pathspecs", "add", "-f", "--"], paths.as_slice()].concat());
        self.git(&["commit", "-q", "--allow-empty", "-m", "The user's work"]);
        self.tip()
    }

    pub fn tip(&self) -> String {
        self.git(&["rev-parse", "refs/heads/main"])
    }
}
