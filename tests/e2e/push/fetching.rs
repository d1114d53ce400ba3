//! Clones and fetches, and who may make them.

use super::*;

#[test]
fn a_clone_shows_the_visible_files_at_the_tip_in_both_protocols() {
    let site = Site::new();
    for version in ["protocol.version=0", "protocol.version=2"] {
        let work = Work::of(&site.url(), &site.project.author, &["-c", version]);
        assert_eq!(work.git(&["ls-files"]), "Makefile\ndocs/guide.md\nsrc/a.ts\nsrc/b.ts");
        site.target.commit(&[("src/b.ts", version)]);
        work.git(&["pull", "-q", "--ff-only"]);
        assert_eq!(work.read("src/b.ts"), version);
        assert_eq!(work.git(&["ls-remote"]), format!("{0}\tHEAD\n{0}\trefs/heads/main", work.head()));
        assert!(!work.git(&["log"]).contains("The user's work"));
        work.git(&["fsck", "--strict"]);
        let traced = Ran::of(work.command().env("GIT_TRACE_PACKET", "1").arg("ls-remote"), "");
        assert_eq!(traced.stderr.contains("< version 2"), version.ends_with('2'));
    }
    Work::of(site.url().trim_end_matches(".git"), &site.project.author, &[]);
}

#[test]
fn shallow_and_partial_clones_fetch_the_rest_and_push() {
    let site = Site::new();
    let job = site.project.job();
    for version in ["protocol.version=0", "protocol.version=2"] {
        for option in ["--depth=1", "--filter=blob:none", "--filter=tree:0"] {
            job.patch(json!([update("src/b.ts", &format!("{version} {option}"))])).ok();
            let work = Work::of(&job_url(&job), &job.author, &["-c", version, option]);
            let is_shallow = work.git(&["rev-list", "--count", "HEAD"]) == "1";
            let is_partial = work.git(&["rev-list", "--objects", "--missing=print", "HEAD"]).contains("\n?");
            assert_eq!((is_shallow, is_partial), (option == "--depth=1", option != "--depth=1"));
            let commit = work.commit(&[("src/a.ts", &format!("{option} {version}"))]);
            work.push(&[]);
            assert_eq!(job.head(), commit);
            work.git(&["fetch", "-q", "--deepen=100"]);
            let base = work.git(&["rev-list", "--max-parents=0", "HEAD"]);
            assert_eq!(work.git(&["show", &format!("{base}:src/b.ts")]), "b");
        }
    }
}

#[test]
fn a_gzipped_fetch_and_a_chunked_push_work() {
    let site = Site::new();
    let work = site.work();
    let traced = |arguments: &[&str]| {
        let ran = Ran::of(
            work.command().envs([("GIT_TRACE_CURL", "1"), ("GIT_TRACE_CURL_NO_DATA", "1")]).args(arguments),
            "",
        );
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        ran.stderr
    };
    let noise: String = (0..36_000).map(|line| sha256(line.to_string()) + "\n").collect();
    work.commit(&[("src/noise.ts", &noise)]);
    assert!(
        traced(&["push", "origin", "HEAD:refs/for/main"]).contains("Send header: Transfer-Encoding: chunked")
    );
    assert_eq!(site.jobs()[0].file("src/noise.ts").ok()["sha256"], sha256(noise));

    (0..60).for_each(|_| drop(work.git(&["commit", "-q", "--allow-empty", "-m", "Unknown to the daemon"])));
    site.target.commit(&[("src/b.ts", "newer\n")]);
    assert!(traced(&["fetch"]).contains("Send header: Content-Encoding: gzip"));
    assert_eq!(work.git(&["show", "origin/main:src/b.ts"]), "newer");
}

#[test]
fn a_gzipped_push_works_and_is_weighed_as_it_unpacks() {
    let site = Site::with(json!({"limits": {"pack_bytes": 100_000}}));
    let job = site.project.job();
    let work = Work::of_job(&job);
    let push = |content: &str| {
        let (old, new) = (job.head(), work.commit(&[("src/b.ts", content)]));
        work.write(
            "../command",
            wire::packet(&format!("{old} {new} refs/heads/main\0 report-status")) + "0000",
        );
        let pack = format!("echo {new} | git pack-objects -q --revs --stdout --compression=0");
        let mut shell = std::process::Command::new("sh");
        let body = shell.args(["-c", &format!("(cat ../command; {pack}) | gzip")]).current_dir(&work.path);
        let request = wire::request(&job_url(&job), &job.author, "receive-pack");
        Reply::to(request.header("Content-Encoding", "gzip").body(body.output().unwrap().stdout)).text()
    };
    assert!(push("gzipped\n").contains("ok refs/heads/main"));
    let accepted = work.head();
    let said = push(&"\n".repeat(200_000));
    assert!(said.contains("ng refs/heads/main") && said.contains("limits.pack_bytes"), "{said}");
    assert_eq!(job.head(), accepted);
}

#[test]
fn a_jobs_copy_is_made_again_from_its_row_and_its_log() {
    let mut site = Site::new();
    let job = site.project.job();
    job.patch(json!([update("src/b.ts", "patched\n")])).ok();
    fs::write(site.daemon.repository(&job).path.join("refs/heads/main"), "").unwrap();
    assert_eq!(Work::of_job(&job).head(), job.head());
    site.daemon.restart();
    assert_eq!(Work::of_job(&job).head(), job.head());
}

#[test]
fn only_a_token_opens_a_url_and_a_password_opens_nothing_else() {
    let site = Site::new();
    let (author, work) = (&site.project.author, Work::empty());
    let refs = format!("{}/info/refs?service=git-upload-pack", site.url());
    let browser = visitor();
    Reply::to(browser.get(&site.daemon.login_url)).ok();
    let jobs = format!("{}/api/v1/jobs", site.daemon.url);
    Reply::to(browser.get(&jobs)).ok();
    let challenge = Reply::to(browser.get(&refs));
    assert_eq!((challenge.status, challenge.header("www-authenticate")), (401, "Basic realm=\"Anteroom\""));
    Reply::to(visitor().get(&jobs).basic_auth("anyone", Some(&author.token))).refused(401, "unauthenticated");

    let stranger = Api::clone(&site.daemon.add(&Repo::new(&FILES)).author);
    let mut unknown = author.clone();
    unknown.token += "0";
    work.refused(&["ls-remote", &signed(&site.url(), &unknown)], "the token is unknown");
    work.refused(&["ls-remote", &signed(&site.url(), &stranger)], "there is no project app");
    work.refused(
        &["ls-remote", &signed(&site.url(), &site.daemon.token("worker", None))],
        "needs the author role",
    );

    let job = site.project.job();
    let colleague = site.daemon.token("author", Some("app"));
    work.commit(&[("a.ts", "")]);
    work.refused(&["ls-remote", &signed(&job_url(&job), &colleague)], "there is no job");
    work.refused(&["push", &signed(&job_url(&job), &colleague), "main"], "there is no job");
    Work::of(&job_url(&job), &job.reviewer, &[]);

    for file in ["HEAD", "info/refs", "objects/info/alternates", "config"] {
        let reply = Reply::to(visitor().get(format!("{}/{file}", job_url(&job))).bearer_auth(&author.token));
        assert_eq!(reply.status, 404, "{file}");
    }
    let form = visitor().post(format!("{}/git-receive-pack", site.url())).bearer_auth(&author.token);
    assert_eq!(Reply::to(form.header("Content-Type", "text/plain").body("0000")).status, 415);
    assert_eq!(wire::post(&site.url(), author, "receive-pack", "not git").status, 400);
}

#[test]
fn the_credential_helper_answers_for_its_own_daemon_alone() {
    let site = Site::new();
    let ask = |url: Option<&str>, action: &str, protocol: &str, host: &str| {
        let mut helper = site.daemon.command(&["credential", action]);
        helper.envs(url.into_iter().flat_map(|url| [("ANTEROOM_URL", url), ("ANTEROOM_TOKEN", "secret")]));
        Ran::of(&mut helper, format!("protocol={protocol}\nhost={host}\n\n")).ok()
    };
    let url = Some("https://review.example");
    for host in ["review.example", "Review.Example:443"] {
        assert_eq!(ask(url, "get", "https", host), "username=anteroom\npassword=secret");
    }
    for host in
        ["review.example:8443", "review.example.other.example", "other.example", "x@review.example", ""]
    {
        assert_eq!(ask(url, "get", "https", host), "", "{host}");
    }
    assert_eq!(ask(url, "get", "http", "review.example"), "");
    assert_eq!(ask(url, "store", "https", "review.example"), "");
    assert_eq!(ask(None, "get", "http", "127.0.0.1"), "");
    let no_daemon = &mut Installation::default().command(&["credential", "get"]);
    no_daemon.current_dir(&site.target.path);
    assert_eq!(Ran::of(no_daemon, "protocol=https\nhost=other.example\n").ok(), "");

    let work = Work::empty();
    work.git(&["config", "credential.helper", &format!("!'{}' credential", binary().display())]);
    let remote = [("ANTEROOM_URL", &site.daemon.url), ("ANTEROOM_TOKEN", &site.project.author.token)];
    Ran::of(work.command().envs(remote).args(["pull", "-q", &site.url()]), "").ok();
    work.commit(&[("src/b.ts", "by the operator\n")]);
    let local = &mut work.command();
    local.env_remove("ANTEROOM_URL").env_remove("ANTEROOM_TOKEN").env("ANTEROOM_DATA", &site.daemon.data);
    Ran::of(local.args(["push", &site.url(), "HEAD:refs/for/main"]), "").ok();
    assert_eq!(site.daemon.admin.items("/jobs")[0]["owner"], "operator");
}
