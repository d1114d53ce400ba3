//! A rate limit: a minute's worth of requests at once, and after that as many as the time since has earned.

use std::{
    num::NonZeroU32,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use anteroom_schema::{Code, Error};
use axum::{
    http::{HeaderMap, header},
    response::Response,
};
use tokio::sync::Semaphore;

use crate::refusal::refuse;

const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// A setting, with the key that a refusal names.
#[derive(Clone, Copy)]
pub struct Limit {
    pub key: &'static str,
    value: NonZeroU32,
}

/// When, in nanoseconds since `START`, all that was taken will have been earned back.
#[derive(Default)]
pub struct Allowance(AtomicU64);

#[derive(Clone, Copy)]
pub struct Limited {
    pub limit: Limit,
    retry_seconds: u64,
}

impl Limit {
    pub fn new(key: &'static str, value: NonZeroU32) -> Self {
        Self { key, value }
    }

    pub fn places(self) -> Arc<Semaphore> {
        Arc::new(Semaphore::new(self.value.get() as usize))
    }

    pub fn reached(self) -> Limited {
        Limited { limit: self, retry_seconds: 1 }
    }
}

impl Allowance {
    pub fn take(&self, per_minute: Limit) -> Result<(), Limited> {
        self.take_at(START.elapsed().as_nanos() as u64, per_minute)
    }

    fn take_at(&self, now: u64, per_minute: Limit) -> Result<(), Limited> {
        let cost = MINUTE / u64::from(per_minute.value.get());
        let charge = |paid_at: u64| Some(paid_at.max(now) + cost).filter(|paid_at| *paid_at <= now + MINUTE);
        self.0.try_update(Relaxed, Relaxed, charge).map(drop).map_err(|paid_at| Limited {
            limit: per_minute,
            retry_seconds: (paid_at + cost - now - MINUTE).div_ceil(SECOND),
        })
    }
}

impl Limited {
    pub fn answer(self, request: &HeaderMap) -> Response {
        let Self { limit: Limit { key, value }, retry_seconds } = self;
        let detail = format!("the limit `{key}`, which is {value}, has been reached");
        let hint = format!("Try again in {retry_seconds} s, or have the operator raise it in `config.toml`.");
        let mut response = refuse(request, Error::new(Code::TooManyRequests, detail, hint));
        response.headers_mut().insert(header::RETRY_AFTER, retry_seconds.into());
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minute_can_be_spent_at_once_and_is_earned_back_evenly() {
        let (allowance, limit) = (Allowance::default(), Limit::new("six", NonZeroU32::new(6).unwrap()));
        let wait = |second| allowance.take_at(second * SECOND, limit).err().map(|it| it.retry_seconds);
        assert_eq!([0; 7].map(wait), [None, None, None, None, None, None, Some(10)]);
        assert_eq!([9, 10, 10].map(wait), [Some(1), None, Some(10)]);
        assert_eq!([3600; 7].map(wait), [None, None, None, None, None, None, Some(10)]);
    }
}
