//! Review comments. Each stays on the snapshot that it was written on, and is found again in any other.

use anteroom_schema::{
    Code, CommentId, Error, JobId, ObjectId, Result,
    access::{Caller, Operation, Role},
    api::{Anchor, Comment, Job, Message, NewComment, Page, Paging, Side},
    stage::Event,
};

use crate::{
    coordinator::{
        Coordinator, blocking, check_prose, given, not_found, now, random, transition::Transition,
    },
    store::{CommentRow, JobRow},
};

/// For all of a job's comments together, each counted as at least a KiB.
const JOB_LIMIT_BYTES: usize = 4 << 20;

impl Coordinator {
    pub async fn add_comment(&self, caller: &Caller, job: &JobId, new: NewComment) -> Result<Comment> {
        let mut transition = self.hold(job, Some(caller)).await?;
        let comment = self.write_comment(caller, &mut transition, new).await?;
        self.commit(&mut transition).await?;
        Ok(comment)
    }

    /// Unfreezes the job, so that its author can answer with a patch.
    pub async fn request_changes(&self, caller: &Caller, job: &JobId, body: Option<String>) -> Result<Job> {
        let mut transition = self.hold(job, Some(caller)).await?;
        let body = given("body", body)?;
        transition.step(Event::RequestChanges, body.clone().unwrap_or_default())?;
        if let Some(body) = body {
            let new = NewComment { body, path: None, line: None, side: None, snapshot_id: None };
            self.write_comment(caller, &mut transition, new).await?;
        }
        transition.job.notice = Some(format!("{} asked for changes; see the comments.", caller.name));
        self.finish(transition).await
    }

    pub async fn reply_to_comment(&self, caller: &Caller, id: &CommentId, body: String) -> Result<Comment> {
        let add = |job: &mut JobRow, comment: &mut Comment| {
            comment.replies.push(message(caller, job, body)?);
            Ok(())
        };
        self.edit_comment(caller, id, Operation::ReplyToComment, add).await
    }

    pub async fn resolve_comment(&self, caller: &Caller, id: &CommentId, resolved: bool) -> Result<Comment> {
        let set = |_: &mut JobRow, comment: &mut Comment| {
            comment.resolved = resolved;
            Ok(())
        };
        self.edit_comment(caller, id, Operation::ResolveComment, set).await
    }

    /// Positions are those in `snapshot`, by default the head.
    pub async fn list_comments(
        &self,
        caller: &Caller,
        job: &JobId,
        snapshot: Option<ObjectId>,
        paging: &Paging,
    ) -> Result<Page<Comment>> {
        let job = self.current_job(caller, job).await?;
        let rows = self.store.comments(&job.id, paging).await?;
        let mut items = Vec::new();
        for row in rows.items {
            items.extend(self.show_comment(caller, &job, row, snapshot.as_ref()).await?);
        }
        Ok(Page { items, next_cursor: rows.next_cursor })
    }

    async fn write_comment(
        &self,
        caller: &Caller,
        transition: &mut Transition,
        new: NewComment,
    ) -> Result<Comment> {
        let first = message(caller, &mut transition.job, new.body)?;
        let anchor = match (new.path, new.line) {
            (Some(path), Some(line)) => Some(Anchor { path, side: new.side.unwrap_or(Side::New), line }),
            (None, None) => None,
            _ => {
                return Err(Error::new(
                    Code::InvalidRequest,
                    "`path` and `line` go together",
                    "Give both or neither.",
                ));
            }
        };
        let (row, snapshot) = self.open_snapshot(caller, &transition.job, new.snapshot_id.as_ref()).await?;
        let quoted = anchor.clone();
        let line_text = blocking(move || quoted.map(|anchor| snapshot.line(&anchor)).transpose()).await?;
        let comment = Comment {
            id: random().into(),
            job_id: transition.job.id.clone(),
            first,
            replies: Vec::new(),
            resolved: false,
            snapshot_id: row.snapshot.id,
            position: anchor.clone(),
            anchor,
            line_text,
        };
        transition.note(Operation::AddComment, comment.id.to_string());
        let row = CommentRow { comment, mirror: row.snapshot.mirror };
        transition.writes.push(row.save());
        Ok(row.comment)
    }

    async fn edit_comment(
        &self,
        caller: &Caller,
        id: &CommentId,
        operation: Operation,
        edit: impl FnOnce(&mut JobRow, &mut Comment) -> Result<()>,
    ) -> Result<Comment> {
        let missing = || not_found("comment", id);
        let job = self.store.comment(id).await?.ok_or_else(missing)?.comment.job_id;
        self.job(caller, &job).await.map_err(|_| missing())?;
        let mut transition = self.hold(&job, Some(caller)).await?;
        let mut row = self.store.comment(id).await?.ok_or_else(missing)?;
        edit(&mut transition.job, &mut row.comment)?;
        transition.note(operation, id.to_string());
        transition.writes.push(row.save());
        let shown = self.show_comment(caller, &transition.job, row, None).await?.ok_or_else(missing)?;
        self.commit(&mut transition).await?;
        Ok(shown)
    }

    /// `None` for a thread about a file that has been hidden since, which may well quote it.
    async fn show_comment(
        &self,
        caller: &Caller,
        job: &JobRow,
        CommentRow { mut comment, mirror }: CommentRow,
        at: Option<&ObjectId>,
    ) -> Result<Option<Comment>> {
        let Some(anchor) = comment.anchor.clone() else { return Ok(Some(comment)) };
        let rules = self.rules(&job.project).await?;
        comment.position = None;
        if rules.row.is_retired(&mirror) {
            let admin = caller.role == Role::Admin;
            comment.line_text = comment.line_text.filter(|_| admin);
            return Ok((admin || !rules.policy.hides_name(&anchor.path)).then_some(comment));
        }
        let (_, written_on) = self.open_snapshot(caller, job, Some(&comment.snapshot_id)).await?;
        let (row, snapshot) = self.open_snapshot(caller, job, at).await?;
        if row.snapshot.mirror == mirror {
            comment.position = blocking(move || snapshot.follow(&written_on, &anchor)).await?;
        }
        Ok(Some(comment))
    }
}

fn message(caller: &Caller, job: &mut JobRow, body: String) -> Result<Message> {
    check_prose("body", &body)?;
    job.comment_bytes += body.len().max(1024);
    if job.comment_bytes > JOB_LIMIT_BYTES {
        let detail = format!("a job's comments may have {JOB_LIMIT_BYTES} bytes together");
        return Err(Error::new(Code::LimitReached, detail, "Go on in a new job."));
    }
    Ok(Message { author: caller.name.clone(), body, created_at: now() })
}
