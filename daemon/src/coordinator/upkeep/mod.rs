//! Clean-up. A plan says what goes, which is all that a dry run does. Rows go before the files that they name, so
//! a crash in between leaves only files that the next clean-up finds.

mod leftovers;
mod memory;
mod migration;
mod pins;
mod plan;
mod removal;
mod tally;

use std::{sync::Arc, time::Duration};

use anteroom_schema::{Code, Error, Result, access::Caller, api::CleanUp, retention::days};
use tokio::{
    sync::{Mutex, OnceCell, RwLock},
    time::{Instant, sleep},
};

pub(super) use self::migration::migrate_jobs;
use super::{Coordinator, random};
use crate::{artifacts::Artifacts, store::Store};

/// A daemon that is never left running for an hour must get its turn too.
const FIRST_PAUSE: Duration = Duration::from_mins(5);

pub(super) struct Upkeep {
    /// Held for a whole clean-up.
    running: Mutex<()>,
    /// Shared from when a release picks its mirror until its build rests on it. Taken before a project's lock.
    pub releasing: RwLock<()>,
    pins: Mutex<pins::Pins>,
    /// Tells this database's mark in the artifact store from any other's.
    owner: String,
    marked_as_owner: OnceCell<()>,
}

impl Upkeep {
    pub async fn open(store: &Store) -> Result<Self> {
        let owner = Artifacts::owner(&store.key(Artifacts::OWNER_KEY, random()).await?);
        let (running, releasing, pins, marked_as_owner) = Default::default();
        Ok(Self { running, releasing, pins, owner, marked_as_owner })
    }
}

impl Coordinator {
    pub async fn clean_up(&self, actor: Option<&Caller>, dry_run: bool) -> Result<CleanUp> {
        let _running = self.upkeep.running.lock().await;
        let _no_backup = if dry_run { None } else { Some(self.data.may_remove()?) };
        self.upkeep.pins.lock().await.forget_ended();
        let plan = self.plan_clean_up().await?;
        let mut report = CleanUp { dry_run, ..plan.report.clone() };
        if report.used_bytes > report.budget_bytes {
            report.warnings.push(
                "The data folder is past `retention.disk_bytes`, and what is left is open jobs, releases, live \
                 mirrors and the audit trail. Discard jobs, remove projects, or raise the budget."
                    .into(),
            );
        }
        if dry_run {
            return Ok(report);
        }
        // Removing rows takes room too.
        self.data.give_up_reserve();
        let removed = self.carry_out(actor, plan).await;
        self.data.set_reserve_aside();
        removed?;
        report.warnings.extend(self.pack_mirrors().await?);
        Ok(report)
    }

    /// With no commit since the last clean-up, only time has passed, and once a day is enough for that.
    pub(super) async fn keep_clean(self: Arc<Self>) {
        let every = Duration::from_secs(self.settings.retention.every_seconds.get().into());
        let (mut pause, mut last) = (every.min(FIRST_PAUSE), None::<(i64, Instant)>);
        while self.stop.run_until_cancelled(sleep(std::mem::replace(&mut pause, every))).await.is_some() {
            let seq = self.store.last_seq().await;
            if last.is_some_and(|(then, at)| then == seq && at.elapsed() < days(1)) {
                continue;
            }
            match self.clean_up(None, false).await {
                Ok(report) => {
                    last = Some((seq, Instant::now()));
                    report.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                    for group in report.removed {
                        tracing::info!(kind = %group.kind, group.count, group.bytes, "cleaned up");
                    }
                }
                Err(error) => tracing::warn!(error = error.detail, "the clean-up did not finish"),
            }
        }
    }

    /// Between any two removals is a good place to stop.
    fn check_not_stopping(&self) -> Result<()> {
        match self.stop.is_cancelled() {
            true => Err(Error::new(
                Code::Unavailable,
                "the daemon is stopping",
                "Clean up again once it is back.",
            )),
            false => Ok(()),
        }
    }
}
