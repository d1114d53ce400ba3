//! `anteroom release`.

use std::{
    io::{self, IsTerminal},
    pin::pin,
    time::Duration,
};

use anteroom_schema::{
    Code, Error, JobId, ProjectName, Result,
    api::{self, Build, Link, NewRelease, NewReleaseLink, ReleaseStatus, ReleaseVisibility},
};
use clap::{Args, Subcommand};
use futures_util::TryStreamExt;

use super::{
    Context,
    output::{fields, note, table, with_progress, write_stdout},
    project,
};
use crate::client::Client;

#[derive(Args)]
pub struct Release {
    /// The project [default: the one that you are in, or the only one]
    #[arg(long, global = true, value_name = "NAME")]
    project: Option<ProjectName>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Build the target's tip afresh and, if it passes its checks, make it the active release
    Publish {
        /// Publish the commit that this job landed as, in place of the tip
        #[arg(long)]
        job: Option<JobId>,
        /// Open it to anyone
        #[arg(long)]
        public: bool,
    },
    /// List releases, newest first
    List,
    /// Show a release's record
    Show(Which),
    /// Print a link that opens a private release
    Link(Which),
    /// Write a release's files to standard output, as a tar file
    Download(Which),
    /// Show another release at the project's address, at once
    Rollback {
        /// Its number [default: the last good one before the active one]
        release: Option<u32>,
    },
    /// Open a release to anyone
    Public(Which),
    /// Put a release behind a link again
    Private(Which),
}

#[derive(Args)]
struct Which {
    /// Its number [default: the active one]
    release: Option<u32>,
}

/// One project's releases, as they were when the command began.
struct Releases {
    route: String,
    all: Vec<api::Release>,
}

impl Release {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        let job = if let Command::Publish { job, .. } = &self.command { job.as_ref() } else { None };
        let route = format!("/projects/{}/releases", project::meant(&client, self.project, job).await?);
        let releases = Releases { all: client.list(&route).await?, route };
        let set_public = async |which: &Which, public| {
            client.put(&releases.route(which, "/visibility")?, &ReleaseVisibility { public }).await
        };
        let release: api::Release = match self.command {
            Command::Publish { job, public } => {
                releases.publish(&client, NewRelease { job_id: job, public }).await?
            }
            Command::Show(which) => client.get(&releases.route(&which, "")?).await?,
            Command::Rollback { release } => {
                let release = Some(release.map_or_else(|| releases.previous(), Ok)?);
                client.act(&releases.route(&Which { release }, "/activate")?).await?
            }
            Command::Public(which) => set_public(&which, true).await?,
            Command::Private(which) => set_public(&which, false).await?,
            Command::List => {
                output.data(&releases.all, |all| table(all.iter().map(row)));
                return Ok(());
            }
            Command::Link(which) => {
                let new = NewReleaseLink { follow: which.release.is_none() };
                let link: Link = client.post(&releases.route(&which, "/link")?, &new).await?;
                output.data(&link, |link| link.url.clone());
                return Ok(());
            }
            Command::Download(which) => return download(&client, &releases.route(&which, "/tar")?).await,
        };
        let was_public =
            releases.active().is_ok_and(|before| before.public && before.number != release.number);
        if was_public && release.active && !release.public {
            note("warning: the project's address is now private; `anteroom release public` opens it again");
        }
        output.data(&release, describe);
        Ok(())
    }
}

impl Releases {
    async fn publish(&self, client: &Client, new: NewRelease) -> Result<api::Release> {
        let mut release: api::Release = client.post(&self.route, &new).await?;
        let (route, build) =
            (format!("{}/{}", self.route, release.number), format!("/builds/{}", release.build_id));
        let built = async {
            while release.status == ReleaseStatus::Building {
                tokio::time::sleep(Duration::from_millis(100)).await;
                release = client.get(&route).await?;
            }
            Result::<_>::Ok(())
        };
        with_progress(
            "Building the release",
            async || client.get::<Build>(&build).await.ok()?.progress,
            built,
        )
        .await?;
        let Some(summary) = &release.error_summary else { return Ok(release) };
        let detail =
            format!("release {} was not published:\n  {}", release.number, summary.replace('\n', "\n  "));
        Err(Error::new(
            Code::BuildsFailed,
            detail,
            "The active release is as it was. Land a fix, then publish again.",
        ))
    }

    fn route(&self, which: &Which, below: &str) -> Result<String> {
        let number = which.release.map_or_else(|| self.active().map(|active| active.number), Ok)?;
        Ok(format!("{}/{number}{below}", self.route))
    }

    fn active(&self) -> Result<&api::Release> {
        self.all.iter().find(|release| release.active).ok_or_else(|| {
            Error::new(Code::NotFound, "the project has no release yet", "Run `anteroom release publish`.")
        })
    }

    fn previous(&self) -> Result<u32> {
        let active = self.active()?.number;
        let earlier = self.all.iter().find(|it| it.number < active && it.status == ReleaseStatus::Published);
        earlier.map(|release| release.number).ok_or_else(|| {
            let detail = format!("nothing was published before release {active}");
            Error::new(Code::NotFound, detail, "Name one from `anteroom release list`.")
        })
    }
}

async fn download(client: &Client, route: &str) -> Result<()> {
    if io::stdout().is_terminal() {
        let hint = "Add `> site.tar`, or `| tar -x -C DIR`.";
        return Err(Error::new(Code::InvalidRequest, "a tar file is not for a terminal", hint));
    }
    let mut chunks = pin!(client.download(route).await?);
    while let Some(chunk) = chunks.try_next().await? {
        write_stdout(chunk);
    }
    Ok(())
}

fn state(release: &api::Release) -> String {
    let status = if release.active { "active".into() } else { release.status.to_string() };
    format!("{status}, {}", if release.public { "public" } else { "private" })
}

fn row(release: &api::Release) -> [String; 5] {
    let commit = format!("{:.12}", release.commit);
    [
        release.number.to_string(),
        state(release),
        commit,
        release.created_at.to_string(),
        release.created_by.clone(),
    ]
}

fn describe(release: &api::Release) -> String {
    fields([
        ("release", Some(release.number.to_string())),
        ("status", Some(state(release))),
        ("error", release.error_summary.clone()),
        ("commit", Some(release.commit.to_string())),
        ("toolchain", release.toolchain.clone()),
        ("artifact", release.artifact_digest.as_ref().map(ToString::to_string)),
        ("address", release.url.clone()),
        ("project", release.project_url.clone()),
    ])
}
