//! `anteroom comment` and `anteroom grant`.

use anteroom_schema::{
    Code, CommentId, Context as _, Error, GrantId, RepoPath, Result,
    api::{ChangeRequest, Comment, Decision, Grant, Job, NewComment, NewReply, Resolution, Side},
};
use clap::Subcommand;
use console::Style;

use super::{
    Context, diff,
    job::Which,
    output::{fields, note, one_line, prompt, table},
};

#[derive(Subcommand)]
pub enum CommentCommand {
    /// Print a job's open threads, each with its place in the head
    List {
        #[command(flatten)]
        which: Which,
        /// The resolved ones too
        #[arg(long)]
        all: bool,
    },
    /// Comment on a job, or on one of its lines, and print the comment's id
    Add {
        #[command(flatten)]
        which: Which,
        /// What you have to say
        body: String,
        /// The file, from the repository's top
        #[arg(long, requires = "line")]
        path: Option<RepoPath>,
        /// The line's number in the head
        #[arg(long, requires = "path")]
        line: Option<u32>,
    },
    /// Answer a comment
    Reply {
        /// The comment's id
        comment: CommentId,
        /// Your answer
        body: String,
    },
    /// Mark a thread as dealt with
    Resolve {
        /// The comment's id
        comment: CommentId,
    },
    /// Send a job that awaits approval back to its author
    RequestChanges {
        #[command(flatten)]
        which: Which,
        /// What should change
        body: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum GrantCommand {
    /// List a job's grants
    List(Which),
    /// Show the change that a grant asks for, ask whether to allow it, and make it a snapshot
    Allow {
        /// The grant's id
        grant: GrantId,
    },
    /// Say no to a grant
    Deny {
        /// The grant's id
        grant: GrantId,
        /// Why, for the author
        note: Option<String>,
    },
}

impl CommentCommand {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        match self {
            Self::List { which, all } => {
                let mut comments: Vec<Comment> = client.list(&which.route("/comments")).await?;
                comments.retain(|comment| all || !comment.resolved);
                output.data(&comments, |comments| comments.iter().map(thread).collect::<Vec<_>>().join("\n"));
            }
            Self::Add { which, body, path, line } => {
                let new = NewComment { body, path, line, side: None, snapshot_id: None };
                output.data(&client.post(&which.route("/comments"), &new).await?, |comment: &Comment| {
                    comment.id.to_string()
                });
            }
            Self::Reply { comment, body } => {
                output.data(
                    &client.post(&format!("/comments/{comment}/replies"), &NewReply { body }).await?,
                    thread,
                );
            }
            Self::Resolve { comment } => {
                let route = format!("/comments/{comment}/resolution");
                output.data(&client.post(&route, &Resolution { resolved: true }).await?, thread);
            }
            Self::RequestChanges { which, body } => {
                let job: Job = client.post(&which.route("/request-changes"), &ChangeRequest { body }).await?;
                output.data(&job, |job| job.stage.to_string());
            }
        }
        Ok(())
    }
}

impl GrantCommand {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let (client, output) = (context.client()?, context.output);
        let (id, decision) = match self {
            Self::List(which) => {
                output.data(&client.list::<Grant>(&which.route("/grants")).await?, |grants| {
                    table(grants.iter().map(|grant| {
                        let said = grant.note.as_ref().unwrap_or(&grant.reason).clone();
                        [grant.id.to_string(), grant.status.to_string(), paths(grant), said]
                    }))
                });
                return Ok(());
            }
            Self::Allow { grant } => {
                confirm(&client.get(&format!("/grants/{grant}")).await?)?;
                (grant, Decision { allow: true, note: None })
            }
            Self::Deny { grant, note } => (grant, Decision { allow: false, note }),
        };
        output.data(&client.post(&format!("/grants/{id}/decision"), &decision).await?, |grant: &Grant| {
            grant.status.to_string()
        });
        Ok(())
    }
}

fn confirm(grant: &Grant) -> Result<()> {
    eprint!("{}", diff::render_files(&grant.files, &Style::new().for_stderr()));
    let about =
        [("asked by", grant.requested_by.clone()), ("for", paths(grant)), ("reason", grant.reason.clone())];
    note(fields(about.map(|(name, value)| (name, Some(value)))));
    prompt("Type `yes` to allow this change, which will then be built: ");
    let mut typed = String::new();
    std::io::stdin().read_line(&mut typed).context("read the answer")?;
    match typed.trim() {
        "yes" => Ok(()),
        _ => Err(Error::new(Code::WrongConfirmation, "the grant was not allowed", "It is still pending.")),
    }
}

fn paths(grant: &Grant) -> String {
    let packages = grant.packages.iter().map(|(name, range)| format!("{name}@{range}"));
    grant.paths.iter().map(ToString::to_string).chain(packages).collect::<Vec<_>>().join(", ")
}

/// Every line of a message is indented, so that none can pose as another person's.
fn thread(comment: &Comment) -> String {
    let place = match (&comment.position, &comment.anchor) {
        (Some(at), _) if at.side == Side::Old => format!("{}:{} in the base", at.path, at.line),
        (Some(at), _) => format!("{}:{}", at.path, at.line),
        (None, Some(was)) => format!("{}:{}, which has changed since", was.path, was.line),
        (None, None) => "the whole job".into(),
    };
    let mut text =
        format!("{} on {place}{}\n", comment.id, if comment.resolved { " (resolved)" } else { "" });
    text.extend(comment.line_text.iter().map(|line| format!("  > {}\n", one_line(line))));
    for message in [&comment.first].into_iter().chain(&comment.replies) {
        text += &format!("  {}:\n", message.author);
        text.extend(message.body.lines().map(|line| format!("    {line}\n")));
    }
    text
}
