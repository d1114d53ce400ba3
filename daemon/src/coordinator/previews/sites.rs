//! What each label shows, and to whom: the gateway's view of the coordinator.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anteroom_proxy::{Backend, Connection, Content, PreviewLog, Previews, Server, Site};
use anteroom_schema::{Result, TokenId, access::Role, artifact::ArtifactFile, config::ProjectConfig};
use async_trait::async_trait;
use axum::body::Body;
use quick_cache::sync::Cache;

use crate::{
    coordinator::{Coordinator, blocking, not_found},
    store::{BuildRow, JobRow, ReleaseRow, ShareRow},
};

/// Every request to the gateway asks for its site, so answers are remembered until any preview changes.
pub struct Sites {
    /// Each answer has the generation in which its lookup began, so one that raced a change is never used.
    known: Cache<String, (u64, Option<Arc<Showing>>)>,
    generation: AtomicU64,
}

struct Showing {
    site: Arc<Site>,
    audience: Audience,
}

enum Audience {
    Admins,
    /// Whoever was given a link: by a token that still lives, or as one of these shares.
    Linked(Vec<ShareRow>),
    Anyone,
}

#[async_trait]
impl Previews for Coordinator {
    async fn site(&self, label: &str, holder: Option<&TokenId>) -> Result<Option<Arc<Site>>> {
        let generation = self.sites.generation.load(Ordering::SeqCst);
        let showing = match self.sites.known.get(label) {
            Some((known, showing)) if known == generation => showing,
            _ => {
                let showing = Box::pin(self.find_showing(label)).await?.map(Arc::new);
                self.sites.known.insert(label.into(), (generation, showing.clone()));
                showing
            }
        };
        let admits = |showing: &Arc<Showing>| match (&showing.audience, holder) {
            (Audience::Anyone, _) => true,
            (_, None) => false,
            (Audience::Admins, Some(id)) => self.tokens.caller(id).is_some_and(|it| it.role == Role::Admin),
            (Audience::Linked(shares), Some(id)) => {
                self.tokens.is_live(id) || shares.iter().any(|row| row.share.id == *id && self.is_live(row))
            }
        };
        Ok(showing.filter(admits).map(|showing| Arc::clone(&showing.site)))
    }

    async fn read(&self, file: &ArtifactFile, range: Range<u64>) -> Result<Body> {
        self.artifacts.read(file, range).await
    }

    async fn connect(&self, server: &Server) -> Result<Box<dyn Connection>> {
        let connection = match server {
            Server::Build(id) => {
                self.connect_server(&self.store.build(id).await?.ok_or_else(|| not_found("build", id))?).await
            }
            Server::Dev(id) => {
                self.connect_dev(&self.store.job(id).await?.ok_or_else(|| not_found("job", id))?).await
            }
        };
        Ok(Box::new(connection?))
    }

    fn note(&self, log: &PreviewLog, text: String) {
        self.preview_note(&log.job, &log.mirror, text);
    }
}

impl Coordinator {
    async fn find_showing(&self, label: &str) -> Result<Option<Showing>> {
        let store = &self.store;
        if let Some((job, _)) = label.split_once('-') {
            let Some(job) = job.parse().ok().filter(|job| self.dev_label(job) == label) else {
                return Ok(None);
            };
            self.show_preview(store.job(&job).await?, None, true).await
        } else if let Some(build) = store.build_labelled(label).await? {
            match &build.job {
                Some(job) => self.show_preview(store.job(job).await?, Some(build), false).await,
                None => self.show_published(store.release_of(&build.id).await?).await,
            }
        } else if let Some(job) = store.job_labelled(label).await?
            && let Some(active) = &job.active_build
            && let Some(build) = store.build(active).await?
        {
            self.show_preview(Some(job), Some(build), true).await
        } else if let Some(origin) = store.release_origin_labelled(label).await? {
            self.show_published(store.release(&origin.project, origin.active).await?).await
        } else {
            Ok(None)
        }
    }

    /// With no build, it is the job's dev server.
    async fn show_preview(
        &self,
        job: Option<JobRow>,
        build: Option<BuildRow>,
        takes_errors: bool,
    ) -> Result<Option<Showing>> {
        let Some(job) = job.filter(|job| job.head.is_some() && !job.stage.is_final()) else {
            return Ok(None);
        };
        let (content, built_for, mirror, shares) = match build {
            Some(build) => {
                let Some(content) = self.content(&build).await? else { return Ok(None) };
                (content, build.label, build.snapshot.mirror, self.store.shares(&job.id).await?)
            }
            None => {
                let content = Content::Server { server: Server::Dev(job.id.clone()), routes_by_base: true };
                (content, self.dev_label(&job.id), job.head()?.mirror.clone(), Vec::new())
            }
        };
        let project = &self.rules(&job.project).await?.row;
        let audience = if project.is_retired(&mirror) { Audience::Admins } else { Audience::Linked(shares) };
        let (config, log) = (&project.config, Some(PreviewLog { job: job.id, mirror, takes_errors }));
        let site = site(content, built_for, config, (&config.preview.connect, &config.preview.proxy));
        Ok(Some(Showing { site: Arc::new(Site { log, ..site }), audience }))
    }

    async fn show_published(&self, release: Option<ReleaseRow>) -> Result<Option<Showing>> {
        if let Some(release @ ReleaseRow { outcome: Some(Ok(_)), .. }) = release
            && let Some(build) = self.store.build(&release.build).await?
            && let Some(content) = self.content(&build).await?
        {
            let config = &self.rules(&release.project).await?.row.config;
            let site = site(content, build.label, config, (&config.release.connect, &config.release.proxy));
            let audience = if release.public { Audience::Anyone } else { Audience::Linked(Vec::new()) };
            return Ok(Some(Showing { site: Arc::new(site), audience }));
        }
        Ok(None)
    }

    async fn content(&self, build: &BuildRow) -> Result<Option<Content>> {
        Ok(match &build.artifact {
            Some(_) if build.serves => {
                let project = self.project_at(&build.project, &build.snapshot.mirror).await?;
                let base = build.snapshot.base.clone();
                let routes_by_base =
                    !blocking(move || project.recipe(&base)).await?.path_base_variable.is_empty();
                Some(Content::Server { server: Server::Build(build.id.clone()), routes_by_base })
            }
            Some(artifact) => Some(Content::Files(self.artifacts.index(artifact).await?)),
            None => None,
        })
    }
}

fn site(
    content: Content,
    built_for: String,
    config: &ProjectConfig,
    (connect, proxy): (&[String], &BTreeMap<String, String>),
) -> Site {
    Site {
        content,
        built_for,
        connect: connect.into(),
        backends: proxy.iter().map(|(prefix, upstream)| Backend::new(prefix, upstream)).collect(),
        cookie_life: Duration::from_secs(config.limits.preview_cookie_seconds),
        log: None,
    }
}

impl Sites {
    pub fn forget(&self) {
        self.generation.fetch_add(1, Ordering::SeqCst);
    }
}

impl Default for Sites {
    fn default() -> Self {
        Self { known: Cache::new(256), generation: AtomicU64::default() }
    }
}
