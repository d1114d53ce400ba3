//! `concurrent_fetches`: each clone or fetch is a git process, so only so many run, and the others wait.

use std::{
    num::NonZeroU32,
    sync::{Arc, LazyLock},
    time::Duration,
};

use anteroom_schema::{Code, Context, Error, Result, TokenId};
use prometheus::{IntGauge, register_int_gauge};
use quick_cache::sync::Cache;
use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::timeout,
};

const PATIENCE: Duration = Duration::from_secs(300);

static RUNNING: LazyLock<IntGauge> = LazyLock::new(|| {
    register_int_gauge!("anteroom_fetches", "Clones and fetches that git is serving.").unwrap()
});

pub struct Fetches {
    limit: NonZeroU32,
    places: Arc<Semaphore>,
    /// One token gets half the places at most, or its slow downloads would hold up everybody's.
    shares: Cache<TokenId, Arc<Semaphore>>,
}

/// To be kept for as long as git runs.
pub struct Place {
    _permits: [OwnedSemaphorePermit; 2],
}

impl Fetches {
    pub fn new(limit: NonZeroU32) -> Self {
        LazyLock::force(&RUNNING);
        Self { limit, places: Arc::new(Semaphore::new(limit.get() as usize)), shares: Cache::new(4096) }
    }

    pub async fn place(&self, token: &TokenId) -> Result<Place> {
        let half = || Ok::<_, !>(Arc::new(Semaphore::new(self.limit.get().div_ceil(2) as usize)));
        let Ok(share) = self.shares.get_or_insert_with(token, half);
        let both = async {
            let own = share.acquire_owned().await?;
            Arc::clone(&self.places).acquire_owned().await.map(|place| [own, place])
        };
        let permits = timeout(PATIENCE, both).await.map_err(|_| {
            let detail = format!("the limit `concurrent_fetches`, which is {}, has been reached", self.limit);
            Error::new(
                Code::TooManyRequests,
                detail,
                "Try again, or have the operator raise it in `config.toml`.",
            )
        })?;
        let place = Place { _permits: permits.context("wait for other fetches")? };
        RUNNING.inc();
        Ok(place)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        RUNNING.dec();
    }
}
