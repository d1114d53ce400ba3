//! `anteroom audit`.

use anteroom_schema::{JobId, ProjectName, Result, api::AuditEvent};
use clap::Args;

use super::{Context, output::table};

#[derive(Args)]
pub struct Audit {
    /// Only this job's events
    job: Option<JobId>,
    /// Only this project's events
    #[arg(long, value_name = "NAME", conflicts_with = "job")]
    project: Option<ProjectName>,
}

impl Audit {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let route = match (self.job, self.project) {
            (Some(job), _) => format!("/jobs/{job}/audit"),
            (_, Some(project)) => format!("/audit?project={project}"),
            _ => "/audit".into(),
        };
        context.output.data(&context.client()?.list::<AuditEvent>(&route).await?, |events| {
            table(events.iter().cloned().map(|event| {
                let subject =
                    event.job_id.map(|job| job.to_string()).or(event.project.map(|name| name.to_string()));
                let outcome = event.refusal.map(|code| format!("refused:{code}"));
                let outcome = outcome.or(event.stage.map(|stage| stage.to_string()));
                let [subject, outcome] = [subject, outcome].map(|cell| cell.unwrap_or("-".into()));
                [event.at.to_string(), event.actor, event.action, subject, outcome, event.detail]
            }))
        });
        Ok(())
    }
}
