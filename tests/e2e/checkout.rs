//! `anteroom job checkout`: saves become snapshots, and snapshots made elsewhere come in.

use std::{
    fs::{self, File},
    os::unix::fs::{PermissionsExt, symlink},
    process::Stdio,
};

use anteroom_tests::*;
use nix::{
    sys::{signal::Signal, stat::Mode},
    unistd::mkfifo,
};

const LONG: &str = "one\ntwo\nthree\nfour\nfive\nsix\nseven\n";

/// A job, and the folder `work` for its checkout.
struct Bench {
    daemon: Daemon,
    target: Repo,
    job: Job,
    work: Repo,
}

impl Bench {
    fn new() -> Self {
        Self::on(Daemon::without_worker(), &[])
    }

    fn on(daemon: Daemon, init_options: &[&str]) -> Self {
        let target = Repo::init(init_options);
        target.write("run.py", "run\n");
        target.git(&["add", "--chmod=+x", "run.py"]);
        target.commit(&[
            ("a.ts", LONG),
            ("b.ts", "b\n"),
            ("lib/c.ts", "c\n"),
            (".gitignore", "dist/\n*.log\n"),
        ]);
        target.commit(&[
            ("dist/kept.js", "kept\n"),
            (".env", "KEY=1\n"),
            (".gitattributes", "*.ts eol=crlf\n"),
        ]);
        daemon.give(target.path.parent().unwrap());
        let (job, work) = (daemon.add(&target).job(), Repo::at(daemon.folder.path().join("work")));
        Self { daemon, target, job, work }
    }

    /// As the job's author, who has only the daemon's URL and a token.
    fn sync(&self) -> Ran {
        let mut command = self.daemon.command(&["job", "checkout", &self.job.id, "work"]);
        Ran::of(
            command.env("ANTEROOM_URL", &self.daemon.url).env("ANTEROOM_TOKEN", &self.job.author.token),
            "",
        )
    }

    /// As the operator, through the data folder.
    fn watch(&self) -> Process {
        let mut command = self.daemon.command(&["job", "checkout", &self.job.id, "work", "--watch"]);
        let process = Process::start(
            command
                .stdout(Stdio::null())
                .stderr(File::create(self.work.path.with_extension("said")).unwrap()),
        );
        self.until_said("Watching");
        process
    }

    fn said(&self) -> String {
        fs::read_to_string(self.work.path.with_extension("said")).unwrap()
    }

    #[track_caller]
    fn until_said(&self, words: &str) {
        eventually(words, || {
            let said = self.said();
            assert!(!said.contains("error: "), "{said}");
            said.contains(words).then_some(())
        });
    }

    #[track_caller]
    fn until_sent(&self, path: &str, content: &str) {
        eventually(path, || {
            self.until_said("Watching");
            (self.job.file(path).json["content"] == content).then_some(())
        });
    }

    #[track_caller]
    fn until_received(&self, path: &str, content: Option<&str>) {
        eventually(path, || {
            self.until_said("Watching");
            (fs::read_to_string(self.work.path.join(path)).ok().as_deref() == content).then_some(())
        });
    }

    fn changes(&self) -> Vec<String> {
        let diff = self.job.author.get(&self.job.route("/diff")).ok();
        let line = |file: &Value| format!("{} {}", text(&file["status"]), text(&file["path"]));
        diff["files"].as_array().unwrap().iter().map(line).collect()
    }

    fn rename(&self, from: &str, to: &str) {
        fs::rename(self.work.path.join(from), self.work.path.join(to)).unwrap();
    }

    fn remove(&self, path: &str) {
        fs::remove_file(self.work.path.join(path)).unwrap();
    }
}

#[test]
fn a_checkout_is_a_git_worktree_and_each_run_sends_what_changed() {
    for options in [&[][..], &["--object-format=sha256"]] {
        let bench = Bench::on(Installation::default().unprivileged().start(&["up", "--no-worker"]), options);
        let (work, head) = (&bench.work, bench.job.head());
        bench.sync().ok();
        assert_eq!((work.git(&["status", "--short"]), work.read("a.ts")), (String::new(), LONG.into()));
        assert!(
            !work.path.join(".env").exists() && !work.read(".git/config").contains(&bench.job.author.token)
        );
        assert_eq!((bench.sync().ok(), bench.job.head()), (String::new(), head));

        for ignored in ["dist/out.js", "x.log", "lib/.c.ts.swp", "b.ts~", "4913", "a.ts.tmp.12.34"] {
            work.write(ignored, "x");
        }
        work.write("b.ts", "B\n");
        work.write("dist/kept.js", "tracked\n");
        work.write("new/é #1.png", b"\0\xff");
        bench.remove("lib/c.ts");
        bench.rename("run.py", "lib/run.py");
        assert!(work.git(&["diff", "b.ts"]).ends_with("-b\n+B"));
        bench.daemon.give(&work.path);
        bench.sync().ok();
        let expected = [
            "modified b.ts",
            "modified dist/kept.js",
            "deleted lib/c.ts",
            "renamed lib/run.py",
            "added new/é #1.png",
        ];
        assert_eq!(bench.changes(), expected);
        assert_eq!(bench.job.author.items(&bench.job.route("/snapshots")).len(), 2);

        // An emptied folder is a new checkout, and not the deletion of every file.
        fs::remove_dir_all(&work.path).unwrap();
        bench.sync().ok();
        assert_eq!(
            (bench.changes(), fs::read(work.path.join("new/é #1.png")).unwrap()),
            (expected.map(String::from).into(), vec![0, 255])
        );
        assert_ne!(work.path.join("lib/run.py").metadata().unwrap().permissions().mode() & 0o100, 0);
    }
}

#[test]
fn another_folder_is_left_alone() {
    let bench = Bench::new();
    bench.work.write("mine.txt", "mine");
    bench.sync().fails("is not empty");
    assert_eq!(fs::read_dir(&bench.work.path).unwrap().count(), 1);
}

#[test]
fn snapshots_made_elsewhere_come_in_and_no_local_edit_is_lost() {
    let bench = Bench::new();
    let (job, work) = (&bench.job, &bench.work);
    bench.sync().ok();
    work.write("a.ts", LONG.replace("one", "mine"));
    work.write("b.ts", "mine\n");
    work.write("dist/kept.js", "mine\n");
    let theirs = [edit("a.ts", "seven", "theirs"), update("b.ts", "theirs\n"), delete("dist/kept.js")];
    job.patch(json!(theirs)).ok();
    job.patch(json!([delete("lib/c.ts"), create("d.ts/é ?#.ts", "d\n")])).ok();
    assert!(bench.sync().fails("on the disk only").contains("b.ts.anteroom-theirs"));

    let merged = LONG.replace("one", "mine").replace("seven", "theirs");
    assert_eq!([work.read("a.ts"), text(&job.file("a.ts").ok()["content"])], [merged.as_str(); 2]);
    assert_eq!([work.read("b.ts"), work.read("b.ts.anteroom-theirs")], ["mine\n", "theirs\n"]);
    assert_eq!([work.read("dist/kept.js"), work.read("d.ts/é ?#.ts")], ["mine\n", "d\n"]);
    assert!(!work.path.join("lib").exists());

    job.patch(json!([update("b.ts", "theirs again\n")])).ok();
    bench.sync().fails("on the disk only");
    assert_eq!([work.read("b.ts"), work.read("b.ts.anteroom-theirs")], ["mine\n", "theirs again\n"]);
    assert_eq!(job.file("b.ts").ok()["content"], "theirs again\n");
    bench.remove("b.ts.anteroom-theirs");
    bench.sync().ok();
    assert_eq!(job.file("b.ts").ok()["content"], "mine\n");
}

#[test]
fn an_ignored_file_that_the_job_has_deleted_is_kept_and_not_sent() {
    let bench = Bench::new();
    bench.sync().ok();
    bench.work.write("dist/kept.js", "edited\n");
    bench.job.patch(json!([delete("dist/kept.js")])).ok();
    bench.sync().ok();
    assert_eq!((bench.job.file("dist/kept.js").status, &*bench.work.read("dist/kept.js")), (404, "edited\n"));
}

#[test]
fn a_file_that_could_not_come_in_is_merged_later() {
    let bench = Bench::new();
    bench.sync().ok();
    bench.rename("a.ts", "a.ts~");
    symlink("a.ts~", bench.work.path.join("a.ts")).unwrap();
    bench.job.patch(json!([edit("a.ts", "seven", "theirs")])).ok();
    bench.sync().fails("a.ts: links");
    bench.remove("a.ts");
    bench.work.write("a.ts", LONG.replace("one", "mine"));
    bench.sync().ok();
    assert_eq!(
        bench.job.file("a.ts").ok()["content"],
        LONG.replace("one", "mine").replace("seven", "theirs")
    );
}

#[test]
fn nothing_in_the_worktree_is_trusted() {
    let bench = Bench::new();
    let (work, outside) = (&bench.work, Repo::at(bench.daemon.folder.path().join("outside")));
    bench.sync().ok();
    outside.write("c.ts", "secret\n");
    let marker = outside.path.join("ran");
    work.git(&["config", "core.fsmonitor", &format!("touch {}", marker.display())]);
    work.write(".git/info/exclude", "fine.ts\n");
    fs::remove_dir_all(work.path.join("lib")).unwrap();
    bench.remove("b.ts");
    for (link, to) in
        [("lib", outside.path.clone()), ("b.ts", outside.path.join("c.ts")), ("inner.ts", "a.ts".into())]
    {
        symlink(to, work.path.join(link)).unwrap();
    }
    work.write("sub/fine.ts", "fine\n");
    for fifo in ["pipe.ts", "sub/.gitignore"] {
        mkfifo(&work.path.join(fifo), Mode::S_IRWXU).unwrap();
    }
    File::create(work.path.join("huge.ts")).unwrap().set_len(1 << 36).unwrap();
    bench.job.patch(json!([create("lib/d.ts", "d\n"), update("b.ts", "theirs\n")])).ok();

    let said = bench.sync().fails("on the disk only");
    for held in ["lib: links", "b.ts: links", "inner.ts: links", "pipe.ts: links", "limits.file_bytes"] {
        assert!(said.contains(held), "{said}");
    }
    assert_eq!(bench.changes(), ["modified b.ts", "added lib/d.ts", "added sub/fine.ts"]);
    assert_eq!((outside.read("c.ts"), fs::read_dir(&outside.path).unwrap().count()), ("secret\n".into(), 1));
}

#[test]
fn a_flood_of_new_files_does_not_hold_back_the_others() {
    let bench = Bench::new();
    bench.daemon.admin.put("/projects/app/config", json!({"limits": {"changed_files": 10}})).ok();
    bench.sync().ok();
    for (folder, files) in [("out", 30), ("more", 9)] {
        (0..files).for_each(|number| bench.work.write(&format!("{folder}/{number}/x.js"), "x"));
    }
    bench.work.write("b.ts", "B\n");
    bench.work.write("lib/new.ts", "new\n");
    assert!(bench.sync().fails("on the disk only").contains("limits.changed_files"));
    assert_eq!(bench.changes(), ["modified b.ts", "added lib/new.ts"]);
}

#[test]
fn watching_syncs_both_ways_reports_a_refusal_once_and_ends_with_a_last_snapshot() {
    let bench = Bench::new();
    let (mut watcher, work) = (bench.watch(), &bench.work);
    bench.sync().fails("another command is syncing");
    work.write("package.json", "{}");
    work.write(".env", "KEY=2\n");
    work.write("node_modules/x/index.js", "x");
    for content in ["first\n", "second\n"] {
        work.write("b.ts.tmp", content);
        bench.rename("b.ts.tmp", "b.ts");
        bench.until_sent("b.ts", content);
        work.write("deep/er/d.ts", content);
        bench.until_sent("deep/er/d.ts", content);
    }
    bench.job.patch(json!([update("lib/c.ts", "theirs\n")])).ok();
    bench.until_received("lib/c.ts", Some("theirs\n"));

    work.write("b.ts", "last\n");
    watcher.signal(Signal::SIGINT);
    assert!(watcher.0.wait().unwrap().success(), "{}", bench.said());
    assert_eq!(bench.job.file("b.ts").ok()["content"], "last\n");
    assert_eq!(bench.changes(), ["modified b.ts", "added deep/er/d.ts", "modified lib/c.ts"]);
    for refused in ["package.json: ", ".env: ", "node_modules: "] {
        assert_eq!(bench.said().matches(refused).count(), 1, "{}", bench.said());
    }
    assert_eq!(work.read("package.json"), "{}");
}

#[test]
fn watching_survives_a_freeze_a_restart_a_refresh_and_a_new_mirror() {
    let mut bench = Bench::new();
    let mut watcher = bench.watch();
    bench.work.write("b.ts", "submitted\n");
    bench.until_sent("b.ts", "submitted\n");
    bench.job.act("request-approval").ok();
    bench.work.write("b.ts", "while frozen\n");
    bench.until_said("frozen");
    bench.job.act("withdraw").ok();
    bench.until_sent("b.ts", "while frozen\n");

    bench.daemon.process.kill();
    bench.work.write("b.ts", "while down\n");
    bench.until_said("Trying again");
    bench.daemon.restart();
    bench.until_sent("b.ts", "while down\n");

    bench.target.commit(&[("theirs.md", "t\n")]);
    bench.job.act("refresh").ok();
    bench.until_received("theirs.md", Some("t\n"));
    bench.daemon.admin.put("/projects/app/config", json!({"policy": {"hidden": ["lib/"]}})).ok();
    bench.until_received("lib/c.ts", None);
    bench.work.write("b.ts", "on the new mirror\n");
    bench.until_sent("b.ts", "on the new mirror\n");

    bench.job.act("discard").ok();
    assert!(watcher.0.wait().unwrap().success(), "{}", bench.said());
    assert!(bench.said().ends_with("the job is discarded.\n"), "{}", bench.said());
}
