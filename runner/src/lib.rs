//! Runs project code, and only in a sandbox. It knows nothing of git, the database or the target.

mod build;
mod cache;
pub mod disk;
mod egress;
pub mod link;
pub mod modules;
pub mod queue;
pub mod recipe;
pub mod sandbox;
mod serve;
pub mod session;
mod supply;
pub mod template;
mod toolchain;
pub mod worker;

/// The operator's variables. They reach the operator's own programs on the host, and never a sandbox.
pub type Environment = std::collections::BTreeMap<String, String>;

/// Runs file work off the threads that renew leases.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anteroom_schema::Result<T> + Send + 'static,
) -> anteroom_schema::Result<T> {
    anteroom_schema::Context::context(tokio::task::spawn_blocking(work).await, "finish a task")?
}

/// An HTTP client that takes no proxy from the environment and follows no redirect, unless told to.
/// Bodies pass through it as they came, and it keeps to HTTP/1.1, which an upgrade needs.
fn http_client() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .no_proxy()
        .no_gzip()
        .http1_only()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(std::time::Duration::from_secs(15))
}

/// A file as Windows tools save it: UTF-8, or whatever its byte-order mark says.
fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
