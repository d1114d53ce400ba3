//! A sandbox's work folder, seen from outside. The workload controls every name in it, so paths
//! are walked one step at a time and no link is ever followed. All of these calls block.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::{self, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::fs::{MetadataExt, PermissionsExt, fchown, symlink},
    },
    path::{Component, Path},
    sync::Arc,
};

use anteroom_schema::{Context, Error, Result, limits::Limits};
use cap_std::fs::Dir;
use nix::{
    errno::Errno,
    fcntl::{OFlag, openat},
    sys::stat::Mode,
};

use super::Limit;

/// Paths are relative to [`WORK`](super::WORK).
#[derive(Clone)]
pub struct Files(Arc<Work>);

struct Work {
    folder: Dir,
    /// The workload's user and group, as the host sees them.
    owner: (u32, u32),
    limits: Limits,
}

impl Files {
    pub(super) fn new(folder: OwnedFd, limits: Limits) -> io::Result<Self> {
        let folder = File::from(folder);
        let metadata = folder.metadata()?;
        let owner = (metadata.uid(), metadata.gid());
        Ok(Self(Arc::new(Work { folder: Dir::from_std_file(folder), owner, limits })))
    }

    /// The same for the workload's home folder.
    pub fn home(&self) -> Result<Self> {
        // Both are mount points in a read-only root, so the workload cannot have changed this way.
        let folder = open(&self.0.folder, format!("..{}", super::HOME).as_ref(), OFlag::O_DIRECTORY);
        folder
            .and_then(|folder| Self::new(folder.into(), self.0.limits.clone()))
            .context("open the sandbox's home")
    }

    /// Creates or replaces a file, as the workload's own, with any folders above it.
    pub fn write(&self, path: &Path, content: &[u8], executable: bool) -> Result<()> {
        self.create(path, executable)?.write_all(content).map_err(|error| self.not_written(path, error))
    }

    /// The same, for content that comes bit by bit.
    pub fn create(&self, path: &Path, executable: bool) -> Result<File> {
        let create = || {
            let (parent, name) = split(path)?;
            let folder = self.descend(parent, true)?;
            let create = || open(&folder, name, OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL);
            let file = create().or_else(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => folder.remove_file(name).and_then(|()| create()),
                _ => Err(error),
            })?;
            self.hand_over(&file, executable).map(|()| file)
        };
        create().map_err(|error| self.not_written(path, error))
    }

    pub fn not_written(&self, path: &Path, error: io::Error) -> Error {
        match error.kind() {
            io::ErrorKind::StorageFull => self.too_much(),
            _ => Error::internal(format!("could not write {path:?} into the sandbox: {error}")),
        }
    }

    /// Removes a file if it is there, and the folders that this leaves empty.
    pub fn remove(&self, path: &Path) -> Result<()> {
        let in_parent = |path, remove: fn(&Dir, &OsStr) -> io::Result<()>| {
            split(path).and_then(|(parent, name)| remove(&self.descend(parent, false)?, name))
        };
        let removed = in_parent(path, |folder, name| folder.remove_file(name));
        if_there(removed).context(format_args!("remove {path:?} from the sandbox"))?;
        let _ = path
            .ancestors()
            .skip(1)
            .try_for_each(|above| in_parent(above, |folder, name| folder.remove_dir(name)));
        Ok(())
    }

    /// `None` if the path is missing, is no folder, or leads through a link.
    pub fn open_dir(&self, path: &Path) -> Result<Option<Dir>> {
        if_there(self.descend(path, false)).context(format_args!("open {path:?} in the sandbox"))
    }

    /// Copies a folder of an ended sandbox to the new folder `to`, for other sandboxes to mount.
    /// Links are kept as they are, so on the host they must never be followed.
    pub fn export(&self, path: &Path, to: &Path) -> Result<()> {
        // Holes and hard links cost nothing in the tmpfs, but their copies take their full size.
        let mut room = self.0.limits.sandbox_written_bytes;
        let mut copy = || -> io::Result<bool> {
            let mut pending = vec![(path.to_owned(), to.to_owned())];
            while let Some((from, to)) = pending.pop() {
                let folder = self.descend(&from, false)?;
                fs::create_dir(&to)?;
                fs::set_permissions(&to, permissions(true))?;
                for entry in folder.entries()? {
                    let entry = entry?;
                    let (name, kind) = (entry.file_name(), entry.file_type()?);
                    if kind.is_dir() {
                        pending.push((from.join(&name), to.join(&name)));
                    } else if kind.is_symlink() {
                        symlink(folder.read_link_contents(&name)?, to.join(&name))?;
                    } else if kind.is_file() {
                        let mut source = open(&folder, &name, OFlag::O_RDONLY)?;
                        let metadata = source.metadata()?;
                        let Some(left) = room.checked_sub(metadata.len()) else { return Ok(false) };
                        room = left;
                        let mut copy = File::create_new(to.join(&name))?;
                        copy.set_permissions(permissions(metadata.mode() & 0o100 != 0))?;
                        io::copy(&mut source, &mut copy)?;
                    }
                }
            }
            Ok(true)
        };
        let fitted = copy().context(format_args!("copy {path:?} out of the sandbox"))?;
        if fitted { Ok(()) } else { Err(self.too_much()) }
    }

    fn descend(&self, path: &Path, create: bool) -> io::Result<Dir> {
        let mut folder = self.0.folder.try_clone()?;
        for component in path.components().filter(|component| *component != Component::CurDir) {
            let Component::Normal(name) = component else { return Err(io::ErrorKind::InvalidInput.into()) };
            let step = || open(&folder, name, OFlag::O_RDONLY | OFlag::O_DIRECTORY);
            folder = Dir::from_std_file(match step() {
                Err(error) if create && error.kind() == io::ErrorKind::NotFound => {
                    // Another thread may be first to make it.
                    let made = folder.create_dir(name);
                    let new = step().or_else(|error| made.and(Err(error)))?;
                    self.hand_over(&new, true)?;
                    new
                }
                opened => opened?,
            });
        }
        Ok(folder)
    }

    fn hand_over(&self, file: &File, executable: bool) -> io::Result<()> {
        file.set_permissions(permissions(executable))?;
        fchown(file, Some(self.0.owner.0), Some(self.0.owner.1))
    }

    fn too_much(&self) -> Error {
        Limit::Written.error(&self.0.limits)
    }
}

fn open(folder: &impl AsFd, name: &OsStr, flags: OFlag) -> io::Result<File> {
    Ok(openat(folder, name, flags | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC, Mode::S_IRUSR)?.into())
}

fn split(path: &Path) -> io::Result<(&Path, &OsStr)> {
    path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput.into())
}

fn permissions(executable: bool) -> Permissions {
    Permissions::from_mode(if executable { 0o755 } else { 0o644 })
}

fn if_there<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result.as_ref().map_err(|error| error.raw_os_error().map(Errno::from_raw)) {
        Err(Some(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP)) => Ok(None),
        _ => result.map(Some),
    }
}
