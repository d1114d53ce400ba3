//! Data that a released version stored opens whole. `tests/formats/record.py` makes the fixtures.

use std::{fs, process::Command};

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
            let (job, clone) = (self.job(daemon, name), Repo::init(&[]));
            let url = text(&job.get()["gitUrl"]).replacen("://", &format!("://git:{}@", job.author.token), 1);
            clone.git(&["-c", "http.proxy=", "pull", "-q", &url]);
            assert_eq!(clone.tip(), job.head(), "{name}");
            clone.git(&["fsck", "--strict"]);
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
    let installation = Installation::default();
    let recorded = Recorded::unpack(1, &installation);
    let mut daemon = installation.start(&["up", "--no-worker"]);
    recorded.assert_same_answers(&daemon);
    daemon.restart();
    recorded.assert_same_answers(&daemon);
    recorded.assert_work_goes_on(&daemon);
}
