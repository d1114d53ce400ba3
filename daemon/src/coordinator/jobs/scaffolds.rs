//! New modules. A template's files, and the module's entries in the host and the solution, come out of a build, and
//! enter the job as files that the platform wrote.

use std::collections::BTreeMap;

use anteroom_gitops::{NewSnapshot, Note, worktree};
use anteroom_schema::{
    BuildId, Code, Context, Digest, Error, RepoPath, Result,
    build::{BuildKind, BuildStatus, Usage},
    exception::{Exception, Origin},
    module::{LeftOutFile, Scaffold, ScaffoldOrder},
    stage::{Event, Stage},
};
use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    coordinator::{
        Coordinator, blocking,
        builds::term::lease_lost,
        projects::project::Project,
        transition::{Transition, new_build},
    },
    store::{BuildRow, Commit, JobRow, Scaffolding},
};

type Files = BTreeMap<RepoPath, Vec<u8>>;

impl Coordinator {
    /// Ends a `scaffold` build that has succeeded in its sandbox. A new snapshot would have made it stale.
    pub(in crate::coordinator) async fn finish_scaffold(
        &self,
        build: &BuildRow,
        files: BTreeMap<RepoPath, String>,
        usage: Usage,
    ) -> Result<()> {
        let mut transition = self.hold(build.job.as_ref().ok_or_else(lease_lost)?, None).await?;
        let running = self.store.build(&build.id).await?.filter(|build| build.status == BuildStatus::Running);
        let (usage, toolchain) = (Some(usage), build.toolchain.clone());
        let build = BuildRow { usage, toolchain, ..running.ok_or_else(lease_lost)? };
        let (order, id) = (build.scaffold.clone().ok_or_else(lease_lost)?, build.id.clone());
        let summary = match &order.template {
            Some(template) => format!("Make the module {} from the template {template}", order.module.name),
            None => format!("Enter the module {} in the host and the solution again", order.module.name),
        };
        let project = self.project_of(&transition.job).await?;
        let write = move |project: &Project, job: &JobRow, note: Note<'_>| {
            let decode =
                |(path, text)| Ok((path, BASE64_STANDARD.decode::<String>(text).context("read a scaffold")?));
            write_files(
                project,
                job,
                note,
                (&order, id),
                files.into_iter().map(decode).collect::<Result<_>>()?,
            )
        };
        match transition.with_repository(&project, summary.clone(), write).await {
            Ok((snapshot, taken, refused)) => {
                if let (Stage::Snapshotting, Some(made)) =
                    (transition.job.stage, &mut transition.job.scaffold)
                {
                    (made.files, made.refused) = (taken, refused);
                    transition.step(Event::Created, "")?;
                }
                transition.writes.save_build(BuildRow { status: BuildStatus::Succeeded, ..build });
                self.add_snapshots(&mut transition, &project, vec![(snapshot, summary)]).await?;
            }
            Err(fault) if fault.is_fault() => return Err(fault),
            Err(refusal) => {
                let (status, error_summary) = (BuildStatus::Failed, Some(refusal.to_string()));
                let build = transition.writes.save_build(BuildRow { status, error_summary, ..build });
                transition.scaffold_ended(&build, None)?;
            }
        }
        self.commit(&mut transition).await
    }

    pub(in crate::coordinator) async fn check_not_scaffolding(&self, job: &JobRow) -> Result<()> {
        let Some(id) = job.scaffold.as_ref().and_then(|made| made.build.as_ref()) else { return Ok(()) };
        let build = self.store.build(id).await?;
        let Some(build) = build.filter(|build| !build.status.is_finished()) else { return Ok(()) };
        let hint = format!("Wait for build {} to make its snapshot.", build.id);
        Err(Error::new(Code::BuildsPending, "the module is still being scaffolded", hint))
    }

    /// Notes which of the template's files the head lacks. If it lacks the module's entries, as after a refresh
    /// that met a changed host or solution, this queues the build that makes them, and answers true.
    pub(in crate::coordinator) async fn follow_scaffold(
        &self,
        transition: &mut Transition,
        project: &Project,
    ) -> Result<bool> {
        let (Some(made), Some(module)) = (transition.job.scaffold.clone(), transition.job.module.clone())
        else {
            return Ok(false);
        };
        let build = made.build.as_ref().and_then(|id| transition.writes.build(id));
        let just_made = build.is_some_and(|build| build.status == BuildStatus::Succeeded);
        let (project, job, entered) = (project.clone(), transition.job.clone(), module.clone());
        let look = blocking(move || {
            let head = project.head(&job)?;
            let changes = head.changes()?;
            let gone = made.files.iter().filter(|path| !changes.contains_key(path)).cloned().collect();
            match project.with_solution(&job.head()?.base, head.listing()?, |it| it.lacks_entries(&entered)) {
                Err(fault) if fault.is_fault() => Err(fault),
                lacks => Ok((Scaffolding { gone, ..made }, lacks == Ok(true))),
            }
        });
        let (made, lacks_entries) = look.await?;
        transition.job.scaffold = Some(made);
        if just_made || !lacks_entries {
            return Ok(false);
        }
        transition.queue_scaffold(ScaffoldOrder { module, template: None, arguments: Vec::new() })?;
        Ok(true)
    }
}

impl Transition {
    pub fn queue_scaffold(&mut self, order: ScaffoldOrder) -> Result<()> {
        let job = &self.job;
        let build = new_build(&job.project, Some(&job.id), job.head()?.clone(), BuildKind::Scaffold);
        self.note("scaffold", [order.template.as_slice(), &order.arguments].concat().join(" "));
        self.job.scaffold.iter_mut().for_each(|made| made.build = Some(build.id.clone()));
        self.writes.save_build(BuildRow { scaffold: Some(order), ..build });
        Ok(())
    }

    /// Hears of a `scaffold` build that has ended with no snapshot, and of any that stands in for it.
    pub fn scaffold_ended(&mut self, build: &BuildRow, retry: Option<BuildId>) -> Result<()> {
        if let (Some(made), Some(retry)) = (&mut self.job.scaffold, retry) {
            made.build = Some(retry);
            return Ok(());
        }
        let cause = build.error_summary.clone().unwrap_or_else(|| format!("its build was {}", build.status));
        self.job.notice = Some(match self.job.stage {
            Stage::Snapshotting => {
                self.step(Event::CreationFailed, cause.clone())?;
                format!("The module could not be made, so start a new job: {cause}")
            }
            _ => format!(
                "The module could not be entered in the host and the solution; refresh to try again: {cause}"
            ),
        });
        Ok(())
    }
}

impl Scaffolding {
    pub fn show(self) -> Option<Scaffold> {
        let Self { wish, build, refused, gone, .. } = self;
        let gone =
            gone.into_iter().map(|path| LeftOutFile { path, reason: "the job no longer adds it".into() });
        let left_out = refused.into_iter().chain(gone).collect();
        Some(Scaffold { template: wish.template, options: wish.options, build_id: build?, left_out })
    }
}

/// The next snapshot, the module's files in it, and the files that were left out. A build may write the host, the
/// solution and, when it makes the module, whatever the gate admits in that folder.
fn write_files(
    project: &Project,
    job: &JobRow,
    note: Note<'_>,
    (order, build): (&ScaffoldOrder, BuildId),
    mut files: Files,
) -> Result<(Commit, Vec<RepoPath>, Vec<LeftOutFile>)> {
    let (head, snapshot) = (job.head()?, project.head(job)?);
    let (recipe, current) = (project.recipe(&head.base)?, snapshot.listing()?);
    let is_entry =
        |path: &RepoPath| [&recipe.modules.host, &recipe.modules.solution].contains(&&Some(path.clone()));
    let is_output =
        |path: &RepoPath| is_entry(path) || (order.template.is_some() && job.scope.contains(path));
    let strays = files.extract_if(.., |path, _| !is_output(path));
    let mut refused: Vec<_> =
        strays.map(|(path, _)| LeftOutFile { path, reason: "it is outside the module".into() }).collect();
    // The operator vouches for the template's files, but not for the names that a caller gives them.
    let (name, folder) = (order.module.name.as_str(), order.module.folder());
    let options =
        job.scaffold.iter().flat_map(|made| made.wish.options.values().filter_map(|it| it.as_str()));
    let arguments = order.arguments.iter().map(String::as_str).filter(|argument| name.contains(argument));
    let texts: Vec<_> = [name].into_iter().chain(options).chain(arguments).chain(name.split('.')).collect();
    let named = files.extract_if(.., |path, _| {
        *path != order.module.project_file && project.policy.protects_for(path, &folder, &texts)
    });
    let reason = "the module's name or an option gives it a protected name (policy.protected)";
    refused.extend(named.map(|(path, _)| LeftOutFile { path, reason: reason.into() }));
    loop {
        let (mut exceptions, mut operations) = (head.exceptions.clone(), Vec::new());
        for (path, content) in &files {
            let (change, origin) = (snapshot.exact(path, content)?, Origin::Platform(build.clone()));
            exceptions.insert(path.clone(), Exception { change, origin });
            operations.push(worktree::write(path, current.read(path)?.map(Digest::of).as_ref(), content));
        }
        let new = NewSnapshot {
            operations: &operations,
            summary: note.summary,
            author: note.author,
            time: note.time,
        };
        let refusal =
            match snapshot.clone().with_exceptions(exceptions).patch(&project.policy, &job.scope, new) {
                Err(refusal) => refusal,
                Ok(stored) => {
                    let taken = files.into_keys().filter(|path| !is_entry(path)).collect();
                    return Ok((head.followed_by(stored), taken, refused));
                }
            };
        let before = files.len();
        for violation in &refusal.violations {
            let path = violation
                .path
                .parse()
                .ok()
                .filter(|path| !is_entry(path) && *path != order.module.project_file);
            if let Some((path, _)) = path.and_then(|path| files.remove_entry(&path)) {
                // What follows the semicolon is a remedy for an author's own patch.
                let reason = violation.message.split(';').next().unwrap_or_default().into();
                refused.push(LeftOutFile { path, reason });
            }
        }
        if files.len() == before {
            return Err(refusal);
        }
    }
}
