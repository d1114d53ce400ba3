//! `anteroom run`: a coding agent in a job's watched worktree, inside the sandbox. This process stays outside, and
//! holds the job's token, the sync and the operator's terminal.

mod access;
mod console;
mod credentials;
mod ending;
mod furnish;
mod keys;
mod link;
mod mcp;
mod targets;

use std::{
    fs::DirBuilder,
    os::unix::fs::DirBuilderExt,
    path::{Path, PathBuf},
    sync::Mutex,
    time::{Duration, SystemTime},
};

use anteroom_runner::{
    sandbox::{Ending, WORK},
    session::{Checkout, Options, Private, Session},
};
use anteroom_schema::{
    Code, Context as _, Error, Folder, JobId, ProjectName, Result,
    access::Role,
    api::{CreatedToken, Job, NewJob, NewToken, Project},
    stage::Event,
};
use clap::{ArgGroup, Args};
use reqwest::Url;
use tokio::time::timeout;

use self::{
    access::Access,
    console::{Attached, Notes},
    ending::{Ended, Signals},
    link::{HELD_BACK, Link},
};
use super::{
    Context,
    checkout::Worktree,
    git,
    output::{note, one_line, with_progress},
    project,
    worker::environment,
};
use crate::{client::Client, data::Contact};

/// The token never leaves this process, so its expiry is there to clear up after a `kill -9`.
const TOKEN_LIFE: Duration = Duration::from_secs(7 * 24 * 3600);
const NOT_STARTED: &str =
    "Check that it is on your PATH, give what else it loads with `--show`, and start again with";
const REVOKING: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(group = ArgGroup::new("work").args(["job", "requirement"]).required(true))]
pub struct Run {
    /// The job to work on
    #[arg(long, value_name = "JOB")]
    #[arg(conflicts_with_all = ["requirement", "project", "scope", "module"])]
    job: Option<JobId>,
    /// Open a new job, for this purpose
    #[arg(long, value_name = "TEXT")]
    requirement: Option<String>,
    /// The new job's project [default: the one that you are in, or the only one]
    #[arg(long, value_name = "NAME")]
    project: Option<ProjectName>,
    /// The folder that the new job may change [default: the project's root]
    #[arg(long, value_name = "DIR")]
    scope: Option<Folder>,
    /// The module that the new job may change
    #[arg(long, value_name = "NAME", conflicts_with = "scope")]
    module: Option<String>,
    #[command(flatten)]
    access: Access,
    /// A TOML file with further `allow_host`, `env`, `copy` and `show` lists
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Where dependency layers are kept [default: `cache` in the data folder]
    #[arg(long, env = "ANTEROOM_CACHE", hide_env_values = true, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// The agent's program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

/// What is settled before there is a sandbox.
struct Setting<'a> {
    context: &'a Context,
    job: Job,
    project: &'a Project,
    token: String,
    private: Private,
    cache: PathBuf,
    runs: PathBuf,
}

impl Run {
    pub(super) async fn run(mut self, context: &Context) -> Result<()> {
        let (client, data, home) = (context.client()?, context.data()?, std::env::home_dir());
        let projects = client.list::<Project>("/projects").await?;
        let cache = self.cache.take().unwrap_or_else(|| data.worker_cache());
        let runs = data.runs();
        DirBuilder::new().recursive(true).mode(0o700).create(&runs).context("make a folder for runs")?;
        let targets = projects.iter().filter_map(|project| Some(data.path().join(project.repo.as_ref()?)));
        let targets = targets.flat_map(targets::folders);
        let private = Private::new(targets.chain([data.path().into(), cache.clone()]), home.as_deref());
        self.access.settle(self.settings.as_deref(), home.as_deref(), &private)?;
        anteroom_runner::sandbox::probe().await?;

        let job = self.job(&client).await?;
        let project = projects.iter().find(|project| project.name == job.project);
        let project = project.ok_or("it has just been added").context("read the job's project")?;
        let mut signals = Signals::new()?;
        let token: CreatedToken = client.post("/tokens", &self.token(&job)).await?;
        let setting = Setting { context, job, project, token: token.token, private, cache, runs };
        let ended = self.attend(&setting, &mut signals).await;
        let revoke = async { context.client()?.delete(&format!("/tokens/{}", token.details.id)).await };
        // If this fails, nobody has the token all the same.
        let _ = timeout(REVOKING, revoke).await;
        std::process::exit(ended?.report(context.output, &setting.job)?)
    }

    async fn job(&self, client: &Client) -> Result<Job> {
        let Some(id) = &self.job else {
            let requirement = self.requirement.clone().unwrap_or_default();
            let route =
                format!("/projects/{}/jobs", project::meant(client, self.project.clone(), None).await?);
            let job: Job = client
                .post(
                    &route,
                    &NewJob {
                        requirement,
                        scope: self.scope.clone(),
                        module: self.module.clone(),
                        ..NewJob::default()
                    },
                )
                .await?;
            note(format_args!("Opened job {}.", job.id));
            return Ok(job);
        };
        let job: Job = client.get(&format!("/jobs/{id}")).await?;
        job.stage.after(Event::Snapshot).map(|_| job)
    }

    fn token(&self, job: &Job) -> NewToken {
        let program = Path::new(&self.command[0]).file_name().unwrap_or_default().to_string_lossy();
        let program: String = one_line(program).chars().filter(|it| !it.is_control()).take(20).collect();
        NewToken {
            role: Role::Author,
            project: Some(job.project.clone()),
            projects: None,
            job_id: Some(job.id.clone()),
            name: Some(format!("{program} (run)")),
            expires_at: Some((SystemTime::now() + TOKEN_LIFE).into()),
        }
    }

    async fn attend(&self, setting: &Setting<'_>, signals: &mut Signals) -> Result<Ended> {
        let Setting { job, project, runs, .. } = setting;
        let scratch = tempfile::Builder::new().prefix(".live-").tempdir_in(runs);
        let (scratch, notes) = (scratch.context("make a folder for the checkout")?, Notes::new());
        let _spared_by_clean_ups = anteroom_runner::disk::seize(scratch.path());
        let (mut session, link) = tokio::select! {
            prepared = self.prepare(setting, scratch.path(), &notes) => prepared?,
            _ = signals.next() => {
                let hint = format!("Start again with `--job {}`.", job.id);
                return Err(Error::new(Code::Unavailable, "a signal came before the command had started", hint));
            }
        };
        let attached = Attached::to(session.ends)?;
        session.sandbox.run().await?;
        let running = async {
            let exit = signals.wait_for(&mut session.sandbox).await;
            link.settle().await;
            exit
        };
        let exit = tokio::select! {
            exit = running => exit,
            never = mcp::serve(&session.mcp, &link) => match never {},
            never = link.watch() => match never {},
        };
        let detached = async {
            tokio::select! {
                () = attached.detach() => {}
                // Nobody may be reading our output.
                _ = signals.next() => {}
            }
        };
        let ((), left) = tokio::join!(detached, link.finish(runs));
        console::discard_input();
        notes.flush();
        let exit = exit.map_err(|error| match error.code {
            Code::InvalidConfig => Error { hint: format!("{NOT_STARTED} `--job {}`.", job.id), ..error },
            _ => error,
        });
        let status = exit.and_then(|exit| match exit.ending {
            Ending::Code(code) => Ok(code),
            Ending::Signal(signal) => Ok(128 + signal),
            Ending::Stopped => Ok(128 + nix::libc::SIGKILL),
            Ending::Limit(limit) => Err(limit.error(&project.config.limits)),
        });
        Ok(Ended { status, left })
    }

    async fn prepare<'a>(
        &self,
        setting: &'a Setting<'a>,
        scratch: &Path,
        notes: &Notes,
    ) -> Result<(Session, Link<'a>)> {
        let Setting { job, project, private, cache, .. } = setting;
        let (folder, records, git) = (scratch.join("tree"), scratch.join("records"), git());
        let opening = Worktree::open(setting.contact()?, &git, &job.id, &folder, &records);
        let worktree = with_progress("Checking out", async || None, opening).await?;

        let (console, mut variables) = console::choose();
        variables.insert("ANTEROOM_JOB".into(), job.id.to_string());
        variables.insert("ANTEROOM_HELD_BACK".into(), format!("{WORK}/{HELD_BACK}"));
        variables.extend(self.access.variables.clone());
        let (progress, files, told) = (Mutex::new(None), worktree.listing(), notes.clone());
        let show = |now| *progress.lock().expect("no holder panics") = now;
        let starting = Session::start(Options {
            checkout: Checkout { project, files, folder: &folder, progress: &show },
            command: self.command.clone(),
            console,
            variables,
            shown: &self.access.show,
            private,
            hosts: self.access.allow_host.clone(),
            daemon_port: Url::parse(&setting.contact()?.url).ok().and_then(|url| url.port_or_known_default()),
            refused: Box::new(move |why| told.say(format!("refused: {why}"))),
            cache,
            environment: environment(),
        });
        let poll = async || progress.lock().expect("no holder panics").clone();
        let session = with_progress("Starting the sandbox", poll, starting).await?;

        let (files, mut credentials) = (session.sandbox.files(), self.access.credentials());
        furnish::home(
            &files,
            project.config.limits.sandbox_written_bytes,
            &self.access.copies,
            private,
            &mut credentials,
        )?;
        let mut screen = credentials.screen()?;
        furnish::worktree(&files, &folder, session.layer.as_deref(), &mut screen)?;
        std::fs::remove_dir_all(&folder).context("remove the checkout")?;
        let link = Link::new(setting, worktree, files, session.layer.as_deref(), screen, notes.clone())?;
        Ok((session, link))
    }
}

impl Setting<'_> {
    /// As the job's author. A daemon that has restarted may have another port.
    fn contact(&self) -> Result<Contact> {
        Ok(Contact { token: self.token.clone(), ..self.context.contact()? })
    }
}
