//! `anteroom doctor`: tries each thing that Anteroom needs of this machine.

use anteroom_runner::worker;
use anteroom_schema::{Code, Error, Result, access::Caller};
use serde::Serialize;

use super::{Context, storage, variable};

#[derive(Serialize)]
struct Finding {
    subject: String,
    ok: bool,
    detail: String,
    hint: Option<String>,
    /// How long a sandbox took to start, run a shell and end.
    #[serde(skip_serializing_if = "Option::is_none")]
    micros: Option<u64>,
}

pub(super) async fn run(context: &Context) -> Result<()> {
    let sandbox = worker::try_sandbox(&super::worker::environment()).await;
    let micros = sandbox.as_ref().ok().map(|(_, time)| time.as_micros() as u64);
    let mut results = vec![
        ("git".to_owned(), super::git().version()),
        ("data folder".into(), data_folder(context)),
        ("daemon".into(), daemon(context).await),
        ("sandbox".into(), sandbox.map(|(protections, _)| protections.to_string())),
    ];
    results.extend(storage::diagnose(context).await);
    let builds = worker::diagnose(&super::worker::environment()).await;
    results.extend(builds.into_iter().map(|finding| (finding.subject, finding.result)));

    let timed =
        |finding: Finding| Finding { micros: micros.filter(|_| finding.subject == "sandbox"), ..finding };
    let findings: Vec<_> = results.into_iter().map(Finding::from).map(timed).collect();
    context.output.data(&findings, |findings| findings.iter().map(Finding::lines).collect());
    match findings.iter().filter(|finding| !finding.ok).count() {
        0 => Ok(()),
        failed => Err(Error::new(
            Code::Unavailable,
            format!("{failed} of {} checks failed", findings.len()),
            "Follow each hint. Review and landing need only git and the data folder.",
        )),
    }
}

fn data_folder(context: &Context) -> Result<String> {
    let data = context.data()?;
    data.settings()?;
    data.check_writable()?;
    data.check_runs_programs()?;
    Ok(data.path().display().to_string())
}

async fn daemon(context: &Context) -> Result<String> {
    if variable("ANTEROOM_URL").is_none() && context.data()?.contact()?.is_none() {
        return Ok("not running; `anteroom up` starts it".into());
    }
    let caller: Caller = context.client()?.get("/caller").await?;
    Ok(format!("answers at {}, where you are {} ({})", context.contact()?.url, caller.name, caller.role))
}

impl From<(String, Result<String>)> for Finding {
    fn from((subject, result): (String, Result<String>)) -> Self {
        match result {
            Ok(detail) => Self { subject, ok: true, detail, hint: None, micros: None },
            Err(error) => {
                Self { subject, ok: false, detail: error.detail, hint: Some(error.hint), micros: None }
            }
        }
    }
}

impl Finding {
    fn lines(&self) -> String {
        match &self.hint {
            None => format!("ok    {}: {}\n", self.subject, self.detail),
            Some(hint) => format!("FAIL  {}: {}\n      hint: {hint}\n", self.subject, self.detail),
        }
    }
}
