//! SIGTERM asks a daemon or a worker to finish its work and then stop. Ctrl-C, or a second signal, stops it now.

use anteroom_schema::{Context, Result};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

pub struct Signals {
    /// Cancelled by any signal, and with `stop`.
    pub drain: CancellationToken,
    pub stop: CancellationToken,
}

impl Signals {
    pub fn listen() -> Result<Self> {
        let stop = CancellationToken::new();
        let signals = Self { drain: stop.child_token(), stop: stop.clone() };
        let drain = signals.drain.clone();
        let mut interrupt = signal(SignalKind::interrupt()).context("listen for signals")?;
        let mut terminate = signal(SignalKind::terminate()).context("listen for signals")?;
        tokio::spawn(async move {
            let twice = async {
                terminate.recv().await;
                drain.cancel();
                terminate.recv().await
            };
            tokio::select! {
                _ = interrupt.recv() => (),
                _ = twice => (),
            }
            stop.cancel();
        });
        Ok(signals)
    }
}

/// For a command that has nothing to drain.
pub fn stop_on_signal() -> Result<CancellationToken> {
    Signals::listen().map(|signals| signals.drain)
}
