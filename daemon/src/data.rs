//! The data folder: what lies where, and the lock that gives it to one daemon.

mod upkeep;

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::{ErrorKind, Write},
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anteroom_schema::{
    Code, Context, Digest, Error, JobId, MirrorId, ProjectName, Result, settings::Settings,
};
use nix::{
    sys::statvfs::{FsFlags, statvfs},
    unistd::geteuid,
};
use serde::{Deserialize, Serialize};

use crate::parse;

#[derive(Clone)]
pub struct DataFolder(PathBuf);

/// The kernel lets go of it when its process dies.
pub struct Lock {
    _file: File,
}

/// How local commands reach the running daemon. Its token ends with that daemon.
#[derive(Serialize, Deserialize)]
pub struct Contact {
    pub url: String,
    pub token: String,
}

impl DataFolder {
    pub fn at(path: &Path) -> Result<Self> {
        std::path::absolute(path).map(Self).context("find the data folder")
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join("anteroom.db")
    }

    pub fn artifacts(&self) -> PathBuf {
        self.0.join("artifacts")
    }

    pub fn worker_cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    /// Holds a run's checkout while its sandbox starts, and afterwards what was held back.
    pub fn runs(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// Holds the records of this machine's checkouts.
    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    pub fn project(&self, name: &ProjectName) -> PathBuf {
        self.0.join("projects").join(name.as_str())
    }

    pub fn mirror(&self, project: &ProjectName, mirror: &MirrorId) -> PathBuf {
        self.project(project).join("mirrors").join(mirror.as_str())
    }

    /// A job has a repository of its own for each mirror that it has borrowed from.
    pub fn job(&self, project: &ProjectName, mirror: &MirrorId, id: &JobId) -> PathBuf {
        self.mirror(project, mirror).join("jobs").join(id.as_str())
    }

    /// Every such folder that exists.
    pub fn jobs(&self) -> impl Iterator<Item = PathBuf> {
        let inside =
            |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
        let mirrors =
            inside(self.0.join("projects")).flat_map(move |project| inside(project.join("mirrors")));
        mirrors.flat_map(move |mirror| inside(mirror.join("jobs")))
    }

    /// Where one branch of a remote target is fetched to.
    pub fn remote(&self, project: &ProjectName, branch: Option<&str>) -> PathBuf {
        let name = branch.map_or("own".into(), |branch| format!("{:.16}", Digest::of(branch)));
        self.project(project).join("remotes").join(name)
    }

    /// Where a template's target is made, relative to the data folder.
    pub fn own_target(name: &ProjectName) -> PathBuf {
        Path::new("targets").join(name.as_str())
    }

    pub fn settings(&self) -> Result<Settings> {
        let file = self.0.join("config.toml");
        match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Settings::default()),
            read => parse::toml(&file.display().to_string(), &read.map_err(|error| self.unusable(error))?)
                .map_err(parse::without_quotation),
        }
    }

    /// Creates the folder if it is new, readable by its owner alone.
    pub fn lock(&self) -> Result<Lock> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .map_err(|error| self.unusable(error))?;
        self.close_if_new().map_err(|error| self.unusable(error))?;
        let file = File::options().create(true).append(true).open(self.0.join("daemon.lock"));
        let file = file.map_err(|error| self.unusable(error))?;
        // A git that a killed daemon was just starting holds the lock until it is loaded.
        let mut locked = file.try_lock();
        for _ in 0..100 {
            let Err(TryLockError::WouldBlock) = locked else { break };
            std::thread::sleep(std::time::Duration::from_millis(10));
            locked = file.try_lock();
        }
        match locked {
            Ok(()) => Ok(Lock { _file: file }),
            Err(TryLockError::Error(error)) => Err(self.unusable(error)),
            Err(TryLockError::WouldBlock) => Err(Error::new(
                Code::InUse,
                format!("another daemon is already running on the data folder {}", self.0.display()),
                "Use it (`anteroom project add PATH`, `anteroom login`), stop it, or give this one its own `--data`.",
            )),
        }
    }

    /// For one that the user has made, as it will hold keys and source. One that is somebody else's, is shared or has
    /// folders in it serves other ends too, and keeps its mode.
    fn close_if_new(&self) -> std::io::Result<()> {
        let metadata = self.0.metadata()?;
        let is_own = metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o7000 == 0;
        let mut entries = fs::read_dir(&self.0)?.flatten().filter(|entry| entry.file_name() != "lost+found");
        match is_own && !entries.any(|entry| entry.path().is_dir()) {
            true => fs::set_permissions(&self.0, Permissions::from_mode(0o700)),
            false => Ok(()),
        }
    }

    /// Tries the folder or, if it is still to be made, the nearest one above it. Leaves nothing behind.
    pub fn check_writable(&self) -> Result<()> {
        tempfile::tempfile_in(self.nearest())
            .and_then(|mut file| file.write_all(b"\n"))
            .map_err(|error| self.unusable(error))
    }

    /// Git's hook lies in the folder, and git passes over a hook that it cannot run.
    pub fn check_runs_programs(&self) -> Result<()> {
        if !statvfs(self.nearest())
            .map_err(|error| self.unusable(error.into()))?
            .flags()
            .contains(FsFlags::ST_NOEXEC)
        {
            return Ok(());
        }
        let detail = format!("{} is mounted `noexec`, so every git push will be refused", self.0.display());
        Err(Error::new(
            Code::InvalidConfig,
            detail,
            "Mount it with `exec`, or choose another folder with `--data`.",
        ))
    }

    pub fn publish(&self, contact: &Contact) -> Result<()> {
        // A temporary file starts out readable by its owner alone.
        let write = || -> std::io::Result<_> {
            let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
            file.write_all(&serde_json::to_vec(contact)?)?;
            Ok(file.persist(self.contact_file())?)
        };
        write().map(drop).context("write the daemon's address")
    }

    /// Tells local commands that a daemon is there, though not active. A folder that is still to be made has none.
    pub fn stand_by(&self) -> Option<Lock> {
        let file =
            File::options().read(true).append(true).create(true).open(self.0.join("standby.lock")).ok()?;
        file.try_lock_shared().is_ok().then_some(Lock { _file: file })
    }

    /// `None` unless a daemon holds the folder: a dead one's port may be anybody's by now.
    pub fn contact(&self) -> Result<Option<Contact>> {
        let read = || -> std::io::Result<_> {
            let free = File::open(self.0.join("daemon.lock"))?.try_lock_shared().is_ok();
            if free { Ok(None) } else { fs::read(self.contact_file()).map(Some) }
        };
        let json = match read() {
            Err(error) if error.kind() == ErrorKind::NotFound => None,
            read => read.map_err(|error| self.unusable(error))?,
        };
        let standby = || File::options().append(true).open(self.0.join("standby.lock"));
        if json.is_none() && standby().is_ok_and(|file| file.try_lock().is_err()) {
            let hint = "Its log says why, and it goes on by itself.";
            return Err(Error::new(Code::Unavailable, "the daemon waits for its database", hint));
        }
        json.map(|json| parse::json("daemon.json", &json)).transpose()
    }

    fn nearest(&self) -> &Path {
        self.0.ancestors().find(|folder| folder.exists()).unwrap_or(&self.0)
    }

    fn contact_file(&self) -> PathBuf {
        self.0.join("daemon.json")
    }

    fn unusable(&self, error: std::io::Error) -> Error {
        let detail = format!("the data folder {} cannot be used: {error}", self.0.display());
        Error::new(Code::InvalidConfig, detail, "Choose a folder of your own with `--data` or ANTEROOM_DATA.")
    }
}
