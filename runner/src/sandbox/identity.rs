//! Who the workload is: an ordinary operator, or `nobody` when the operator is root. It is never
//! the host's root, whom the kernel trusts with much even without capabilities.

use std::{fs, io};

use nix::unistd::{Pid, getegid, geteuid, setgroups, setresgid, setresuid};

use super::sys;

/// The workload's user and group, as the sandbox sees them.
pub const ID: u32 = 65534;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Root,
    Ordinary,
}

impl Operator {
    pub fn current() -> Self {
        if geteuid().is_root() { Self::Root } else { Self::Ordinary }
    }

    /// From outside: gives the new user namespace its ids.
    pub fn map_ids(self, init: Pid) -> io::Result<()> {
        if self == Self::Ordinary {
            fs::write(format!("/proc/{init}/setgroups"), "deny")?;
        }
        for (file, own) in [("uid_map", geteuid().as_raw()), ("gid_map", getegid().as_raw())] {
            let map = match self {
                Self::Ordinary => format!("{ID} {own} 1"),
                // Capabilities count only over mapped ids, and setting up needs them to reach a
                // toolchain inside somebody's private folder.
                Self::Root => unchanged(&fs::read_to_string(format!("/proc/self/{file}"))?),
            };
            fs::write(format!("/proc/{init}/{file}"), map)?;
        }
        Ok(())
    }

    /// From inside: becomes the workload's user, keeping the namespace's capabilities for now.
    pub fn become_workload(self) -> io::Result<()> {
        sys::detach_capabilities_from_root()?;
        if self == Self::Root {
            setgroups(&[])?;
        }
        setresgid(ID.into(), ID.into(), ID.into())?;
        Ok(setresuid(ID.into(), ID.into(), ID.into())?)
    }
}

/// Maps each id of our own namespace to itself.
fn unchanged(own_map: &str) -> String {
    let fields: Vec<_> = own_map.split_whitespace().collect();
    fields.as_chunks().0.iter().map(|[first, _, count]| format!("{first} {first} {count}\n")).collect()
}
