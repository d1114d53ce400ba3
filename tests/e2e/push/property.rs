//! For random trees and changes, every way in gives the same answer, and what lands is what was reviewed.

use std::{collections::BTreeSet, os::unix::fs::PermissionsExt};

use reqwest::Method;

use super::*;

const SEEDS: u32 = 12;
const ALLOWED: [&str; 7] =
    ["a.ts", "src/a.ts", "src/b.ts", "src/deep/er/c.ts", "src/café menu.md", "docs/a.md", "run.sh"];
const HIDDEN: [&str; 3] = [".env", "src/.env.local", "src/deep/site.pem"];
const REFUSED: [&str; 4] = ["Makefile", ".github/ci.yml", "src/tool.exe", "src/A.ts"];

/// Each throw is the hash of the one before.
struct Dice(String);

#[test]
fn rest_a_diff_and_a_push_agree_and_exactly_the_reviewed_change_lands() {
    let daemon = Daemon::without_worker();
    let landed = (0..SEEDS).filter(|seed| check(&daemon, &mut Dice(seed.to_string()))).count();
    assert!(
        (3..=SEEDS as usize - 3).contains(&landed),
        "{landed} cases passed the gate, so one verdict is hardly tried"
    );
}

/// Whether the gate admitted the change.
fn check(daemon: &Daemon, dice: &mut Dice) -> bool {
    let seed = format!("seed {}", dice.0);
    let target = Repo::new(&[("src/a.ts", "always here\n")]);
    for path in ALLOWED.iter().chain(&HIDDEN).chain(&REFUSED[..2]) {
        if dice.below(3) > 0 {
            target.write(path, dice.content());
        }
    }
    let _ = fs::set_permissions(target.path.join("run.sh"), PermissionsExt::from_mode(0o755));
    target.git(&["add", "-Af"]);
    target.commit(&[]);
    let project = daemon.add(&target);
    let jobs @ [by_rest, by_diff, by_push] = &[(); 3].map(|()| project.job());

    let work = Work::of_job(by_push);
    let operations = change(&work, dice);
    work.git(&["add", "-Af"]);
    work.commit(&[]);
    let diff = work.git(&["diff", "--binary", "-M", "HEAD~", "HEAD"]) + "\n";
    let post = by_diff
        .author
        .request(Method::POST, &by_diff.route("/patches"))
        .header("Content-Type", "text/x-diff");
    let [rest, diff] = [by_rest.patch(operations.into()), Reply::to(post.body(diff))].map(reasons);
    let pushed = work.run(&["push"], "");
    let lines = pushed.stderr.lines().filter_map(|line| line.strip_prefix("remote:   ")).map(str::trim_end);
    let push = BTreeSet::from_iter(lines.filter(|_| pushed.code != Some(0)).map(String::from));
    assert_eq!(
        (&diff, &push, pushed.code == Some(0)),
        (&rest, &rest, rest.is_empty()),
        "{seed}: {}",
        pushed.stderr
    );

    let expected = work.git(&["rev-parse", if rest.is_empty() { "HEAD^{tree}" } else { "HEAD~^{tree}" }]);
    for job in jobs {
        work.git(&["fetch", "-q", &signed(&job_url(job), &job.author)]);
        assert_eq!(work.git(&["rev-parse", "FETCH_HEAD^{tree}"]), expected, "{seed}");
    }
    if rest.is_empty() {
        check_landing(&jobs[dice.below(3)], &target, &seed);
    }
    rest.is_empty()
}

fn check_landing(job: &Job, target: &Repo, seed: &str) {
    let hidden = || target.git(&[&["ls-tree", "-r", "HEAD", "--"], &HIDDEN[..]].concat());
    let hidden_before = hidden();
    let reviewed =
        Reply::to(job.reviewer.request(Method::GET, &job.route("/diff")).header("Accept", "text/x-diff"));
    let twin = Work::empty();
    twin.git(&["pull", "-q", target.path.to_str().unwrap()]);
    twin.run(&["apply", "--cached"], reviewed.bytes).ok();
    land(job);
    assert_eq!(target.git(&["rev-parse", "HEAD^{tree}"]), twin.git(&["write-tree"]), "{seed}");
    assert_eq!((hidden(), target.git(&["status", "--porcelain"])), (hidden_before, String::new()), "{seed}");
    target.git(&["fsck", "--strict"]);
}

/// Changes the clone's files, each at most once, and gives the same change as operations.
fn change(work: &Work, dice: &mut Dice) -> Vec<Value> {
    let mut paths = BTreeSet::from_iter((0..=dice.below(4)).map(|_| ALLOWED[dice.below(ALLOWED.len())]));
    if dice.below(2) == 0 {
        paths.extend((0..2).map(|_| [&HIDDEN[..], &REFUSED].concat()[dice.below(7)]));
    }
    let operation = |path: &str| {
        let (file, content) = (work.path.join(path), dice.content());
        match (file.exists(), dice.below(3)) {
            (true, 0) => fs::remove_file(file).map(|()| delete(path)).unwrap(),
            (true, 1) => {
                let to = format!("moved/{}", path.replace('/', "-"));
                fs::create_dir_all(work.path.join("moved")).unwrap();
                fs::rename(file, work.path.join(&to)).map(|()| rename(path, &to)).unwrap()
            }
            (exists, _) => {
                work.write(path, &content);
                if exists { update(path, &content) } else { create(path, &content) }
            }
        }
    };
    paths.into_iter().map(operation).collect()
}

/// As a push prints them. None if the change was admitted.
fn reasons(reply: Reply) -> BTreeSet<String> {
    if reply.status == 201 {
        return BTreeSet::new();
    }
    let problem = reply.refused(422, "policy_violation");
    let reason = |violation: &Value| format!("{}: {}", text(&violation["path"]), text(&violation["message"]));
    problem["violations"].as_array().unwrap().iter().map(reason).collect()
}

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0 = sha256(&self.0);
        usize::from_str_radix(&self.0[..6], 16).unwrap() % limit
    }

    fn content(&mut self) -> String {
        let [start, newline, end] =
            [["", "", "\u{feff}"], ["\n", "\n", "\r\n"], ["\n", "\n", ""]].map(|it| it[self.below(3)]);
        let lines = Vec::from_iter((0..self.below(8)).map(|_| format!("line {}", self.below(5))));
        format!("{start}{}{newline}{:.8}{end}", lines.join(newline), self.0)
    }
}
