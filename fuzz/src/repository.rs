//! A target with a job, for inputs to act on. Git itself writes their seeds.

use std::{fs, process::Command};

use anteroom_gitops::{Base, Git, JobRepo, Mirror, Snapshot};
use anteroom_hooks::Policy;
use anteroom_schema::{Folder, config::ProjectConfig, recipe::Recipe};
use tempfile::TempDir;

/// The branch `work` changes each file in another way.
const HISTORY: &str = r#"
    git init -q -b main; mkdir src
    seq 40 >src/a.ts; printf 'one\r\ntwo\r\nthree' >'src/é b.ts'; seq 100 >old.md; echo gone >gone.md
    { printf '\0'; seq 300; } >dot.png; echo KEY=1 >.env
    git add -A; git commit -qm Start; git checkout -qb work
    sed -i 's/^5$/five/; s/^30$/thirty/' src/a.ts; printf 'one\r\n2\r\nthree' >'src/é b.ts'; git rm -q gone.md
    git commit -qam Edit -m 'With a body.'
    git mv old.md new.md; echo 101 >>new.md; echo 301 >>dot.png; printf '\0\1' >new.png; echo new >src/c.ts
    git add -A; git commit -qm 'Déplacer'; git checkout -q main"#;

pub struct Repository {
    pub policy: Policy,
    pub mirror: Mirror,
    pub base: Base,
    pub snapshot: Snapshot,
    pub scratch: TempDir,
}

impl Repository {
    pub fn new() -> Self {
        let scratch = TempDir::with_prefix("anteroom-fuzz").unwrap();
        let at = |name| scratch.path().join(name);
        fs::create_dir(at("target")).unwrap();
        shell(&scratch, HISTORY);
        let git = Git::new(std::env::vars_os().filter(|(name, _)| name == "PATH"));
        let target = anteroom_gitops::Target::open(&git, &at("target"), None).unwrap();
        let policy = Policy::new(&Folder::TOP, &Recipe::default(), &ProjectConfig::default()).unwrap();
        let mirror = Mirror::open(&at("mirror"), &target).unwrap();
        let base = mirror.update(&policy, &drop).unwrap();
        let snapshot = JobRepo::at(&mirror, &at("job")).snapshot(&base, &base.commit);
        Self { policy, mirror, base, snapshot, scratch }
    }

    pub fn output(&self, script: &str) -> Vec<u8> {
        shell(&self.scratch, script)
    }
}

fn shell(scratch: &TempDir, script: &str) -> Vec<u8> {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(scratch.path().join("target")).env_clear();
    shell.envs(std::env::vars_os().filter(|(name, _)| name == "PATH")).env("GIT_CONFIG_NOSYSTEM", "1");
    for who in ["AUTHOR", "COMMITTER"] {
        let values = [("NAME", "Zoë"), ("EMAIL", "test@example.com"), ("DATE", "1700000000 +0000")];
        shell.envs(values.map(|(what, value)| (format!("GIT_{who}_{what}"), value)));
    }
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}
