//! A machine with the .NET SDK, a local NuGet feed and a module template, and the solution in `tests/dotnet`.

use std::{
    env, fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
    sync::OnceLock,
};

use reqwest::Method;
use tempfile::TempDir;

use crate::{Daemon, Installation, ORDINARY_USER, Project, Ran, Reply, Repo, Value, scratch};

pub const DOTNET_CONFIG: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dotnet/config.toml");
const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dotnet");
const QUIET: [(&str, &str); 5] = [
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE", "1"),
    ("DOTNET_GENERATE_ASPNET_CERTIFICATE", "false"),
    ("DOTNET_NOLOGO", "1"),
    ("MSBUILDDISABLENODEREUSE", "1"),
];

pub struct Dotnet {
    /// The operator's own: NuGet's config, the feed that it names, and the installed templates.
    pub home: TempDir,
    sdk: PathBuf,
}

impl Default for Dotnet {
    fn default() -> Self {
        static SDK: OnceLock<String> = OnceLock::new();
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/dotnet");
        let sdk = SDK.get_or_init(|| Ran::of(&mut Command::new(script), "").ok()).into();
        let dotnet = Self { home: scratch(), sdk };
        let config = r#"<configuration><packageSources>
            <clear /><add key="local" value="../../feed" />
        </packageSources></configuration>"#;
        let home = Repo::at(dotnet.home.path());
        home.write(".nuget/NuGet/NuGet.Config", config);
        fs::create_dir(home.path.join("feed")).unwrap();
        dotnet
    }
}

impl Dotnet {
    /// Puts the package that the site needs in the feed.
    pub fn with_package(self) -> Self {
        static PACKAGE: OnceLock<Vec<u8>> = OnceLock::new();
        let pack = || {
            let source = self.copy("package", &self.home.path().join("package"));
            Ran::of(
                self.command(&["pack", "--output", ".", "--disable-build-servers"]).current_dir(&source),
                "",
            )
            .ok();
            fs::read(source.join("Greetings.1.2.0.nupkg")).unwrap()
        };
        fs::write(self.home.path().join("feed/Greetings.1.2.0.nupkg"), PACKAGE.get_or_init(pack)).unwrap();
        self
    }

    pub fn with_template(self) -> Self {
        let template = self.copy("template", &self.home.path().join("template"));
        Ran::of(self.command(&["new", "install"]).arg(template), "").ok();
        self
    }

    /// Tests that run as root may have their SDK below root's home, where nobody else can go.
    pub fn for_anyone(mut self) -> Self {
        let runs = |mut dotnet: Command| dotnet.uid(ORDINARY_USER).gid(ORDINARY_USER).output().is_ok();
        if nix::unistd::geteuid().is_root() && !runs(self.command(&["--list-sdks"])) {
            let copy = r#"mkdir "$2" && cp -a "$1" "$2/dotnet" && find "$1/.." -maxdepth 1 -name 'lib*.so*' -exec cp -a {} "$2" \;"#;
            let to = self.home.path().join("lib");
            Ran::of(Command::new("sh").args(["-c", copy, "copy"]).args([&self.sdk, &to]), "").ok();
            self.sdk = to.join("dotnet");
        }
        self
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.sdk.join("dotnet"));
        command
            .args(arguments)
            .envs(QUIET)
            .env("DOTNET_CLI_HOME", self.home.path())
            .env("DOTNET_ROOT", &self.sdk);
        command.env_remove("NUGET_PACKAGES").current_dir(self.home.path());
        command
    }

    /// Gives Anteroom this SDK and this home.
    pub fn equip(&self, installation: Installation) -> Installation {
        let path = format!("{}:{}", self.sdk.display(), env::var("PATH").unwrap());
        installation.env("PATH", path).env("DOTNET_CLI_HOME", self.home.path())
    }

    /// A checkout of the solution, whose solution file has the line endings that Visual Studio writes.
    pub fn site(&self) -> Repo {
        let repo = Repo::init(&[]);
        self.copy("site", &repo.path);
        repo.write("src/Site.sln", repo.read("src/Site.sln").replace('\n', "\r\n"));
        repo.git(&["add", "."]);
        repo.git(&["commit", "-q", "-m", "Add the site"]);
        repo
    }

    /// A fixture, made to target this SDK's own .NET.
    fn copy(&self, fixture: &str, to: &Path) -> PathBuf {
        Ran::of(Command::new("cp").arg("-rT").arg(Path::new(FIXTURES).join(fixture)).arg(to), "").ok();
        let version = Ran::of(&mut self.command(&["--version"]), "").ok();
        let framework = format!("net{}.0", version.split('.').next().unwrap());
        for file in ["Greetings.csproj", "src/Directory.Build.props"].map(|file| to.join(file)) {
            if let Ok(text) = fs::read_to_string(&file) {
                fs::write(file, text.replace("net10.0", &framework)).unwrap();
            }
        }
        to.into()
    }
}

impl Daemon {
    /// Adds a checkout of the solution, as an operator would.
    pub fn add_site(&self, site: &Repo) -> Project {
        // The daemon's user may not be able to read the fixture.
        fs::copy(DOTNET_CONFIG, self.folder.path().join("site.toml")).unwrap();
        let add =
            ["project", "add", site.path.to_str().unwrap(), "--config", "site.toml", "--no-wait", "--json"];
        self.staff(self.run(&add).ok().parse().unwrap())
    }

    /// Replaces `find` in the config that `add_site` gave.
    pub fn reconfigure_site(&self, find: &str, replace: &str) -> Value {
        let config = fs::read_to_string(DOTNET_CONFIG).unwrap().replace(find, replace);
        let request = self.admin.request(Method::PUT, "/projects/app/config");
        Reply::to(request.header("Content-Type", "application/toml").body(config)).ok()
    }
}
