//! Reading a job: its timeline, files and diffs.

use std::io::IsTerminal;

use anteroom_schema::{
    Context as _, Folder, ObjectId, RepoPath, Result,
    api::{Diff, Encoding, FileContent, FileEntry, SearchMatch, Snapshot},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use clap::{Args, Subcommand};
use console::Style;

use super::{Which, head};
use crate::{
    api::{DIFF_TYPE, MAILBOX_TYPE},
    cli::{
        diff::{self, in_url},
        output::{Output, table, write_stdout},
    },
    client::Client,
};

#[derive(Subcommand)]
pub enum Command {
    /// Show the job's change; in a pipe or a file, as a patch that `git apply` takes
    Diff {
        #[command(flatten)]
        at: At,
        /// Compare with this snapshot, in place of the base
        #[arg(long, value_name = "ID")]
        from: Option<ObjectId>,
        /// Export it as a mail that `git am` takes
        #[arg(long, conflicts_with = "from")]
        mail: bool,
    },
    /// List the job's snapshots, oldest first
    Snapshots(Which),
    /// List a snapshot's files
    Files {
        #[command(flatten)]
        at: At,
        /// Only those below this folder
        folder: Option<Folder>,
    },
    /// Print a file
    Read {
        #[command(flatten)]
        at: At,
        /// From the repository's top
        path: RepoPath,
    },
    /// Search a snapshot's text files
    Search {
        #[command(flatten)]
        at: At,
        /// The text to find
        text: String,
        /// Read the text as a regular expression
        #[arg(long, short = 'E')]
        regex: bool,
        /// Ignore letter case
        #[arg(long, short)]
        ignore_case: bool,
        /// Only files that match this gitignore pattern
        #[arg(long, value_name = "PATTERN")]
        glob: Option<String>,
    },
}

#[derive(Args)]
pub struct At {
    #[command(flatten)]
    which: Which,
    /// The snapshot [default: the head]
    #[arg(long, value_name = "ID")]
    snapshot: Option<ObjectId>,
}

impl Command {
    pub async fn run(self, client: &Client, output: Output) -> Result<()> {
        match self {
            Self::Diff { at, from, mail } => {
                let range =
                    at.query(client).await? + &from.map(|from| format!("&from={from}")).unwrap_or_default();
                let route = at.which.route(&format!("/diff?{range}"));
                if mail {
                    output.bytes(&client.get_patch(&route, MAILBOX_TYPE).await?);
                } else if output.json {
                    output.data(&client.get::<Diff>(&route).await?, |_| String::new());
                } else if std::io::stdout().is_terminal() {
                    write_stdout(diff::render(client, &at.which.job, &range, &Style::new()).await?);
                } else {
                    output.bytes(&client.get_patch(&route, DIFF_TYPE).await?);
                }
            }
            Self::Snapshots(which) => {
                output.data(&client.list::<Snapshot>(&which.route("/snapshots")).await?, |all| {
                    table(all.iter().map(|snapshot| {
                        let title = snapshot.patch_summary.lines().next().unwrap_or_default().into();
                        [
                            snapshot.snapshot_id.to_string(),
                            snapshot.created_at.to_string(),
                            snapshot.created_by.clone(),
                            title,
                        ]
                    }))
                })
            }
            Self::Files { at, folder } => {
                let route = format!(
                    "/files?{}&folder={}",
                    at.query(client).await?,
                    in_url(folder.unwrap_or_default())
                );
                let files: Vec<FileEntry> = client.list(&at.which.route(&route)).await?;
                output.data(&files, |files| files.iter().map(|file| format!("{}\n", file.path)).collect());
            }
            Self::Read { at, path } => {
                let route = format!("/files/{}?{}", in_url(path), at.query(client).await?);
                let file: FileContent = client.get(&at.which.route(&route)).await?;
                match file.encoding {
                    _ if output.json => output.data(&file, |_| String::new()),
                    Encoding::Utf8 => output.bytes(file.content.as_bytes()),
                    Encoding::Base64 => {
                        output.bytes(&BASE64_STANDARD.decode(&file.content).context("decode the file")?)
                    }
                }
            }
            Self::Search { at, text, regex, ignore_case, glob } => {
                let glob = glob.map(|glob| format!("&glob={}", in_url(glob))).unwrap_or_default();
                let (snapshot, text) = (at.query(client).await?, in_url(text));
                let route =
                    format!("/search?{snapshot}&q={text}&regex={regex}&ignoreCase={ignore_case}{glob}");
                output.data(&client.list::<SearchMatch>(&at.which.route(&route)).await?, |matches| {
                    matches
                        .iter()
                        .map(|found| format!("{}:{}:{}\n", found.path, found.line, found.text))
                        .collect()
                });
            }
        }
        Ok(())
    }
}

impl At {
    /// Names the head too, so that every page of an answer is of one snapshot.
    async fn query(&self, client: &Client) -> Result<String> {
        Ok(match &self.snapshot {
            Some(snapshot) => format!("snapshotId={snapshot}"),
            None => format!("snapshotId={}", head(&self.which.get(client).await?)?),
        })
    }
}
