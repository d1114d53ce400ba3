//! Packages. An author only asks; the manifest and the lock file come out of a build, and enter the job as files
//! that the platform wrote.

use std::collections::{BTreeMap, BTreeSet};

use anteroom_gitops::{NewSnapshot, Note};
use anteroom_schema::{
    BuildId, Code, Error, RepoPath, Result,
    api::{Encoding, NewGrant, PatchOperation, Pending},
    build::{BuildKind, BuildStatus, Usage},
    config::DependenciesConfig,
    exception::{Exception, Exceptions, Origin},
    packages::{Package, PackageRequest},
    stage::Event,
    violation::{Violation, ViolationCode},
};

use crate::{
    coordinator::{
        Coordinator, blocking,
        builds::term::lease_lost,
        projects::project::Project,
        review::grants::check_waiting_size,
        transition::{Transition, new_build},
    },
    store::{BuildRow, Commit, JobRow, Resolution},
};

impl Coordinator {
    /// Takes a patch that asks for packages. Names that are not on the allow-list wait for a grant.
    pub(in crate::coordinator) async fn request_packages(
        &self,
        transition: &mut Transition,
        project: &Project,
        summary: String,
        operations: Vec<PatchOperation>,
    ) -> Result<Pending> {
        self.check_not_resolving(&transition.job).await?;
        check_waiting_size(&operations)?;
        let (request, files) = split(operations.clone());
        let unlisted = self.check_request(&transition.job, project, &request).await?;
        if !files.is_empty() {
            let files = files.clone();
            let gate = move |project: &Project, job: &JobRow, _: Note<'_>| {
                project.head(job)?.check(&project.policy, &job.scope, &files)
            };
            transition.with_repository(project, String::new(), gate).await?;
        }
        if unlisted.is_empty() {
            let resolution = Resolution {
                summary,
                author: transition.actor_name(),
                operations: files,
                request,
                ..Resolution::default()
            };
            return Ok(Pending { build_id: Some(self.resolve(transition, resolution)?), grant_id: None });
        }
        let reason =
            Some(summary).filter(|summary| !summary.trim().is_empty()).unwrap_or("Add packages".into());
        let grant = self.add_grant(transition, project, NewGrant { reason, operations }).await?;
        Ok(Pending { build_id: None, grant_id: Some(grant.id) })
    }

    pub(in crate::coordinator) async fn check_not_resolving(&self, job: &JobRow) -> Result<()> {
        let latest = self.store.latest_build(&job.id, &job.head()?.id, BuildKind::Dependencies).await?;
        let Some(build) = latest.filter(|build| !build.status.is_finished()) else { return Ok(()) };
        let hint = format!("Wait for build {} to make its snapshot, or cancel it.", build.id);
        Err(Error::new(Code::BuildsPending, "a request for packages is still being resolved", hint))
    }

    /// The names that need a grant.
    pub(in crate::coordinator) async fn check_request(
        &self,
        job: &JobRow,
        project: &Project,
        request: &PackageRequest,
    ) -> Result<Vec<String>> {
        let (fitted, base) = (project.clone(), job.head()?.base.clone());
        if !blocking(move || fitted.recipe(&base)).await?.takes_packages() {
            let hint = "Ask for a grant to edit the manifest and the lock file themselves.";
            return Err(Error::new(
                Code::Unsupported,
                "the project's recipe takes no requests for packages",
                hint,
            ));
        }
        let mut unlisted = request.check(&project.row.config.dependencies)?;
        let granted = |name: &String| job.packages.as_ref().and_then(|earlier| earlier.granted.get(name));
        unlisted.retain(|name| granted(name) != request.add.get(name));
        Ok(unlisted)
    }

    /// Queues the build whose result, with the rest of the patch, becomes the next snapshot.
    pub(in crate::coordinator) fn resolve(
        &self,
        transition: &mut Transition,
        resolution: Resolution,
    ) -> Result<BuildId> {
        let job = &transition.job;
        let build = new_build(&job.project, Some(&job.id), job.head()?.clone(), BuildKind::Dependencies);
        transition.note("request_packages", describe(&resolution.request));
        Ok(transition.writes.save_build(BuildRow { resolution: Some(resolution), ..build }).id)
    }

    /// Ends a `dependencies` build that has succeeded in its sandbox. A new snapshot would have made it stale.
    pub(in crate::coordinator) async fn finish_resolution(
        &self,
        build: &BuildRow,
        files: BTreeMap<RepoPath, String>,
        added: Vec<Package>,
        usage: Usage,
    ) -> Result<()> {
        let mut transition = self.hold(build.job.as_ref().ok_or_else(lease_lost)?, None).await?;
        let running = self.store.build(&build.id).await?.filter(|build| build.status == BuildStatus::Running);
        let mut build = BuildRow {
            usage: Some(usage),
            toolchain: build.toolchain.clone(),
            ..running.ok_or_else(lease_lost)?
        };
        let asked = build.resolution.take().ok_or_else(lease_lost)?;
        let project = self.project_of(&transition.job).await?;
        let mut whole = asked.clone().after(transition.job.packages.clone(), added);

        match write_files(&transition, &project, &build.id, &asked, &whole, files).await {
            Ok(snapshot) => {
                let written =
                    snapshot.exceptions.iter().filter(|(_, it)| matches!(it.origin, Origin::Platform(_)));
                whole.written = written.map(|(path, _)| path.clone()).collect();
                let names = whole.added.iter().map(|package| format!("{}@{}", package.name, package.version));
                transition.note("packages_written", names.collect::<Vec<_>>().join(" "));
                transition.writes.save_build(BuildRow {
                    status: BuildStatus::Succeeded,
                    resolution: Some(whole),
                    ..build
                });
                self.add_snapshots(&mut transition, &project, vec![(snapshot, asked.summary)]).await?;
            }
            Err(fault) if fault.is_fault() => return Err(fault),
            Err(refusal) => {
                transition.note("packages_refused", refusal.detail.clone());
                let error_summary = Some(format!("{refusal}\n{}", refusal.hint));
                transition.writes.save_build(BuildRow {
                    status: BuildStatus::Failed,
                    error_summary,
                    ..build
                });
            }
        }
        self.commit(&mut transition).await
    }

    /// The request that a snapshot's platform-written files came from.
    pub(in crate::coordinator) async fn resolution_of(
        &self,
        transition: &Transition,
        snapshot: &Commit,
    ) -> Result<Option<Resolution>> {
        let builds = snapshot.exceptions.values().filter_map(|exception| match &exception.origin {
            Origin::Platform(build) => Some(build),
            Origin::Grant(_) => None,
        });
        // Some may be a scaffold's.
        for id in builds.collect::<BTreeSet<_>>() {
            let build = match transition.writes.build(id) {
                Some(just_ended) => Some(just_ended.clone()),
                None => self.store.build(id).await?,
            };
            if let Some(resolution) = build.and_then(|build| build.resolution) {
                return Ok(Some(resolution));
            }
        }
        Ok(None)
    }
}

impl JobRow {
    /// A manifest without its lock file would have its packages chosen later, by no list.
    pub(in crate::coordinator) fn check_packages(&self, config: &DependenciesConfig) -> Result<()> {
        let (Some(packages), head) = (&self.packages, self.head()?) else { return Ok(()) };
        if let Some(path) = packages.written.iter().find(|path| !head.exceptions.contains_key(path)) {
            let why =
                "the job lacks this file as the platform wrote it; ask for the packages again, or roll back";
            return Err(Error::invalid_snapshot(vec![Violation::new(path, ViolationCode::Package, why)]));
        }
        packages.check(config)
    }
}

impl Resolution {
    /// The lists may have changed since the packages were asked for, so landing checks them again.
    fn check(&self, config: &DependenciesConfig) -> Result<()> {
        let banned = self.added.iter().filter(|package| config.bans(&package.name)).map(|package| {
            format!("the package {} is banned (`dependencies.ban`); remove what brings it in", package.name)
        });
        let unlisted = self
            .request
            .check(config)?
            .into_iter()
            .filter(|name| self.granted.get(name) != self.request.add.get(name));
        let unlisted = unlisted
            .map(|name| format!("the package {name} is not in `dependencies.allow`; ask for it again"));
        let violations: Vec<_> =
            banned.chain(unlisted).map(|why| Violation::new("", ViolationCode::Package, why)).collect();
        if violations.is_empty() { Ok(()) } else { Err(Error::invalid_snapshot(violations)) }
    }

    /// All that the job has asked for, once this has come on top of `earlier`.
    fn after(self, earlier: Option<Self>, added: Vec<Package>) -> Self {
        let earlier = earlier.unwrap_or_default();
        let granted = earlier.granted.into_iter().chain(self.granted).collect();
        Self { request: earlier.request.then(self.request), granted, added, ..Self::default() }
    }
}

/// A patch's request for packages, and its other operations.
pub(in crate::coordinator) fn split(
    operations: Vec<PatchOperation>,
) -> (PackageRequest, Vec<PatchOperation>) {
    let (mut request, mut files) = (PackageRequest::default(), Vec::new());
    for operation in operations {
        match operation {
            PatchOperation::PackageManifestRequest { add, remove } => {
                request = request.then(PackageRequest { add, remove })
            }
            other => files.push(other),
        }
    }
    (request, files)
}

pub(in crate::coordinator) fn asks_for_packages(operations: &[PatchOperation]) -> bool {
    operations.iter().any(|operation| matches!(operation, PatchOperation::PackageManifestRequest { .. }))
}

/// Gates the patch with the build's files on top, of which only the recipe's declared outputs are taken.
async fn write_files(
    transition: &Transition,
    project: &Project,
    build: &BuildId,
    asked: &Resolution,
    whole: &Resolution,
    files: BTreeMap<RepoPath, String>,
) -> Result<Commit> {
    transition.job.stage.after(Event::Snapshot)?;
    whole.check(&project.row.config.dependencies)?;
    let (origin, Resolution { summary, author, mut operations, exceptions: granted, .. }) =
        (Origin::Platform(build.clone()), asked.clone());
    let write = move |project: &Project, job: &JobRow, note: Note<'_>| {
        let (head, snapshot) = (job.head()?, project.head(job)?);
        let recipe = project.recipe(&head.base)?;
        let mut exceptions: Exceptions = head.exceptions.clone().into_iter().chain(granted).collect();
        // The job has one set, so what an earlier request wrote now belongs to this one.
        let earlier =
            exceptions.values_mut().filter(|exception| matches!(exception.origin, Origin::Platform(_)));
        earlier.for_each(|exception| exception.origin = origin.clone());
        for (path, content) in files {
            if !recipe.resolves(&path, &project.row.root) {
                let detail = format!("the build wrote {path}, which is not one of the recipe's outputs");
                return Err(Error::new(Code::PolicyViolation, detail, "Tell the operator."));
            }
            let change = snapshot.exact(&path, content.as_bytes())?;
            let (name, encoding) = (path.to_string(), Encoding::Utf8);
            operations.push(match snapshot.read(&path) {
                Ok(_) => PatchOperation::UpdateFile {
                    path: name,
                    content: Some(content),
                    encoding,
                    edits: None,
                    expected_sha256: None,
                },
                Err(_) => PatchOperation::CreateFile { path: name, content, encoding },
            });
            exceptions.insert(path, Exception { change, origin: origin.clone() });
        }
        let new =
            NewSnapshot { operations: &operations, summary: note.summary, author: &author, time: note.time };
        Ok(head.followed_by(snapshot.with_exceptions(exceptions).patch(&project.policy, &job.scope, new)?))
    };
    transition.with_repository(project, summary, write).await
}

fn describe(request: &PackageRequest) -> String {
    let added = request.add.iter().map(|(name, range)| format!("+{name}@{range}"));
    added.chain(request.remove.iter().map(|name| format!("-{name}"))).collect::<Vec<_>>().join(" ")
}
