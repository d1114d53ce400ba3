//! What an agent needs beyond a build's toolchain: the system's programs, and its own wherever that is installed.

use std::{
    env,
    fs::File,
    io::Read,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use anteroom_schema::{Code, Error, Result};
use nix::unistd::geteuid;

use super::Private;
use crate::{
    Environment,
    sandbox::{HOME, Mount, Spec, WORK},
    toolchain::{Toolchain, without_dots},
};

/// What packages install. `src`, `var` and the rest of `etc` are where a machine keeps things of its own.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share",
    "/usr/local/bin", "/usr/local/lib", "/usr/local/lib64", "/usr/local/libexec", "/usr/local/include",
    "/usr/local/share", "/bin", "/sbin", "/lib", "/lib64",
    "/etc/alternatives", "/etc/ld.so.cache", "/etc/localtime", "/etc/os-release", "/etc/terminfo",
    // The certificates that the system trusts, without the private keys beside them.
    "/etc/ssl/certs", "/etc/ssl/cert.pem", "/etc/pki/tls/certs", "/etc/pki/tls/cert.pem", "/etc/pki/ca-trust",
    "/etc/ca-certificates",
];

/// Links to the agent's program and its interpreter.
const AGENT: &str = "/agent";
/// As much of a `#!` line as the kernel reads.
const FIRST_LINE: u64 = 256;

pub struct Programs<'a> {
    pub spec: &'a mut Spec,
    pub private: &'a Private,
    pub environment: &'a Environment,
    /// An image brings its own system.
    pub in_image: bool,
}

impl Programs<'_> {
    pub async fn add(mut self, command: &[String], shown: &[PathBuf]) -> Result<()> {
        if !self.in_image {
            let system = SYSTEM.iter().map(Path::new);
            let system = system.filter(|at| at.canonicalize().is_ok_and(|real| !self.private.closes(&real)));
            self.spec.mounts.splice(0..0, system.map(system_mount).collect::<Vec<_>>());
            let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
            self.spec.env.insert("SHELL".into(), shell.into());
        }
        for path in shown {
            let real = self.private.admit(path)?;
            if [WORK, HOME, "/tmp"].iter().any(|own| without_dots(path) == Path::new(own))
                || ["/proc", "/dev", "/sys"].iter().any(|own| real.starts_with(own))
            {
                let detail = format!("{} is the sandbox's own, or the kernel's", path.display());
                return Err(Error::new(Code::InvalidRequest, detail, "Name only what the command needs."));
            }
            self.show(path);
        }
        self.spec.command = command.to_vec();
        self.bring_language(&command[0]).await?;
        // Any other is looked for inside: in the toolchain, the layer or the worktree.
        if let Some(found) = self.find(&command[0]) {
            self.spec.command[0] = self.bring(&found)?.display().to_string();
            self.bring_interpreter(&found).await?;
        }
        let path = self.spec.env.entry("PATH".into()).or_default();
        *path = format!(
            "{AGENT}:{}",
            path.replacen(":/usr/bin:", ":/usr/local/bin:/usr/bin:", usize::from(!self.in_image))
        );
        let mounts = std::mem::take(&mut self.spec.mounts);
        self.spec.mounts = mounts.into_iter().flat_map(|mount| self.private.covered(mount)).collect();
        Ok(())
    }

    fn find(&self, name: &str) -> Option<PathBuf> {
        if Path::new(name).is_absolute() {
            return Some(name.into()).filter(|path: &PathBuf| path.exists() && !self.image_has(path));
        }
        let places: Vec<_> = match name.contains('/') {
            true => vec![name.into()],
            false if self.has_program(name) => Vec::new(),
            false => env::split_paths(self.environment.get("PATH")?).map(|at| at.join(name)).collect(),
        };
        let is_program = |real: PathBuf| real.is_file() && !self.private.closes(&real);
        let mut places = places.into_iter().flat_map(std::path::absolute);
        places.find(|place| place.canonicalize().is_ok_and(is_program))
    }

    /// Mounts a program with the packages around it, and gives its path inside.
    fn bring(&mut self, found: &Path) -> Result<PathBuf> {
        let real = self.private.admit(found)?;
        // Root's sandboxes run as nobody.
        let needed = if geteuid().is_root() { 0o001 } else { 0o100 };
        if real.metadata().is_ok_and(|file| file.permissions().mode() & needed == 0) {
            let detail = format!("the sandbox's user may not run {}", real.display());
            return Err(Error::new(Code::InvalidRequest, detail, "Allow it with `chmod a+rx`."));
        }
        let packages = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        let whole =
            packages.or(virtual_environment(&real)).filter(|folder| self.private.admit(folder).is_ok());
        let whole = whole.unwrap_or(&real);
        let inside = if self.in_image {
            // No mount point can be made in an image's folders.
            let moved = |path: &Path| PathBuf::from(format!("{AGENT}/host{}", path.display()));
            self.mount(Mount::ReadOnly { host: whole.into(), at: moved(whole) });
            moved(&real)
        } else {
            self.show(whole);
            real.clone()
        };
        let link = Path::new(AGENT).join(found.file_name().unwrap_or_default());
        self.mount(Mount::Link { at: link.clone(), to: inside.clone() });
        // Some programs go by the name that they are called, and others by the folder that they are in.
        Ok(if real.file_name() == found.file_name() { inside } else { link })
    }

    async fn bring_interpreter(&mut self, program: &Path) -> Result<()> {
        let mut start = Vec::new();
        // A program that cannot be read is no script.
        let _ = File::open(program).and_then(|file| file.take(FIRST_LINE).read_to_end(&mut start));
        let start = String::from_utf8_lossy(&start);
        let line = start.strip_prefix("#!").and_then(|rest| rest.lines().next()).unwrap_or_default();
        let mut words = line.split_whitespace().filter(|word| !word.starts_with('-') && !word.contains('='));
        let (Some(first), second) = (words.next().map(Path::new), words.next()) else { return Ok(()) };
        match second.filter(|_| first.ends_with("env")) {
            Some(name) => {
                self.bring_language(name).await?;
                self.find(name).map(|found| self.bring(&found)).transpose()?;
            }
            None if self.in_image || !first.exists() => {}
            None => {
                let real = self.private.admit(first)?;
                if let Some(folder) = virtual_environment(first).filter(|_| !self.has(&real)) {
                    let mut environment = self.environment.clone();
                    environment.insert("PATH".into(), folder.join("bin").display().to_string());
                    self.bring_toolchain("python", &environment).await?;
                }
                // Its links may lead through several folders.
                let next = |link: &PathBuf| Some(without_dots(&link.parent()?.join(link.read_link().ok()?)));
                std::iter::successors(Some(first.to_owned()), next).take(8).for_each(|step| self.show(&step));
            }
        }
        Ok(())
    }

    /// One that a version manager has installed is only a shim on the `PATH`, which a toolchain sees through.
    async fn bring_language(&mut self, program: &str) -> Result<()> {
        let toolchain = match program {
            "node" | "npm" => "node",
            "python" | "python3" => "python",
            _ => return Ok(()),
        };
        let is_missing = self.find(program).is_some_and(|found| !self.has(&found));
        if is_missing { self.bring_toolchain(toolchain, self.environment).await } else { Ok(()) }
    }

    /// The project's own programs keep their names.
    async fn bring_toolchain(&mut self, name: &str, environment: &Environment) -> Result<()> {
        for mount in Toolchain::on_host(name, environment).await?.mounts {
            match mount {
                Mount::ReadOnly { host, .. } if !self.in_image => self.show(&host),
                Mount::Link { at, to } if !self.in_image => {
                    let name = at.file_name().unwrap_or_default();
                    if !self.has_program(&name.to_string_lossy()) {
                        self.mount(Mount::Link { at: Path::new(AGENT).join(name), to });
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn show(&mut self, path: &Path) {
        self.mount(Mount::ReadOnly { host: path.into(), at: without_dots(path) });
    }

    fn mount(&mut self, mount: Mount) {
        let (Mount::ReadOnly { at, .. } | Mount::Link { at, .. } | Mount::Writable { at }) = &mount;
        if !self.has(at) {
            self.spec.mounts.push(mount);
        }
    }

    /// Whether the last mount over `path` shows something.
    fn has(&self, path: &Path) -> bool {
        let shows = |mount: &Mount| match mount {
            Mount::ReadOnly { at, .. } | Mount::Link { at, .. } => path.starts_with(at).then_some(true),
            Mount::Writable { at } => path.starts_with(at).then_some(false),
        };
        self.spec.mounts.iter().rev().find_map(shows).unwrap_or(false)
    }

    /// Whether the project's toolchain has it.
    fn has_program(&self, name: &str) -> bool {
        let is_link = |place: &Path| {
            self.spec.mounts.iter().any(|it| matches!(it, Mount::Link { at, .. } if at == place))
        };
        let mut places =
            env::split_paths(&self.spec.env["PATH"]).chain([AGENT.into()]).map(|at| at.join(name));
        places.any(|place| is_link(&place) || self.image_has(&place))
    }

    fn image_has(&self, path: &Path) -> bool {
        // An image's /bin is often a link to /usr/bin.
        let places = [path.to_owned(), PathBuf::from(format!("/usr{}", path.display()))];
        let holds = |mount: &Mount| {
            let Mount::ReadOnly { host, at } = mount else { return false };
            let mut below = places.iter().flat_map(|place| place.strip_prefix(at));
            below.any(|below| host.join(below).symlink_metadata().is_ok())
        };
        self.in_image && self.spec.mounts.iter().any(holds)
    }
}

/// A top folder that is a link stays one, since links below it may lead upward.
fn system_mount(at: &Path) -> Mount {
    match at.read_link() {
        Ok(to) if at.parent() == Some(Path::new("/")) => Mount::Link { at: at.into(), to },
        _ => Mount::ReadOnly { host: at.into(), at: at.into() },
    }
}

/// That of Python, as pipx and uv make for each program.
fn virtual_environment(program: &Path) -> Option<&Path> {
    program.ancestors().nth(2).filter(|folder| folder.join("pyvenv.cfg").is_file())
}
