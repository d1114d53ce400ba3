//! Finds where this process may create cgroups. That is only ever below its own.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use nix::unistd::{AccessFlags, access};
use serde::{Deserialize, Serialize};

use super::delegation;
use crate::sandbox::Mechanism;

/// A cgroup's folder for each controller. In the unified hierarchy they are one folder.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hierarchy {
    pub unified: bool,
    pub memory: PathBuf,
    pub pids: PathBuf,
    /// Older versions of systemd do not delegate this controller to users.
    pub cpu: Option<PathBuf>,
}

impl Hierarchy {
    pub fn find() -> Option<Self> {
        static FOUND: OnceLock<Option<Hierarchy>> = OnceLock::new();
        FOUND.get_or_init(|| if own_folder("memory").is_some() { Self::v1() } else { Self::v2() }).clone()
    }

    pub fn mechanism(&self) -> Mechanism {
        if self.unified { Mechanism::CgroupV2 } else { Mechanism::CgroupV1 }
    }

    pub fn child(&self, name: &str) -> Self {
        let cpu = self.cpu.as_ref().map(|cpu| cpu.join(name));
        Self { unified: self.unified, memory: self.memory.join(name), pids: self.pids.join(name), cpu }
    }

    /// Each distinct folder once.
    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        let all = [&self.memory, &self.pids].into_iter().chain(&self.cpu);
        all.map(PathBuf::as_path).collect::<BTreeSet<_>>().into_iter()
    }

    fn v1() -> Option<Self> {
        let ours =
            |controller| own_folder(controller).filter(|folder| access(folder, AccessFlags::W_OK).is_ok());
        Some(Self { unified: false, memory: ours("memory")?, pids: ours("pids")?, cpu: ours("cpu") })
    }

    fn v2() -> Option<Self> {
        let folder =
            delegation::obtain().inspect_err(|error| tracing::debug!(%error, "no cgroup v2")).ok()?;
        let cpu = delegation::enable(&folder, "+cpu").is_ok().then(|| folder.clone());
        Some(Self { unified: true, memory: folder.clone(), pids: folder, cpu })
    }
}

/// This process's cgroup for a version 1 controller, or with `""` in the unified hierarchy.
pub fn own_folder(controller: &str) -> Option<PathBuf> {
    let read = |file| Some(String::from_utf8_lossy_owned(fs::read(file).ok()?));
    locate(controller, &read("/proc/self/cgroup")?, &read("/proc/self/mountinfo")?)
}

fn locate(controller: &str, memberships: &str, mounts: &str) -> Option<PathBuf> {
    let listed = |list: &str| list.split(',').any(|item| item == controller);
    let own = memberships.lines().find_map(|line| {
        let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
        listed(controllers).then_some(Path::new(path))
    })?;
    mounts.lines().find_map(|line| {
        let fields: Vec<_> = line.split(' ').collect();
        let [_, _, _, top, mount_point, .., kind, _, options] = fields[..] else { return None };
        let fits =
            if controller.is_empty() { kind == "cgroup2" } else { kind == "cgroup" && listed(options) };
        // A container may see only its own part of the hierarchy.
        own.strip_prefix(top).ok().filter(|_| fits).map(|below| Path::new(mount_point).join(below))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cgroup_is_located_in_either_version_and_inside_a_container() {
        let memberships = "3:cpuset:/\n2:cpu,cpuacct:/docker/abc/build\n0::/user.slice/a:b.scope\n";
        let mounts = "30 25 0:26 / /cg/cpuset rw shared:9 - cgroup cgroup rw,cpuset\n\
                      31 25 0:27 /docker/abc /cg/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n\
                      32 25 0:28 / /cg/unified rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n";
        let found = |controller| locate(controller, memberships, mounts);
        assert_eq!(found("cpu"), Some("/cg/cpu,cpuacct/build".into()));
        assert_eq!(found(""), Some("/cg/unified/user.slice/a:b.scope".into()));
        assert_eq!(found("memory"), None);
    }
}
