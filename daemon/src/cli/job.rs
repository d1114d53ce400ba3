//! `anteroom job`.

use std::{io::IsTerminal, path::PathBuf};

use anteroom_schema::{
    BuildId, Code, Context as _, Error, Folder, JobId, ObjectId, ProjectName, RepoPath, Result,
    api::{Build, Diff, Encoding, FileContent, Job, Link, NewJob, NewPreviewLink, Patch, Patched, Project},
    stage::Stage,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::{Args, Subcommand};
use console::Style;

use super::{
    Context, build, diff,
    output::{fields, note, table, write_stdout},
    read_input,
};
use crate::{client::Client, parse};

#[derive(Subcommand)]
pub enum Command {
    /// Open a job and print its id
    New {
        /// What the change is for
        requirement: String,
        /// The project [default: the only one]
        #[arg(long, value_name = "NAME")]
        project: Option<ProjectName>,
        /// The folder that the job may change, from the repository's top [default: the project's root]
        #[arg(long, value_name = "DIR")]
        scope: Option<Folder>,
    },
    /// List jobs, newest first
    List {
        /// Only this project's
        #[arg(long, value_name = "NAME")]
        project: Option<ProjectName>,
    },
    /// Show a job and its head's builds
    Show(Which),
    /// Print a file of the job's head
    Read {
        #[command(flatten)]
        which: Which,
        /// From the repository's top
        path: RepoPath,
    },
    /// Apply a JSON patch and print the new snapshot's id
    Patch {
        #[command(flatten)]
        which: Which,
        /// The patch, as REST takes it; `-` is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// Wait for the snapshot's builds, and fail unless they pass
        #[arg(long)]
        wait: bool,
    },
    /// Show the job's change; in a pipe or a file, as a patch that `git apply` takes
    Diff(Which),
    /// Build the head again, and fail unless its builds pass
    Build(Which),
    /// Print the logs of the head's builds, following them to their end
    Logs {
        #[command(flatten)]
        which: Which,
        /// Only this build's
        #[arg(long, value_name = "ID")]
        build: Option<BuildId>,
    },
    /// Print a link to the job's preview
    Preview {
        #[command(flatten)]
        which: Which,
        /// Link to this build's preview, in place of the latest good one
        #[arg(long, value_name = "ID")]
        build: Option<BuildId>,
    },
    /// Request approval, which freezes the job, and print its review link
    Submit(Which),
    /// Unfreeze a job that awaits approval
    Withdraw(Which),
    /// End a job without landing it
    Discard(Which),
}

#[derive(Args)]
pub struct Which {
    /// The job's id
    job: JobId,
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        let stage = |job: &Job| job.stage.to_string();
        match self {
            Self::New { requirement, project, scope } => {
                let route = format!("/projects/{}/jobs", given_or_only(&client, project).await?);
                output.data(&client.post(&route, &NewJob { requirement, scope }).await?, |job: &Job| {
                    job.id.to_string()
                });
            }
            Self::List { project } => {
                let route = project.map_or("/jobs".into(), |project| format!("/projects/{project}/jobs"));
                output.data(&client.list::<Job>(&route).await?, |jobs| {
                    table(jobs.iter().map(|job| {
                        let title = job.requirement.lines().next().unwrap_or_default().into();
                        [job.id.to_string(), job.project.to_string(), stage(job), job.owner.clone(), title]
                    }))
                });
            }
            Self::Show(which) => {
                let job = which.get(&client).await?;
                let builds = build::of_head(&client, &job).await?;
                output.data(&job, |job| describe(job, &builds));
            }
            Self::Read { which, path } => {
                let file: FileContent =
                    client.get(&which.route(&format!("/files/{}", diff::in_url(path)))).await?;
                match file.encoding {
                    _ if output.json => output.data(&file, |_| String::new()),
                    Encoding::Utf8 => output.bytes(file.content.as_bytes()),
                    Encoding::Base64 => {
                        output.bytes(&BASE64_STANDARD.decode(&file.content).context("decode the file")?)
                    }
                }
            }
            Self::Patch { which, file, wait } => {
                let patch: Patch = parse::json("the patch", &read_input(&file)?)?;
                let patched: Patched = client.post(&which.route("/patches"), &patch).await?;
                output.data(&patched, |patched| patched.snapshot_id.to_string());
                if wait {
                    let job = which.get(&client).await?;
                    if job.stage == Stage::Failed {
                        return Err(Error::invalid_snapshot(job.violations));
                    }
                    build::wait_for_head(&client, &job).await?;
                }
            }
            Self::Diff(which) if output.json => {
                output.data(&client.get::<Diff>(&which.route("/diff")).await?, |_| String::new())
            }
            Self::Diff(which) if std::io::stdout().is_terminal() => {
                let job = which.get(&client).await?;
                write_stdout(diff::render(&client, &job.id, head(&job)?, Style::new()).await?);
            }
            Self::Diff(which) => output.bytes(&client.get_patch(&which.route("/diff")).await?),
            Self::Build(which) => {
                output
                    .data(&client.act(&which.route("/builds")).await?, |build: &Build| build.id.to_string());
                build::wait_for_head(&client, &which.get(&client).await?).await?;
            }
            Self::Logs { build: Some(id), .. } => build::print_log(&client, output, &id).await?,
            Self::Logs { which, build: None } => {
                let builds = build::of_head(&client, &which.get(&client).await?).await?;
                if builds.is_empty() {
                    note("The job's head has no builds.");
                }
                for build in builds {
                    note(format_args!("== {} build {}", build.kind, build.id));
                    build::print_log(&client, output, &build.id).await?;
                    note(format_args!(
                        "== {}",
                        build::outcome(&client.get(&format!("/builds/{}", build.id)).await?)
                    ));
                }
            }
            Self::Preview { which, build } => {
                let link = client.post(&which.route("/preview"), &NewPreviewLink { build_id: build }).await?;
                output.data(&link, |link: &Link| link.url.clone());
            }
            Self::Submit(which) => {
                output.data(&client.act(&which.route("/request-approval")).await?, |job: &Job| {
                    job.review_url.clone()
                });
            }
            Self::Withdraw(which) => output.data(&client.act(&which.route("/withdraw")).await?, stage),
            Self::Discard(which) => output.data(&client.act(&which.route("/discard")).await?, stage),
        }
        Ok(())
    }
}

impl Which {
    fn route(&self, below: &str) -> String {
        format!("/jobs/{}{below}", self.job)
    }

    async fn get(&self, client: &Client) -> Result<Job> {
        client.get(&self.route("")).await
    }
}

pub fn head(job: &Job) -> Result<&ObjectId> {
    job.snapshot_id.as_ref().ok_or_else(Error::no_snapshot)
}

pub fn describe(job: &Job, builds: &[Build]) -> String {
    let about = [
        ("job", Some(job.id.to_string())),
        ("requirement", Some(job.requirement.clone())),
        ("project", Some(job.project.to_string())),
        ("scope", job.scope.path().map(ToString::to_string)),
        ("owner", Some(job.owner.clone())),
        ("stage", Some(job.stage.to_string())),
        ("snapshot", job.snapshot_id.as_ref().map(ToString::to_string)),
        ("behind", job.behind.then(|| "the target has moved since this job's base".into())),
        ("landed", job.landed_commit.as_ref().map(ToString::to_string)),
        ("notice", job.notice.clone()),
        ("review", Some(job.review_url.clone())),
    ];
    let violations = job.violations.iter().map(|violation| ("violation", Some(violation.to_string())));
    let builds =
        builds.iter().map(|build| ("build", Some(format!("{} {}", build.kind, build::outcome(build)))));
    fields(about.into_iter().chain(violations).chain(builds))
}

async fn given_or_only(client: &Client, given: Option<ProjectName>) -> Result<ProjectName> {
    if let Some(name) = given {
        return Ok(name);
    }
    match client.list::<Project>("/projects").await?.as_slice() {
        [only] => Ok(only.name.clone()),
        [] => Err(Error::new(
            Code::NotFound,
            "there is no project",
            "Add one with `anteroom project add PATH`.",
        )),
        _ => {
            Err(Error::new(Code::InvalidRequest, "there are several projects", "Name one with `--project`."))
        }
    }
}
