//! A target that is a URL. A bare repository caches its one branch, so that everything else can read it like
//! a local target. Only here does Anteroom's git reach a server, with the operator's own credentials.

use std::{
    fs::{self, File},
    path::Path,
    process::{Command, Output},
    sync::Arc,
    time::{Duration, Instant},
};

use anteroom_schema::{Code, Context, Error, ObjectId, Result};
use bstr::ByteSlice;

use super::{
    Repository, Target,
    open::choose_branch,
    url::{PROTOCOLS, Url},
};
use crate::{Git, bare, durable, git, objects::Hash};

const FETCH_PATIENCE: Duration = Duration::from_secs(20);
/// A server says nothing while its hooks run.
const PUSH_PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct Fetched {
    began: Instant,
    has_branch: Result<bool>,
}

pub(crate) enum Pushed {
    Accepted {
        said: Vec<u8>,
    },
    Refused {
        why: String,
    },
    /// The server may or may not have moved the branch.
    Unknown(Error),
}

impl Target {
    /// Fetches into `cache` if that is new. An existing one opens with no network.
    pub fn open_remote(git: &Git, url: &str, branch: Option<&str>, cache: &Path) -> Result<Self> {
        let open = |folder: &Path| -> Result<Self> {
            let url = Some(Url::parse(url)?);
            let (repository, branch) = Repository::open(git, folder, branch)?;
            Ok(Self::new(Arc::new(Repository { url, ..repository }), branch))
        };
        if !cache.exists() {
            let (url, action) = (Url::parse(url)?, format!("create {}", cache.display()));
            let parent = cache.parent().unwrap_or(cache);
            fs::create_dir_all(parent).context(&action)?;
            let draft = tempfile::TempDir::with_prefix_in(".new-", parent).context(&action)?;
            let (hash, branch) = survey(git, &url, branch, draft.path())?;
            bare::create_with(draft.path(), hash, &format!("refs/heads/{branch}"))?;
            fs::create_dir(draft.path().join("refs/heads")).context(&action)?;
            // No history is needed but what comes later, which tells whether the branch was rewritten.
            open(draft.path())?.fetch_branch(&url, &["--depth=1"])?;
            for name in ["HEAD", "config", "refs"] {
                durable::sync_up_to(&draft.path().join(name), draft.path())?;
            }
            fs::rename(draft.path(), cache).context(&action)?;
            durable::sync_up_to(parent, parent.parent().unwrap_or(parent))?;
        }
        let target = open(cache)?;
        // Nobody else uses the cache, so a lock in it is what a power cut left.
        for name in [&target.reference(), "HEAD", "packed-refs", "shallow"] {
            fs::remove_file(cache.join(format!("{name}.lock"))).ok();
        }
        Ok(target)
    }

    pub fn is_remote(&self) -> bool {
        self.url().is_some()
    }

    /// Brings a remote target's cache up to date. Does nothing for a local one.
    pub fn fetch(&self) -> Result<()> {
        if self.fetch_tip()?.is_none() && self.tip()?.is_some() { Err(self.lost_branch()) } else { Ok(()) }
    }

    /// The tip as the server has it. Callers that arrive during one fetch share the next.
    pub(crate) fn fetch_tip(&self) -> Result<Option<ObjectId>> {
        let Some(url) = self.url() else { return self.tip() };
        let asked = Instant::now();
        let mut last = self.branch.last_fetch.lock().expect("nothing panics while holding it");
        let fetched = match last.take().filter(|last| last.began > asked) {
            Some(fresh) => fresh,
            None => Fetched { began: Instant::now(), has_branch: self.fetch_branch(url, &[]) },
        };
        if last.insert(fetched).has_branch.clone()? { self.tip() } else { Ok(None) }
    }

    /// Moves the server's branch to `new`, only if it is at `old`. Git holds `witness` open while it runs.
    pub(crate) fn push(&self, old: Option<&ObjectId>, new: &ObjectId, witness: File) -> Result<Pushed> {
        let url = self.url().ok_or_else(|| Error::internal("a local target takes no push"))?;
        let (reference, old) = (self.reference(), old.map_or("", ObjectId::as_str));
        let mut push = connect(self.git(), url, self.common())?;
        push.args(["push", "--porcelain", "--progress", "--no-follow-tags", "--no-signed"]);
        push.args(["--no-recurse-submodules", &format!("--force-with-lease={reference}:{old}")]);
        push.args(["--", &url.argument, &format!("{new}:{reference}")]);
        let output = git::attempt_within(push.stdin(witness), PUSH_PATIENCE)?;
        if output.status.success() {
            let _one_at_a_time = self.branch.last_fetch.lock().expect("nothing panics while holding it");
            // This fails if a fetch has brought the commit already, and otherwise the next fetch does.
            git::attempt(self.command(self.git())?.args(["update-ref", &reference, new.as_str(), old]), b"")?;
            return Ok(Pushed::Accepted { said: output.stderr });
        }
        let verdict =
            output.stdout.lines().find_map(|line| Some(line.strip_prefix(b"!")?.rsplit_once_str("\t")?.1));
        Ok(match verdict.filter(|verdict| verdict.contains_str("rejected]")) {
            Some(verdict) => {
                let from_server = output.stderr.lines().filter(|line| line.starts_with(b"remote:"));
                Pushed::Refused { why: url.quote(&bstr::join("\n", from_server.chain([verdict]))) }
            }
            None => Pushed::Unknown(unreachable(url, "push to", &output)),
        })
    }

    /// Whether the server has the branch.
    fn fetch_branch(&self, url: &Url, options: &[&str]) -> Result<bool> {
        let (reference, before) = (self.reference(), self.tip()?);
        let mut fetch = connect(self.git(), url, self.common())?;
        fetch.args(["fetch", "--progress", "--keep", "--no-tags", "--no-prune", "--no-write-fetch-head"]);
        fetch.args(["--no-recurse-submodules", "--no-auto-maintenance", "--update-shallow"]);
        fetch.args(options).args(["--", &url.argument, &format!("+{reference}:{reference}")]);
        let output = git::attempt_within(&mut fetch, FETCH_PATIENCE)?;
        if !output.status.success() {
            let lacks_branch = output.stderr.contains_str("couldn't find remote ref");
            return if lacks_branch { Ok(false) } else { Err(unreachable(url, "fetch from", &output)) };
        }
        if self.tip()? != before {
            durable::sync(&self.objects_folder().join("pack"))?;
            // Each fetch adds a pack. A failure to join them only costs time.
            let tidy = self.git().clone().with_config([("gc.auto", "6700"), ("gc.autoDetach", "false")]);
            git::attempt(self.command(&tidy)?.args(["gc", "--auto", "--quiet"]), b"")?;
        }
        Ok(true)
    }
}

/// The server's kind of ids, and the branch that is meant. `folder` becomes a repository to ask from, so that
/// none around it lends its config.
fn survey(git: &Git, url: &Url, wanted: Option<&str>, folder: &Path) -> Result<(Hash, String)> {
    bare::create_with(folder, Hash::Sha1, "refs/heads/main")?;
    let mut list = connect(git, url, folder)?;
    list.args(["ls-remote", "--symref", "--", &url.argument, "HEAD", "refs/heads/*"]);
    let output = git::attempt_within(&mut list, FETCH_PATIENCE)?;
    if !output.status.success() {
        return Err(unreachable(url, "read", &output));
    }
    let (mut hash, mut head, mut branches) = (Hash::Sha1, None, Vec::new());
    for (value, name) in output.stdout.lines().filter_map(|line| line.to_str().ok()?.split_once('\t')) {
        match value.strip_prefix("ref: refs/heads/") {
            Some(branch) => head = head.or((name == "HEAD").then_some(branch)),
            None => {
                hash = Hash::from_hex_len(value.len()).unwrap_or(hash);
                branches.extend(name.strip_prefix("refs/heads/"));
            }
        }
    }
    // A server with no commit, or whose HEAD was never pushed, names no branch.
    let head = head.or(wanted).unwrap_or("main");
    let branch = choose_branch(&branches, Some(head), wanted)?;
    if gix::validate::reference::name(format!("refs/heads/{branch}").as_bytes().as_bstr()).is_err() {
        let hint = "Name the branch that changes should land on.";
        return Err(Error::new(Code::InvalidRepository, format!("{branch:?} cannot be a branch"), hint));
    }
    Ok((hash, branch))
}

fn connect(git: &Git, url: &Url, repository: &Path) -> Result<Command> {
    let git = git.clone().run_as_operator().with_config(url.login_config());
    let mut command = git.with_config([("fetch.unpackLimit", "1")]).command(repository)?;
    command.env("GIT_ALLOW_PROTOCOL", PROTOCOLS).envs(url.login_variables()).arg("--git-dir=.");
    Ok(command)
}

fn unreachable(url: &Url, action: &str, output: &Output) -> Error {
    let detail = format!("could not {action} {url}: {}", url.quote(&output.stderr));
    if git::failure(&output.stderr).code == Code::StorageFull {
        return Error::storage_full(detail);
    }
    let hint = "Check that git can reach that URL as the daemon's user, without asking anything: it needs a \
                credential helper, or an ssh agent and a known host key. Then try again.";
    Error::new(Code::Unavailable, detail, hint)
}
