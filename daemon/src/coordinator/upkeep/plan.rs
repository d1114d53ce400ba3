//! What a clean-up is to remove: whatever has outlived its retention and then, while the data folder is past its
//! budget, the oldest of what remains. Open jobs and releases are never among the candidates.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
};

use anteroom_runner::disk;
use anteroom_schema::{
    BuildId, Digest, JobId, MirrorId, ProjectName, Result, TokenId,
    api::{CleanUp, Garbage},
    retention::days,
};

use super::{leftovers::local_files, tally::Tally};
use crate::{
    coordinator::{Coordinator, blocking, now},
    store::{BuildOutline, JobOutline, ProjectRow},
};

#[derive(Default)]
pub(super) struct Plan {
    /// Each with its files.
    pub jobs: Vec<(ProjectName, JobId, Vec<PathBuf>)>,
    /// A job's build loses only its artifact. One of a project's base goes whole.
    pub builds: Vec<(ProjectName, BuildId)>,
    /// The projects that have mirrors to lose, or stray folders.
    pub projects: BTreeMap<ProjectName, Vec<MirrorId>>,
    pub artifact_files: Vec<Digest>,
    pub tokens: Vec<TokenId>,
    pub leftovers: Vec<PathBuf>,
    pub report: CleanUp,
}

/// A plan in the making.
struct Planner<'a> {
    coordinator: &'a Coordinator,
    plan: Plan,
    tally: Tally<'a>,
    /// How many snapshots' jobs and builds of a base rest on each mirror that may go.
    old_mirrors: HashMap<MirrorId, (ProjectName, usize)>,
    /// What runs and checkouts on this machine have left of each job.
    local_files: HashMap<JobId, Vec<PathBuf>>,
    used_bytes: u64,
    /// None where the artifacts are in a bucket, so that removing them does nothing for the budget.
    local_artifact_bytes: u64,
}

impl Coordinator {
    pub(super) async fn plan_clean_up(&self) -> Result<Plan> {
        let (store, retention, data) = (&self.store, self.settings.retention, self.data.clone());
        // Files are listed before rows are read, so that nothing new is taken for a stray.
        let survey = move || {
            Ok((
                data.usage(),
                disk::usage(&data.artifacts()),
                Vec::from_iter(data.jobs()),
                local_files(&data),
            ))
        };
        let (file_bytes, local_artifact_bytes, job_folders, local_files) = blocking(survey).await?;
        let inventory = self.artifacts.inventory().await?;
        let (projects, jobs) = (store.all_projects().await?, store.job_outlines().await?);
        let (builds, releases) = (store.build_outlines().await?, store.all_releases().await?);

        let mut plan = Plan::default();
        let indexes: Vec<_> = builds.iter().filter_map(|build| build.artifact.clone()).collect();
        let may_sweep = self.is_only_owner(&inventory.owners, !indexes.is_empty(), &mut plan.report).await?;
        let sizes = if may_sweep { inventory.files } else { HashMap::new() };
        plan.report.budget_bytes =
            retention.disk_bytes.map_or_else(|| self.data.capacity().map(|it| it / 2), |it| Ok(it.get()))?;
        let mut planner = Planner {
            coordinator: self,
            plan,
            tally: Tally::new(&self.artifacts, sizes, indexes).await?,
            old_mirrors: projects.iter().flat_map(old_mirrors).collect(),
            local_files,
            used_bytes: file_bytes + store.local_bytes().await?,
            local_artifact_bytes,
        };
        let mut borrowed: HashMap<JobId, Vec<MirrorId>> = HashMap::new();
        store
            .borrowings()
            .await?
            .into_iter()
            .for_each(|(job, mirror)| borrowed.entry(job).or_default().push(mirror));
        let bases = builds.iter().filter(|build| build.job.is_none()).map(|build| &build.snapshot.mirror);
        for mirror in borrowed.values().flatten().chain(bases) {
            planner.old_mirrors.entry(mirror.clone()).and_modify(|(_, users)| *users += 1);
        }

        let known: HashSet<_> = jobs.iter().map(|job| &job.id).collect();
        self.find_leftovers(&projects, &known, job_folders, &planner.local_files, &mut planner.plan).await?;
        for row in store.all_tokens().await? {
            if row.token.expires_at.is_some_and(|end| end + days(retention.job_days) <= now()) {
                planner.plan.report.add(Garbage::Tokens, &row.token.id, 0);
                planner.plan.tokens.push(row.token.id);
            }
        }

        let mut finished: Vec<_> = jobs.iter().filter(|job| job.stage.is_final()).collect();
        finished.sort_by_key(|job| job.updated_at);
        let ends: HashMap<_, _> = finished.iter().map(|job| (&job.id, job.updated_at)).collect();
        let mut kept: HashSet<_> = releases.iter().map(|release| &release.build).collect();
        let is_old = |build: &&BuildOutline| planner.old_mirrors.contains_key(&build.snapshot.mirror);
        let on_old_mirrors: HashSet<_> = builds.iter().filter(is_old).map(|build| &build.id).collect();
        kept.extend(projects.iter().flat_map(|it| &it.base_build).filter(|it| !on_old_mirrors.contains(it)));
        let spent_since = |build: &BuildOutline| match &build.job {
            Some(job) => ends.get(job).copied().filter(|_| build.artifact.is_some()),
            None => build.finished_at.filter(|_| !kept.contains(&build.id)),
        };
        let mut spent: Vec<_> =
            builds.iter().filter_map(|build| Some((spent_since(build)?, build))).collect();
        spent.sort_by_key(|(since, _)| *since);
        finished.retain(|job| releases.iter().all(|release| release.job.as_ref() != Some(&job.id)));

        // No artifact outlives its job.
        let (now, artifact_days) = (now(), retention.artifact_days.min(retention.job_days));
        let (mut spent, mut finished) = (spent.into_iter().peekable(), finished.into_iter().peekable());
        while let Some((_, build)) = spent.next_if(|(since, _)| *since + days(artifact_days) <= now) {
            planner.add_build(build).await?;
        }
        while let Some(job) = finished.next_if(|job| job.updated_at + days(retention.job_days) <= now) {
            planner.add_job(job, borrowed.remove(&job.id).unwrap_or_default()).await?;
        }
        planner.add_unused_mirrors().await?;
        while planner.is_past_budget() {
            if let Some((_, build)) = spent.next() {
                planner.add_build(build).await?;
            } else if let Some(job) = finished.next() {
                planner.add_job(job, borrowed.remove(&job.id).unwrap_or_default()).await?;
            } else {
                break;
            }
            planner.add_unused_mirrors().await?;
        }
        Ok(planner.finish().await)
    }

    /// To this database, another's artifacts look like garbage. So do its own, to a daemon that was started with
    /// the wrong database.
    async fn is_only_owner(
        &self,
        owners: &[String],
        has_artifacts: bool,
        report: &mut CleanUp,
    ) -> Result<bool> {
        if has_artifacts {
            self.mark_as_owner().await?;
        }
        let Some(other) = owners.iter().find(|owner| **owner != self.upkeep.owner) else {
            return Ok(has_artifacts || !owners.is_empty());
        };
        report.warnings.push(format!(
            "No artifact file is removed, because another database has artifacts in the same store. If that one \
             is gone for good, delete `owners/{other}` there."
        ));
        Ok(false)
    }
}

impl Planner<'_> {
    async fn add_build(&mut self, build: &BuildOutline) -> Result<()> {
        if let Some(index) = &build.artifact {
            self.tally.let_go(index).await?;
        }
        if build.job.is_none() {
            if self.old_mirrors.contains_key(&build.snapshot.mirror) {
                // Its project may still name it.
                self.plan.projects.entry(build.project.clone()).or_default();
            }
            self.leave(&build.snapshot.mirror);
            self.plan.report.add(Garbage::Builds, &build.id, 0);
        }
        self.plan.builds.push((build.project.clone(), build.id.clone()));
        Ok(())
    }

    async fn add_job(&mut self, job: &JobOutline, mirrors: Vec<MirrorId>) -> Result<()> {
        let Coordinator { data, store, .. } = self.coordinator;
        mirrors.iter().for_each(|mirror| self.leave(mirror));
        let mut files: Vec<_> =
            mirrors.iter().map(|mirror| data.job(&job.project, mirror, &job.id)).collect();
        files.extend(self.local_files.remove(&job.id).unwrap_or_default());
        let (files, bytes) = blocking(move || {
            let bytes: u64 = files.iter().map(|path| disk::usage(path)).sum();
            Ok((files, bytes))
        })
        .await?;
        self.plan.report.add(Garbage::Jobs, &job.id, bytes + store.log_bytes(&job.id).await?);
        self.plan.jobs.push((job.project.clone(), job.id.clone(), files));
        Ok(())
    }

    async fn add_unused_mirrors(&mut self) -> Result<()> {
        for (mirror, (project, _)) in Vec::from_iter(self.old_mirrors.extract_if(|_, (_, users)| *users == 0))
        {
            let folder = self.coordinator.data.mirror(&project, &mirror);
            // Its jobs have been counted already.
            let measure = move || Ok(disk::usage(&folder).saturating_sub(disk::usage(&folder.join("jobs"))));
            let bytes = blocking(measure).await?;
            self.plan.report.add(Garbage::Mirrors, format!("{project}/{mirror}"), bytes);
            self.plan.projects.entry(project).or_default().push(mirror);
        }
        Ok(())
    }

    fn leave(&mut self, mirror: &MirrorId) {
        self.old_mirrors.entry(mirror.clone()).and_modify(|(_, users)| *users -= 1);
    }

    fn bytes_left(&self) -> u64 {
        let freed = self.plan.report.freed_bytes() + self.tally.free_bytes.min(self.local_artifact_bytes);
        self.used_bytes.saturating_sub(freed)
    }

    fn is_past_budget(&self) -> bool {
        self.bytes_left() > self.plan.report.budget_bytes
    }

    async fn finish(mut self) -> Plan {
        self.plan.report.used_bytes = self.bytes_left();
        let pins = self.coordinator.upkeep.pins.lock().await;
        for (file, bytes) in self.tally.free().filter(|(file, _)| !pins.contains(file)) {
            self.plan.report.add(Garbage::ArtifactFiles, file, bytes);
            self.plan.artifact_files.push(file.clone());
        }
        self.plan
    }
}

/// Those that were retired, and those of a follow-up's branch, which gets a new one if it is needed again.
fn old_mirrors(project: &ProjectRow) -> impl Iterator<Item = (MirrorId, (ProjectName, usize))> {
    let old = project.mirrors.keys().filter(|id| Some(*id) != project.mirror_of(&project.branch));
    old.map(|id| (id.clone(), (project.name.clone(), 0)))
}
