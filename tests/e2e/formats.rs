//! Data that a released version stored opens whole, and a newer one's is refused. `tests/formats/record.py` makes the fixtures.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anteroom_tests::*;

use crate::gateway::Visit;

/// What the released binary answered, and the tokens and jobs that it made.
pub struct Recorded(Value);

impl Recorded {
    /// Puts a fixture's data folder in place.
    pub fn unpack(format: u32, installation: &Installation) -> Self {
        let archive = format!("{}/formats/{format}.tar.gz", env!("CARGO_MANIFEST_DIR"));
        let folder = installation.folder.path();
        Ran::of(Command::new("tar").args(["--no-same-owner", "-xzf", &archive, "-C"]).arg(folder), "").ok();
        // Its jobs get older with every year.
        fs::write(
            installation.data.join("config.toml"),
            "retention = { job_days = 99999, artifact_days = 99999 }",
        )
        .unwrap();
        Self(fs::read_to_string(folder.join("recorded.json")).unwrap().parse().unwrap())
    }

    pub fn caller(&self, daemon: &Daemon, name: &str) -> Api {
        let mut api = daemon.admin.clone();
        api.token = text(&self.0["tokens"][name]);
        api
    }

    pub fn job(&self, daemon: &Daemon, name: &str) -> Job {
        let [author, reviewer] = ["author", "reviewer"].map(|role| self.caller(daemon, role));
        Job { id: text(&self.0["jobs"][name]), author, reviewer }
    }

    /// Every answer is as it was, but for addresses and for what has been added.
    pub fn assert_same_answers(&self, daemon: &Daemon) {
        let admin = self.caller(daemon, "admin");
        for (route, then) in self.0["answers"].as_object().unwrap() {
            let then = then
                .to_string()
                .replace("http://127.0.0.1:17420", &daemon.url)
                .replace(":17421", &daemon.preview_addr[daemon.preview_addr.rfind(':').unwrap()..])
                .replace("/srv/anteroom", daemon.data.to_str().unwrap());
            let (then, mut now): (Value, _) = (then.parse().unwrap(), admin.get(route).ok());
            // Starting a daemon for a test makes a token, and that is audited.
            if ["/tokens", "/audit?limit=1000"].contains(&route.as_str()) {
                let known = then["items"].as_array().unwrap();
                let is_known = |item: &Value| known.iter().any(|old| difference(old, item).is_none());
                now["items"].as_array_mut().unwrap().retain(is_known);
            }
            if let Some(place) = difference(&then, &now) {
                panic!("{route} differs at {place}");
            }
        }
    }

    /// Each job can be cloned, previewed and carried on, and each release is served.
    pub fn assert_work_goes_on(&self, daemon: &Daemon) {
        self.caller(daemon, "revoked").get("/jobs").refused(401, "unauthenticated");
        for name in ["empty", "open", "waiting", "granted", "failed", "agent", "pushed", "replayed"] {
            let job = self.job(daemon, name);
            assert_eq!(job.fetch(&Repo::init(&[])), job.head(), "{name}");
            job.file(".env").refused(404, "not_found");
        }
        let reviewer = self.caller(daemon, "reviewer");
        for number in [1, 2] {
            let link = reviewer.post(&format!("/projects/site/releases/{number}/link"), json!({})).ok();
            assert_eq!(Visit::by(&link["url"]).get("/version.txt").text(), format!("{number}\n"));
        }

        let open = self.job(daemon, "open");
        assert_eq!(open.preview("/logo.png").bytes, [0, 255, 0, 1]);
        let moved = &open.author.items(&open.route("/snapshots"))[3]["snapshotId"];
        open.author.post(&open.route("/rollback"), json!({"snapshotId": moved})).ok();
        open.patch(json!([edit("page.html", "A page", "Still a page")])).ok();
        assert_eq!(open.file("page.html").ok()["content"], "<h1>Still a page</h1>\r\n");
        open.file("src/café menu.css").ok();
        self.job(daemon, "empty").patch(json!([create("first.md", "At last\n")])).ok();

        let granted = self.job(daemon, "granted");
        let pending = text(&granted.get()["pendingGrantIds"][0]);
        reviewer.post(&format!("/grants/{pending}/decision"), json!({"allow": true})).ok();
        assert_eq!(granted.file("Makefile").ok()["content"], "all:\n");
        assert_eq!(granted.file("Dockerfile").ok()["content"], "FROM scratch\n");

        let target = Repo::at(daemon.data.join("targets/site"));
        assert_eq!(self.job(daemon, "waiting").approve().ok()["landedCommit"], target.tip());
        assert_eq!(target.read("waiting.md"), "one\ntwo\n");
        assert_eq!(target.git(&["status", "--porcelain"]), "");
        target.git(&["fsck", "--strict"]);
        let pushed = self.job(daemon, "pushed");
        pushed.act("refresh").ok();
        assert!(["waiting.md", "second.md"].iter().all(|path| pushed.file(path).status == 200));
    }
}

/// The first place where `now` lacks something of `then`. It may have further fields.
fn difference(then: &Value, now: &Value) -> Option<String> {
    let below = |key: String, then, now| Some(format!("/{key}{}", difference(then, now)?));
    match (then, now) {
        (Value::Object(then), Value::Object(_)) => {
            then.iter().find_map(|(key, then)| below(key.clone(), then, &now[key]))
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).enumerate().find_map(|(at, (then, now))| below(at.to_string(), then, now))
        }
        _ => (then != now).then(|| format!(": {then} has become {now}")),
    }
}

#[test]
fn a_data_folder_of_format_1_opens_whole() {
    // Format 1 had only SQLite.
    let installation = Installation::default().embedded();
    let recorded = Recorded::unpack(1, &installation);
    let mut daemon = installation.start(&["up", "--no-worker"]);
    recorded.assert_same_answers(&daemon);
    daemon.restart();
    recorded.assert_same_answers(&daemon);
    recorded.assert_work_goes_on(&daemon);
}

/// Every file and folder below `folder`, with a file's content.
pub fn tree(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let paths = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let with_below =
        |path: PathBuf| tree(&path).into_iter().chain([(path.clone(), fs::read(path).unwrap_or_default())]);
    paths.flat_map(with_below).collect()
}

/// Runs a statement on the data folder's SQLite file, and then `ending`, which is Python.
pub fn sqlite(installation: &Installation, sql: &str, ending: &str) -> String {
    let script = format!(
        "import os, sqlite3, sys; db = sqlite3.connect(sys.argv[1], isolation_level=None); close = db.close; \
         print(db.execute(sys.argv[2]).fetchall(), flush=True); {ending}"
    );
    Ran::of(
        Command::new("python3").args(["-c", &script]).arg(installation.data.join("anteroom.db")).arg(sql),
        "",
    )
    .ok()
}

#[test]
fn a_newer_format_is_refused_with_no_byte_changed() {
    // A newer daemon that was killed may have its migration in SQLite's log alone.
    for ending in ["close()", "os._exit(0)"] {
        // It is about SQLite's files.
        let installation = Installation::default().embedded();
        Recorded::unpack(1, &installation);
        let migrate =
            "INSERT INTO _sqlx_migrations VALUES (9999, 'later', CURRENT_TIMESTAMP, TRUE, x'00', 0)";
        sqlite(&installation, migrate, ending);
        fs::write(installation.data.join("config.toml"), "a_later_setting = true").unwrap();
        let before = tree(&installation.data);
        for command in [&["up"][..], &["demo"], &["backup", "backup.tar.gz"], &["restore", "backup.tar.gz"]] {
            installation.run(command).fails("format 9999, which a newer Anteroom wrote");
            assert!(tree(&installation.data) == before, "{command:?} after {ending}");
        }
    }
}
