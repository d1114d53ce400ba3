//! An owner's model tokens, builds and live servers: counting them, and refusing more.

use anteroom_schema::{
    Code, Error, ProjectName, Result, Timestamp,
    access::Caller,
    api::{Meter, OwnerUsage, Quotas},
    build::BuildKind,
};
use tokio::sync::Mutex;

use super::Account;
use crate::{
    coordinator::{Coordinator, now},
    store::{BuildRow, Spent},
};

/// The start of a period and what was spent in it, read from the database once a period.
pub(super) type Tally = Mutex<Option<(Timestamp, Spent)>>;

pub(super) const ASK_FOR_MORE: &str = "ask the operator to raise the quota.";

impl Coordinator {
    pub async fn get_usage(&self, caller: &Caller, project: &ProjectName) -> Result<OwnerUsage> {
        self.get_project(caller, project).await?;
        let account = self.owners.of(project).ok_or_else(|| {
            let hint = "Usage is counted for an owner: make one with `anteroom login --end-user`.";
            Error::new(Code::NotFound, format!("the project {project} has no owner"), hint)
        })?;
        let (since, spent) = self.current(&account, &mut *account.tally.lock().await).await?;
        let (quotas, meter) = (self.quotas(&account), |used, quota| Meter { used, quota });
        Ok(OwnerUsage {
            since,
            resets_at: self.settings.quota_period.around(since).end,
            model_tokens: meter(amount(spent.model_tokens), quotas.model_tokens),
            builds: meter(amount(spent.builds), quotas.builds),
            disk_bytes: meter(self.disk_used(&account, 0).await?, quotas.disk_bytes),
            live_servers: meter(self.servers.live_in(project), quotas.live_servers),
            owner: (*account.owner).clone(),
        })
    }

    /// Spends `tokens`, unless none are left. The last request of a period may go past the quota.
    pub(in crate::coordinator) async fn take_model_tokens(
        &self,
        project: &ProjectName,
        tokens: i64,
    ) -> Result<()> {
        self.spend(project, Spent { model_tokens: tokens, builds: 0 }, |quotas, spent| {
            self.check_count(
                "model tokens",
                "Edit the files by hand, wait",
                quotas.model_tokens,
                spent.model_tokens,
            )
        })
        .await
    }

    /// Puts right what `take_model_tokens` was told, by a `difference` of either sign.
    pub(in crate::coordinator) async fn correct_model_tokens(
        &self,
        project: &ProjectName,
        difference: i64,
    ) -> Result<()> {
        self.spend(project, Spent { model_tokens: difference, builds: 0 }, |_, _| Ok(())).await
    }

    /// For a build that someone asks for by name. It is counted when it starts, as any other is.
    pub(in crate::coordinator) async fn check_build_quotas(&self, project: &ProjectName) -> Result<()> {
        self.take_builds(project, 0).await?;
        self.check_disk(project).await
    }

    /// Counts a build that is about to start. A retry and the operator's build of the base are free.
    pub(in crate::coordinator) async fn count_build(&self, build: &BuildRow) -> Result<()> {
        let free = build.retry || (build.job.is_none() && build.kind != BuildKind::Release);
        if free {
            return Ok(());
        }
        match self.check_disk_saying(&build.project, "Your changes are kept").await {
            // Every owner's builds wait in this queue, and one project that cannot be measured must not stop it.
            Err(error) if error.code != Code::QuotaExceeded => {
                tracing::warn!(project = %build.project, error = error.detail, "could not measure a project");
            }
            checked => checked?,
        }
        self.take_builds(&build.project, 1).await
    }

    pub(in crate::coordinator) fn server_quota(&self, project: &ProjectName) -> Option<u64> {
        self.quotas(&self.owners.of(project)?).live_servers
    }

    /// Past any other quota, a new server takes the place of one of the owner's own.
    pub(in crate::coordinator) fn check_server_quota(&self, project: &ProjectName) -> Result<()> {
        if self.server_quota(project) != Some(0) {
            return Ok(());
        }
        let hint = format!("Use a preview that needs no server, or {ASK_FOR_MORE}");
        Err(Error::new(Code::QuotaExceeded, "the owner's quota of live servers is 0", hint))
    }

    pub(super) fn keep_to_server_quota(&self, project: &ProjectName) {
        self.server_quota(project).inspect(|quota| self.servers.keep_only(project, *quota));
    }

    pub(super) fn quotas(&self, account: &Account) -> Quotas {
        account.owner.quotas.or(self.settings.quotas)
    }

    async fn take_builds(&self, project: &ProjectName, builds: i64) -> Result<()> {
        self.spend(project, Spent { model_tokens: 0, builds }, |quotas, spent| {
            self.check_count("builds", "Your changes are kept. Wait", quotas.builds, spent.builds)
        })
        .await
    }

    async fn spend(
        &self,
        project: &ProjectName,
        more: Spent,
        check: impl FnOnce(Quotas, Spent) -> Result<()>,
    ) -> Result<()> {
        let Some(account) = self.owners.of(project) else { return Ok(()) };
        let mut tally = account.tally.lock().await;
        let (since, spent) = self.current(&account, &mut tally).await?;
        check(self.quotas(&account), spent)?;
        if (more.model_tokens, more.builds) != (0, 0) {
            // If the commit fails or is cut off, only the database knows the count.
            *tally = None;
            self.store.commit([more.add_to(&account.owner.id, since)]).await?;
            let (model_tokens, builds) = (spent.model_tokens + more.model_tokens, spent.builds + more.builds);
            *tally = Some((since, Spent { model_tokens, builds }));
        }
        Ok(())
    }

    async fn current(
        &self,
        account: &Account,
        tally: &mut Option<(Timestamp, Spent)>,
    ) -> Result<(Timestamp, Spent)> {
        let since = self.settings.quota_period.around(now()).start;
        match tally.filter(|(known, _)| *known == since) {
            Some(current) => Ok(current),
            None => Ok(*tally.insert((since, self.store.spent(&account.owner.id, since).await?))),
        }
    }

    fn check_count(&self, what: &str, advice: &str, quota: Option<u64>, used: i64) -> Result<()> {
        let Some(quota) = quota.filter(|quota| amount(used) >= *quota) else { return Ok(()) };
        let period = self.settings.quota_period;
        let detail = format!("the owner's quota of {what} is used up: {used} of {quota} for the {period}");
        let hint =
            format!("{advice} until {:.10} (UTC), or {ASK_FOR_MORE}", period.around(now()).end.to_string());
        Err(Error::new(Code::QuotaExceeded, detail, hint))
    }
}

/// A correction that arrives in a new period can leave a count below zero.
fn amount(count: i64) -> u64 {
    count.try_into().unwrap_or(0)
}
