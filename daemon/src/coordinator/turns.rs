//! The record of the built-in agent's turns. The agent itself is an author like any other, in `agent/`.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use anteroom_schema::{
    Code, Error, JobId, MirrorId, ProjectName, Result, TokenId, TurnId,
    access::{Caller, Operation},
    api::{NewTurn, Page, Paging, Tokens, Turn, TurnStatus},
    stage::Event,
};
use futures_util::{Stream, StreamExt, stream};
use tokio_util::{sync::CancellationToken, task::task_tracker::TaskTrackerToken};

use super::{
    Coordinator, check_prose, jobs::snapshots::check_is_head, not_found, now, random, watch::Change,
};
use crate::store::TurnRow;

/// Each one costs the operator money.
const RUNNING_PER_TOKEN: usize = 8;
const VISIBLE_FILES: usize = 50;

#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<TurnId, (TokenId, CancellationToken)>>);

/// A running turn, in the hands of whoever does its work.
pub struct OpenTurn {
    pub turn: Turn,
    /// Its requester, with an author's rights at most.
    pub author: Caller,
    pub coordinator: Arc<Coordinator>,
    pub cancelled: CancellationToken,
    project: ProjectName,
    mirror: MirrorId,
    _under_way: TaskTrackerToken,
}

impl Coordinator {
    /// A job has one turn running at a time.
    pub async fn open_turn(
        self: &Arc<Self>,
        caller: &Caller,
        id: &JobId,
        mut input: NewTurn,
        model: &str,
    ) -> Result<OpenTurn> {
        let mut transition = self.hold(id, Some(caller)).await?;
        let job = transition.job.clone();
        job.stage.after(Event::Snapshot)?;
        check_prose("message", &input.message)?;
        check_is_head(
            &job,
            &input.base_snapshot_id,
            "Load the job again, and send the message with its head.",
        )?;
        if let Some(running) = self.store.running_turns(Some(id)).await?.pop() {
            let detail = format!("turn {} is still running", running.turn.turn_id);
            return Err(Error::new(Code::InUse, detail, "Wait for it, or cancel it."));
        }
        if self.turns.0.lock().unwrap().values().filter(|(token, _)| *token == caller.token_id).count()
            >= RUNNING_PER_TOKEN
        {
            let detail = format!("this token has {RUNNING_PER_TOKEN} turns running");
            return Err(Error::new(Code::LimitReached, detail, "Wait for one, or cancel it."));
        }
        self.take_model_tokens(&job.project, 0).await?;
        input.visible_file_paths.truncate(VISIBLE_FILES);
        input.visible_file_paths.retain(|path| path.as_bytes().len() <= 4096);
        let turn = Turn {
            turn_id: random().into(),
            job_id: id.clone(),
            status: TurnStatus::Running,
            input,
            requested_by: caller.name.clone(),
            model: model.into(),
            context_summary: String::new(),
            steps: Vec::new(),
            assistant_message: None,
            patch_summary: None,
            validation_errors: Vec::new(),
            snapshot_id: None,
            build_id: None,
            build_ids: Vec::new(),
            grant_id: None,
            tokens: Tokens::default(),
            created_at: now(),
            finished_at: None,
        };
        let row = TurnRow { turn, mirror: job.head()?.mirror.clone() };
        transition.note(Operation::CreateTurn, row.turn.turn_id.to_string());
        transition.writes.push(row.save());
        self.commit(&mut transition).await?;

        let cancelled = self.stop.child_token();
        self.turns
            .0
            .lock()
            .unwrap()
            .insert(row.turn.turn_id.clone(), (caller.token_id.clone(), cancelled.clone()));
        let author =
            Caller { name: format!("{} (agent)", caller.name), only_job: Some(job.id), ..caller.as_author() };
        Ok(OpenTurn {
            _under_way: self.under_way.token(),
            turn: row.turn,
            author,
            coordinator: Arc::clone(self),
            cancelled,
            project: job.project,
            mirror: row.mirror,
        })
    }

    pub async fn get_turn(&self, caller: &Caller, id: &TurnId) -> Result<Turn> {
        match self.store.turn(id).await? {
            Some(row) if self.sees(caller, &row.turn.job_id, &row.mirror).await? => Ok(row.turn),
            _ => Err(not_found("turn", id)),
        }
    }

    pub async fn list_turns(&self, caller: &Caller, job: &JobId, paging: &Paging) -> Result<Page<Turn>> {
        let job = self.current_job(caller, job).await?;
        let only = self.visible_mirror(caller, &job).await?;
        Ok(self.store.turns(&job.id, only.as_ref(), paging).await?.map(|row| row.turn))
    }

    /// Returns once the turn has ended. What it has made stays.
    pub async fn cancel_turn(self: &Arc<Self>, caller: &Caller, id: &TurnId) -> Result<Turn> {
        let states = self.watch_turn(caller.clone(), id.clone()).await?;
        self.turns.0.lock().unwrap().get(id).inspect(|(_, cancelled)| cancelled.cancel());
        states.count().await;
        self.get_turn(caller, id).await
    }

    /// The turn as it is now, and again after each change, up to its end.
    pub async fn watch_turn(
        self: &Arc<Self>,
        caller: Caller,
        id: TurnId,
    ) -> Result<impl Stream<Item = Turn> + use<>> {
        let changes = self.changes.subscribe();
        let first = self.get_turn(&caller, &id).await?;
        let start = (Arc::clone(self), caller, changes, first.clone());
        let later = stream::unfold(start, |(coordinator, caller, mut changes, last)| async move {
            if last.status != TurnStatus::Running {
                return None;
            }
            let elsewhere = |change| !matches!(change, Change::Job { id, .. } if id == last.job_id);
            while changes.recv().await.is_ok_and(elsewhere) {}
            let live = coordinator.tokens.is_live(&caller.token_id);
            let turn = coordinator.get_turn(&caller, &last.turn_id).await.ok().filter(|_| live)?;
            Some((turn.clone(), (coordinator, caller, changes, turn)))
        });
        Ok(stream::iter([first]).chain(later).take_until(self.stop.clone().cancelled_owned()))
    }

    pub(super) async fn end_orphaned_turns(&self) -> Result<()> {
        for mut row in self.store.running_turns(None).await? {
            (row.turn.status, row.turn.finished_at) = (TurnStatus::Failed, Some(now()));
            row.turn.assistant_message = Some(STOPPED.into());
            self.store.commit([row.save()]).await?;
        }
        Ok(())
    }
}

const STOPPED: &str =
    "The daemon stopped during this turn. What it had made is kept; send the message again to go on.";

impl OpenTurn {
    /// Fails once the turn must not go on. What the model has been shown may be hidden in a new mirror.
    pub async fn check(&self) -> Result<()> {
        let Coordinator { tokens, .. } = &*self.coordinator;
        let job = self.coordinator.job(&self.author, &self.turn.job_id).await?;
        job.stage.after(Event::Snapshot)?;
        if !tokens.is_live(&self.author.token_id) {
            return Err(Error::new(Code::Unauthenticated, "the token that began the turn has ended", ""));
        }
        if self.coordinator.rules(&job.project).await?.row.is_retired(&self.mirror) {
            return Err(Error::new(
                Code::StaleSnapshot,
                "the project has a new mirror",
                "Send the message again.",
            ));
        }
        Ok(())
    }

    /// Counts a request before it is sent, so that one which is cancelled on its way still counts.
    pub async fn take_tokens(&self, guess: i64) -> Result<()> {
        self.coordinator.take_model_tokens(&self.project, guess).await
    }

    pub async fn correct_tokens(&self, difference: i64) -> Result<()> {
        self.coordinator.correct_model_tokens(&self.project, difference).await
    }

    pub async fn save(&self) -> Result<()> {
        let Coordinator { store, .. } = &*self.coordinator;
        let Some(job) = store.job(&self.turn.job_id).await? else { return Ok(()) };
        store.commit([TurnRow { turn: self.turn.clone(), mirror: self.mirror.clone() }.save()]).await?;
        self.coordinator.announce(Change::of_job(&job));
        Ok(())
    }

    /// `outcome` is the answer, the cause of a failure, or `None` if the turn was cut short.
    pub async fn end(mut self, outcome: Option<Result<String, String>>) {
        let stop = &self.coordinator.stop;
        (self.turn.status, self.turn.assistant_message) = match outcome {
            Some(Ok(answer)) => (TurnStatus::Succeeded, Some(answer)),
            Some(Err(cause)) => (TurnStatus::Failed, Some(cause)),
            None if stop.is_cancelled() => (TurnStatus::Failed, Some(STOPPED.into())),
            None => (TurnStatus::Cancelled, None),
        };
        self.turn.finished_at = Some(now());
        // A turn that stayed `running` would block its job's next one.
        while let Err(error) = self.save().await {
            tracing::error!(turn = %self.turn.turn_id, error = error.detail, "could not end a turn");
            if stop.run_until_cancelled(tokio::time::sleep(std::time::Duration::from_secs(5))).await.is_none()
            {
                break;
            }
        }
        self.coordinator.turns.0.lock().unwrap().remove(&self.turn.turn_id);
    }
}
