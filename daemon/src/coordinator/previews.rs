//! Which artifact each origin shows, and to whom: the gateway's view of the coordinator.

use std::{
    ops::Range,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use anteroom_proxy::{Previews, Site};
use anteroom_schema::{
    BuildId, Code, Error, JobId, Result, TokenId, access::Caller, api::Link, artifact::ArtifactFile,
};
use axum::body::Body;
use quick_cache::sync::Cache;

use super::{Coordinator, not_found};

/// Every request to the gateway asks for its site, so answers are remembered until any preview changes.
pub(super) struct Sites {
    /// Each answer has the generation in which its lookup began, so one that raced a change is never used.
    known: Cache<String, (u64, Option<Site>)>,
    generation: AtomicU64,
}

impl Coordinator {
    pub async fn get_preview(&self, caller: &Caller, job: &JobId, build: Option<BuildId>) -> Result<Link> {
        let job = self.job(caller, job).await?;
        if job.stage.is_final() {
            return Err(job.stage.refuse("preview"));
        }
        let project = self.project_row(&job.project).await?;
        let no_preview = |detail: String| {
            let hint = match project.recipe() {
                "none" => "The project's recipe is `none`, which builds nothing. Review the diff instead.",
                _ => "Wait for a preview build to succeed; `anteroom job build` starts one.",
            };
            Err(Error::new(Code::NoPreview, detail, hint))
        };
        let label = match build {
            None if job.active_build.is_none() => return no_preview("the job has no preview".into()),
            None => job.label,
            Some(id) => {
                match self.store.build(&id).await?.filter(|build| build.job.as_ref() == Some(&job.id)) {
                    None => return Err(not_found("build", id)),
                    Some(build) if build.artifact.is_some() => build.label,
                    Some(build) => {
                        return no_preview(format!(
                            "this {} {} build has no preview",
                            build.status, build.kind
                        ));
                    }
                }
            }
        };
        let life = Duration::from_secs(project.config.limits.preview_link_seconds);
        Ok(self.preview_links.link(&label, &caller.token_id, life))
    }

    async fn find_site(&self, label: &str) -> Result<Option<Site>> {
        let (job, build) = match self.store.build_labelled(label).await? {
            Some(build) if let Some(job) = build.job.clone() => (self.store.job(&job).await?, Some(build)),
            Some(_) => return Ok(None),
            None => match self.store.job_labelled(label).await? {
                Some(job) if let Some(active) = job.active_build.clone() => {
                    (Some(job), self.store.build(&active).await?)
                }
                _ => return Ok(None),
            },
        };
        let open = job.filter(|job| !job.stage.is_final());
        let Some((job, artifact)) = open.zip(build.and_then(|build| build.artifact)) else { return Ok(None) };
        let config = self.project_row(&job.project).await?.config;
        Ok(Some(Site {
            artifact: self.artifacts.index(&artifact).await?,
            connect: config.preview.connect.into(),
            cookie_life: Duration::from_secs(config.limits.preview_cookie_seconds),
        }))
    }
}

impl Previews for Coordinator {
    async fn site(&self, label: &str, holder: &TokenId) -> Result<Option<Site>> {
        if !self.tokens.is_live(holder) {
            return Ok(None);
        }
        let generation = self.sites.generation.load(Ordering::SeqCst);
        if let Some((_, site)) = self.sites.known.get(label).filter(|(known, _)| *known == generation) {
            return Ok(site);
        }
        let site = self.find_site(label).await.map_err(for_visitors)?;
        self.sites.known.insert(label.into(), (generation, site.clone()));
        Ok(site)
    }

    async fn read(&self, file: &ArtifactFile, range: Range<u64>) -> Result<Body> {
        self.artifacts.read(file, range).await.map_err(for_visitors)
    }
}

/// A storage failure names host paths, and the previewed page could read them.
fn for_visitors(error: Error) -> Error {
    tracing::error!(error = error.detail, "could not serve a preview");
    Error::internal("the preview could not be read")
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
