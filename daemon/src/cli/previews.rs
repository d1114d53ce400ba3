//! `anteroom job preview`, and the commands for share links.

use std::time::{Duration, SystemTime};

use anteroom_schema::{
    BuildId, Result, TokenId,
    api::{CreatedShare, Link, NewPreviewLink, NewShare, PreviewMode, Share},
};
use clap::Subcommand;

use super::{
    job::Which,
    output::{Output, table},
};
use crate::client::Client;

#[derive(Subcommand)]
pub enum Command {
    /// Print a link to the job's preview
    Preview {
        #[command(flatten)]
        which: Which,
        /// Link to this build's preview, in place of the latest good one
        #[arg(long, value_name = "ID")]
        build: Option<BuildId>,
        /// Link to the job's dev server, which hot-reloads
        #[arg(long, conflicts_with = "build")]
        dev: bool,
    },
    /// Print a link to the job's preview for someone with no login
    Share {
        #[command(flatten)]
        which: Which,
        /// Share this build alone, in place of following the job
        #[arg(long, value_name = "ID")]
        build: Option<BuildId>,
        /// Ends it after this many days [default: 7]
        #[arg(long, value_name = "DAYS")]
        expires_in: Option<u16>,
    },
    /// List the job's share links
    Shares(Which),
    /// Revoke a share link
    Unshare {
        #[command(flatten)]
        which: Which,
        /// From `anteroom job shares`
        share: TokenId,
    },
}

impl Command {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::Preview { which, build, dev } => {
                let new = NewPreviewLink { build_id: build, mode: dev.then_some(PreviewMode::Dev) };
                output.data(&client.post(&which.route("/preview"), &new).await?, |link: &Link| {
                    link.url.clone()
                });
            }
            Self::Share { which, build, expires_in } => {
                let expires_at = expires_in
                    .map(|days| (SystemTime::now() + Duration::from_hours(24 * u64::from(days))).into());
                let share =
                    client.post(&which.route("/shares"), &NewShare { build_id: build, expires_at }).await?;
                output.data(&share, |share: &CreatedShare| share.url.clone());
            }
            Self::Shares(which) => {
                output.data(&client.list::<Share>(&which.route("/shares")).await?, |shares| {
                    table(shares.iter().map(|share| {
                        let shows =
                            share.build_id.as_ref().map_or("latest".into(), |id| format!("build {id}"));
                        [
                            share.id.to_string(),
                            shows,
                            share.created_by.clone(),
                            format!("until {}", share.expires_at),
                        ]
                    }))
                })
            }
            Self::Unshare { which, share } => {
                client.delete(&which.route(&format!("/shares/{share}"))).await?;
                output.data(&serde_json::json!({"revoked": share}), |_| String::new());
            }
        }
        Ok(())
    }
}
