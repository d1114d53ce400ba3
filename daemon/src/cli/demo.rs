//! `anteroom demo`: the whole flow, through the same REST calls that anyone else would make.

use anteroom_runner::template;
use anteroom_schema::{
    Result,
    access::Role,
    api::{CreatedToken, Job, NewJob, NewProject, NewToken, Patched, Project},
};

use super::{
    Context, build,
    output::note,
    project::{self, DEFAULT_TEMPLATE},
    up::{Daemon, Running},
};
use crate::data::DataFolder;

pub(super) async fn run(daemon: Daemon, context: &Context) -> Result<()> {
    let prepare = async |daemon: &Running| {
        let project = new_project(daemon).await?;
        let job = propose_sample(daemon, &project).await?;
        if let Err(error) = build::wait_for_head(&daemon.client, &job).await {
            note(format_args!("warning: {error}"));
        }
        note(format_args!("\nAn author proposes: {}", job.requirement));
        note(format_args!("Review it at this link, and type `{}` to land it:\n", job.confirmation));
        context.output.data(&daemon.ready(Some(job.id)).await?, |ready| ready.login_url.clone());
        note(format_args!(
            "\nThen see `git -C {} log`. Ctrl-C stops the daemon.",
            project.repo.unwrap_or_default()
        ));
        Ok(())
    };
    daemon.serve(context, true, prepare).await
}

/// Each run gets a project of its own, as the sample may have landed in the last one.
async fn new_project(daemon: &Running) -> Result<Project> {
    let projects: Vec<Project> = daemon.client.list("/projects").await?;
    let name = project::free_name(&"demo".parse()?, |name| {
        projects.iter().any(|other| other.name == *name)
            || daemon.data.path().join(DataFolder::own_target(name)).exists()
    });
    project::add(&daemon.client, NewProject::of_template(name, DEFAULT_TEMPLATE.into())).await
}

async fn propose_sample(daemon: &Running, project: &Project) -> Result<Job> {
    let token = NewToken {
        role: Role::Author,
        project: Some(project.name.clone()),
        projects: None,
        name: Some("demo author".into()),
        job_id: None,
        expires_at: None,
    };
    let author = daemon.client.with_token(daemon.client.post::<CreatedToken>("/tokens", &token).await?.token);
    let sample = template::named(DEFAULT_TEMPLATE)?.sample();
    let new = NewJob { requirement: sample.requirement, ..NewJob::default() };
    let job: Job = author.post(&format!("/projects/{}/jobs", project.name), &new).await?;
    author.post::<Patched>(&format!("/jobs/{}/patches", job.id), &sample.patch).await?;
    author.act(&format!("/jobs/{}/request-approval", job.id)).await
}
