//! Keeps a folder and a job alike, over REST. Whatever writes the folder is not trusted: nothing is read from its
//! `.git`, no link is followed, and what was last synced is recorded elsewhere. It prints nothing.

mod disk;
mod receive;
mod record;
mod rescue;
mod scan;
mod send;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::{Path, PathBuf},
};

use anteroom_gitops::{Git, worktree as git};
use anteroom_hooks::Policy;
use anteroom_schema::{
    Code, Digest, Error, JobId, ObjectId, RepoPath, Result,
    api::{FileEntry, Job, Project},
    recipe::Recipe,
    stage::{Event, Stage},
};
use cap_std::fs::Dir;
pub use disk::Identity;
use disk::{Disk, Stamp};
use record::{Record, Synced, Version};
use scan::{Found, Scan};
use serde::Serialize;

use crate::{client::Client, data::Contact};

/// How often one sync starts over because somebody else has changed the job meanwhile.
const ATTEMPTS: usize = 8;

/// Says why a file's content must not be sent.
type Objection = Box<dyn Fn(&[u8]) -> Option<String> + Send + Sync>;

pub struct Worktree {
    /// Patterns, beside those of `.gitignore` files.
    pub ignored: Vec<String>,
    pub objection: Objection,
    /// Of a worktree that has just been made, and so has nothing to send.
    pub made: Option<Outcome>,
    job: JobId,
    policy: Policy,
    disk: Disk,
    record: Record,
    /// The newest snapshot seen, and its files.
    head: ObjectId,
    theirs: BTreeMap<RepoPath, FileEntry>,
    scan: Scan,
    /// Spares reading a file that has not changed.
    hashes: HashMap<RepoPath, (Stamp, Version)>,
    /// What the gate refused, which is not sent again until it changes. `None` is a deletion.
    refused: HashMap<RepoPath, (Option<Stamp>, String)>,
    /// The last patch's files, for as long as it is not known whether the daemon took it.
    unanswered: Vec<(RepoPath, Option<Synced>)>,
}

/// What one sync did.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub snapshot_id: ObjectId,
    pub stage: Stage,
    pub sent: Vec<RepoPath>,
    pub received: Vec<RepoPath>,
    /// Each path that stays as it is on the disk, although the job has it otherwise, and why.
    pub held: BTreeMap<String, String>,
    /// Changed files that a job in this stage cannot take.
    pub unsent: usize,
}

impl Worktree {
    /// Makes a worktree in an empty `folder`, or resumes one. `records` is where worktrees are remembered.
    pub async fn open(
        contact: Contact,
        git: &Git,
        job: &JobId,
        folder: &Path,
        records: &Path,
    ) -> Result<Self> {
        let (url, token) = (contact.url.trim_end_matches('/').to_owned(), contact.token.trim().to_owned());
        let client = Client::new(contact)?;
        let job: Job = client.get(&format!("/jobs/{job}")).await?;
        let project: Project = client.get(&format!("/projects/{}", job.project)).await?;
        let policy = Policy::new(&project.root, &Recipe::default(), &project.config)?;
        let disk = Disk::open(folder)?;
        let mut record = Record::open(records, &job.id, &disk)?;
        let is_new = disk.is_empty()?;
        let head = match record.snapshot.clone() {
            _ if is_new => {
                if job.stage.is_final() {
                    return Err(job.stage.refuse("checkout"));
                }
                record.files.clear();
                // The token goes to the address that the user gave, whichever the daemon knows itself by.
                git::clone(git, &format!("{url}/git/jobs/{}.git", job.id), &token, disk.path())?
            }
            Some(snapshot) => snapshot,
            None => {
                let detail =
                    format!("{} is not empty, and is no checkout of job {}", folder.display(), job.id);
                return Err(Error::new(Code::AlreadyExists, detail, "Name a new or empty folder."));
            }
        };
        let (ignored, theirs, scan, hashes, refused, unanswered) = Default::default();
        let objection = Box::new(|_: &[u8]| None);
        let mut worktree = Self {
            ignored,
            objection,
            made: None,
            job: job.id,
            policy,
            disk,
            record,
            head,
            theirs,
            scan,
            hashes,
            refused,
            unanswered,
        };
        if is_new {
            worktree.list(&client, worktree.head.clone()).await?;
            let mut made = worktree.outcome(job.stage);
            worktree.receive(&client, &mut made).await?;
            worktree.made = Some(made);
        } else {
            worktree.list(&client, job.snapshot_id.ok_or_else(Error::no_snapshot)?).await?;
        }
        Ok(worktree)
    }

    /// Brings in what the job has gained, then sends what the folder has.
    pub async fn sync(&mut self, client: &Client) -> Result<Outcome> {
        let mut outcome = self.outcome(Stage::ReadyForCode);
        let mut attempts = 1..ATTEMPTS;
        loop {
            let job: Job = client.get(&format!("/jobs/{}", self.job)).await?;
            (outcome.stage, outcome.held) = (job.stage, BTreeMap::new());
            let is_race = |code| matches!(code, Code::StaleSnapshot | Code::WrongStage | Code::NotFound);
            match self.attempt(client, job, &mut outcome).await {
                Err(error) if is_race(error.code) && attempts.next().is_some() => {}
                done => return done.map(|()| Outcome { snapshot_id: self.head.clone(), ..outcome }),
            }
        }
    }

    /// Goes on in a copy of the folder. `path` names it in messages.
    pub fn move_to(&mut self, top: Dir, path: PathBuf) {
        self.disk = Disk { top, path };
        self.hashes.clear();
    }

    pub fn job(&self) -> &JobId {
        &self.job
    }

    /// The files of the newest snapshot seen.
    pub fn listing(&self) -> Vec<FileEntry> {
        self.theirs.values().cloned().collect()
    }

    /// The folders in which a save matters, as of the last sync.
    pub fn folders(&self) -> HashSet<(PathBuf, Identity)> {
        self.scan.folders.iter().cloned().collect()
    }

    /// One of those, if it is still in its place.
    pub fn reopen(&self, folder: &Path, identity: Identity) -> Option<Dir> {
        self.disk.descend(folder).ok().filter(|found| Identity::of(found).is_ok_and(|it| it == identity))
    }

    async fn attempt(&mut self, client: &Client, job: Job, outcome: &mut Outcome) -> Result<()> {
        let head = job.snapshot_id.ok_or_else(Error::no_snapshot)?;
        if head != self.head {
            self.list(client, head).await?;
        }
        self.receive(client, outcome).await?;
        let changes = self.changes(outcome);
        if job.stage.after(Event::Snapshot).is_ok() {
            return self.send(client, changes, outcome).await;
        }
        outcome.unsent = changes.len();
        Ok(())
    }

    async fn list(&mut self, client: &Client, snapshot: ObjectId) -> Result<()> {
        let files: Vec<FileEntry> =
            client.list(&format!("/jobs/{}/files?snapshotId={snapshot}", self.job)).await?;
        self.theirs = files.into_iter().map(|file| (file.path.clone(), file)).collect();
        self.head = snapshot;
        // Somebody else's snapshot may have brought a grant, or removed what a file collided with.
        self.refused.clear();
        for (path, sent) in std::mem::take(&mut self.unanswered) {
            if sent.as_ref().map(|sent| &sent.version.blob_id)
                == self.theirs.get(&path).map(|file| &file.blob_id)
            {
                self.record.set(path, sent);
            }
        }
        Ok(())
    }

    fn rescan(&mut self) -> Result<()> {
        let tracked = self.record.files.keys().chain(self.theirs.keys()).map(|path| path.as_bytes().as_ref());
        self.scan = Scan::of(&self.disk, &self.policy, &self.ignored, &tracked.collect())?;
        self.hashes.retain(|path, _| self.scan.found.contains_key(path));
        Ok(())
    }

    /// What the folder holds at `path`; `Err` says why that cannot be synced.
    fn version(&mut self, path: &RepoPath) -> Result<Option<Version>, String> {
        let Some(stamp) = self.stamp(path)? else { return Ok(None) };
        match self.hashes.get(path) {
            Some((known, version)) if *known == stamp => Ok(Some(version.clone())),
            _ => self.read(path).map(|(_, version)| Some(version)),
        }
    }

    fn stamp(&self, path: &RepoPath) -> Result<Option<Stamp>, String> {
        match self.scan.found.get(path) {
            Some(Found::File(stamp)) => Ok(Some(*stamp)),
            Some(Found::Other(why)) => Err(why.clone()),
            // A file behind a link, or in a folder that cannot be read, has not been deleted.
            None => match path
                .ancestors()
                .find(|folder| matches!(self.scan.found.get(folder), Some(Found::Other(_))))
            {
                Some(folder) => Err(format!("{folder} cannot be synced")),
                None => Ok(None),
            },
        }
    }

    /// A file past the limit is read only if it may be one that the job has.
    fn read(&mut self, path: &RepoPath) -> Result<(Vec<u8>, Version), String> {
        let limit = self.policy.limits().file_bytes;
        let known = self.theirs.values().map(|file| file.size_bytes);
        let known = known.chain(self.record.files.values().map(|file| file.version.size));
        let (content, stamp) =
            self.disk.read(path, |size| match size <= limit || known.clone().any(|it| it == size) {
                true => Ok(()),
                false => Err(format!("the file has over {limit} bytes (limits.file_bytes); make it smaller")),
            })?;
        let version = self.version_of(&content).map_err(|error| error.detail)?;
        if stamp.is_settled() {
            self.hashes.insert(path.clone(), (stamp, version.clone()));
        }
        Ok((content, version))
    }

    fn version_of(&self, content: &[u8]) -> Result<Version> {
        Ok(Version {
            blob_id: git::blob_id(&self.head, content)?,
            sha256: Digest::of(content),
            size: content.len() as u64,
        })
    }

    fn outcome(&self, stage: Stage) -> Outcome {
        let (sent, received, held, unsent) = Default::default();
        Outcome { snapshot_id: self.head.clone(), stage, sent, received, held, unsent }
    }
}
