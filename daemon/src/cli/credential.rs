//! A git credential helper, so that no token sits in a URL or in git's config.

use std::path::Path;

use anteroom_schema::{Code, Result};
use reqwest::Url;

use super::{Context, output, read_input};

#[derive(clap::Args)]
pub struct Credential {
    /// What git asks for. Only `get` is answered, and only for the daemon's own scheme, host and port
    action: String,
}

impl Credential {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let question = read_input(Path::new("-"))?;
        if self.action != "get" {
            return Ok(());
        }
        let contact = match context.contact() {
            // Git asks every helper about every host, and then goes on to the next.
            Err(no_daemon) if no_daemon.code == Code::Unavailable => return Ok(()),
            contact => contact?,
        };
        if is_about(&String::from_utf8_lossy(&question), &contact.url) {
            output::write_stdout(format!("username=anteroom\npassword={}\n", contact.token.trim()));
        }
        Ok(())
    }
}

/// The host is compared as text: a second parser could read another host in it than git did.
fn is_about(question: &str, daemon: &str) -> bool {
    let lines = question.split('\n').take_while(|line| !line.is_empty());
    let field = |name| lines.clone().filter_map(|line| line.strip_prefix(name)).last().unwrap_or_default();
    let Ok(daemon) = Url::parse(daemon) else { return false };
    let (Some(host), Some(port)) = (daemon.host_str(), daemon.port_or_known_default()) else { return false };
    let asked = field("host=").to_ascii_lowercase();
    field("protocol=") == daemon.scheme()
        && (asked == format!("{host}:{port}") || asked == host && daemon.port().is_none())
}
