//! The built-in agent. A turn asks the model, lets it read, sends its plan through the gate like anyone's patch,
//! waits for the builds, and has it repair what fails.

mod attempt;
mod context;
mod model;
mod plan;
mod seen;

use std::{sync::Arc, time::Duration};

use anteroom_schema::{
    Code, Error, Result,
    api::{Step, StepKind},
};
use genai::chat::{ChatMessage, ChatRequest, ChatResponse, ToolCall, ToolResponse};
use serde_json::Value;

pub use self::model::{Model, no_model};
use self::{model::Failure, seen::Seen};
use crate::{api::body::Room, coordinator::OpenTurn, mcp};

/// Requests to the model in one turn, repairs included.
const ROUNDS: usize = 30;
const CALLS_IN_A_REPLY: usize = 16;
const ATTEMPTS: u32 = 4;

pub async fn run(model: Arc<Model>, open: OpenTurn) {
    let cancelled = open.cancelled.clone();
    let mut agent =
        Agent { model, open, seen: Seen::default(), conversation: Vec::new(), complaints: Vec::new() };
    let outcome = cancelled.run_until_cancelled(agent.converse()).await.map(|outcome| {
        outcome.map_err(|error| match error.code {
            Code::Internal | Code::StorageFull | Code::InvalidRepository => {
                tracing::error!(turn = %agent.open.turn.turn_id, error = error.detail, "a turn failed");
                "The daemon failed; its log has the cause.".into()
            }
            _ => format!("The turn stopped: {}. {}", error.detail.trim_end_matches('.'), error.hint)
                .trim_end()
                .into(),
        })
    });
    agent.open.end(outcome).await;
}

struct Agent {
    model: Arc<Model>,
    open: OpenTurn,
    seen: Seen,
    conversation: Vec<ChatMessage>,
    /// What has been sent back for repair.
    complaints: Vec<String>,
}

/// What came of one tool call.
enum Outcome {
    Answer(String),
    Complaint(String),
    /// With what to tell the person.
    Done(String),
}

impl Agent {
    async fn converse(&mut self) -> Result<String> {
        (self.conversation, self.open.turn.context_summary) =
            context::gather(&self.open, &mut self.seen).await?;
        for _ in 0..ROUNDS {
            let reply = self.ask().await?;
            let calls = reply.as_ref().map_err(Clone::clone).and_then(plan::calls);
            // Calls that were cut off, or written as text, cannot be answered as tool calls.
            let native = reply.as_ref().is_ok_and(|reply| !reply.tool_calls().is_empty()) && calls.is_ok();
            self.conversation.push(match reply {
                Ok(reply) if native => ChatMessage::assistant(reply.content),
                Ok(reply) if !reply.content.is_text_empty() => {
                    ChatMessage::assistant(format!("{:.8000}", reply.texts().concat()))
                }
                _ => ChatMessage::assistant("(an unusable reply)"),
            });
            let calls = match calls {
                Ok(calls) => calls,
                Err(complaint) => {
                    self.complain(&complaint).await?;
                    self.conversation.push(ChatMessage::user(complaint));
                    continue;
                }
            };
            let mut answers = Vec::new();
            for (call, outcome) in calls.iter().zip(self.act(&calls).await?) {
                let answer = match outcome {
                    Outcome::Done(message) => return Ok(message),
                    Outcome::Answer(answer) => answer,
                    Outcome::Complaint(complaint) => self.complain(&complaint).await.map(|()| complaint)?,
                };
                answers.push(ToolResponse::from_tool_call(call, answer));
            }
            self.conversation.push(match native {
                true => answers.into(),
                false => {
                    ChatMessage::user(answers.into_iter().map(|answer| answer.content).collect::<String>())
                }
            });
        }
        Err(gave_up(format!("the model was asked {ROUNDS} times and did not finish")))
    }

    /// One outcome for each call. A reply's plans are one patch, so that none of them lands without the others.
    async fn act(&mut self, calls: &[ToolCall]) -> Result<Vec<Outcome>> {
        let plans: Vec<_> = calls.iter().filter(|call| call.fn_name == plan::PATCH).collect();
        let mut outcomes = Vec::new();
        for (index, call) in calls.iter().enumerate() {
            outcomes.push(match call.fn_name.as_str() {
                plan::PATCH if std::ptr::eq(plans[0], call) => self.attempt(&plans).await?,
                plan::PATCH => Outcome::Answer("This was taken together with your first apply_patch.".into()),
                plan::REPLY if calls.len() > 1 => Outcome::Answer("Not sent: call `reply` by itself.".into()),
                plan::REPLY => match mcp::read_arguments::<plan::Reply>(call.fn_arguments.clone()) {
                    Ok(reply) if self.open.turn.snapshot_id.is_none() => Outcome::Done(reply.message),
                    Ok(reply) => {
                        return Err(gave_up(format!(
                            "the change still fails, and the model says: {}",
                            reply.message
                        )));
                    }
                    Err(error) => Outcome::Complaint(error.detail),
                },
                _ if index >= CALLS_IN_A_REPLY => Outcome::Answer("Not run: too many calls at once.".into()),
                _ => self.read(call).await?,
            });
        }
        Ok(outcomes)
    }

    async fn read(&mut self, call: &ToolCall) -> Result<Outcome> {
        let ToolCall { fn_name: name, fn_arguments: Value::Object(arguments), .. } = call else {
            return Ok(Outcome::Complaint("A tool's arguments must be a JSON object.".into()));
        };
        if !name.parse().is_ok_and(|operation| plan::READING.contains(&operation)) {
            return Ok(Outcome::Complaint(format!("There is no tool {name:.80}.")));
        }
        let about =
            ["path", "q", "folder"].iter().find_map(|key| arguments.get(*key)?.as_str()).unwrap_or_default();
        self.step(StepKind::Reading, format!("{name} {about:.200}")).await?;
        let daemon = Arc::clone(&self.open.coordinator);
        let answer = mcp::call(daemon, &self.open.author, name, arguments.clone(), Room::default()).await;
        let answer = answer.unwrap_or_else(mcp::refusal);
        if let Ok((path, sha256)) =
            serde_json::from_value(serde_json::json!([answer["path"], answer["sha256"]]))
        {
            self.seen.note(path, sha256);
        }
        Ok(Outcome::Answer(answer.to_string()))
    }

    /// The inner error is a complaint about a reply that cannot be read.
    async fn ask(&mut self) -> Result<Result<ChatResponse, String>> {
        let patience = Duration::from_secs(self.open.coordinator.settings.model_seconds.get().into());
        let request = ChatRequest::new(self.conversation.clone())
            .with_system(include_str!("instructions.md"))
            .with_tools(plan::offered());
        self.step(StepKind::Asking, format!("Asking {}", self.model.name)).await?;
        let guess = tokens_in(&request);
        for attempt in 1.. {
            self.open.check().await?;
            self.open.take_tokens(guess).await?;
            let answer = self.model.ask(request.clone(), patience).await;
            let spent = match &answer {
                Ok(ChatResponse { usage, content, .. }) => {
                    usage.prompt_tokens.filter(|told| *told > 0).map_or(guess, i64::from)
                        + usage
                            .completion_tokens
                            .filter(|told| *told > 0)
                            .map_or_else(|| tokens_in(content), i64::from)
                }
                Err(Failure::Malformed(_) | Failure::Passing { timed_out: true, .. }) => guess,
                Err(_) => 0,
            };
            self.open.correct_tokens(spent - guess).await?;
            match answer {
                Ok(reply) => {
                    let count = |tokens: Option<i32>| u64::from(tokens.unwrap_or(0).unsigned_abs());
                    self.open.turn.tokens.input += count(reply.usage.prompt_tokens);
                    self.open.turn.tokens.output += count(reply.usage.completion_tokens);
                    return Ok(Ok(reply));
                }
                Err(Failure::Malformed(cause)) => {
                    return Ok(Err(format!(
                        "Your tool call was malformed or cut off ({cause}), so nothing was applied. Send valid JSON, with smaller edits."
                    )));
                }
                Err(Failure::Passing { cause, pause, .. }) if attempt < ATTEMPTS => {
                    self.step(StepKind::Retrying, format!("The provider failed: {cause}")).await?;
                    tokio::time::sleep(pause.unwrap_or(Duration::from_millis(250 << attempt))).await;
                }
                Err(Failure::Passing { cause, .. } | Failure::Lasting(cause)) => {
                    let hint = "Try again later, or tell the operator.";
                    return Err(Error::new(
                        Code::Unavailable,
                        format!("the model's provider failed: {cause}"),
                        hint,
                    ));
                }
            }
        }
        unreachable!("the last attempt returns")
    }

    /// Fails when another repair would be of no use, or is not allowed.
    async fn complain(&mut self, complaint: &str) -> Result<()> {
        let OpenTurn { coordinator: daemon, author: me, turn, .. } = &self.open;
        let limit = daemon
            .get_project(me, &daemon.get_job(me, &turn.job_id).await?.project)
            .await?
            .config
            .limits
            .repair_rounds;
        if self.complaints.iter().any(|earlier| earlier == complaint) {
            return Err(gave_up(format!("the same error came back twice: {complaint}")));
        }
        if self.complaints.len() as u64 >= limit {
            return Err(gave_up(format!(
                "{limit} repairs (`limits.repair_rounds`) did not mend it: {complaint}"
            )));
        }
        self.complaints.push(complaint.into());
        self.step(StepKind::Repairing, format!("{complaint:.2000}")).await
    }

    async fn step(&mut self, kind: StepKind, text: String) -> Result<()> {
        self.open.turn.steps.push(Step { kind, text });
        self.open.save().await
    }
}

/// Stands in until the provider has counted, and for good if it does not.
fn tokens_in(text: &impl serde::Serialize) -> i64 {
    serde_json::to_vec(text).map_or(0, |json| json.len() as i64 / 4)
}

fn gave_up(detail: String) -> Error {
    Error::new(Code::LimitReached, detail, "Say more exactly what you want, or ask for a smaller step.")
}
