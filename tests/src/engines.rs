//! A real PostgreSQL and a real S3 server, SeaweedFS, on loopback, for daemons that keep their state there.

use std::{
    env, fs,
    net::TcpListener,
    os::unix::{fs::chown, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use nix::unistd::{User, geteuid};

use crate::{Ran, eventually, http, scratch};

/// The password of the database, and the secret key of the bucket.
pub const ENGINE_SECRET: &str = "engine-secret-4f1c9a";

/// They start when a test first needs them, and every installation has a schema and a prefix of its own there.
pub static POSTGRES: LazyLock<Postgres> = LazyLock::new(Postgres::start);
pub static S3: LazyLock<SeaweedFs> = LazyLock::new(SeaweedFs::start);

/// Whether `ANTEROOM_TEST_CLUSTER=1` asks for every daemon to run on both, with two workers.
pub fn is_cluster_pass() -> bool {
    env::var_os("ANTEROOM_TEST_CLUSTER").is_some_and(|value| value == "1")
}

pub struct Postgres {
    pub port: u16,
    server: Server,
}

pub struct SeaweedFs {
    pub port: u16,
    _server: Server,
}

/// A program with a scratch folder. Both go when its standard input ends, which it does however the tests end.
struct Server {
    folder: PathBuf,
    shell: Child,
}

impl Postgres {
    pub fn start() -> Self {
        let (folder, [port]) = (scratch().keep(), free_ports());
        // PostgreSQL refuses to run as root, and as anybody without an account.
        let user = geteuid().is_root().then(|| User::from_name("nobody").unwrap().unwrap());
        chown(&folder, user.as_ref().map(|user| user.uid.as_raw()), None).unwrap();
        let as_user = |mut command: Command| {
            if let Some(user) = &user {
                command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
            }
            command.current_dir(&folder);
            command
        };
        fs::write(folder.join("password"), ENGINE_SECRET).unwrap();
        let options =
            "--username=anteroom --pwfile=password --auth=md5 --encoding=UTF8 --locale=C --no-sync data";
        Ran::of(as_user(Command::new(postgres_program("initdb"))).args(options.split(' ')), "").ok();
        let mut server = as_user(Server::command("QUIT", &postgres_program("postgres")));
        server.args(format!("-D data -h 127.0.0.1 -p {port} -N 300 --unix_socket_directories=").split(' '));
        let postgres = Self { port, server: Server::start(server, folder) };
        postgres.wait();
        postgres.set("fsync = off");
        // SCRAM's 4,096 rounds take an unoptimised client a tenth of a second for each connection.
        postgres
            .sql(&format!("SET password_encryption = md5; ALTER ROLE anteroom PASSWORD '{ENGINE_SECRET}'"));
        postgres
    }

    /// The URL of a new, empty schema, through `port`.
    pub fn new_schema(&self, port: u16) -> String {
        let schema = unique_name();
        self.sql(&format!("CREATE SCHEMA {schema}"));
        format!("{}?options=-csearch_path%3D{schema}&application_name={schema}", url(port))
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        self.psql(sql).ok()
    }

    pub fn set(&self, setting: &str) {
        self.sql(&format!("ALTER SYSTEM SET {setting}"));
        self.sql("SELECT pg_reload_conf()");
    }

    /// Where its files are, `postgresql.conf` among them.
    pub fn folder(&self) -> PathBuf {
        self.server.folder.join("data")
    }

    /// Returns once it answers.
    fn wait(&self) {
        eventually("PostgreSQL", || (self.psql("SELECT 1").code == Some(0)).then_some(()));
    }

    fn psql(&self, sql: &str) -> Ran {
        Ran::of(Command::new(postgres_program("psql")).args(["-XAtq", "-c", sql, &url(self.port)]), "")
    }
}

impl SeaweedFs {
    pub fn start() -> Self {
        let (folder, ports) = (scratch().keep(), free_ports::<8>());
        let identity = serde_json::json!({
            "name": "anteroom",
            "credentials": [{"accessKey": "anteroom", "secretKey": ENGINE_SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        });
        fs::write(folder.join("s3.json"), serde_json::json!({"identities": [identity]}).to_string()).unwrap();
        let mut server = Server::command("KILL", &conda("seaweedfs", &["seaweedfs"]).join("bin/weed"));
        let options = "server -s3 -dir=. -ip=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 \
                       -volume.max=32 -volume.minFreeSpace=0 -filer.localSocket=filer.sock -s3.localSocket=s3.sock \
                       -s3.config=s3.json -s3.port.iceberg=0";
        server.env_clear().env("PATH", "/usr/bin:/bin").args(options.split(' '));
        for (part, ports) in ["s3", "filer", "master", "volume"].iter().zip(ports.chunks(2)) {
            server.args([format!("-{part}.port={}", ports[0]), format!("-{part}.port.grpc={}", ports[1])]);
        }
        let server = Server::start(server, folder);
        // A bucket is a folder of the filer's, and the first file waits for a volume.
        let (http, first) =
            (http().build().unwrap(), format!("http://127.0.0.1:{}/buckets/artifacts/first", ports[2]));
        eventually("SeaweedFS", || http.put(&first).body("1").send().ok()?.error_for_status().ok());
        eventually("its S3 port", || http.get(format!("http://127.0.0.1:{}/healthz", ports[0])).send().ok());
        Self { port: ports[0], _server: server }
    }

    /// The URL of a new, empty prefix, through `port`.
    pub fn new_prefix(&self, port: u16) -> String {
        format!("http://anteroom:{ENGINE_SECRET}@127.0.0.1:{port}/artifacts/{}", unique_name())
    }
}

impl Server {
    fn command(stop_signal: &str, program: &Path) -> Command {
        const SCRIPT: &str = r#""$@" >log 2>&1 & read -r _; kill -s "$0" $!; wait; rm -rf "$PWD""#;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, stop_signal]).arg(program);
        shell
    }

    fn start(mut command: Command, folder: PathBuf) -> Self {
        command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { shell: command.process_group(0).spawn().unwrap(), folder }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shell.wait().unwrap();
    }
}

/// The folder that `scripts/conda` installs `packages` into.
pub fn conda(name: &str, packages: &[&str]) -> PathBuf {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("../scripts/conda");
    Ran::of(Command::new(script).arg(name).args(packages), "").ok().into()
}

/// Debian keeps the server's programs off the `PATH`.
fn postgres_program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let found = versions.map(|version| version.path().join("bin")).filter(|bin| bin.join("initdb").exists());
    found.max().map_or(name.into(), |bin| bin.join(name))
}

fn url(port: u16) -> String {
    format!("postgres://anteroom:{ENGINE_SECRET}@127.0.0.1:{port}/postgres")
}

/// From below the range that the kernel hands out, where no other test can be given one before the server binds it.
pub fn free_ports<const N: usize>() -> [u16; N] {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next =
        || 10_000 + ((std::process::id() * 64 + TRIED.fetch_add(1, Ordering::Relaxed)) % 20_000) as u16;
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    [(); N].map(|()| std::iter::repeat_with(next).find(is_free).unwrap())
}

fn unique_name() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("daemon_{}", COUNT.fetch_add(1, Ordering::Relaxed))
}
