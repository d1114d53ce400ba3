//! Files that no row accounts for. A stray project or job goes only if the audit trail knows it: to a daemon that
//! was started with the wrong database, everything looks stray.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anteroom_runner::disk::{self, inside, name};
use anteroom_schema::{
    JobId, ProjectName, Result,
    api::{Garbage, Paging},
    retention::days,
};

use super::plan::Plan;
use crate::{
    coordinator::{Coordinator, blocking},
    data::DataFolder,
    store::ProjectRow,
};

impl Coordinator {
    pub(super) async fn find_leftovers(
        &self,
        projects: &[ProjectRow],
        jobs: &HashSet<&JobId>,
        job_folders: Vec<PathBuf>,
        local_files: &HashMap<JobId, Vec<PathBuf>>,
        plan: &mut Plan,
    ) -> Result<()> {
        let mut strays = Vec::new();
        for folder in inside(self.data.path().join("projects")) {
            let Ok(project) = name(&folder).parse::<ProjectName>() else { continue };
            let found = self.strays(&project, projects.iter().find(|row| row.name == project)).await?;
            if !found.is_empty() {
                plan.projects.entry(project).or_default();
            }
            strays.extend(found);
        }
        let folders = job_folders.iter().filter_map(|folder| Some((name(folder).parse().ok()?, folder)));
        let local = local_files.iter().flat_map(|(job, files)| files.iter().map(|file| (job.clone(), file)));
        for (job, path) in Vec::from_iter(folders.chain(local)) {
            let is_counted = strays.iter().any(|stray| path.starts_with(stray));
            if !jobs.contains(&job) && !is_counted && self.is_audited(None, Some(&job)).await? {
                plan.leftovers.push(path.clone());
            }
        }
        let data = self.data.clone();
        plan.leftovers.extend(blocking(move || Ok(drafts(&data))).await?);

        let all = strays.into_iter().chain(plan.leftovers.clone());
        for (bytes, path) in
            blocking(|| Ok(Vec::from_iter(all.map(|path| (disk::usage(&path), path))))).await?
        {
            let below = path.strip_prefix(self.data.path()).unwrap_or(&path);
            plan.report.add(Garbage::Leftovers, below.display(), bytes);
        }
        Ok(())
    }

    /// The folders of a project that its row does not name. They are strays for certain only under its lock.
    pub(super) async fn strays(
        &self,
        project: &ProjectName,
        row: Option<&ProjectRow>,
    ) -> Result<Vec<PathBuf>> {
        let folder = self.data.project(project);
        let Some(row) = row else {
            return Ok(Vec::from_iter(self.is_audited(Some(project), None).await?.then_some(folder)));
        };
        let mut named = HashSet::from([self.data.remote(project, None)]);
        for (id, mirror) in &row.mirrors {
            named.extend([self.data.mirror(project, id), self.data.remote(project, Some(&mirror.branch))]);
        }
        let all = ["mirrors", "remotes"].into_iter().flat_map(|kind| inside(folder.join(kind)));
        Ok(all.filter(|path| !named.contains(path) && !name(path).starts_with('.')).collect())
    }

    async fn is_audited(&self, project: Option<&ProjectName>, job: Option<&JobId>) -> Result<bool> {
        let first = Paging { limit: Some(1), ..Paging::default() };
        Ok(!self.store.audit(project, job, &first).await?.items.is_empty())
    }
}

/// By job: the files that its runs held back, and the records of its checkouts.
pub(super) fn local_files(data: &DataFolder) -> HashMap<JobId, Vec<PathBuf>> {
    let mut files: HashMap<_, Vec<_>> = HashMap::new();
    for path in [data.runs(), data.worktrees()].into_iter().flat_map(inside) {
        if let Some(job) = name(&path).split_once('-').and_then(|(job, _)| job.parse().ok()) {
            files.entry(job).or_default().push(path);
        }
    }
    files
}

/// What a killed process had not yet given its real name, or not yet removed.
fn drafts(data: &DataFolder) -> Vec<PathBuf> {
    let top = data.path();
    let below =
        |folder: &Path, further: &'static str| inside(folder).into_iter().map(move |it| it.join(further));
    // Each folder, with what marks a draft's name there.
    let mut places = vec![
        (top.into(), ".tmp"),
        (top.join("targets"), ".new-"),
        (data.runs(), ".live-"),
        (data.worktrees(), ".tmp"),
    ];
    places.extend(inside(data.artifacts()).into_iter().map(|shard| (shard, "#")));
    places.extend(below(&top.join("projects"), "remotes").map(|remotes| (remotes, ".new-")));
    for objects in below(&top.join("projects"), "mirrors").flat_map(|mirrors| below(&mirrors, "git/objects"))
    {
        places.extend([(objects.join("pack"), "tmp"), (objects, "tmp_")]);
    }
    let is_draft = |path: &Path, mark| match mark {
        "#" | "tmp" => name(path).contains(mark),
        _ => name(path).starts_with(mark),
    };
    let drafts =
        places.into_iter().flat_map(|(at, mark)| inside(at).into_iter().filter(move |it| is_draft(it, mark)));
    // A run may last for days, and holds a lock meanwhile.
    drafts.filter(|path| disk::age(path) >= days(1) && disk::seize(path).is_some()).collect()
}
