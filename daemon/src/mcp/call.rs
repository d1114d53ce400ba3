//! Runs one tool for a model, whichever way the call came.

use std::sync::Arc;

use anteroom_schema::{
    Code, Error, JobId, ProjectName, Result,
    access::{Caller, Operation},
    api::{DiffRange, Encoding, JobFilter, NewJob, NewPreviewLink, Paging, Rollback, Search, Side},
};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{
    bounds::{PART_BYTES, Part, brief},
    tools,
};
use crate::{
    api::body::Room,
    coordinator::{Coordinator, Export, Subject},
};

pub async fn call(
    coordinator: Arc<Coordinator>,
    caller: &Caller,
    name: &str,
    mut arguments: Map<String, Value>,
    room: Room,
) -> Result<Value> {
    let tool = tools::named(name)?;
    let named: Option<JobId> = read(arguments.remove("jobId").unwrap_or_default())?;
    let call = Call {
        coordinator: Arc::clone(&coordinator),
        author: caller.as_author(),
        job: named.or(caller.only_job.clone()),
        arguments,
        room,
    };
    let (author, subject) = (call.author.clone(), call.job.clone().map(Subject::Job));
    coordinator.perform(author, tool.operation, subject, tool.writes, call.run(tool.operation)).await
}

pub(super) struct Call {
    pub coordinator: Arc<Coordinator>,
    pub author: Caller,
    pub room: Room,
    job: Option<JobId>,
    arguments: Map<String, Value>,
}

impl Call {
    async fn run(self, operation: Operation) -> Result<Value> {
        let (daemon, me) = (&self.coordinator, &self.author);
        let answer = match operation {
            Operation::CreateJob => {
                let tools::CreateJob { requirement, project, scope, module, scaffold, follow_up } =
                    self.arguments()?;
                let new = NewJob { requirement, scope, module, scaffold, follow_up };
                self.once_scaffolded(daemon.create_job(me, &self.project(project).await?, new).await?).await?
            }
            Operation::ListModules => {
                let tools::ListModules { project } = self.arguments()?;
                json!(daemon.list_modules(me, &self.project(project).await?).await?)
            }
            Operation::ListJobs => {
                let tools::ListJobs { project, stage, cursor } = self.arguments()?;
                let filter = JobFilter { stage, ..JobFilter::default() };
                let jobs = daemon.list_jobs(me, project.as_ref(), &filter, &page(cursor, 50)).await?;
                json!(jobs.map(|job| json!({"id": job.id, "project": job.project, "stage": job.stage, "requirement": format!("{:.200}", job.requirement)})))
            }
            Operation::GetJob => self.get_job().await?,
            Operation::ListFiles => {
                let tools::ListFiles { folder, snapshot_id, cursor } = self.arguments()?;
                let files = daemon
                    .list_files(me, self.job()?, snapshot_id, folder.unwrap_or_default(), page(cursor, 500))
                    .await?;
                json!(files.map(|file| json!({"path": file.path, "sizeBytes": file.size_bytes})))
            }
            Operation::ReadFile => self.read_file(self.arguments()?).await?,
            Operation::SearchFiles => {
                let tools::SearchFiles { q, regex, ignore_case, glob, cursor } = self.arguments()?;
                json!(
                    daemon
                        .search_files(
                            me,
                            self.job()?,
                            None,
                            Search { q, regex, ignore_case, glob },
                            page(cursor, 50)
                        )
                        .await?
                )
            }
            Operation::ApplyPatch => json!(daemon.apply_patch(me, self.job()?, self.arguments()?).await?),
            Operation::RequestGrant => {
                let grant = daemon.request_grant(me, self.job()?, self.arguments()?).await?;
                json!({"id": grant.id, "status": grant.status, "paths": grant.paths, "packages": grant.packages})
            }
            Operation::GetDiff => self.get_diff(self.arguments()?).await?,
            Operation::Build => self.build(self.arguments()?).await?,
            Operation::GetBuild => {
                let tools::GetBuild { build_id, wait } = self.arguments()?;
                if wait {
                    self.wait([&build_id]).await?;
                }
                self.with_log(daemon.get_build(me, &build_id).await?).await?
            }
            Operation::GetPreview => {
                let tools::GetPreview { build_id, mode } = self.arguments()?;
                json!(daemon.get_preview(me, self.job()?, NewPreviewLink { build_id, mode }).await?)
            }
            Operation::ListComments => {
                json!(
                    daemon
                        .list_comments(
                            me,
                            self.job()?,
                            None,
                            &page(self.arguments::<tools::Paged>()?.cursor, 10)
                        )
                        .await?
                )
            }
            Operation::ReplyToComment => {
                let tools::Reply { comment_id, body } = self.arguments()?;
                json!(daemon.reply_to_comment(me, &comment_id, body).await?)
            }
            Operation::Rollback => {
                json!(daemon.rollback(me, self.job()?, self.arguments::<Rollback>()?.snapshot_id).await?)
            }
            Operation::Validate => json!(daemon.validate(me, self.only_job()?).await?),
            Operation::Refresh => self.once_scaffolded(daemon.refresh(me, self.only_job()?).await?).await?,
            Operation::RequestApproval => json!(daemon.request_approval(me, self.only_job()?).await?),
            Operation::Withdraw => json!(daemon.withdraw(me, self.only_job()?).await?),
            Operation::Discard => json!(daemon.discard(me, self.only_job()?).await?),
            other => {
                return Err(Error::internal(format!(
                    "{other} is described as a tool, but cannot be run as one"
                )));
            }
        };
        use Operation as O;
        let bounded = matches!(
            operation,
            O::Build | O::GetBuild | O::GetDiff | O::ListFiles | O::ListJobs | O::ReadFile | O::SearchFiles
        );
        Ok(if bounded { answer } else { brief(answer) })
    }

    async fn get_job(&self) -> Result<Value> {
        let (daemon, me, id) = (&self.coordinator, &self.author, self.only_job()?);
        let mut job = json!(daemon.get_job(me, id).await?);
        if job["snapshotId"].is_string() {
            let snapshots = daemon.latest_snapshots(me, id, 20).await?.into_iter();
            job["snapshots"] = snapshots.map(|it| json!({"snapshotId": it.snapshot_id, "summary": format!("{:.200}", it.patch_summary)})).collect();
            job["builds"] = json!(daemon.head_builds(me, id).await?);
        }
        let grants = daemon.list_grants(me, id, &page(None, 1000)).await?.items.into_iter().rev().take(20);
        job["grants"] =
            grants.map(|grant| json!({"id": grant.id, "status": grant.status, "note": grant.note})).collect();
        Ok(job)
    }

    async fn read_file(&self, asked: tools::ReadFile) -> Result<Value> {
        let file = self
            .coordinator
            .read_file(&self.author, self.job()?, asked.snapshot_id, Side::New, asked.path)
            .await?;
        let mut answer = match file.encoding {
            Encoding::Utf8 => json!(Part::of(&file.content, asked.start_line, asked.end_line)),
            Encoding::Base64 if file.content.len() <= PART_BYTES => json!({"content": file.content}),
            Encoding::Base64 => {
                json!({"content": null, "note": "The file is not text, and is too large to show."})
            }
        };
        (answer["path"], answer["encoding"], answer["sha256"]) =
            (json!(file.path), json!(file.encoding), json!(file.sha256));
        Ok(answer)
    }

    async fn get_diff(&self, asked: tools::GetDiff) -> Result<Value> {
        const LISTED: usize = 200;
        let (daemon, me, id) = (&self.coordinator, &self.author, self.job()?);
        let mut range = DiffRange { from: asked.from, ..DiffRange::default() };
        let diff = daemon.get_diff(me, id, &range, false).await?;
        range.snapshot_id = Some(diff.snapshot_id.clone());
        let patch = daemon.export_diff(me, id, &range, Export::Diff).await?;
        let mut answer = json!(Part::of(&String::from_utf8_lossy(&patch), asked.start_line, None));
        let files = diff.files.iter().take(LISTED).map(|file| {
            json!({"path": file.path, "status": file.status, "additions": file.additions, "deletions": file.deletions})
        });
        (answer["snapshotId"], answer["totalFiles"]) = (json!(diff.snapshot_id), diff.files.len().into());
        answer["files"] = files.collect();
        Ok(answer)
    }

    async fn project(&self, named: Option<ProjectName>) -> Result<ProjectName> {
        if let Some(name) = named {
            return Ok(name);
        }
        let mut names = self
            .coordinator
            .list_projects(&self.author, &page(None, 50))
            .await?
            .map(|project| project.name)
            .items;
        let hint = match names.len() {
            0 => "Ask the operator to run `anteroom project add PATH`.".into(),
            1 => return Ok(names.remove(0)),
            _ => format!("Give one of: {}.", json!(names)),
        };
        Err(Error::new(Code::InvalidRequest, "`project` is missing", hint))
    }

    pub fn job(&self) -> Result<&JobId> {
        let hint = "Pass the `id` that create_job or list_jobs gave you.";
        self.job.as_ref().ok_or_else(|| Error::new(Code::InvalidRequest, "`jobId` is missing", hint))
    }

    /// For a tool that takes nothing else.
    fn only_job(&self) -> Result<&JobId> {
        self.arguments::<tools::Nothing>().and_then(|_| self.job())
    }

    fn arguments<T: DeserializeOwned>(&self) -> Result<T> {
        read(Value::Object(self.arguments.clone()))
    }
}

pub fn read<T: DeserializeOwned>(arguments: Value) -> Result<T> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let detail = format!("the arguments have the wrong shape: {:.1000}", error.to_string());
        Error::new(Code::InvalidRequest, detail, "Follow the tool's schema, and call it again.")
    })
}

fn page(cursor: Option<String>, limit: u16) -> Paging {
    Paging { cursor, limit: Some(limit) }
}
