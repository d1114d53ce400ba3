//! Opening a job. That takes one row and no file, so a crash leaves no unknown folder.

use anteroom_gitops::Base;
use anteroom_schema::{
    Code, Error, Folder, JobId, ProjectName, Result,
    access::{Caller, Operation, Role},
    api::{Job, NewJob},
    module::{Module, NewScaffold, ScaffoldOrder},
    stage::{Event, Stage},
};

use crate::{
    coordinator::{
        Coordinator, blocking, check_prose, now,
        projects::{
            check_sees,
            mirrors::{Fetch, Tip},
            project::Project,
        },
        random,
        transition::Transition,
        unguessable,
    },
    store::{Commit, Head, JobRow, Scaffolding},
};

#[derive(Default)]
pub(in crate::coordinator) struct Opening {
    pub requirement: String,
    pub scope: Option<Folder>,
    pub module: Option<Module>,
    pub scaffold: Option<(NewScaffold, ScaffoldOrder)>,
    pub topic: Option<String>,
    pub reverts: Option<JobId>,
    /// Whether it comes with commits, without which it is to fail.
    pub is_pushed: bool,
}

impl Coordinator {
    pub async fn create_job(&self, caller: &Caller, name: &ProjectName, new: NewJob) -> Result<Job> {
        check_sees(caller, name)?;
        let branch = match &new.follow_up {
            Some(earlier) => Some(self.follow_up_branch(caller, name, earlier).await?),
            None => None,
        };
        let tip = self.follow_target(name, branch.as_deref(), Fetch::First).await?;
        super::modules::check_wish(&new)?;
        let mut opening = Opening { requirement: new.requirement, scope: new.scope, ..Opening::default() };
        if let Some(name) = new.module {
            let (project, base, wish) = (tip.project.clone(), tip.base.clone(), new.scaffold.clone());
            let (module, order) = blocking(move || project.module(&base, &name, wish.as_ref())).await?;
            (opening.scope, opening.module) = (Some(module.folder()), Some(module));
            opening.scaffold = new.scaffold.zip(order);
        }
        let transition = self.open_job(caller, &tip, &tip.base, opening).await?;
        Ok(self.show_against(Some(&Ok(tip.base.target.clone())), transition.release()))
    }

    /// Opens a job on `base`, one of the mirror's. A pushed one is `snapshotting` until the next commit.
    pub(in crate::coordinator) async fn open_job(
        &self,
        caller: &Caller,
        tip: &Tip,
        base: &Base,
        opening: Opening,
    ) -> Result<Transition> {
        if let Some(only) = &caller.only_job {
            let detail = format!("this token is for job {only} alone");
            return Err(Error::new(Code::Forbidden, detail, "Make your change in that job."));
        }
        let (project, is_pushed) = (&tip.project, opening.is_pushed);
        self.check_disk(&project.row.name).await?;
        let order = opening.scaffold.as_ref().map(|(_, order)| order.clone());
        let job = new_job(caller, project, opening)?;
        let (rules, scoped, snapshot) =
            (project.clone(), job.clone(), Commit::of_base(base, &project.mirror_id));
        let head = move || Ok(Head { fingerprint: rules.fingerprint(&scoped, &snapshot.base)?, snapshot });
        // That of the whole repository takes no read.
        let head = if job.scope == Folder::TOP { head()? } else { blocking(head).await? };

        let _counting = self.owner_locks.exclusive(job.owner.clone()).await;
        self.count_job(caller, project).await?;
        let lock = self.job_locks.exclusive(Some(job.id.clone())).await;
        let mut transition = Transition::new(job, Some(caller), lock);
        transition.note(Operation::CreateJob, transition.job.requirement.clone());
        if is_pushed {
            self.commit(&mut transition).await?;
        }
        transition.advance(head, "The base".into());
        match order {
            Some(order) => transition.queue_scaffold(order)?,
            None => transition.step(Event::Created, "")?,
        }
        if !is_pushed {
            self.commit(&mut transition).await?;
        }
        Ok(transition)
    }

    pub(in crate::coordinator) async fn abandon_creation(
        &self,
        transition: &mut Transition,
        cause: &str,
    ) -> Result<()> {
        transition.step(Event::CreationFailed, cause)?;
        transition.job.notice = Some(format!("The job has no snapshot, because {cause}. Start a new one."));
        self.commit(transition).await
    }

    /// Only a branch that Anteroom made can be followed, so an author cannot read any other.
    async fn follow_up_branch(&self, caller: &Caller, name: &ProjectName, id: &JobId) -> Result<String> {
        let earlier = self.job(caller, id).await?;
        let own_branch = self.rules(name).await?.row.branch.clone();
        let landed = earlier.landed.filter(|_| earlier.project == *name);
        let branch = landed.map(|landed| landed.branch.unwrap_or(earlier.branch));
        branch.filter(|branch| *branch != own_branch).ok_or_else(|| {
            let hint = "Name a job that landed by pull request, or leave `followUp` out.";
            Error::new(Code::InvalidRequest, format!("job {id} has not landed on a branch of its own"), hint)
        })
    }

    /// Refuses an author who has too many jobs open. The caller holds the owner's lock until the job is saved.
    async fn count_job(&self, caller: &Caller, project: &Project) -> Result<()> {
        if caller.role.includes(Role::Reviewer) {
            return Ok(());
        }
        let owner = &caller.token_id;
        let (limit, author) =
            (project.row.config.limits.open_jobs, (owner.clone(), project.row.name.clone()));
        let open = match self.most_open_jobs.get(&author).filter(|most| *most < limit) {
            Some(most) => most,
            None => self.store.count_open_jobs(&project.row.name, Some(owner)).await?,
        };
        if open >= limit {
            let detail =
                format!("this author has as many open jobs as `limits.open_jobs` allows, which is {limit}");
            return Err(Error::new(Code::LimitReached, detail, "Discard the jobs that you no longer need."));
        }
        self.most_open_jobs.insert(author, open + 1);
        Ok(())
    }
}

impl Project {
    /// The scope of a job that asks for `asked`.
    pub fn scope(&self, asked: Option<Folder>) -> Result<Folder> {
        let root = &self.row.root;
        match asked {
            Some(scope) if !root.covers(&scope) => Err(Error::new(
                Code::InvalidRequest,
                format!("the scope {scope:?} is outside the project"),
                format!("Give a folder below {root}/, from the repository's top, or leave `scope` out."),
            )),
            asked => Ok(asked.unwrap_or_else(|| root.clone())),
        }
    }
}

fn new_job(caller: &Caller, project: &Project, opening: Opening) -> Result<JobRow> {
    check_prose("requirement", &opening.requirement)?;
    let scope = project.scope(opening.scope)?;
    let confirmation = match scope.path().filter(|_| scope != project.row.root) {
        Some(folder) => format!("APPLY {}", folder.name()),
        None => format!("APPLY {}", project.row.name),
    };
    Ok(JobRow {
        id: random().into(),
        project: project.row.name.clone(),
        branch: project.mirror.target().branch().into(),
        owner: caller.token_id.clone(),
        owner_name: caller.name.clone(),
        requirement: opening.requirement,
        scope,
        module: opening.module,
        scaffold: opening.scaffold.map(|(wish, _)| Scaffolding {
            wish,
            build: None,
            files: Vec::new(),
            refused: Vec::new(),
            gone: Vec::new(),
        }),
        confirmation,
        topic: opening.topic,
        reverts: opening.reverts,
        stage: Stage::Snapshotting,
        head: None,
        label: unguessable(),
        active_build: None,
        violations: Vec::new(),
        conflicts: Vec::new(),
        packages: None,
        pending_grants: Vec::new(),
        comment_bytes: 0,
        keeps_snapshots: false,
        notice: None,
        approval: None,
        landing: None,
        landed: None,
        created_at: now(),
        updated_at: now(),
    })
}
