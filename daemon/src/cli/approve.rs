//! `anteroom approve`: review and landing from a terminal.

use std::time::Duration;

use anteroom_schema::{
    Code, Context as _, Error, JobId, Result,
    access::{Caller, Operation},
    api::{Approval, Job},
    stage::Event,
};
use clap::Args;
use console::Style;

use super::{
    Context, build, diff, job,
    output::{note, prompt, with_progress},
};

#[derive(Args)]
pub struct Approve {
    /// The job's id
    job: JobId,
    /// The commit message [default: the job's requirement]
    #[arg(long, short)]
    message: Option<String>,
    /// Land although the builds have not passed; the reason is audited
    #[arg(long, value_name = "REASON")]
    override_reason: Option<String>,
    /// If the scope has moved, refresh the job, and land it when its diff is the same and its builds pass
    #[arg(long)]
    refresh: bool,
}

impl Approve {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let job: Job = client.get(&format!("/jobs/{}", self.job)).await?;
        // The daemon checks both again. Asking first spares a review that could not end in a landing.
        client.get::<Caller>("/caller").await?.may(Operation::Approve)?;
        job.stage.after(Event::Land)?;
        let snapshot_id = job::head(&job)?.clone();

        let style = Style::new().for_stderr();
        let commits = format!("/jobs/{}/commits?snapshotId={snapshot_id}", job.id);
        eprint!("{}", diff::render_commits(&client.list(&commits).await?, &style));
        eprint!("{}", diff::render(&client, &job.id, &format!("snapshotId={snapshot_id}"), &style).await?);
        note(job::describe(&job, &build::of_head(&client, &job).await?));
        prompt(format_args!("Type `{}` to land this snapshot: ", job.confirmation));
        let mut typed = String::new();
        std::io::stdin().read_line(&mut typed).context("read the phrase")?;

        let Self { message, override_reason, refresh, .. } = self;
        let approval =
            Approval { snapshot_id, confirmation: typed.trim().into(), message, override_reason, refresh };
        let mut job: Job = client.post(&format!("/jobs/{}/approve", job.id), &approval).await?;
        let turn = async {
            while job.approved_by.is_some() {
                tokio::time::sleep(Duration::from_millis(200)).await;
                job = client.get(&format!("/jobs/{}", job.id)).await?;
            }
            Ok::<_, Error>(job)
        };
        let job = with_progress("Approved; waiting for its turn and its builds", async || None, turn).await?;
        let Some(commit) = &job.landed_commit else {
            let detail = job.notice.unwrap_or_else(|| format!("the job is {}", job.stage));
            return Err(Error::new(Code::TargetChanged, detail, "Nothing landed. Review the job again."));
        };
        let on = job.landed_branch.iter().map(|branch| format!(" on {branch}"));
        let link = job.pull_request_url.iter().map(|url| format!("\nOpen the pull request: {url}"));
        context.output.data(&job, |_| format!("Landed as {commit}{}", on.chain(link).collect::<String>()));
        Ok(())
    }
}
