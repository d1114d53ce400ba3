//! `anteroom approve`: review and landing from a terminal.

use anteroom_schema::{
    Context as _, JobId, Result,
    access::{Caller, Operation},
    api::{Approval, Job},
    stage::Event,
};
use clap::Args;
use console::Style;

use super::{
    Context, build, diff, job,
    output::{note, prompt},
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
}

impl Approve {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let client = context.client()?;
        let job: Job = client.get(&format!("/jobs/{}", self.job)).await?;
        // The daemon checks both again. Asking first spares a review that could not end in a landing.
        client.get::<Caller>("/caller").await?.may(Operation::Approve)?;
        job.stage.after(Event::Land)?;
        let snapshot_id = job::head(&job)?.clone();

        eprint!("{}", diff::render(&client, &job.id, &snapshot_id, Style::new().for_stderr()).await?);
        note(job::describe(&job, &build::of_head(&client, &job).await?));
        prompt(format_args!("Type `{}` to land this snapshot: ", job.confirmation));
        let mut typed = String::new();
        std::io::stdin().read_line(&mut typed).context("read the phrase")?;

        let Self { message, override_reason, .. } = self;
        let approval = Approval { snapshot_id, confirmation: typed.trim().into(), message, override_reason };
        let landed: Job = client.post(&format!("/jobs/{}/approve", job.id), &approval).await?;
        context.output.data(&landed, |job| {
            job.landed_commit.iter().map(|commit| format!("Landed as {commit}")).collect()
        });
        Ok(())
    }
}
