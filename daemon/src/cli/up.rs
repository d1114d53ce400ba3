//! `anteroom up`: runs the daemon, and adds a repository to it.

mod serve;
mod signals;
mod standby;

use std::path::{Path, PathBuf};

use anteroom_gitops::Target;
use anteroom_schema::{
    Folder, Result,
    api::{NewProject, Project},
    config::ProjectConfig,
};
use clap::Args;

pub use self::{
    serve::{Daemon, Running},
    signals::{Signals, stop_on_signal},
};
use super::{Context, git, output::note, project};
use crate::client::Client;

#[derive(Args)]
pub struct Up {
    /// A repository's path or URL, or a project's folder inside one, to add if it is new
    repo: Option<PathBuf>,
    /// The config to add it with, as TOML
    #[arg(long, value_name = "FILE", requires = "repo")]
    config: Option<PathBuf>,
    /// Leave builds to workers that you start with `anteroom worker`
    #[arg(long)]
    no_worker: bool,
    /// Print no login link, which a service's log should not hold; `anteroom login` makes one
    #[arg(long)]
    no_link: bool,
    #[command(flatten)]
    daemon: Daemon,
}

impl Up {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        // Bad input is refused before anything is created.
        let config = self.config.as_deref().map(project::read_config).transpose()?;
        let repo = self.repo.as_deref().map(project::absolute).transpose()?;
        let local = repo.as_ref().filter(|repo| !Target::is_url(repo));
        let target = local.map(|repo| Target::open(&git(), Path::new(repo), None)).transpose()?;

        let announce = async |daemon: &Running| {
            let added = match repo {
                Some(repo) => add_if_new(&daemon.client, repo, target, config).await?,
                None => None,
            };
            if !self.no_link {
                context.output.data(&daemon.ready(None).await?, |ready| ready.login_url.clone());
            }
            if !self.no_link && !context.output.json {
                note("Anteroom is running. Open the link to log in; Ctrl-C stops it.");
            }
            match added {
                Some(project) => project::report_base_build(&daemon.client, &project).await,
                None => Ok(()),
            }
        };
        self.daemon.serve(context, !self.no_worker, announce).await
    }
}

async fn add_if_new(
    client: &Client,
    repo: String,
    target: Option<Target>,
    config: Option<ProjectConfig>,
) -> Result<Option<Project>> {
    let projects: Vec<Project> = client.list("/projects").await?;
    let (place, root) = match &target {
        Some(target) => (target.path().display().to_string(), target.root().clone()),
        None => (Target::display_url(&repo), Folder::TOP),
    };
    let same = |known: &&Project| known.repo.as_ref() == Some(&place) && known.root == root;
    if let Some(known) = projects.iter().find(same) {
        note(format_args!("{place} is the project {}, which lands on {}.", known.name, known.branch));
        if config.is_some() {
            note(format_args!(
                "warning: it keeps its config; replace that with `anteroom project config {}`",
                known.name
            ));
        }
        return Ok(None);
    }
    let name = project::free_name(&project::name_for(&repo), |name| {
        projects.iter().any(|other| other.name == *name)
    });
    let added = project::add(client, NewProject { config, ..NewProject::of_repo(name, repo) }).await?;
    note(format_args!("Added the project {}, which lands on {}.", added.name, added.branch));
    Ok(Some(added))
}
