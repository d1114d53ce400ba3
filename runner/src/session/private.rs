//! The host's folders that no session may see, whatever its options name.

use std::path::{Path, PathBuf};

use anteroom_schema::{Code, Error, Result};

use crate::sandbox::Mount;

pub struct Private {
    closed: Vec<PathBuf>,
    /// Things in it may be named, but never the whole.
    home: Option<PathBuf>,
}

impl Private {
    /// `closed` are the targets, the data folder and the cache.
    pub fn new(closed: impl IntoIterator<Item = PathBuf>, home: Option<&Path>) -> Self {
        let closed = closed.into_iter().flat_map(|folder| folder.canonicalize()).collect();
        Self { closed, home: home.and_then(|home| home.canonicalize().ok()) }
    }

    /// The real path of something that the operator has named for the sandbox.
    pub fn admit(&self, path: &Path) -> Result<PathBuf> {
        let refuse =
            |why: &str, hint| Error::new(Code::InvalidRequest, format!("{} {why}", path.display()), hint);
        let real = path.canonicalize();
        let real = real.map_err(|cause| {
            refuse(&format!("cannot be read: {cause}"), "Check the path, or leave it out.")
        })?;
        if self.closes(&real) {
            let hint = "Keep it somewhere else. A file of the job is in the worktree already.";
            return Err(refuse("lies in a target or the data folder, which the sandbox never sees", hint));
        }
        if self.home.as_ref().is_some_and(|home| home.starts_with(&real)) {
            return Err(refuse("would show the whole home folder", "Name only what the command needs."));
        }
        Ok(real)
    }

    /// A toolchain is wherever the `PATH` leads, which may be into a target. Layers and images come from `cache`.
    pub(super) fn admit_mounts(&self, mounts: &[Mount], cache: &Path) -> Result<()> {
        let cache = cache.canonicalize().unwrap_or_else(|_| cache.into());
        for mount in mounts {
            if let Mount::ReadOnly { host, .. } = mount
                && host.canonicalize().is_ok_and(|real| self.closes(&real) && !real.starts_with(&cache))
            {
                let detail =
                    format!("the toolchain at {} lies in a target or the data folder", host.display());
                let hint = "The sandbox never sees those. Put one from elsewhere first on your PATH.";
                return Err(Error::new(Code::InvalidRequest, detail, hint));
            }
        }
        Ok(())
    }

    pub fn closes(&self, real: &Path) -> bool {
        self.closed.iter().any(|folder| real.starts_with(folder))
    }

    /// `mount`, then an empty folder over each private one that it holds.
    pub(super) fn covered(&self, mount: Mount) -> Vec<Mount> {
        let mut covers = Vec::new();
        if let Mount::ReadOnly { host, at } = &mount
            && let Ok(real) = host.canonicalize()
        {
            let below = self.closed.iter().chain(&self.home).flat_map(|folder| folder.strip_prefix(&real));
            let below = below.filter(|folder| !folder.as_os_str().is_empty());
            covers.extend(below.map(|folder| Mount::Writable { at: at.join(folder) }));
        }
        [vec![mount], covers].concat()
    }
}

#[test]
fn a_toolchain_in_a_target_is_refused_and_a_layer_is_not() {
    let folders = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let [target, cache] = folders.each_ref().map(|folder| folder.path());
    let private = Private::new([target.into(), cache.into()], None);
    let admit =
        |host: &Path| private.admit_mounts(&[Mount::ReadOnly { host: host.into(), at: "/x".into() }], cache);
    assert_eq!([target, cache, Path::new("/usr")].map(|host| admit(host).is_ok()), [false, true, true]);
}
