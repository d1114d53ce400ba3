//! A listener's metrics. Those that every request touches are looked up once.

use std::sync::LazyLock;

use axum::http::StatusCode;
use prometheus::{
    IntCounter, IntCounterVec, IntGauge, IntGaugeVec, register_int_counter_vec, register_int_gauge_vec,
};

static REQUESTS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!("anteroom_requests_total", "Requests answered.", &["listener", "status"])
        .unwrap()
});
static CONNECTIONS: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!("anteroom_connections", "Open connections.", &["listener"]).unwrap()
});
static LIMITED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Requests and connections that a limit turned away or cut off.";
    register_int_counter_vec!("anteroom_limited_total", help, &["listener", "limit"]).unwrap()
});

pub struct Meters {
    listener: &'static str,
    requests: [IntCounter; 5],
    pub connections: IntGauge,
}

impl Meters {
    pub fn new(listener: &'static str) -> Self {
        let requests =
            ["1xx", "2xx", "3xx", "4xx", "5xx"].map(|class| REQUESTS.with_label_values(&[listener, class]));
        Self { listener, requests, connections: CONNECTIONS.with_label_values(&[listener]) }
    }

    /// An app behind the gateway may answer with any status up to 999.
    pub fn answered(&self, status: StatusCode) {
        self.requests[usize::from(status.as_u16() / 100).min(5) - 1].inc();
    }

    pub fn limited(&self, key: &'static str) {
        LIMITED.with_label_values(&[self.listener, key]).inc();
    }
}
