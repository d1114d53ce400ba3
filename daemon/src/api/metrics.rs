//! `/metrics`, outside `/api/v1` because that is where Prometheus looks.

use std::sync::Arc;

use anteroom_schema::access::{Caller, Operation};
use axum::{
    Extension,
    extract::State,
    http::header,
    response::{IntoResponse, Response},
};

use super::Daemon;

pub async fn get_metrics(State(daemon): Daemon, Extension(caller): Extension<Caller>) -> Response {
    let coordinator = Arc::clone(&daemon);
    let scrape = async move { coordinator.metrics().await };
    match daemon.perform(caller, Operation::GetMetrics, None, false, scrape).await {
        Ok(text) => ([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => anteroom_proxy::problem(error),
    }
}
