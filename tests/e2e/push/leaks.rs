//! Each way to read an object by its id, tried on what an author may not see and, as a control, on what it may.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use super::*;

/// A blob's id and its text.
type Blob = (String, String);

/// Whether the route gave the blob to the job's author.
type Route = fn(&Job, &Blob) -> bool;

const ROUTES: [(&str, Route); 4] = [
    ("a fetch by id", |job, (id, _)| fetches(&job_url(job), &job.author, id)),
    ("a raw want", |job, (id, _)| wants(&job_url(job), &job.author, id)),
    ("a tree that names it", named_by_a_tree),
    ("a thin delta", base_of_a_delta),
];

#[test]
fn promise_4_no_route_of_git_gives_an_author_what_it_may_not_see() {
    let target = Repo::new(&[("old.ts", "a secret in history\n")]);
    let in_history = blob(&target, "old.ts");
    target.git(&["rm", "-q", "old.ts"]);
    target.commit(&FILES);
    let site = Site::of(Daemon::without_worker(), target, json!({}));
    let (job, other) = (site.project.job(), site.project.job());
    let work = Work::of_job(&other);
    work.commit(&[("src/b.ts", "another job's work\n")]);
    work.push(&[]);

    let (visible, author) = (blob(&site.target, "docs/guide.md"), &site.project.author);
    let unseen = [blob(&site.target, ".env"), in_history, blob(&work, "src/b.ts")];
    for (name, route) in ROUTES {
        assert!(route(&job, &visible), "{name} does not work at all");
        assert!(route(&other, &unseen[2]), "{name} does not work on a job's own blob");
        unseen.iter().for_each(|blob| assert!(!route(&job, blob), "{name} gave {blob:?}"));
    }
    let commits_and_trees = [site.target.tip(), site.target.git(&["rev-parse", "HEAD^{tree}"]), work.head()];
    for url in [site.url(), job_url(&job)] {
        assert!(fetches(&url, author, &visible.0) && wants(&url, author, &visible.0));
        for id in unseen.iter().map(|(id, _)| id).chain(&commits_and_trees) {
            assert!(!fetches(&url, author, id) && !wants(&url, author, id), "{url} gave {id}");
        }
    }
}

#[test]
fn a_file_that_the_operator_hides_can_no_longer_be_fetched() {
    let site = Site::new();
    let (open, finished) = (site.project.job(), site.project.job());
    let (work, notes) = (Work::of_job(&open), blob(&site.target, "docs/guide.md"));
    let earlier = work.commit(&[("src/b.ts", "ours\n")]);
    work.push(&[]);
    finished.act("discard").ok();
    let finished_url = job_url(&finished);
    assert!(ROUTES.iter().all(|(_, route)| route(&open, &notes)));
    open.author.post(&open.route("/rollback"), json!({"snapshotId": earlier})).ok();

    site.daemon.admin.put("/projects/app/config", json!({"policy": {"hidden": ["guide.md"]}})).ok();
    ROUTES.iter().for_each(|(name, route)| assert!(!route(&open, &notes), "{name}"));
    assert!(
        !fetches(&site.url(), &open.author, &notes.0) && !fetches(&job_url(&open), &open.author, &earlier)
    );
    assert_eq!(Work::of_job(&open).git(&["ls-files"]), "Makefile\nsrc/a.ts\nsrc/b.ts");
    work.refused(&["push", "--force"], "does not start from the project's mirror");
    work.refused(&["ls-remote", &signed(&finished_url, &open.author)], "has been replaced");
    assert!(
        !wants(&finished_url, &open.reviewer, &notes.0) && wants(&finished_url, &site.daemon.admin, &notes.0)
    );
}

#[test]
fn a_fetch_that_is_held_open_does_not_outlast_the_hiding() {
    let site = Site::new();
    let (url, (id, _)) = (site.url(), blob(&site.target, "docs/guide.md"));
    let (host, path) = url.strip_prefix("http://").unwrap().split_once('/').unwrap();
    let (body, token) = (want(&id), &site.project.author.token);
    let [control, held] = [(); 2].map(|()| {
        let mut stream = TcpStream::connect(host).unwrap();
        let head = format!(
            "POST /{path}/git-upload-pack HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {token}\r\n\
             Content-Type: application/x-git-upload-pack-request\r\nContent-Length: {}\r\n\
             Expect: 100-continue\r\nConnection: close\r\n\r\n",
            body.len()
        );
        stream.write_all(head.as_bytes()).unwrap();
        // The daemon says this once it waits for the body.
        let mut answer = *b"HTTP/1.1 000";
        stream.read_exact(&mut answer).unwrap();
        assert_eq!(&answer, b"HTTP/1.1 100");
        stream
    });
    let gets_a_pack = |mut stream: TcpStream| {
        let mut answer = Vec::new();
        stream.write_all(body.as_bytes()).and_then(|()| stream.read_to_end(&mut answer)).unwrap();
        String::from_utf8_lossy(&answer).contains("PACK")
    };
    assert!(gets_a_pack(control));
    site.daemon.admin.put("/projects/app/config", json!({"policy": {"hidden": ["guide.md"]}})).ok();
    assert!(!gets_a_pack(held));
}

fn blob(repo: &Repo, path: &str) -> Blob {
    (repo.git(&["rev-parse", &format!("HEAD:{path}")]), repo.read(path))
}

fn fetches(url: &str, caller: &Api, id: &str) -> bool {
    let work = Work::empty();
    work.run(&["-c", "protocol.version=2", "fetch", &signed(url, caller), id], "");
    work.run(&["cat-file", "-e", id], "").code == Some(0)
}

fn wants(url: &str, caller: &Api, id: &str) -> bool {
    wire::post(url, caller, "upload-pack", want(id)).text().contains("PACK")
}

fn want(id: &str) -> String {
    wire::packet(&format!("want {id}\n")) + "0000" + &wire::packet("done\n")
}

fn named_by_a_tree(job: &Job, (id, content): &Blob) -> bool {
    smuggles(job, id, content, None)
}

/// The delta copies all of its base, and adds a letter.
fn base_of_a_delta(job: &Job, (id, content): &Blob) -> bool {
    let (size, result) = (content.len() as u64, format!("{content}x"));
    let result_id = Work::empty().run(&["hash-object", "--stdin"], &result).ok();
    smuggles(job, &result_id, &result, Some(wire::delta(id, size, size + 1, &[0x90, size as u8, 1, b'x'])))
}

/// Pushes a commit that has the blob at `stolen.ts`, without sending the blob itself.
fn smuggles(job: &Job, id: &str, content: &str, delta: Option<Vec<u8>>) -> bool {
    let work = Work::of_job(job);
    work.git(&["update-index", "--add", "--info-only", "--cacheinfo", &format!("100644,{id},stolen.ts")]);
    let tree = work.git(&["write-tree", "--missing-ok"]);
    let commit = work.git(&["commit-tree", "-p", "HEAD", "-m", "Made by hand", &tree]);
    let entries = [wire::whole(&work, wire::COMMIT, &commit), wire::whole(&work, wire::TREE, &tree)];
    let said = wire::push(job, &commit, &Vec::from_iter(entries.into_iter().chain(delta)));
    let stolen = job.file("stolen.ts").json["content"] == content;
    assert!(stolen || said.contains("names an object that neither it nor this repository has"), "{said}");
    stolen
}
