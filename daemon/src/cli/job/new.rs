//! `anteroom job new`, which for a new module also waits until it is made.

use anteroom_schema::{
    Folder, JobId, ProjectName, Result,
    api::{Job, NewJob, Project},
};
use clap::Args;

use crate::{
    cli::{
        build,
        output::{Output, note},
        project,
        scaffold::Options,
    },
    client::Client,
};

#[derive(Args)]
pub struct New {
    /// What the change is for
    requirement: String,
    /// The project [default: the one that you are in, or the only one]
    #[arg(long, value_name = "NAME")]
    project: Option<ProjectName>,
    /// The folder that the job may change, from the repository's top [default: the project's root]
    #[arg(long, value_name = "DIR")]
    scope: Option<Folder>,
    /// The module that the job may change
    #[arg(long, value_name = "NAME", conflicts_with = "scope")]
    module: Option<String>,
    /// Make the module first, from this one of the config's `modules.templates`
    #[arg(long, value_name = "NAME", requires = "module")]
    template: Option<String>,
    #[command(flatten)]
    options: Options,
    /// Start from the branch that this job landed on as a pull request, and land there
    #[arg(long, value_name = "JOB")]
    follow_up: Option<JobId>,
}

impl New {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        let Self { requirement, project, scope, module, template, options, follow_up } = self;
        let route = format!("/projects/{}", project::meant(client, project, follow_up.as_ref()).await?);
        let mut new = NewJob { requirement, scope, module, scaffold: None, follow_up };
        if let Some(template) = template {
            let listed = client.get::<Project>(&route).await?.config.modules.templates;
            new.scaffold = Some(options.wish(template, &listed));
        }
        let mut job: Job = client.post(&format!("{route}/jobs"), &new).await?;
        if let Some(scaffold) = &job.scaffold {
            build::wait_to_pass(client, &scaffold.build_id, "Making the module").await?;
            job = client.get(&format!("/jobs/{}", job.id)).await?;
        }
        for file in job.scaffold.iter().flat_map(|scaffold| &scaffold.left_out) {
            note(format_args!("left out: {}: {}", file.path, file.reason));
        }
        output.data(&job, |job| job.id.to_string());
        Ok(())
    }
}
