//! A job's state machine.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Code, Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Stage {
    Snapshotting,
    ReadyForCode,
    Validating,
    ReadyForReview,
    Previewing,
    AwaitingHumanApproval,
    Applied,
    Discarded,
    Failed,
}

/// What happens to a job. Its name is the audit event's action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    Created,
    CreationFailed,
    Snapshot,
    Validate,
    ValidationPassed,
    ValidationFailed,
    PreviewLive,
    RequestApproval,
    Withdraw,
    RequestChanges,
    /// A refresh that changed nothing of the diff, so that its approval stands.
    Carry,
    /// The job's change could not be moved to a new mirror.
    ReplayFailed,
    Land,
    Discard,
}

impl Stage {
    pub fn after(self, event: Event) -> Result<Stage> {
        use {Event::*, Stage::*};
        Ok(match (self, event) {
            (Snapshotting, Created) => ReadyForCode,
            (Snapshotting, CreationFailed) => Failed,
            (ReadyForCode | ReadyForReview | Previewing | Failed, Snapshot) => ReadyForCode,
            (ReadyForCode | ReadyForReview | Previewing | Failed, Validate) => Validating,
            (Validating, ValidationPassed) => ReadyForReview,
            (Validating, ValidationFailed) => Failed,
            (ReadyForReview, PreviewLive) => Previewing,
            (ReadyForReview | Previewing, RequestApproval) => AwaitingHumanApproval,
            (AwaitingHumanApproval, Withdraw | RequestChanges) => ReadyForCode,
            (AwaitingHumanApproval, Carry) => AwaitingHumanApproval,
            (ReadyForCode | ReadyForReview | Previewing | Failed, ReplayFailed) => Failed,
            (AwaitingHumanApproval, Land) => Applied,
            (stage, Discard) if !stage.is_final() => Discarded,
            _ => return Err(self.refuse(&event.to_string().replace('_', " "))),
        })
    }

    pub fn is_final(self) -> bool {
        matches!(self, Self::Applied | Self::Discarded)
    }

    /// The error for something that a job in this stage cannot take.
    pub fn refuse(self, what: &str) -> Error {
        let hint = match self {
            Self::Applied | Self::Discarded => "The job is finished. Start a new one.",
            Self::AwaitingHumanApproval => "The job is frozen for review. Withdraw it to change it.",
            Self::Snapshotting | Self::Validating => "Try again in a moment.",
            Self::ReadyForCode | Self::ReadyForReview | Self::Previewing | Self::Failed => {
                "The job is not waiting for approval. Request approval first."
            }
        };
        Error::new(Code::WrongStage, format!("`{what}` is not possible while the job is {self}"), hint)
    }
}

#[cfg(test)]
mod tests {
    use strum::VariantArray;

    use super::*;

    fn accepted(stage: Stage) -> Vec<Event> {
        Event::VARIANTS.iter().copied().filter(|event| stage.after(*event).is_ok()).collect()
    }

    #[test]
    fn final_stages_take_nothing() {
        assert_eq!(accepted(Stage::Applied), []);
        assert_eq!(accepted(Stage::Discarded), []);
    }

    #[test]
    fn a_job_that_awaits_approval_is_frozen() {
        assert_eq!(
            accepted(Stage::AwaitingHumanApproval),
            [Event::Withdraw, Event::RequestChanges, Event::Carry, Event::Land, Event::Discard]
        );
    }

    #[test]
    fn only_an_approval_leads_to_applied() {
        for (stage, event) in
            Stage::VARIANTS.iter().flat_map(|s| Event::VARIANTS.iter().map(move |e| (*s, *e)))
        {
            let lands = (stage, event) == (Stage::AwaitingHumanApproval, Event::Land);
            assert_eq!(stage.after(event) == Ok(Stage::Applied), lands);
        }
    }
}
