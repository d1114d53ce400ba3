//! Following builds from the terminal.

use std::pin::pin;

use anteroom_schema::{
    BuildId, Code, Error, Result,
    api::{Build, Job},
    build::{BuildKind, BuildStatus},
};
use futures_util::TryStreamExt;

use super::output::{Output, printable, with_progress, write_stdout};
use crate::client::Client;

/// The newest build of each kind for the job's head, the preview first.
pub async fn of_head(client: &Client, job: &Job) -> Result<Vec<Build>> {
    let Some(head) = &job.snapshot_id else { return Ok(Vec::new()) };
    let mut builds: Vec<Build> = client.list(&format!("/jobs/{}/builds?snapshotId={head}", job.id)).await?;
    // These are about the next snapshot, not this one.
    builds.retain(|build| !matches!(build.kind, BuildKind::Dependencies | BuildKind::Scaffold));
    builds.sort_by_key(|build| build.kind);
    builds.dedup_by_key(|build| build.kind);
    Ok(builds)
}

pub async fn wait(client: &Client, id: &BuildId, title: &str) -> Result<Build> {
    let route = format!("/builds/{id}");
    let finished = async { client.events(id).await?.try_for_each(async |_| Ok(())).await };
    with_progress(title, async || client.get::<Build>(&route).await.ok()?.progress, finished).await?;
    client.get(&route).await
}

/// Waits for each of the head's builds, and fails unless all of them pass.
pub async fn wait_for_head(client: &Client, job: &Job) -> Result<()> {
    for build in of_head(client, job).await? {
        wait_to_pass(client, &build.id, &format!("Running the {} build", build.kind)).await?;
    }
    Ok(())
}

pub async fn wait_to_pass(client: &Client, id: &BuildId, title: &str) -> Result<()> {
    let build = wait(client, id, title).await?;
    if build.status == BuildStatus::Succeeded {
        return Ok(());
    }
    let detail = format!("the {} build did not pass: {}", build.kind, outcome(&build));
    let job = build.job_id.map_or("JOB".into(), |job| job.to_string());
    Err(Error::new(Code::BuildsFailed, detail, format!("Read `anteroom job logs {job} --build {id}`.")))
}

/// Prints the log as it comes, until the build ends.
pub async fn print_log(client: &Client, output: Output, id: &BuildId) -> Result<()> {
    let mut events = pin!(client.events(id).await?);
    while let Some(event) = events.try_next().await? {
        match &event.text {
            _ if output.json => output.data(&event, |_| String::new()),
            Some(text) => write_stdout(printable(text)),
            None => (),
        }
    }
    Ok(())
}

pub fn outcome(build: &Build) -> String {
    match (&build.error_summary, &build.progress) {
        (Some(summary), _) => format!("{}\n  {}", build.status, summary.replace('\n', "\n  ")),
        (None, Some(progress)) => format!("{}: {}", build.status, progress.step),
        (None, None) => build.status.to_string(),
    }
}
