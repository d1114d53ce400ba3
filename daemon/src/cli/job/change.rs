//! Sending a change, as a patch or as a request for a grant.

use std::path::PathBuf;

use anteroom_schema::{
    Error, Result,
    api::{Grant, NewGrant, Patch, PatchAnswer, Pending},
    stage::Stage,
};
use clap::Subcommand;

use super::{Which, head};
use crate::{
    cli::{
        build,
        diff::in_url,
        output::{Output, note},
        read_input,
    },
    client::Client,
    parse,
};

#[derive(Subcommand)]
pub enum Command {
    /// Apply a unified diff, a `git format-patch` mailbox or a JSON patch, and print the new snapshot's id
    Patch {
        #[command(flatten)]
        which: Which,
        /// `-` is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// A diff's summary; a mail and a JSON patch have their own
        #[arg(long, short = 'm')]
        summary: Option<String>,
        /// Wait for the snapshot's builds, and fail unless they pass
        #[arg(long)]
        wait: bool,
    },
    /// Ask a reviewer for one exact change to protected or unlisted paths, and print the grant's id
    Grant {
        #[command(flatten)]
        which: Which,
        /// The diff or JSON patch that the gate refused; `-` is standard input
        #[arg(default_value = "-")]
        file: PathBuf,
        /// Why the change needs those paths
        #[arg(long)]
        reason: String,
    },
}

impl Command {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::Patch { which, file, summary, wait } => {
                let input = read_input(&file)?;
                let summary =
                    summary.map(|summary| format!("?summary={}", in_url(summary))).unwrap_or_default();
                let answer: PatchAnswer = match json_patch(&input)? {
                    Some(patch) => client.post(&which.route("/patches"), &patch).await?,
                    None => client.post_diff(&which.route(&format!("/patches{summary}")), input).await?,
                };
                let patched = match &answer {
                    PatchAnswer::Patched(patched) => patched.snapshot_id.clone(),
                    PatchAnswer::Pending(Pending { build_id: Some(id), .. }) => {
                        build::wait_to_pass(client, id, "Resolving packages").await?;
                        head(&which.get(client).await?)?.clone()
                    }
                    PatchAnswer::Pending(pending) => {
                        note(
                            "A package is not on the project's allow-list, so the patch waits for this grant:",
                        );
                        output.data(pending, |pending| {
                            pending.grant_id.iter().map(ToString::to_string).collect()
                        });
                        return Ok(());
                    }
                };
                output.data(&answer, |_| patched.to_string());
                if wait {
                    let job = which.get(client).await?;
                    if job.stage == Stage::Failed {
                        return Err(Error::invalid_snapshot(job.violations));
                    }
                    build::wait_for_head(client, &job).await?;
                }
            }
            Self::Grant { which, file, reason } => {
                let input = read_input(&file)?;
                let grant: Grant = match json_patch(&input)? {
                    Some(Patch { operations, .. }) => {
                        client.post(&which.route("/grants"), &NewGrant { reason, operations }).await?
                    }
                    None => {
                        client
                            .post_diff(&which.route(&format!("/grants?reason={}", in_url(reason))), input)
                            .await?
                    }
                };
                output.data(&grant, |grant| grant.id.to_string());
            }
        }
        Ok(())
    }
}

/// `None` for a diff, which never opens with a brace.
fn json_patch(input: &[u8]) -> Result<Option<Patch>> {
    let is_json = input.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{');
    is_json.then(|| parse::json("the patch", input)).transpose()
}
