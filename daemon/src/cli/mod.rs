//! The command line: the only code that reads the environment or writes to the terminal.

mod approve;
mod audit;
mod backup;
mod build;
mod checkout;
mod credential;
mod demo;
mod diff;
mod doctor;
mod gc;
mod hook;
mod job;
mod log;
mod manual;
mod output;
mod owner;
mod previews;
mod project;
mod releases;
mod review;
mod run;
mod scaffold;
mod storage;
mod token;
mod up;
mod worker;

use std::{
    env,
    io::Read,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anteroom_gitops::Git;
use anteroom_schema::{Code, Context as _, Error, Result};
use clap::{CommandFactory, Parser, Subcommand};
use tokio::runtime::Builder;

use self::output::Output;
use crate::{
    agent::Model,
    client::Client,
    data::{Contact, DataFolder},
    mcp,
};

/// Lets an untrusted author change a git repository without touching it.
///
/// Commands find the daemon through its data folder, or through ANTEROOM_URL and ANTEROOM_TOKEN.
#[derive(Parser)]
#[command(name = "anteroom", version, disable_help_subcommand = true)]
struct Arguments {
    /// The data folder [default: $XDG_DATA_HOME/anteroom]
    #[arg(
        long,
        global = true,
        env = "ANTEROOM_DATA",
        hide_env_values = true,
        value_name = "DIR",
        display_order = 100
    )]
    data: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Start the daemon with a sample project and a change that waits for your approval
    Demo(up::Daemon),
    /// Run the daemon and a local worker
    Up(up::Up),
    /// Print a link that logs a browser in
    Login(token::Login),
    /// Add and configure projects
    #[command(subcommand)]
    Project(project::Command),
    /// Propose changes and follow them
    #[command(subcommand)]
    Job(job::Command),
    /// Show a job's diff, ask for its phrase, and land that snapshot
    Approve(approve::Approve),
    /// List, allow and deny what authors ask to change beyond the policy
    #[command(subcommand)]
    Grant(review::GrantCommand),
    /// Read, write and answer review comments
    #[command(subcommand)]
    Comment(review::CommentCommand),
    /// Publish a landed commit, and list, download or roll back releases
    Release(releases::Release),
    /// Create and revoke tokens
    #[command(subcommand)]
    Token(token::Command),
    /// List a platform's end users, and read and set their quotas
    #[command(subcommand)]
    Owner(owner::Command),
    /// Print the audit trail
    Audit(audit::Audit),
    /// Run a worker for the daemon at ANTEROOM_URL, with the worker token in ANTEROOM_TOKEN
    Worker(worker::Worker),
    /// Serve MCP on standard input and output, with an author's rights at most
    Mcp,
    /// Run a coding agent in a sandboxed worktree of a job
    Run(run::Run),
    /// Make a module from a template, straight in the checkout that you are in
    Scaffold(scaffold::Scaffold),
    /// Act as git's credential helper, so that no token sits in a URL
    Credential(credential::Credential),
    #[command(hide = true)]
    Hook(hook::Hook),
    /// Remove what has outlived its retention or is past the disk budget
    Gc(gc::Gc),
    /// Write the daemon's data to one file, while it runs or not
    Backup(backup::Backup),
    /// Fill an empty data folder from a backup
    Restore(backup::Restore),
    /// Check that this machine can run Anteroom, and say how to mend what it cannot
    Doctor,
    /// Print a shell's completions
    Completions(manual::Completions),
    /// Write the man pages into a folder
    Man(manual::Man),
}

/// What every command is given.
#[derive(Clone)]
struct Context {
    data: Option<PathBuf>,
    output: Output,
}

pub fn run() -> ExitCode {
    let Arguments { data, json, command } = Arguments::parse();
    let context = Context { data, output: Output { json } };
    // A worker mostly relays one connection, which a second thread would only pass back and forth.
    let mut runtime = match command {
        Command::Worker(_) | Command::Hook(_) => Builder::new_current_thread(),
        _ => Builder::new_multi_thread(),
    };
    let runtime = runtime.enable_all().build().context("start the runtime");
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(command.run(&context));
        // A read of standard input may never return.
        runtime.shutdown_background();
        result
    });
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            context.output.error(error);
            ExitCode::FAILURE
        }
    }
}

impl Command {
    async fn run(self, context: &Context) -> Result<()> {
        match self {
            Self::Demo(daemon) => demo::run(daemon, context).await,
            Self::Up(up) => up.run(context).await,
            Self::Login(login) => login.run(context).await,
            Self::Project(command) => command.run(context).await,
            Self::Job(command) => command.run(context).await,
            Self::Approve(approve) => approve.run(context).await,
            Self::Token(command) => command.run(context).await,
            Self::Owner(command) => command.run(context).await,
            Self::Audit(audit) => audit.run(context).await,
            Self::Worker(worker) => worker.run(context).await,
            Self::Grant(command) => command.run(context).await,
            Self::Comment(command) => command.run(context).await,
            Self::Credential(credential) => credential.run(context).await,
            Self::Hook(hook) => hook.run(context).await,
            Self::Release(release) => release.run(context).await,
            Self::Mcp => {
                let context = context.clone();
                mcp::relay(tokio::io::stdin(), tokio::io::stdout(), move || context.client()).await
            }
            Self::Scaffold(scaffold) => scaffold.run(context).await,
            Self::Run(run) => run.run(context).await,
            Self::Gc(gc) => gc.run(context).await,
            Self::Backup(backup) => backup.run(context).await,
            Self::Restore(restore) => restore.run(context).await,
            Self::Doctor => doctor::run(context).await,
            Self::Completions(completions) => completions.run(Arguments::command(), context),
            Self::Man(man) => man.run(Arguments::command(), context),
        }
    }
}

impl Context {
    fn data(&self) -> Result<DataFolder> {
        let xdg = variable("XDG_DATA_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".local/share")));
        let path = self.data.clone().or_else(|| Some(xdg?.join("anteroom"))).ok_or_else(|| {
            Error::new(
                Code::InvalidConfig,
                "there is no home folder to keep data in",
                "Give a folder with `--data`.",
            )
        })?;
        DataFolder::at(&path)
    }

    fn contact(&self) -> Result<Contact> {
        match (variable("ANTEROOM_URL"), variable("ANTEROOM_TOKEN")) {
            (Some(url), Some(token)) => Ok(Contact { url, token }),
            (Some(_), None) => Err(Error::new(
                Code::Unauthenticated,
                "ANTEROOM_URL is set, but ANTEROOM_TOKEN is not",
                "Set it to a token from `anteroom token create`.",
            )),
            (None, token) => {
                let data = self.data()?;
                let local = data.contact()?.ok_or_else(|| {
                    let detail = format!("no daemon is running on the data folder {}", data.path().display());
                    Error::new(Code::Unavailable, detail, "Start one with `anteroom up`.")
                })?;
                Ok(Contact { token: token.unwrap_or(local.token), url: local.url })
            }
        }
    }

    fn client(&self) -> Result<Client> {
        Client::new(self.contact()?)
    }
}

fn git() -> Git {
    Git::new(env::vars_os())
}

async fn model() -> Result<Option<Model>> {
    let Some(name) = variable("ANTEROOM_MODEL") else { return Ok(None) };
    Model::new(name, variable("ANTEROOM_MODEL_KEY"), variable("ANTEROOM_MODEL_URL")).await.map(Some)
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

/// A file that the user named; `-` is standard input.
fn read_input(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = match path.to_str() {
        Some("-") => std::io::stdin().read_to_end(&mut bytes),
        _ => std::fs::File::open(path).and_then(|mut file| file.read_to_end(&mut bytes)),
    };
    read.map(|_| bytes).map_err(|error| {
        Error::new(
            Code::InvalidRequest,
            format!("{} cannot be read: {error}", path.display()),
            "Check the path.",
        )
    })
}
