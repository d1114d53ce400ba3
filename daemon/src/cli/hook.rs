//! The pre-receive hook of a push's throwaway repository. It decides nothing: it asks the daemon.

use std::{
    io::{self, BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    process,
};

use anteroom_hooks::protocol::{Refusal, Relay, SOCKET};
use anteroom_schema::{Context as _, Result};

use super::{Context, output, variable};

#[derive(clap::Args)]
pub struct Hook {}

impl Hook {
    pub(super) async fn run(self, _: &Context) -> Result<()> {
        output::prompt(ask().context("reach the daemon")?.text);
        process::exit(1)
    }
}

fn ask() -> io::Result<Refusal> {
    let quarantine = variable("GIT_QUARANTINE_PATH").unwrap_or_default();
    let relay = Relay { updates: io::read_to_string(io::stdin())?, quarantine };
    let mut daemon = UnixStream::connect(SOCKET)?;
    daemon.write_all((serde_json::to_string(&relay)? + "\n").as_bytes())?;
    let mut line = String::new();
    BufReader::new(daemon).read_line(&mut line)?;
    Ok(serde_json::from_str(&line)?)
}
