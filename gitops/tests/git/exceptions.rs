//! Granted and platform-written files, from the request to the landing.

use anteroom_gitops::{Carried, NewSnapshot, Proposed, Snapshot, Stored};
use anteroom_schema::{
    Result,
    api::PatchOperation,
    exception::{Exception, Exceptions, Origin},
    violation::ViolationCode,
};
use serde_json::{Value, json};

use crate::{carries::*, fixture::*};

fn parse(operations: &[Value]) -> Vec<PatchOperation> {
    serde_json::from_value(operations.into()).unwrap()
}

/// A job in the scope `src`, which has a protected file.
struct Granted<'a> {
    moving: Moving<'a>,
    exceptions: Exceptions,
}

impl<'a> Granted<'a> {
    fn new(fixture: &'a Fixture) -> Self {
        fixture.sh("seq -f 'rule %g' 1 9 >src/Makefile; echo {} >package.json; save");
        Self {
            moving: Moving::new(fixture, "src", &[update("src/a.ts", "job\n")]),
            exceptions: Exceptions::new(),
        }
    }

    fn head(&self) -> Snapshot {
        self.moving.job.snapshot().with_exceptions(self.exceptions.clone())
    }

    fn take(&mut self, stored: &Stored) {
        self.moving.advance(stored);
        self.exceptions = stored.exceptions.clone();
    }

    fn propose(&self, operations: &[PatchOperation]) -> Result<Proposed> {
        self.head().propose(&self.moving.fixture.policy, &self.moving.job.scope, operations)
    }

    fn patch(&mut self, operations: &[PatchOperation]) -> Result<()> {
        let new = NewSnapshot { operations, summary: "A patch", author: "author", time: TIME };
        let (policy, scope) = (&self.moving.fixture.policy, &self.moving.job.scope);
        let (checked, stored) =
            (self.head().check(policy, scope, operations), self.head().patch(policy, scope, new));
        assert_eq!(checked.is_ok(), stored.is_ok());
        self.take(&stored?);
        Ok(())
    }

    fn grant(&mut self, operations: &[PatchOperation]) {
        let needs = self.propose(operations).unwrap().needs.into_iter();
        self.exceptions.extend(
            needs.map(|(path, change)| (path, Exception { change, origin: Origin::Grant([1; 8].into()) })),
        );
        self.patch(operations).unwrap();
    }

    fn after(&mut self, script: &str) -> Carried {
        let fixture = self.moving.fixture;
        fixture.sh(&format!("{script}; save"));
        let onto = fixture.base(&self.moving.mirror);
        let carried = self.head().refresh(&onto, &fixture.policy, &self.moving.job.scope, NOTE).unwrap();
        self.moving.job.base = onto;
        self.take(&carried.stored);
        carried
    }
}

#[test]
fn a_proposal_writes_nothing_and_shows_all_that_a_grant_would_cover() {
    let fixture = Fixture::new();
    let mut job = Granted::new(&fixture);
    job.grant(&parse(&[edit("src/Makefile", "rule 1", "first")]));
    let objects = job.moving.job.sh("git count-objects");
    let second = [
        edit("src/Makefile", "rule 9", "second"),
        update("src/a.ts", "job\nmore\n"),
        create("src/run.sh", ""),
    ];
    let proposed = job.propose(&parse(&second)).unwrap();
    assert_eq!(names(&Vec::from_iter(proposed.needs.into_keys())), ["src/Makefile", "src/run.sh"]);
    let shown = Vec::from_iter(
        proposed.files.iter().map(|file| (file.additions, file.deletions, file.hunks.is_some())),
    );
    assert_eq!(shown, [(2, 2, true), (1, 0, true), (0, 0, true)]);
    assert_eq!(job.moving.job.sh("git count-objects"), objects);

    let refused =
        [create("src/.env", ""), update("package.json", "[]"), create("src/run.sh", &private_key())];
    let codes =
        Vec::from_iter(job.propose(&parse(&refused)).unwrap_err().violations.iter().map(|it| it.code));
    assert_eq!(
        codes,
        [
            ViolationCode::OutsideScope,
            ViolationCode::Protected,
            ViolationCode::Hidden,
            ViolationCode::PrivateKey
        ]
    );
}

#[test]
fn a_grant_lasts_while_its_file_is_exactly_that_and_a_rollback_restores_it() {
    let fixture = Fixture::new();
    let mut job = Granted::new(&fixture);
    let change = parse(&[edit("src/Makefile", "rule 1", "first")]);
    job.grant(&change);
    job.patch(&parse(&[update("src/b.ts", "job")])).unwrap();
    assert!(job.patch(&parse(&[edit("src/Makefile", "first", "other")])).is_err());
    let granted = job.head();
    job.patch(&parse(&[edit("src/Makefile", "first", "rule 1")])).unwrap();
    assert!(job.exceptions.is_empty() && job.patch(&change).is_err());
    job.take(&job.head().roll_back_to(&granted, &fixture.policy, &job.moving.job.scope, NOTE).unwrap());
    assert_eq!(job.head().validate(&fixture.policy, &job.moving.job.scope).unwrap().violations, []);
    assert_eq!(job.moving.changed(), "M src/Makefile|M src/a.ts|M src/b.ts");
}

#[test]
fn a_refresh_keeps_a_grant_until_its_file_moves_and_then_asks_again() {
    let fixture = Fixture::new();
    let mut job = Granted::new(&fixture);
    job.grant(&parse(&[edit("src/Makefile", "rule 1", "job")]));
    assert!(job.after("echo target >src/b.ts").identical && job.exceptions.len() == 1);

    let carried = job.after("sed -i 's/rule 9/target/' src/Makefile");
    assert!(!carried.identical && carried.dropped.is_empty() && job.exceptions.is_empty());
    assert_eq!(job.moving.changed(), "M src/a.ts");
    job.grant(&carried.ask_again);
    assert_eq!(job.moving.job.sh("git show main:src/Makefile | grep -v rule"), "job\ntarget");

    let carried = job.after("sed -i 's/rule 1/clash/' src/Makefile");
    assert_eq!((names(&carried.dropped), carried.ask_again.len()), (vec!["src/Makefile".to_owned()], 0));
}

#[test]
fn a_refresh_leaves_out_what_the_platform_must_write_again() {
    let fixture = Fixture::new();
    let mut job = Granted::new(&fixture);
    let change = job.head().exact(&path("package.json"), b"[]\n").unwrap();
    job.exceptions
        .insert(path("package.json"), Exception { change, origin: Origin::Platform([1; 8].into()) });
    job.patch(&parse(&[update("package.json", "[]\n")])).unwrap();
    assert!(job.after("echo target >src/b.ts").identical);
    let carried = job.after("echo '{ }' >package.json");
    assert_eq!((names(&carried.redo), carried.dropped), (vec!["package.json".to_owned()], vec![]));
    assert_eq!((job.moving.changed().as_str(), job.exceptions.len()), ("M src/a.ts", 0));
}

#[test]
fn a_revert_asks_for_the_protected_files_that_it_needs() {
    let fixture = Fixture::new();
    let mut job = Granted::new(&fixture);
    job.grant(&parse(&[rename("src/Makefile", "src/build/Makefile")]));
    let landed = job.head();
    fixture.sh("mkdir src/build; git mv src/Makefile src/build; echo job >src/a.ts; save");
    job.moving.job = fixture.job_on(&job.moving.mirror, "src");
    let fresh = &job.moving.job;
    let carried = landed.revert(&fresh.repo, &fresh.base, &fixture.policy, &fresh.scope, NOTE).unwrap();
    job.take(&carried.stored);
    assert_eq!(json!(carried.ask_again)[0]["op"], "rename_file");
    job.grant(&carried.ask_again);
    assert_eq!(carried.dropped, []);
    assert_eq!(job.moving.job.sh("git rev-parse main^{tree}"), fixture.sh("git rev-parse main^^{tree}"));
}
