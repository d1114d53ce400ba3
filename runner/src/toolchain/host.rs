//! The host's programs, with the libraries that they load and nothing else. How to find each toolchain is data
//! in `toolchains/`. That runs on the host, so a lease can only name it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use anteroom_schema::{Context, Digest, Error, Result};
use include_dir::{Dir, include_dir};
use serde::Deserialize;

use super::{Toolchain, ask, run, stamps, without_dots};
use crate::{Environment, sandbox::Mount};

static TOOLCHAINS: Dir = include_dir!("$CARGO_MANIFEST_DIR/toolchains");

/// Where a sandbox finds the toolchain's programs.
const PROGRAMS: &str = "/toolchain";
/// What `#!` lines and `system()` expect at fixed places.
const LAUNCHERS: [&str; 2] = ["/bin/sh", "/usr/bin/env"];
/// Parts of the C runtime that packages' native code loads although the toolchain does not.
const RUNTIME: [&str; 8] = [
    "libdl.so.2",
    "libgcc_s.so.1",
    "libm.so.6",
    "libpthread.so.0",
    "librt.so.1",
    "libstdc++.so.6",
    "libutil.so.1",
    "libz.so.1",
];

#[derive(Deserialize)]
pub(super) struct Definition {
    /// Prints a [`Location`], one fact a line.
    locate: Vec<String>,
    hint: String,
    pub templates: Option<super::templates::Record>,
}

#[derive(Default)]
struct Location {
    /// `version TEXT`
    version: String,
    /// `program NAME PATH`
    programs: BTreeMap<String, PathBuf>,
    /// `show PATH` or `hide PATH`. The nearest decides, and what none covers is hidden.
    shown: BTreeMap<PathBuf, bool>,
    /// `native PATH`: a file whose libraries are needed, as a program's are.
    native: BTreeSet<PathBuf>,
}

pub fn names() -> Vec<&'static str> {
    TOOLCHAINS.files().filter_map(|file| file.path().file_stem()?.to_str()).collect()
}

impl Toolchain {
    /// With no name, it is only a shell.
    pub async fn on_host(name: &str, environment: &Environment) -> Result<Self> {
        let listing = if name.is_empty() { "version sh".into() } else { locate(name, environment).await? };
        let Location { version, programs, mut shown, mut native } = Location::read(&listing);
        native.extend(programs.values().cloned().chain(LAUNCHERS.map(PathBuf::from)));
        for file in libraries(&native, environment).await?.into_iter().chain(native) {
            if file.ancestors().find_map(|above| shown.get(above)) != Some(&true) {
                shown.insert(file, true);
            }
        }
        // Each is at its own path, since programs find their libraries by it. A folder sorts before its contents.
        let mount = |(at, shown): (PathBuf, bool)| match shown {
            true => Mount::ReadOnly { host: at.clone(), at },
            false => Mount::Writable { at },
        };
        let link = |(name, to): (&String, &PathBuf)| Mount::Link {
            at: Path::new(PROGRAMS).join(name),
            to: to.clone(),
        };
        let mounts: Vec<_> = shown.into_iter().map(mount).chain(programs.iter().map(link)).collect();
        let env = [("PATH".into(), format!("{PROGRAMS}:/usr/bin:/bin"))].into();
        let stamps = stamps(&mounts);
        Ok(Self { digest: Digest::of_json(&(listing, &stamps)), version, mounts, env, stamps, in_use: None })
    }
}

impl Location {
    fn read(listing: &str) -> Self {
        let mut location = Self::default();
        let plain = |path| without_dots(Path::new(path));
        for (fact, value) in listing.lines().filter_map(|line| line.split_once(' ')) {
            match (fact, value.split_once(' ')) {
                ("version", _) => location.version = value.into(),
                ("program", Some((name, path))) => drop(location.programs.insert(name.into(), plain(path))),
                ("show" | "hide", _) => drop(location.shown.insert(plain(value), fact == "show")),
                ("native", _) => drop(location.native.insert(plain(value))),
                // A version manager's shim may have something to say.
                _ => {}
            }
        }
        location
    }
}

pub(super) fn definition(name: &str) -> Result<Definition> {
    let file = TOOLCHAINS.get_file(format!("{name}.toml")).ok_or("this worker does not know it");
    let definition = file.context(format!("find the toolchain {name:?}"))?.contents();
    toml::from_slice(definition).context("read a toolchain")
}

async fn locate(name: &str, environment: &Environment) -> Result<String> {
    let Definition { locate, hint, .. } = definition(name)?;
    ask(&locate, environment).await.map_err(|error| Error { hint, ..error })
}

async fn libraries(files: &BTreeSet<PathBuf>, environment: &Environment) -> Result<BTreeSet<PathBuf>> {
    // A sandbox has no LD_LIBRARY_PATH, so its loader must be asked without one.
    let path = environment.get("PATH").map_or("", String::as_str);
    let environment = Environment::from([("PATH".into(), format!("{path}:/usr/bin:/bin"))]);
    let command: Vec<_> = [Path::new("ldd")].into_iter().chain(files.iter().map(PathBuf::as_path)).collect();
    // Its status is ignored: ldd fails on a script or a static program, and lists the others all the same.
    let listing = run(&command, &environment).await?.stdout;
    let mut libraries: BTreeSet<_> = String::from_utf8_lossy(&listing).lines().filter_map(library).collect();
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
        let error = Toolchain::on_host("node", &environment).await.unwrap_err();
        assert!(error.detail.contains("`node`") && error.hint.contains("Install Node.js"), "{error:?}");
    }
}
