//! The way in for every operation: the role check before it, and the audit trail after it.

use std::sync::Arc;

use anteroom_proxy::CurrentRequest;
use anteroom_schema::{
    Code, Context, Error, JobId, ProjectName, Result,
    access::{Caller, Operation, Role},
    api::{AuditEvent, Page, Paging},
};

use crate::{
    coordinator::{Coordinator, monitoring, now},
    store,
};

/// What a call says that it is about.
#[derive(Clone)]
pub enum Subject {
    Job(JobId),
    Project(ProjectName),
}

impl Coordinator {
    /// Runs `work` if the caller's role allows `operation`. Work that `writes` runs to its end even when the
    /// caller hangs up, and its refusal is audited.
    pub fn perform<T: Send + 'static>(
        self: Arc<Self>,
        caller: Caller,
        operation: Operation,
        subject: Option<Subject>,
        writes: bool,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> impl Future<Output = Result<T>> + Send {
        let under_way = writes.then(|| (self.under_way.token(), self.store.lost().clone()));
        // Boxed at once: a transition's future is large, and each layer around it would hold a copy.
        let (tracker, work) = (self.work.clone(), Box::pin(work));
        let checked = async move {
            let error = match async {
                caller.may(operation)?;
                work.await
            }
            .await
            {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            monitoring::count_error(error.code);
            if error.code.http_status() >= 500 {
                tracing::error!(%operation, actor = caller.name, error = error.detail, "failed");
            }
            if writes || error.code == Code::Forbidden {
                self.audit_refusal(&caller, operation, subject, &error).await;
            }
            Err(without_host_paths(&caller, error))
        };
        async move {
            let Some((_under_way, lost)) = under_way else { return checked.await };
            let done = lost.run_until_cancelled(tracker.spawn(CurrentRequest::carry(checked))).await;
            done.ok_or_else(store::unknown_outcome)?.context("finish the operation")?
        }
    }

    pub async fn list_audit(
        &self,
        project: Option<&ProjectName>,
        paging: &Paging,
    ) -> Result<Page<AuditEvent>> {
        self.store.audit(project, None, paging).await
    }

    pub async fn list_job_audit(
        &self,
        caller: &Caller,
        job: &JobId,
        paging: &Paging,
    ) -> Result<Page<AuditEvent>> {
        let (seen, page) = (self.job(caller, job).await, self.store.audit(None, Some(job), paging).await?);
        // The trail outlives a job that a clean-up has removed.
        let outlives = caller.role == Role::Admin && (paging.cursor.is_some() || !page.items.is_empty());
        if outlives { Ok(page) } else { seen.map(|_| page) }
    }

    async fn audit_refusal(
        &self,
        caller: &Caller,
        operation: Operation,
        subject: Option<Subject>,
        error: &Error,
    ) {
        let violations = error.violations.iter().filter(|_| error.violations.len() > 1).take(20);
        let detail =
            violations.fold(error.detail.clone(), |detail, violation| format!("{detail}\n{violation}"));
        let mut event = AuditEvent { refusal: Some(error.code), ..event(Some(caller), operation, detail) };
        // A caller cannot write into the trail of a job or project that it does not see.
        event.project = caller.reach.sole().cloned();
        match subject {
            Some(Subject::Project(name)) if caller.sees_project(&name) => event.project = Some(name),
            Some(Subject::Job(id)) if let Ok(job) = self.job(caller, &id).await => {
                (event.project, event.job_id) = (Some(job.project), Some(job.id));
                event.snapshot_id = job.head.map(|head| head.snapshot.id);
            }
            _ => (),
        }
        tracing::info!(%operation, actor = caller.name, code = %error.code, "refused");
        if let Err(error) = self.store.commit([event.into()]).await {
            tracing::error!(error = error.detail, "could not audit a refusal");
        }
    }
}

/// With no actor, it is something that the daemon did by itself.
pub(in crate::coordinator) fn event(
    actor: Option<&Caller>,
    action: impl ToString,
    detail: impl Into<String>,
) -> AuditEvent {
    let mut detail = detail.into();
    detail.truncate(detail.floor_char_boundary(8 * 1024));
    AuditEvent {
        at: now(),
        actor: name(actor),
        token_id: actor.map(|caller| caller.token_id.clone()),
        action: action.to_string(),
        project: None,
        job_id: None,
        snapshot_id: None,
        stage: None,
        refusal: None,
        detail,
    }
}

pub(in crate::coordinator) fn name(actor: Option<&Caller>) -> String {
    actor.map_or("anteroom".into(), |caller| caller.name.clone())
}

/// These errors describe the daemon's machine, which is no author's or owner's business.
fn without_host_paths(caller: &Caller, error: Error) -> Error {
    let detail = match error.code {
        _ if caller.role.includes(Role::Reviewer) => return error,
        Code::Internal => "the daemon failed",
        Code::StorageFull => "the daemon's disk is full",
        Code::InvalidRepository => "the project's target cannot be read",
        Code::Unavailable => "the project's target cannot be reached",
        Code::TargetBusy | Code::TargetDirty => "the target's checkout is in use, so nothing has landed",
        _ => return error,
    };
    Error::new(error.code, detail, "Tell the operator; `anteroom audit` and the daemon's log give the cause.")
}
