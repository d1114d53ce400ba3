//! Grants: an author asks for one exact change that the policy refuses, and a reviewer decides before it is built.

use anteroom_gitops::{NewSnapshot, Note, Proposed};
use anteroom_schema::{
    Code, Error, GrantId, JobId, Result,
    access::{Caller, Operation},
    api::{Decision, Grant, GrantStatus, NewGrant, Page, Paging, PatchOperation},
    exception::{Exception, Exceptions, Origin},
    stage::Event,
};

use crate::{
    coordinator::{
        Coordinator, blocking, check_prose, given,
        jobs::dependencies::{asks_for_packages, split},
        not_found, now,
        projects::project::Project,
        random,
        transition::Transition,
    },
    store::{GrantRow, JobRow, Resolution},
};

const PENDING_LIMIT: usize = 20;

impl Coordinator {
    pub async fn request_grant(&self, caller: &Caller, job: &JobId, new: NewGrant) -> Result<Grant> {
        let mut transition = self.hold(job, Some(caller)).await?;
        transition.job.stage.after(Event::Snapshot)?;
        self.check_disk(&transition.job.project).await?;
        let project = self.project_of(&transition.job).await?;
        let grant = self.add_grant(&mut transition, &project, new).await?;
        self.commit(&mut transition).await?;
        Ok(grant)
    }

    /// The operations that do to the head what a diff does.
    pub async fn operations_of(
        &self,
        caller: &Caller,
        job: &JobId,
        diff: Vec<u8>,
    ) -> Result<Vec<PatchOperation>> {
        let job = self.current_job(caller, job).await?;
        let ((_, head), rules) =
            (self.open_snapshot(caller, &job, None).await?, self.rules(&job.project).await?);
        blocking(move || head.operations_of(&rules.policy, &diff)).await
    }

    pub async fn decide_grant(&self, caller: &Caller, id: &GrantId, decision: Decision) -> Result<Grant> {
        caller.may(Operation::DecideGrant)?;
        let job = self.visible_grant(caller, id).await?.grant.job_id;
        let mut transition = self.hold(&job, Some(caller)).await?;
        let mut row = self.visible_grant(caller, id).await?;
        if row.grant.status != GrantStatus::Pending {
            let detail = format!("the grant is {} already", row.grant.status);
            return Err(Error::new(Code::WrongStage, detail, "The author can ask for a new one."));
        }
        row.grant.note = given("note", decision.note)?;
        row.grant.decided_by = Some(caller.name.clone());
        row.grant.status = if decision.allow { GrantStatus::Allowed } else { GrantStatus::Denied };
        transition.note(format!("grant_{}", row.grant.status), describe(&row.grant));
        if decision.allow {
            transition.unfreeze("to add a granted change")?;
            self.apply_grant(&mut transition, &mut row).await?;
        }
        transition.job.pending_grants.retain(|pending| pending != id);
        transition.writes.push(row.save());
        self.commit(&mut transition).await?;
        Ok(row.grant)
    }

    pub async fn get_grant(&self, caller: &Caller, id: &GrantId) -> Result<Grant> {
        Ok(self.visible_grant(caller, id).await?.grant)
    }

    pub async fn list_grants(&self, caller: &Caller, job: &JobId, paging: &Paging) -> Result<Page<Grant>> {
        let job = self.job(caller, job).await?;
        let only = self.visible_mirror(caller, &job).await?;
        self.store.grants(&job.id, only.as_ref(), paging).await
    }

    pub(in crate::coordinator) async fn add_grant(
        &self,
        transition: &mut Transition,
        project: &Project,
        new: NewGrant,
    ) -> Result<Grant> {
        check_allowed(project)?;
        check_prose("reason", &new.reason)?;
        check_waiting_size(&new.operations)?;
        if transition.job.pending_grants.len() >= PENDING_LIMIT {
            let detail = format!("the job has {PENDING_LIMIT} grants that wait for a reviewer");
            return Err(Error::new(Code::LimitReached, detail, "Wait for those to be decided."));
        }
        let (request, files) = split(new.operations.clone());
        let unlisted = match asks_for_packages(&new.operations) {
            true => self.check_request(&transition.job, project, &request).await?,
            false => Vec::new(),
        };
        let proposed = propose(project, &transition.job, files).await?;
        if proposed.needs.is_empty() && unlisted.is_empty() {
            return Err(Error::new(
                Code::InvalidRequest,
                "this change needs no grant",
                "Send it as a patch.",
            ));
        }
        let grant = Grant {
            id: random().into(),
            job_id: transition.job.id.clone(),
            status: GrantStatus::Pending,
            reason: new.reason,
            paths: proposed.needs.keys().cloned().collect(),
            packages: request.add,
            files: proposed.files,
            requested_by: transition.actor_name(),
            decided_by: None,
            note: None,
            snapshot_id: None,
            build_id: None,
            created_at: now(),
        };
        transition.note(Operation::RequestGrant, describe(&grant));
        transition.job.pending_grants.push(grant.id.clone());
        let row = GrantRow {
            grant,
            mirror: project.mirror_id.clone(),
            operations: new.operations,
            needs: proposed.needs,
        };
        transition.writes.push(row.save());
        Ok(row.grant)
    }

    pub(in crate::coordinator) async fn lapse_grants(&self, transition: &mut Transition) -> Result<()> {
        for id in std::mem::take(&mut transition.job.pending_grants) {
            if let Some(mut row) = self.store.grant(&id).await? {
                row.grant.status = GrantStatus::Lapsed;
                transition.writes.push(row.save());
            }
        }
        Ok(())
    }

    async fn apply_grant(&self, transition: &mut Transition, row: &mut GrantRow) -> Result<()> {
        let project = self.project_of(&transition.job).await?;
        check_allowed(&project)?;
        let (request, operations) = split(row.operations.clone());
        match propose(&project, &transition.job, operations.clone()).await {
            Ok(now) if now.needs == row.needs => (),
            Err(fault) if fault.is_fault() => return Err(fault),
            _ => {
                let detail = "the job has changed, and this is no longer the change that you were shown";
                return Err(Error::new(
                    Code::StaleSnapshot,
                    detail,
                    "Deny it, so that the author asks again.",
                ));
            }
        }
        let Grant { id, reason: summary, requested_by: author, .. } = row.grant.clone();
        let granted = |(path, change)| (path, Exception { change, origin: Origin::Grant(id.clone()) });
        let exceptions: Exceptions = row.needs.clone().into_iter().map(granted).collect();
        if asks_for_packages(&row.operations) {
            let unlisted = self.check_request(&transition.job, &project, &request).await?;
            let mut granted = request.add.clone();
            granted.retain(|name, _| unlisted.contains(name));
            let resolution = Resolution {
                request,
                granted,
                summary,
                author,
                operations,
                exceptions,
                ..Resolution::default()
            };
            row.grant.build_id = Some(self.resolve(transition, resolution)?);
            return Ok(());
        }
        let apply = move |project: &Project, job: &JobRow, note: Note<'_>| {
            let head = job.head()?;
            let snapshot = project
                .head(job)?
                .with_exceptions(head.exceptions.clone().into_iter().chain(exceptions).collect());
            let new = NewSnapshot {
                operations: &operations,
                summary: note.summary,
                author: &author,
                time: note.time,
            };
            Ok(head.followed_by(snapshot.patch(&project.policy, &job.scope, new)?))
        };
        let snapshot = transition.with_repository(&project, summary.clone(), apply).await?;
        row.grant.snapshot_id =
            Some(self.add_snapshots(transition, &project, vec![(snapshot, summary)]).await?.snapshot_id);
        Ok(())
    }

    async fn visible_grant(&self, caller: &Caller, id: &GrantId) -> Result<GrantRow> {
        let row = self.store.grant(id).await?.ok_or_else(|| not_found("grant", id))?;
        if self.sees(caller, &row.grant.job_id, &row.mirror).await? {
            Ok(row)
        } else {
            Err(not_found("grant", id))
        }
    }
}

/// A request that is only for packages has no operations.
async fn propose(project: &Project, job: &JobRow, operations: Vec<PatchOperation>) -> Result<Proposed> {
    if operations.is_empty() {
        return Ok(Proposed { needs: Default::default(), files: Vec::new() });
    }
    let (project, job) = (project.clone(), job.clone());
    blocking(move || project.head(&job)?.propose(&project.policy, &job.scope, &operations)).await
}

/// A change that waits is kept in the database, outside git.
pub(in crate::coordinator) fn check_waiting_size(operations: &[PatchOperation]) -> Result<()> {
    const LIMIT: usize = 8 << 20;
    if serde_json::to_vec(operations).is_ok_and(|json| json.len() <= LIMIT) {
        return Ok(());
    }
    let hint = "Send what needs no grant or package as a patch of its own.";
    Err(Error::new(Code::TooLarge, format!("a change that has to wait may have {LIMIT} bytes at most"), hint))
}

fn check_allowed(project: &Project) -> Result<()> {
    if project.row.config.review.grants {
        return Ok(());
    }
    let hint = "Ask the operator to make that change in the target.";
    Err(Error::new(Code::Unsupported, "this project has turned grants off (`review.grants`)", hint))
}

fn describe(grant: &Grant) -> String {
    let paths: Vec<_> =
        grant.paths.iter().map(ToString::to_string).chain(grant.packages.keys().cloned()).collect();
    format!("{} for {}: {}", grant.id, paths.join(", "), grant.reason)
}
