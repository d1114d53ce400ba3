//! `anteroom up`: starts the daemon, both front doors and a local worker, and stops them in order.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anteroom_gitops::Target;
use anteroom_proxy::{Origins, Provider, Traffic, serve_admin, serve_previews};
use anteroom_runner::worker::raise_open_files;
use anteroom_schema::{
    Code, Context as _, Error, Folder, JobId, Result,
    access::Role,
    api::{Link, NewLoginLink, NewProject, Project},
    config::ProjectConfig,
};
use clap::Args;
use serde::Serialize;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Context, git, log, output::note, project, read_input, storage, variable, worker};
use crate::{
    api,
    client::Client,
    coordinator::Coordinator,
    data::{Contact, DataFolder},
    parse,
    store::Store,
};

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
    #[command(flatten)]
    daemon: Daemon,
}

#[derive(Args)]
pub struct Daemon {
    /// The address of the API and the pages; port 0 picks a free one [default: 127.0.0.1:7420]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    /// The address of the preview gateway [default: 127.0.0.1:7421]
    #[arg(long, value_name = "ADDR")]
    preview_listen: Option<SocketAddr>,
    /// The address of the pages as browsers see it, when a proxy stands in front
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// The same for previews: https://*.DOMAIN gives each an origin; without the `*.`, each gets a path
    #[arg(long, value_name = "URL")]
    preview_url: Option<String>,
    /// An origin whose pages may hold an owner's editor in a frame; repeat it for more
    #[arg(long, value_name = "ORIGIN")]
    embed_origin: Option<Vec<String>>,
    /// The sign-in provider, as a TOML file with the keys of `[oidc]`; its secret is ANTEROOM_OIDC_SECRET
    #[arg(long, value_name = "FILE")]
    oidc: Option<PathBuf>,
}

/// A daemon that has finished recovery and answers.
pub struct Running {
    pub data: DataFolder,
    /// Acts as the operator, an admin.
    pub client: Client,
    url: String,
    preview_address: SocketAddr,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Ready {
    /// The listener's own, which answers whether or not a proxy in front does.
    url: String,
    pub login_url: String,
    preview_addr: SocketAddr,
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
            context.output.data(&daemon.ready(None).await?, |ready| ready.login_url.clone());
            if !context.output.json {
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

impl Daemon {
    /// Runs `first` once the daemon answers, then serves until a signal. If `first` fails, the daemon stops.
    pub(super) async fn serve(
        self,
        context: &Context,
        with_worker: bool,
        first: impl AsyncFnOnce(&Running) -> Result<()>,
    ) -> Result<()> {
        log::start()?;
        let data = context.data()?;
        // This comes before the settings, which may have keys that only the newer version knows.
        crate::store::refuse_newer_file(&data.database()).await?;
        let (settings, model) = (data.settings()?, super::model().await?);
        let oidc =
            self.oidc.as_deref().map(|file| parse::toml(&file.display().to_string(), &read_input(file)?));
        let oidc = oidc.transpose()?.or_else(|| settings.oidc.clone());
        let provider = oidc.map(|oidc| Provider::new(oidc, variable("ANTEROOM_OIDC_SECRET"))).transpose()?;
        let database = storage::database(&data, &settings)?;
        // The likeliest holder of the ports is a daemon on the same folder, and that is the better thing to say.
        let held = data.path().exists().then(|| data.lock()).transpose()?;
        let (admin, admin_address) = bind(self.listen.unwrap_or(settings.listen), "--listen").await?;
        let previews = self.preview_listen.unwrap_or(settings.preview_listen);
        let (previews, preview_address) = bind(previews, "--preview-listen").await?;
        let public_url = self.public_url.as_ref().or(settings.public_url.as_ref());
        let mut origins = Origins::new(public_url.map(String::as_str), admin_address, preview_address)?;
        origins = origins.with_embedders(self.embed_origin.as_ref().unwrap_or(&settings.embed_origins))?;
        match self.preview_url.as_ref().or(settings.preview_url.as_ref()) {
            Some(url) => origins = origins.with_preview_url(url)?,
            None if public_url.is_some() => {
                note("warning: without `preview_url`, previews open on this machine only")
            }
            None => (),
        }
        let _lock = held.map_or_else(|| data.lock(), Ok)?;

        let stop = stop_on_signal()?;
        let url = origins.local_url().to_owned();
        let artifacts = storage::artifacts(&data, &settings)?;
        let claim = database.claim().await?.ok_or_else(|| {
            Error::new(Code::InUse, format!("another daemon holds {database}"), "Stop it first.")
        })?;
        let store = Store::open(database, claim).await?;
        let coordinator = Coordinator::start(
            data.clone(),
            settings,
            store,
            artifacts,
            git(),
            origins.clone(),
            stop.clone(),
        )
        .await?;
        let contact = |role, name| Contact { url: url.clone(), token: coordinator.local_token(role, name) };
        let operator = contact(Role::Admin, variable("USER").unwrap_or("operator".into()));
        coordinator.resume().await?;
        data.publish(&operator)?;

        let parts = TaskTracker::new();
        let (router, links) =
            (api::router(Arc::clone(&coordinator), model), coordinator.preview_links.clone());
        let (settings, open_files) = (&coordinator.settings, raise_open_files()?);
        let admin = serve_admin(admin, router, Arc::clone(&coordinator), origins, provider, stop.clone());
        let previews = serve_previews(previews, Arc::clone(&coordinator), links, stop.clone());
        parts.spawn(Traffic::of_admin(settings, open_files).govern(admin));
        parts.spawn(Traffic::of_gateway(settings, open_files).govern(previews));
        if with_worker {
            parts.spawn(worker::supervise(
                data.clone(),
                contact(Role::Worker, "local worker".into()),
                stop.clone(),
            ));
        }

        let running = Running { data, client: Client::new(operator)?, url, preview_address };
        let serve = async {
            first(&running).await?;
            std::future::pending().await
        };
        let result = stop.run_until_cancelled(serve).await.unwrap_or(Ok(()));
        stop.cancel();
        parts.close();
        parts.wait().await;
        coordinator.drain().await;
        result
    }
}

impl Running {
    /// The login link leads to `job`'s review page, or to the job list.
    pub async fn ready(&self, job: Option<JobId>) -> Result<Ready> {
        let link: Link = self
            .client
            .post("/login-links", &NewLoginLink { job_id: job, ..NewLoginLink::default() })
            .await?;
        Ok(Ready { url: self.url.clone(), login_url: link.url, preview_addr: self.preview_address })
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

async fn bind(address: SocketAddr, option: &str) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        let hint = format!("Choose another address with `{option}`; 127.0.0.1:0 picks a free port.");
        Error::new(Code::InUse, format!("cannot listen on {address}: {error}"), hint)
    })?;
    let address = listener.local_addr().context("read the listening address")?;
    Ok((listener, address))
}

pub fn stop_on_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, stop) = (signal(kind).context("listen for signals")?, stop.clone());
        tokio::spawn(async move { signals.recv().await.inspect(|()| stop.cancel()) });
    }
    Ok(stop)
}
