//! Joins the connections that the daemon has for a server to the port where it listens, inside its sandbox.

use std::time::Duration;

use anteroom_schema::{Code, Error, Result, recipe::PORT, worker::Lease};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::{
    net::TcpStream,
    time::{sleep, timeout},
};

use crate::{
    link::{Remote, relay},
    queue::Queue,
    sandbox::Dialer,
};

/// Connections to one server at once. More wait.
pub const MOST: usize = 128;

const KNOCK: Duration = Duration::from_millis(10);
/// A dev server closes its port for a moment when its config changes.
const REOPENING: Duration = Duration::from_secs(5);

/// Accepts nothing until the server listens, which is how the daemon learns that it does.
pub async fn carry(
    queue: &Remote,
    lease: &Lease,
    dialer: &Dialer,
    path_base: Option<(&str, &str)>,
) -> Result<!> {
    let seconds = lease.limits.server_start_seconds;
    timeout(Duration::from_secs(seconds), connect(dialer)).await.map_err(|_| {
        let detail = format!(
            "The server did not listen on port {PORT} within `limits.server_start_seconds` ({seconds})."
        );
        Error::new(Code::LimitReached, detail, "Have it listen on 127.0.0.1, at the port in $PORT.")
    })?;
    if let Some((variable, base)) = path_base {
        super::path_base::check(variable, base, Duration::from_secs(seconds), dialer).await?;
    }
    let clients = stream::repeat(()).then(|()| queue.accept(&lease.id));
    let join = |client| async move {
        if let Ok(server) = timeout(REOPENING, connect(dialer)).await {
            relay(client, server).await;
        }
        Ok(())
    };
    clients.try_for_each_concurrent(MOST, join).await?;
    unreachable!("there is always another client")
}

pub async fn connect(dialer: &Dialer) -> TcpStream {
    loop {
        match dialer.connect(PORT).await {
            Ok(stream) => return stream,
            Err(_) => sleep(KNOCK).await,
        }
    }
}
