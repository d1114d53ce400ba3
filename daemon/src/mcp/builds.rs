//! The tools that wait for builds, and say what a model needs to know of them.

use std::time::Duration;

use anteroom_schema::{
    BuildId, Code, Error, Result,
    api::{Build, Job, NewBuild},
    build::BuildStatus,
};
use serde_json::{Value, json};

use super::{bounds::tail, call::Call, tools};

/// Clients commonly give up on a call after a minute.
const PATIENCE: Duration = Duration::from_secs(50);

impl Call {
    /// Answers with the build that says most: a failed one, else an unfinished one, else the preview.
    pub(super) async fn build(&self, asked: tools::Build) -> Result<Value> {
        let (daemon, me, id) = (&self.coordinator, &self.author, self.job()?);
        let mut builds = daemon.head_builds(me, id).await?;
        let has_verdict =
            |build: &Build| !matches!(build.status, BuildStatus::Cancelled | BuildStatus::Expired);
        if builds.is_empty() || !builds.iter().all(has_verdict) {
            daemon.build(me, id, NewBuild::default()).await?;
            builds = daemon.head_builds(me, id).await?;
        }
        if asked.wait != Some(false) {
            self.wait(builds.iter().map(|build| &build.id).collect::<Vec<_>>()).await?;
            builds = daemon.head_builds(me, id).await?;
        }
        let telling = builds.iter().min_by_key(|build| {
            (build.status != BuildStatus::Failed, build.status == BuildStatus::Succeeded)
        });
        let moved =
            || Error::new(Code::StaleSnapshot, "the job got a new snapshot meanwhile", "Call build again.");
        let mut answer = self.with_log(telling.cloned().ok_or_else(moved)?).await?;
        answer["builds"] = json!(builds);
        Ok(answer)
    }

    pub(super) async fn once_scaffolded(&self, job: Job) -> Result<Value> {
        let Some(scaffold) = &job.scaffold else { return Ok(json!(job)) };
        self.wait([&scaffold.build_id]).await?;
        Ok(json!(self.coordinator.get_job(&self.author, &job.id).await?))
    }

    pub(super) async fn wait(
        &self,
        builds: impl IntoIterator<Item = &BuildId, IntoIter: Send>,
    ) -> Result<()> {
        self.room.leave();
        let builds = builds.into_iter();
        let all = async {
            for build in builds {
                self.coordinator.finished_build(&self.author, build).await?;
            }
            Ok(())
        };
        tokio::time::timeout(PATIENCE, all).await.unwrap_or(Ok(()))
    }

    pub(super) async fn with_log(&self, build: Build) -> Result<Value> {
        const TAIL: usize = 4096;
        let (mut text, mut cursor) = (String::new(), None::<String>);
        loop {
            let stretch = self.coordinator.get_build_log(&self.author, &build.id, cursor.as_deref()).await?;
            text = tail(&(text + &stretch.text), TAIL).into();
            if stretch.complete || stretch.text.is_empty() {
                break;
            }
            cursor = Some(stretch.cursor);
        }
        let mut answer = json!(build);
        answer["logTail"] = text.into();
        Ok(answer)
    }
}
