//! Releases: a landed commit, built afresh, kept for good, and shown at an address of its own.
//! Their rows change under the lock that builds without a job share.

mod source;

use std::sync::LazyLock;

use anteroom_schema::{
    Code, Error, ProjectName, Result,
    access::{Caller, Operation, Role},
    api::{AuditEvent, Link, NewRelease, Page, Paging, Release, ReleaseStatus},
    build::{BuildKind, BuildStatus},
};
use axum::body::Body;

use super::{
    Coordinator,
    access::audit,
    locks::Locks,
    not_found, now,
    projects::check_sees,
    transition::{Writes, new_build},
    unguessable,
};
use crate::store::{BuildRow, Published, ReleaseOrigin, ReleaseRow};

/// Held while a release is asked for, which may cost a whole mirror. It is taken before any other lock.
static ASKING: LazyLock<Locks<ProjectName>> = LazyLock::new(Locks::default);

impl Coordinator {
    pub async fn create_release(
        &self,
        caller: &Caller,
        name: &ProjectName,
        new: NewRelease,
    ) -> Result<Release> {
        check_sees(caller, name)?;
        if new.public {
            caller.may(Operation::SetReleaseVisibility)?;
        }
        let _turn = ASKING.exclusive(name.clone()).await;
        self.next_release(name).await?;
        let _keeps_mirror = self.upkeep.releasing.read().await;
        self.check_build_quotas(name).await?;
        let (snapshot, commit) = self.to_release(caller, name, new.job_id.as_ref()).await?;

        let _keeps_project = (self.project_locks.shared(name.clone()).await, self.rules(name).await?);
        let _lock = self.job_locks.exclusive(None).await;
        let number = self.next_release(name).await?;
        let mut writes = Writes::default();
        let release = ReleaseRow {
            project: name.clone(),
            number,
            commit,
            job: new.job_id,
            build: writes.save_build(new_build(name, None, snapshot, BuildKind::Release)).id,
            outcome: None,
            public: new.public,
            created_by: caller.name.clone(),
            created_at: now(),
        };
        writes.push(release.save());
        self.commit_release(caller, Operation::CreateRelease, release, writes).await
    }

    /// Publishes the release that `build` was for and makes it the active one, or records why not.
    pub(super) async fn release_built(&self, build: &BuildRow, writes: &mut Writes) -> Result<()> {
        let will_be_retried = build.status == BuildStatus::Expired && !build.retry;
        let waiting =
            self.store.latest_release(&build.project).await?.filter(|release| release.outcome.is_none());
        let Some(release) = waiting.filter(|_| !will_be_retried) else { return Ok(()) };
        let outcome = match build.artifact.clone().filter(|_| build.status == BuildStatus::Succeeded) {
            Some(artifact) => {
                self.activate(&release, writes).await?;
                Ok(Published { label: build.label.clone(), artifact, toolchain: build.toolchain.clone() })
            }
            None => Err(build.error_summary.clone().unwrap_or(format!("Its build was {}.", build.status))),
        };
        writes.push(event(
            None,
            if outcome.is_ok() { "release_published" } else { "release_failed" },
            &release,
        ));
        writes.push(ReleaseRow { build: build.id.clone(), outcome: Some(outcome), ..release }.save());
        Ok(())
    }

    pub async fn activate_release(
        &self,
        caller: &Caller,
        name: &ProjectName,
        number: u32,
    ) -> Result<Release> {
        let _lock = self.job_locks.exclusive(None).await;
        let (release, mut writes) = (self.release(caller, name, number).await?, Writes::default());
        published(&release)?;
        self.activate(&release, &mut writes).await?;
        self.commit_release(caller, Operation::ActivateRelease, release, writes).await
    }

    pub async fn set_release_visibility(
        &self,
        caller: &Caller,
        name: &ProjectName,
        number: u32,
        public: bool,
    ) -> Result<Release> {
        let _lock = self.job_locks.exclusive(None).await;
        let (release, mut writes) =
            (ReleaseRow { public, ..self.release(caller, name, number).await? }, Writes::default());
        writes.push(release.save());
        writes.moves_previews = true;
        self.commit_release(caller, Operation::SetReleaseVisibility, release, writes).await
    }

    pub async fn get_release(&self, caller: &Caller, name: &ProjectName, number: u32) -> Result<Release> {
        let release = self.release(caller, name, number).await?;
        Ok(self.show_release(caller, self.store.release_origin(name).await?.as_ref(), release))
    }

    pub async fn list_releases(
        &self,
        caller: &Caller,
        name: &ProjectName,
        paging: &Paging,
    ) -> Result<Page<Release>> {
        self.get_project(caller, name).await?;
        let releases = self.store.releases(name, paging).await?;
        let origin = self.store.release_origin(name).await?;
        Ok(releases.map(|release| self.show_release(caller, origin.as_ref(), release)))
    }

    pub async fn get_release_link(
        &self,
        caller: &Caller,
        name: &ProjectName,
        number: u32,
        follow: bool,
    ) -> Result<Link> {
        let release = self.release(caller, name, number).await?;
        let own = published(&release)?.label.clone();
        let origin = self.store.release_origin(name).await?.filter(|_| follow);
        self.link(caller, name, &origin.map_or(own, |origin| origin.label)).await
    }

    pub async fn download_release(&self, caller: &Caller, name: &ProjectName, number: u32) -> Result<Body> {
        let release = self.release(caller, name, number).await?;
        let artifact = self.artifacts.index(&published(&release)?.artifact).await?;
        if artifact.files.is_empty() {
            let detail = format!("release {number} has no files of its own: a server runs from its commit");
            return Err(Error::new(
                Code::Unsupported,
                detail,
                format!("Use `git archive {}`.", release.commit),
            ));
        }
        Ok(self.artifacts.tar(&artifact, release.created_at))
    }

    /// One builds at a time, so the release that was asked for last is the one that ends up active.
    async fn next_release(&self, name: &ProjectName) -> Result<u32> {
        match self.store.latest_release(name).await? {
            Some(ReleaseRow { outcome: None, number, build, .. }) => {
                let hint = format!("Wait for it, or have an admin cancel build {build}.");
                Err(Error::new(Code::BuildsPending, format!("release {number} is still building"), hint))
            }
            latest => Ok(latest.map_or(1, |latest| latest.number + 1)),
        }
    }

    async fn activate(&self, release: &ReleaseRow, writes: &mut Writes) -> Result<()> {
        let label = self
            .store
            .release_origin(&release.project)
            .await?
            .map_or_else(unguessable, |origin| origin.label);
        writes.push(ReleaseOrigin { project: release.project.clone(), label, active: release.number }.save());
        writes.moves_previews = true;
        Ok(())
    }

    async fn commit_release(
        &self,
        caller: &Caller,
        operation: Operation,
        release: ReleaseRow,
        mut writes: Writes,
    ) -> Result<Release> {
        writes.push(event(Some(caller), operation, &release));
        self.commit_writes(writes, None).await?;
        self.get_release(caller, &release.project, release.number).await
    }

    async fn release(&self, caller: &Caller, name: &ProjectName, number: u32) -> Result<ReleaseRow> {
        check_sees(caller, name)?;
        self.store.release(name, number).await?.ok_or_else(|| not_found("release", number))
    }

    fn show_release(&self, caller: &Caller, origin: Option<&ReleaseOrigin>, release: ReleaseRow) -> Release {
        let origin = origin.filter(|origin| origin.active == release.number);
        let (status, published, error_summary) = match release.outcome {
            None => (ReleaseStatus::Building, None, None),
            Some(Ok(published)) => (ReleaseStatus::Published, Some(published), None),
            Some(Err(summary)) if caller.role == Role::Admin => (ReleaseStatus::Failed, None, Some(summary)),
            Some(Err(_)) => {
                (ReleaseStatus::Failed, None, Some("Its build did not pass. An admin can see why.".into()))
            }
        };
        Release {
            project: release.project,
            number: release.number,
            status,
            commit: release.commit,
            job_id: release.job,
            build_id: release.build,
            url: published.as_ref().map(|published| self.origins.preview_url(&published.label)),
            artifact_digest: published.as_ref().map(|published| published.artifact.clone()),
            toolchain: published.and_then(|published| published.toolchain),
            error_summary,
            active: origin.is_some(),
            public: release.public,
            project_url: origin.map(|origin| self.origins.preview_url(&origin.label)),
            created_by: release.created_by,
            created_at: release.created_at,
        }
    }
}

fn published(release: &ReleaseRow) -> Result<&Published> {
    let (code, state, hint) = match &release.outcome {
        Some(Ok(published)) => return Ok(published),
        Some(Err(_)) => {
            (Code::BuildsFailed, "failed to build", "Choose another from `anteroom release list`.")
        }
        None => (Code::BuildsPending, "is still building", "Wait for it."),
    };
    Err(Error::new(code, format!("release {} {state}", release.number), hint))
}

fn event(actor: Option<&Caller>, action: impl ToString, release: &ReleaseRow) -> AuditEvent {
    let visibility = if release.public { "public" } else { "private" };
    let detail = format!("release {} of {:.12}, {visibility}", release.number, release.commit);
    AuditEvent { project: Some(release.project.clone()), ..audit::event(actor, action, detail) }
}
