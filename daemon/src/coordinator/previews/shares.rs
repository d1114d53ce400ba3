//! Share links: a job's preview for someone with no login, until a set time.

use std::time::Duration;

use anteroom_schema::{
    Code, Error, JobId, Result, TokenId,
    access::{Caller, Operation},
    api::{CreatedShare, NewShare, Page, Share},
};

use crate::{
    coordinator::{Coordinator, not_found, now, random},
    store::ShareRow,
};

const DEFAULT_LIFE: Duration = Duration::from_hours(7 * 24);
/// They are listed in one page.
const MOST_IN_A_JOB: usize = 100;

impl Coordinator {
    pub async fn create_share(&self, caller: &Caller, job: &JobId, new: NewShare) -> Result<CreatedShare> {
        let expires_at = new.expires_at.unwrap_or(now() + DEFAULT_LIFE);
        if expires_at <= now() {
            let hint = "Give a later time, or leave it out.";
            return Err(Error::new(Code::InvalidRequest, "`expiresAt` is in the past", hint));
        }
        let job = self.job_to_preview(caller, job).await?;
        let label = self.preview_label(caller, &job, new.build_id.as_ref()).await?;

        let mut transition = self.hold(&job.id, Some(caller)).await?;
        let (live, ended): (Vec<_>, _) =
            self.store.shares(&job.id).await?.into_iter().partition(|row| self.is_live(row));
        if live.len() >= MOST_IN_A_JOB {
            let detail = format!("the job has {MOST_IN_A_JOB} share links already");
            return Err(Error::new(Code::LimitReached, detail, "Revoke one, or pass one on."));
        }
        ended.iter().for_each(|row| transition.writes.push(ShareRow::delete(&row.share.id)));
        let share = Share {
            id: random().into(),
            job_id: job.id,
            build_id: new.build_id,
            created_by: caller.name.clone(),
            created_at: now(),
            expires_at,
        };
        transition.writes.push(ShareRow { share: share.clone(), creator: caller.token_id.clone() }.save());
        transition.writes.moves_previews = true;
        transition.note(Operation::CreateShare, format!("{} until {expires_at}", share.id));
        self.commit(&mut transition).await?;
        Ok(CreatedShare { url: self.preview_links.link(&label, &share.id, expires_at).url, details: share })
    }

    /// Those that still open.
    pub async fn list_shares(&self, caller: &Caller, job: &JobId) -> Result<Page<Share>> {
        let job = self.job(caller, job).await?;
        let live = self
            .store
            .shares(&job.id)
            .await?
            .into_iter()
            .filter(|row| !job.stage.is_final() && self.is_live(row));
        Ok(Page { items: live.map(|row| row.share).collect(), next_cursor: None })
    }

    pub async fn revoke_share(&self, caller: &Caller, job: &JobId, id: &TokenId) -> Result<()> {
        let mut transition = self.lock_job(job, Some(caller)).await?;
        if !self.store.shares(job).await?.iter().any(|row| row.share.id == *id) {
            return Err(not_found("share link", id));
        }
        transition.writes.push(ShareRow::delete(id));
        transition.writes.moves_previews = true;
        transition.note(Operation::RevokeShare, id.as_str());
        self.commit(&mut transition).await
    }

    pub(super) fn is_live(&self, row: &ShareRow) -> bool {
        now() < row.share.expires_at && self.tokens.is_live(&row.creator)
    }
}
