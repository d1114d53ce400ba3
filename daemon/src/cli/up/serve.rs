//! A daemon's life: it stands by until it holds the locks, recovers, serves with both front doors and a local worker,
//! and then stops them in order or, if it has lost the database, steps down.

use std::{net::SocketAddr, path::PathBuf, sync::Arc};

use anteroom_proxy::{Origins, Provider, Traffic, serve_admin, serve_previews, serve_standby};
use anteroom_runner::worker::raise_open_files;
use anteroom_schema::{
    Code, Context as _, Error, JobId, Result,
    access::Role,
    api::{Link, NewLoginLink},
    settings::Settings,
};
use clap::Args;
use futures_util::future::OptionFuture;
use serde::Serialize;
use tokio::{
    net::TcpListener,
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;

use super::{
    Signals,
    standby::{self, Restart},
};
use crate::{
    api,
    cli::{self, Context, git, log, output::note, read_input, storage, variable, worker},
    client::Client,
    coordinator::Coordinator,
    data::{Contact, DataFolder},
    parse,
    store::{Store, refuse_newer_file},
};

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

impl Daemon {
    /// Runs `first` once the daemon answers, then serves until a signal. If `first` fails, the daemon stops.
    pub(in crate::cli) async fn serve(
        self,
        context: &Context,
        with_worker: bool,
        first: impl AsyncFnOnce(&Running) -> Result<()>,
    ) -> Result<()> {
        log::start()?;
        let (data, last) = (context.data()?, Restart::resume());
        // This comes before the settings, which may have keys that only the newer version knows.
        refuse_newer_file(&data.database()).await?;
        let (settings, model) = (data.settings()?, cli::model().await?);
        let provider = self.provider(&settings)?;
        let database = storage::database(&data, &settings)?;
        // The likeliest holder of the ports is a daemon on the same folder, and that is the better thing to say.
        let held = (!database.is_shared() && data.path().exists()).then(|| data.lock()).transpose()?;
        let given =
            (self.listen.unwrap_or(settings.listen), self.preview_listen.unwrap_or(settings.preview_listen));
        let (admin, previews) = last.as_ref().map_or(given, |last| (last.admin, last.previews));
        let (admin, admin_address) = bind(admin, "--listen").await?;
        let (previews, preview_address) = bind(previews, "--preview-listen").await?;
        let origins = self.origins(&settings, admin_address, preview_address)?;
        let held = (!database.is_shared()).then(|| held.map_or_else(|| data.lock(), Ok)).transpose()?;
        let (Signals { drain, stop }, open_files) = (Signals::listen()?, raise_open_files()?);

        // On SQLite nobody stands by, and early requests simply wait for the recovery.
        let ((refusal, reason), waiting) = (watch::channel(standby::not_active()), stop.child_token());
        if database.is_shared() {
            for listener in [&admin, &previews] {
                let door = serve_standby(standby::share(listener)?, reason.clone(), waiting.clone());
                tokio::spawn(Traffic::of_admin(&settings, open_files).govern(door));
            }
        }
        let artifacts = storage::artifacts(&data, &settings)?;
        let take_over = async {
            if last.is_none() {
                storage::check_bucket(&artifacts, &settings).await?;
            }
            standby::take_over(&database, &data, held, &refusal).await
        };
        let Some((claim, _lock)) = drain.run_until_cancelled(take_over).await.transpose()? else {
            return Ok(());
        };
        refusal.send_replace(standby::not_active());

        let announced = last.is_some_and(|last| last.announced);
        let mut restart = Restart { admin: admin_address, previews: preview_address, announced };
        let is_lost = |error: &Error| database.is_shared() && *error == Error::database_away();
        let store = match Store::open(database.clone(), claim).await {
            Err(error) if is_lost(&error) => return restart.step_down().map(drop),
            opened => opened?,
        };
        let lost = store.lost().clone();
        let (parts, mut started) = (TaskTracker::new(), None);
        let active = async {
            storage::check_halves(&database, &store, &data).await?;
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
            let url = origins.local_url().to_owned();
            let contact =
                |role, name| Contact { url: url.clone(), token: coordinator.local_token(role, name) };
            let operator = contact(Role::Admin, variable("USER").unwrap_or("operator".into()));
            coordinator.resume().await?;
            data.publish(&operator)?;
            started = Some(Arc::clone(&coordinator));

            waiting.cancel();
            let (router, links) =
                (api::router(Arc::clone(&coordinator), model), coordinator.preview_links.clone());
            let admin = serve_admin(admin, router, Arc::clone(&coordinator), origins, provider, stop.clone());
            let previews = serve_previews(previews, Arc::clone(&coordinator), links, stop.clone());
            parts.spawn(Traffic::of_admin(&coordinator.settings, open_files).govern(admin));
            parts.spawn(Traffic::of_gateway(&coordinator.settings, open_files).govern(previews));
            if with_worker {
                parts.spawn(worker::supervise(
                    data.clone(),
                    contact(Role::Worker, "local worker".into()),
                    stop.clone(),
                ));
            }
            if database.is_shared() {
                tracing::info!("this daemon is the active one of {database}");
            }

            let running =
                Running { data: data.clone(), client: Client::new(operator)?, url, preview_address };
            if !announced {
                restart.announced = drain.run_until_cancelled(first(&running)).await.transpose()?.is_some();
            }
            drain.cancelled().await;
            stop.run_until_cancelled(coordinator.drain()).await;
            Ok(())
        };
        let result = lost.run_until_cancelled(active).await;

        // A read of the recovery's may meet an outage before the next heartbeat does.
        if matches!(&result, Some(Err(error)) if is_lost(error)) {
            sleep(standby::LAST_WORDS).await;
            lost.cancel();
        }
        let was_asked_to_stop = drain.is_cancelled();
        stop.cancel();
        parts.close();
        let finish = async {
            parts.wait().await;
            OptionFuture::from(started.as_ref().map(|coordinator| coordinator.come_to_rest())).await;
        };
        lost.run_until_cancelled(finish).await;
        if !lost.is_cancelled() {
            return result.unwrap_or(Ok(()));
        }
        let _ = timeout(standby::LAST_WORDS, parts.wait()).await;
        if was_asked_to_stop { Err(Error::database_away()) } else { restart.step_down().map(drop) }
    }

    fn provider(&self, settings: &Settings) -> Result<Option<Provider>> {
        let oidc =
            self.oidc.as_deref().map(|file| parse::toml(&file.display().to_string(), &read_input(file)?));
        let oidc = oidc.transpose()?.or_else(|| settings.oidc.clone());
        oidc.map(|oidc| Provider::new(oidc, variable("ANTEROOM_OIDC_SECRET"))).transpose()
    }

    fn origins(&self, settings: &Settings, admin: SocketAddr, previews: SocketAddr) -> Result<Origins> {
        let public_url = self.public_url.as_ref().or(settings.public_url.as_ref());
        let origins = Origins::new(public_url.map(String::as_str), admin, previews)?
            .with_embedders(self.embed_origin.as_ref().unwrap_or(&settings.embed_origins))?;
        match self.preview_url.as_ref().or(settings.preview_url.as_ref()) {
            Some(url) => return origins.with_preview_url(url),
            None if public_url.is_some() => {
                note("warning: without `preview_url`, previews open on this machine only")
            }
            None => (),
        }
        Ok(origins)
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

async fn bind(address: SocketAddr, option: &str) -> Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address).await.map_err(|error| {
        let hint = format!("Choose another address with `{option}`; 127.0.0.1:0 picks a free port.");
        Error::new(Code::InUse, format!("cannot listen on {address}: {error}"), hint)
    })?;
    let address = listener.local_addr().context("read the listening address")?;
    Ok((listener, address))
}
