//! The repository behind a URL, as git's upload-pack and receive-pack show it.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use anteroom_schema::{ObjectId, Result};

use super::{
    Inbox,
    copy::JobCopy,
    packet::{FLUSH, packet},
};
use crate::{Base, JobRepo, Mirror, git, objects::oid};

/// How many of the mirror's commits a pusher is told of. A clone that knows none sends every file again.
const OFFERED_BASES: usize = 256;

/// What `Push` reads, and every supported git's receive-pack does.
const PUSH_ABILITIES: &str = "report-status delete-refs side-band-64k quiet atomic ofs-delta push-options";

const CONFIG: [&str; 6] = [
    "transfer.hideRefs=refs/",
    "transfer.hideRefs=!refs/heads/",
    "receive.advertisePushOptions=true",
    "uploadpack.allowFilter=true",
    // It would have git read patterns that the client chose.
    "uploadpackfilter.sparse:oid.allow=false",
    // Partial clones need it, and it gives nothing away: protocol v2 always serves any object by its id.
    "uploadpack.allowAnySHA1InWant=true",
];

#[derive(Clone)]
pub struct Source {
    pub(super) mirror: Mirror,
    pub(super) folder: PathBuf,
    pub(super) head: ObjectId,
    /// The newest mirror commit that it is known to have.
    base: ObjectId,
    /// Keeps the folder, if it is a job's.
    _copy: Option<Arc<JobCopy>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Service {
    UploadPack,
    ReceivePack,
}

/// Of git's protocol. Version 1 differs from 0 in nothing that matters, and a push has no version 2.
#[derive(Clone, Copy, PartialEq)]
pub enum Version {
    Zero,
    Two,
}

impl Source {
    pub fn of_mirror(mirror: &Mirror, tip: &Base) -> Self {
        let folder = mirror.objects_folder().with_file_name("");
        Self {
            mirror: mirror.clone(),
            folder,
            head: tip.commit.clone(),
            base: tip.commit.clone(),
            _copy: None,
        }
    }

    /// The caller holds the job's lock.
    pub fn of_job(inbox: &Inbox, job: &JobRepo, base: &Base, head: &ObjectId) -> Result<Self> {
        let copy = inbox.copy_of(job)?;
        copy.follow(job, head)?;
        Ok(Self {
            mirror: job.mirror.clone(),
            folder: copy.path().into(),
            head: head.clone(),
            base: base.commit.clone(),
            _copy: Some(copy),
        })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The answer to `info/refs`.
    pub fn advertise(&self, service: Service, version: Version) -> Result<Vec<u8>> {
        let refs = match service {
            Service::UploadPack => git::run(self.upload_pack(version)?.arg("--advertise-refs"), b"")?,
            Service::ReceivePack => self.offer_to_pusher()?,
        };
        Ok(match version {
            Version::Two => refs,
            Version::Zero => {
                [packet(format!("# service=git-{}\n", service.name())), FLUSH.into(), refs].concat()
            }
        })
    }

    /// Reads one request from its standard input, and streams the answer. This must outlive it.
    pub fn upload_pack(&self, version: Version) -> Result<Command> {
        self.command(&self.folder, Service::UploadPack, version, &[])
    }

    /// The operator's own config is left out: it could name a program to run, or show a ref.
    pub(super) fn command(
        &self,
        folder: &Path,
        service: Service,
        version: Version,
        more: &[&str],
    ) -> Result<Command> {
        let mut command = self.mirror.target().git().command(folder)?;
        command.env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
        command.env("GIT_PROTOCOL", if version == Version::Two { "version=2" } else { "version=0" });
        command.args(CONFIG.iter().chain(more).flat_map(|setting| ["-c", setting]));
        command.args([service.name(), "--stateless-rpc", "."]);
        Ok(command)
    }

    /// The one branch, and the mirror's commits. A `.have` line names an object without being a ref.
    fn offer_to_pusher(&self) -> Result<Vec<u8>> {
        let (objects, mut base, target) = (self.mirror.objects(), oid(&self.base), self.mirror.target());
        let (head, branch, hash) = (&self.head, target.reference(), target.hash());
        let mut lines = packet(format!("{head} {branch}\0{PUSH_ABILITIES} object-format={hash}\n"));
        for _ in 0..OFFERED_BASES {
            lines.extend(packet(format!("{base} .have\n")));
            let Some(parent) = objects.parent_of(base)? else { break };
            base = parent;
        }
        Ok([lines, FLUSH.into()].concat())
    }
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::UploadPack => "upload-pack",
            Self::ReceivePack => "receive-pack",
        }
    }
}
