//! A toolchain: the host's programs that a recipe runs on, with the libraries that they load and nothing else.
//! How to find each is data in `toolchains/`. It runs on the host, so a lease can only name it.

use std::{
    collections::{BTreeMap, BTreeSet},
    os::unix::fs::MetadataExt,
    path::{Component, Path, PathBuf},
    process::Stdio,
};

use anteroom_schema::{Code, Context, Digest, Error, Result};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::{Environment, sandbox::Mount};

static TOOLCHAINS: Dir = include_dir!("$CARGO_MANIFEST_DIR/toolchains");

/// Where a sandbox finds the toolchain's programs.
pub const PROGRAMS: &str = "/toolchain";
/// What `#!` lines and `system()` expect at fixed places.
const LAUNCHERS: [&str; 2] = ["/bin/sh", "/usr/bin/env"];
/// Parts of the C runtime that packages' native code loads although the toolchain does not.
const RUNTIME: [&str; 7] = [
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libstdc++.so.6",
    "libutil.so.1",
];

#[derive(Deserialize)]
struct Definition {
    /// Prints a [`Location`] as JSON.
    locate: Vec<String>,
    hint: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Location {
    pub version: String,
    pub programs: BTreeMap<String, PathBuf>,
    folders: Vec<PathBuf>,
}

#[derive(Debug)]
pub struct Toolchain {
    pub location: Location,
    /// Everything that is mounted, each at its own path, since programs find their libraries by it.
    paths: BTreeSet<PathBuf>,
    pub digest: Digest,
}

impl Toolchain {
    pub async fn find(name: &str, environment: &Environment) -> Result<Self> {
        let file = TOOLCHAINS.get_file(format!("{name}.toml")).ok_or("this worker does not know it");
        let definition = file.context(format!("find the toolchain {name:?}"))?.contents();
        let Definition { locate, hint } = toml::from_slice(definition).context("read a toolchain")?;
        let location = ask(&locate, environment).await.map_err(|error| Error { hint, ..error })?;
        let location: Location = serde_json::from_str(&location).context("locate a toolchain")?;

        let in_folder =
            |program: &&PathBuf| location.folders.iter().any(|folder| program.starts_with(folder));
        let mut paths: BTreeSet<_> =
            location.programs.values().filter(|path| !in_folder(path)).cloned().collect();
        paths.extend(LAUNCHERS.map(PathBuf::from));
        paths.extend(libraries(&paths, environment).await?);
        paths.extend(location.folders.iter().cloned());
        Ok(Self { digest: digest(&location, &paths), location, paths })
    }

    /// False once the host has upgraded or removed any part.
    pub fn is_current(&self) -> bool {
        digest(&self.location, &self.paths) == self.digest
    }

    pub fn mounts(&self) -> impl Iterator<Item = Mount> {
        let link = |(name, to): (&String, &PathBuf)| Mount::Link {
            at: Path::new(PROGRAMS).join(name),
            to: to.clone(),
        };
        let mount = |path: &PathBuf| Mount::ReadOnly { host: path.clone(), at: path.clone() };
        self.paths.iter().map(mount).chain(self.location.programs.iter().map(link))
    }
}

/// The output of one of the operator's own programs, run where no project's config can steer it.
pub async fn ask(command: &[impl AsRef<std::ffi::OsStr>], environment: &Environment) -> Result<String> {
    let program = command[0].as_ref();
    let failed = |cause: &str| {
        let detail = format!("the worker could not run `{}`: {cause}", program.display());
        Error::new(Code::Unavailable, detail, "Check that it runs in the worker's environment.")
    };
    let mut process = tokio::process::Command::new(program);
    process.args(&command[1..]).env_clear().envs(environment).current_dir("/");
    let output = process.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|cause| failed(&cause.to_string()))?;
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    } else {
        Err(failed(String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("it failed")))
    }
}

async fn libraries(programs: &BTreeSet<PathBuf>, environment: &Environment) -> Result<BTreeSet<PathBuf>> {
    // A sandbox has no LD_LIBRARY_PATH, so its loader must be asked without one.
    let path = environment.get("PATH").map_or("", String::as_str);
    let environment = Environment::from([("PATH".into(), format!("{path}:/usr/bin:/bin"))]);
    let mut libraries = BTreeSet::new();
    for program in programs {
        // ldd fails on a static program, which needs nothing.
        let listing = ask(&[Path::new("ldd"), program], &environment).await.unwrap_or_default();
        libraries.extend(listing.lines().filter_map(library));
    }
    let libc = libraries.iter().find(|path| path.ends_with("libc.so.6")).cloned();
    let runtime = libc.iter().flat_map(|libc| RUNTIME.map(|name| libc.with_file_name(name)));
    libraries.extend(runtime.filter(|path| path.exists()));
    Ok(libraries)
}

/// Reads `libm.so.6 => /lib/libm.so.6 (0x…)` or `/lib64/ld-linux.so.2 (0x…)`.
fn library(line: &str) -> Option<PathBuf> {
    let (path, _address) = line[line.find('/')?..].rsplit_once(" (0x")?;
    Some(without_dots(Path::new(path.split(" => ").next()?)))
}

/// Resolves `..` by name alone, for a path as a sandbox sees it.
pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(plain.pop()),
            part => plain.push(part),
        }
    }
    plain
}

fn digest(location: &Location, paths: &BTreeSet<PathBuf>) -> Digest {
    let stamp = |path: &PathBuf| path.metadata().ok().map(|file| (file.len(), file.mtime()));
    let stamps: Vec<_> = paths.iter().chain(location.programs.values()).map(stamp).collect();
    Digest::of_json(&(location, stamps))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_library_is_read_from_each_form_of_line() {
        for (line, expected) in [
            ("\tlinux-vdso.so.1 (0x7f)", None),
            ("\tlibuv.so.1 => not found", None),
            ("\tlibuv.so.1 => /home/a b/bin/../lib/libuv.so.1 (0x7f)", Some("/home/a b/lib/libuv.so.1")),
            ("\t/lib64/ld.so.2 => /usr/lib64/ld.so.2 (0x7f)", Some("/lib64/ld.so.2")),
        ] {
            assert_eq!(library(line), expected.map(PathBuf::from));
        }
    }

    #[tokio::test]
    async fn a_missing_toolchain_says_what_to_install() {
        let environment = Environment::from([("PATH".into(), "/nowhere".into())]);
        let error = Toolchain::find("node", &environment).await.unwrap_err();
        assert!(error.detail.contains("`node`") && error.hint.contains("Install Node.js"), "{error:?}");
    }
}
