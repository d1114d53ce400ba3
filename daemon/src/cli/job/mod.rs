//! `anteroom job`: a job's life. Sending changes is in `change`, and reading in `read`.

mod change;
mod new;
mod read;

use anteroom_schema::{
    BuildId, Error, JobId, ObjectId, ProjectName, Result,
    api::{Build, Job, Rollback},
    stage::Stage,
};
use clap::{Args, Subcommand};

use super::{
    Context, build,
    checkout::Checkout,
    diff::in_url,
    output::{fields, note, table},
    previews,
};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Command {
    /// Open a job and print its id
    New(new::New),
    /// List jobs, newest first
    List {
        /// Only those with these words in their requirement, id or owner
        words: Vec<String>,
        /// Only this project's
        #[arg(long, value_name = "NAME")]
        project: Option<ProjectName>,
        /// Only those in this stage, such as awaiting_human_approval
        #[arg(long)]
        stage: Option<Stage>,
    },
    /// Show a job and its head's builds
    Show(Which),
    #[command(flatten)]
    Change(change::Command),
    /// Make a folder a worktree of the job, whose saves become snapshots
    Checkout(Checkout),
    #[command(flatten)]
    Read(read::Command),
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
    #[command(flatten)]
    Preview(previews::Command),
    /// Merge the target's tip into the job, and name any conflicts
    Refresh(Which),
    /// Go back to an earlier snapshot's files, as a new snapshot
    Rollback {
        #[command(flatten)]
        which: Which,
        /// From `anteroom job snapshots`
        snapshot: ObjectId,
    },
    /// Request approval, which freezes the job, and print its review link
    Submit(Which),
    /// Unfreeze a job that awaits approval
    Withdraw(Which),
    /// End a job without landing it
    Discard(Which),
    /// Open a job that undoes an applied one, and print its id
    Revert(Which),
}

#[derive(Args)]
pub struct Which {
    /// The job's id
    job: JobId,
}

impl Command {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        let id = |job: &Job| job.id.to_string();
        let stage = |job: &Job| job.stage.to_string();
        match self {
            Self::New(new) => new.run(&client, output).await?,
            Self::List { words, project, stage: only } => {
                let jobs = project.map_or("/jobs".into(), |project| format!("/projects/{project}/jobs"));
                let only = only.map(|stage| format!("&stage={stage}")).unwrap_or_default();
                let route = format!("{jobs}?q={}{only}", in_url(words.join(" ")));
                output.data(&client.list::<Job>(&route).await?, |jobs| {
                    table(jobs.iter().map(|job| {
                        let title = job.requirement.lines().next().unwrap_or_default().into();
                        [id(job), job.project.to_string(), stage(job), job.owner.clone(), title]
                    }))
                });
            }
            Self::Show(which) => {
                let job = which.get(&client).await?;
                let builds = build::of_head(&client, &job).await?;
                output.data(&job, |job| describe(job, &builds));
            }
            Self::Change(command) => command.run(&client, output).await?,
            Self::Checkout(checkout) => checkout.run(context).await?,
            Self::Read(command) => command.run(&client, output).await?,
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
            Self::Preview(command) => command.run(&client, output).await?,
            Self::Refresh(which) => {
                let mut job: Job = client.act(&which.route("/refresh")).await?;
                if let Some(scaffold) = &job.scaffold {
                    build::wait(&client, &scaffold.build_id, "Entering the module again").await?;
                    job = which.get(&client).await?;
                }
                output.data(&job, new_head);
            }
            Self::Rollback { which, snapshot } => {
                output.data(
                    &client.post(&which.route("/rollback"), &Rollback { snapshot_id: snapshot }).await?,
                    new_head,
                );
            }
            Self::Submit(which) => {
                output.data(&client.act(&which.route("/request-approval")).await?, |job: &Job| {
                    job.review_url.clone()
                });
            }
            Self::Withdraw(which) => output.data(&client.act(&which.route("/withdraw")).await?, stage),
            Self::Discard(which) => output.data(&client.act(&which.route("/discard")).await?, stage),
            Self::Revert(which) => output.data(&client.act(&which.route("/revert")).await?, |job| {
                warn_about(job);
                id(job)
            }),
        }
        Ok(())
    }
}

impl Which {
    pub fn route(&self, below: &str) -> String {
        format!("/jobs/{}{below}", self.job)
    }

    async fn get(&self, client: &Client) -> Result<Job> {
        client.get(&self.route("")).await
    }
}

fn new_head(job: &Job) -> String {
    warn_about(job);
    job.snapshot_id.iter().map(ToString::to_string).collect()
}

fn warn_about(job: &Job) {
    job.notice.iter().for_each(note);
    job.conflicts.iter().for_each(|path| note(format_args!("conflict: resolve the markers in {path}")));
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
        ("module", job.module.clone()),
        ("owner", Some(job.owner.clone())),
        ("stage", Some(job.stage.to_string())),
        ("snapshot", job.snapshot_id.as_ref().map(ToString::to_string)),
        ("behind", job.behind.then(|| "the target has moved since this job's base".into())),
        ("approved by", job.approved_by.clone()),
        ("landed", job.landed_commit.as_ref().map(ToString::to_string)),
        ("notice", job.notice.clone()),
        ("pull request", job.pull_request_url.clone()),
        ("review", Some(job.review_url.clone())),
        ("git", Some(job.git_url.clone())),
    ];
    let violations = job.violations.iter().map(|violation| ("violation", Some(violation.to_string())));
    let conflicts = job.conflicts.iter().map(|path| ("conflict", Some(path.to_string())));
    let grants = job.pending_grant_ids.iter().map(|grant| ("pending grant", Some(grant.to_string())));
    let packages =
        job.packages.iter().map(|package| ("package", Some(format!("{}@{}", package.name, package.version))));
    let left_out = job.scaffold.iter().flat_map(|scaffold| &scaffold.left_out);
    let packages =
        packages.chain(left_out.map(|file| ("left out", Some(format!("{}: {}", file.path, file.reason)))));
    let builds =
        builds.iter().map(|build| ("build", Some(format!("{} {}", build.kind, build::outcome(build)))));
    fields(about.into_iter().chain(conflicts).chain(packages).chain(grants).chain(violations).chain(builds))
}
