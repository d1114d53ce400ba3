//! Readiness and metrics. State is counted when it is asked for, so an idle daemon does nothing for them.
//! Every label's values come from an enum or the router, never from a caller.

mod process;

use std::{sync::LazyLock, time::Duration};

use anteroom_proxy::Readiness;
use anteroom_schema::{
    Code, Context, Result,
    build::{BuildKind, BuildStatus},
    stage::Stage,
};
use prometheus::{
    Gauge, GaugeVec, HistogramVec, IntCounterVec, IntGauge, Opts, TextEncoder, core::Collector,
    proto::MetricFamily, register_histogram_vec, register_int_counter_vec, register_int_gauge,
};
use strum::VariantArray;
use tokio::time::timeout;

use super::{Coordinator, now};
use crate::store::BuildRow;

/// How long the database may take over a probe or a scrape.
const PATIENCE: Duration = Duration::from_secs(3);

pub(super) static WORKERS: LazyLock<IntGauge> =
    LazyLock::new(|| register_int_gauge!("anteroom_workers", "Connected workers.").unwrap());
static ERRORS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("anteroom_errors_total", "Operations that were refused or failed.", &["code"])
        .unwrap()
});
static BUILDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let help = "Time from a build's being queued to its end.";
    let buckets = vec![0.25, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0];
    register_histogram_vec!("anteroom_build_duration_seconds", help, &["kind", "status"], buckets).unwrap()
});

impl Readiness for Coordinator {
    async fn is_ready(&self) -> bool {
        !self.stop.is_cancelled() && matches!(timeout(PATIENCE, self.store.project_count()).await, Ok(Ok(_)))
    }
}

impl Coordinator {
    /// In Prometheus's text format. Without its database the daemon still reports all the rest.
    pub async fn metrics(&self) -> Result<String> {
        LazyLock::force(&WORKERS);
        let stored = timeout(PATIENCE, self.stored_state()).await.ok().and_then(Result::ok);
        let version = [(env!("CARGO_PKG_VERSION"), 1.0)];
        let families = [
            prometheus::gather(),
            gauges("anteroom_info", "The running version.", "version", version),
            gauge("anteroom_database_up", "Whether the database answers.", u8::from(stored.is_some()).into()),
            gauge("anteroom_servers", "Servers that run.", self.servers.running() as f64),
            stored.unwrap_or_default(),
            process::metrics(self.data.path()).context("measure the daemon")?,
        ];
        TextEncoder.encode_to_string(&families.concat()).context("write the metrics")
    }

    async fn stored_state(&self) -> Result<Vec<MetricFamily>> {
        let store = &self.store;
        let jobs = with_zeroes(Stage::VARIANTS, store.jobs_by_stage().await?);
        let queued = with_zeroes(BuildKind::VARIANTS, store.builds_by_kind(BuildStatus::Queued).await?);
        let running = with_zeroes(BuildKind::VARIANTS, store.builds_by_kind(BuildStatus::Running).await?);
        let wait = store.longest_queued_build().await?.as_ref().map_or(0.0, age);
        Ok([
            gauge("anteroom_projects", "Projects.", store.project_count().await? as f64),
            gauges("anteroom_jobs", "Jobs in each stage.", "stage", jobs),
            gauges("anteroom_builds_queued", "Builds that wait for a worker.", "kind", queued),
            gauges("anteroom_builds_running", "Builds that a worker holds.", "kind", running),
            gauge("anteroom_queue_wait_seconds", "How long the oldest queued build has waited.", wait),
        ]
        .concat())
    }
}

pub(super) fn count_error(code: Code) {
    ERRORS.with_label_values(&[code.to_string()]).inc();
}

/// For a build whose new status has been committed.
pub(super) fn count_build(build: &BuildRow) {
    if build.status.is_finished() {
        BUILDS.with_label_values(&[build.kind.to_string(), build.status.to_string()]).observe(age(build));
    }
}

fn age(build: &BuildRow) -> f64 {
    (now().millis - build.created_at.millis).max(0) as f64 / 1e3
}

/// A series that vanished at zero would break sums and alerts.
fn with_zeroes<T: PartialEq + ToString>(all: &[T], counts: Vec<(i64, T)>) -> Vec<(String, f64)> {
    let count =
        |value: &T| counts.iter().find(|(_, counted)| counted == value).map_or(0, |(count, _)| *count);
    all.iter().map(|value| (value.to_string(), count(value) as f64)).collect()
}

fn gauge(name: &str, help: &str, value: f64) -> Vec<MetricFamily> {
    let gauge = Gauge::new(name, help).expect("a valid name");
    gauge.set(value);
    gauge.collect()
}

fn gauges(
    name: &str,
    help: &str,
    label: &str,
    values: impl IntoIterator<Item = (impl AsRef<str>, f64)>,
) -> Vec<MetricFamily> {
    let gauges = GaugeVec::new(Opts::new(name, help), &[label]).expect("a valid name");
    values.into_iter().for_each(|(series, value)| gauges.with_label_values(&[series.as_ref()]).set(value));
    gauges.collect()
}
