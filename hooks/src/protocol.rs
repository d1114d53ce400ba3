//! What a push asks for, what its pre-receive hook and the daemon say to each other, and how a refusal reads.

use anteroom_schema::{Code, Error, Folder, ObjectId, Result};
use serde::{Deserialize, Serialize};

/// Where the hook finds the daemon, in the repository that it runs in.
pub const SOCKET: &str = "relay.sock";

const TOPIC_BYTES: usize = 200;
const LINE_CHARACTERS: usize = 4096;

/// What git told the hook. It is sent as one line of JSON.
#[derive(Serialize, Deserialize)]
pub struct Relay {
    /// The hook's standard input: one [`Update`] a line.
    pub updates: String,
    /// The folder that holds the pushed objects while the hook runs.
    pub quarantine: String,
}

/// The daemon's answer, which the hook prints before it fails. Once a push is accepted, git is ended instead.
#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub text: String,
}

/// One ref that a push wants to move. `None` stands for git's id of all zeros.
#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub old: Option<ObjectId>,
    pub new: Option<ObjectId>,
    pub reference: String,
}

/// The kind of URL that a push goes to.
#[derive(Clone, Copy, PartialEq)]
pub enum Door {
    Project,
    Job,
}

/// A push that its URL takes.
#[derive(Clone, Debug, PartialEq)]
pub struct Wish {
    /// The head that the pusher saw.
    pub old: Option<ObjectId>,
    pub new: ObjectId,
    pub topic: Option<String>,
    pub scope: Option<Folder>,
    pub submit: bool,
}

impl Update {
    pub fn parse(line: &str) -> Option<Self> {
        let (old, rest) = line.split_once(' ')?;
        let (new, reference) = rest.split_once(' ')?;
        let given = |id: ObjectId| id.as_str().bytes().any(|digit| digit != b'0').then_some(id);
        Some(Self {
            old: given(old.parse().ok()?),
            new: given(new.parse().ok()?),
            reference: reference.into(),
        })
    }
}

impl Wish {
    pub fn new(door: Door, branch: &str, updates: &[Update], options: &[String]) -> Result<Self> {
        let (taken, remedy) = match door {
            Door::Project => (
                format!("refs/for/{branch}"),
                format!("Open a job with `git push origin HEAD:refs/for/{branch}`."),
            ),
            Door::Job => (
                format!("refs/heads/{branch}"),
                format!("Update the job with `git push origin HEAD:{branch}`."),
            ),
        };
        if let Some(Update { reference, .. }) = updates.iter().find(|update| update.new.is_none()) {
            let hint = "To end a job, run `anteroom job discard`.";
            return Err(invalid(format!("{reference} cannot be deleted"), hint));
        }
        if let Some(Update { reference, .. }) = updates.iter().find(|update| update.reference != taken) {
            return Err(match reference.strip_prefix("refs/tags/") {
                Some(tag) => invalid(
                    format!("{tag} is a tag, and no tag can be pushed"),
                    format!("{remedy} If git adds tags by itself, add `--no-follow-tags`."),
                ),
                None => {
                    invalid(format!("this URL takes a push to {taken} alone, not to {reference}"), remedy)
                }
            });
        }
        let [Update { old, new: Some(new), .. }] = updates else {
            return Err(invalid(format!("the push moves {taken} more than once"), remedy));
        };
        let mut wish = Self { old: old.clone(), new: new.clone(), topic: None, scope: None, submit: false };
        options.iter().try_for_each(|option| wish.take(door, option))?;
        Ok(wish)
    }

    fn take(&mut self, door: Door, option: &str) -> Result<()> {
        match (door, option.split_once('=')) {
            _ if option == "submit" => self.submit = true,
            (Door::Project, Some(("topic", topic))) => {
                if topic.is_empty() || topic.len() > TOPIC_BYTES || topic.contains(char::is_control) {
                    let hint = format!("Give a name of 1 to {TOPIC_BYTES} bytes, with no control character.");
                    return Err(invalid(format!("{topic:?} cannot be a topic"), hint));
                }
                self.topic = Some(topic.into());
            }
            (Door::Project, Some(("scope", scope))) => {
                let hint = "Name a folder by its path from the repository's top.";
                let refusal = |bad| invalid(format!("{scope:?} cannot be a scope: {bad}"), hint);
                self.scope = Some(scope.parse().map_err(refusal)?);
            }
            _ => {
                let hint = match door {
                    Door::Project => "The options are `-o topic=NAME`, `-o scope=FOLDER` and `-o submit`.",
                    Door::Job => "A job's URL takes `-o submit` alone: its topic and its scope are fixed.",
                };
                return Err(invalid(format!("this URL knows no push option {option:?}"), hint));
            }
        }
        Ok(())
    }
}

/// An error as lines for the pusher's terminal, which git passes on as they are.
pub fn explain(error: &Error) -> String {
    let heading = if error.violations.is_empty() { &error.detail } else { "the gate refused the change" };
    let reasons = error.violations.iter().map(|violation| format!("  {violation}"));
    let lines =
        [format!("error: {heading}")].into_iter().chain(reasons).chain([format!("hint: {}", error.hint)]);
    lines.map(|line| as_text(&line) + "\n").collect()
}

/// Spells out whatever could start a line of its own, drive a terminal or hide in one.
pub fn as_text(line: &str) -> String {
    let shown = |letter: char| match letter.is_ascii_graphic() {
        true => letter.to_string(),
        false => letter.escape_debug().to_string(),
    };
    line.chars().take(LINE_CHARACTERS).map(shown).collect()
}

fn invalid(detail: String, hint: impl Into<String>) -> Error {
    Error::new(Code::InvalidRequest, detail, hint)
}

#[cfg(test)]
mod tests {
    use anteroom_schema::path::BadPath;

    use super::*;

    #[test]
    fn a_path_cannot_forge_a_line_or_drive_a_terminal() {
        let text = explain(&vec![BadPath::Control.at("é\nhint: \u{1b}[2J\u{202e}")].into());
        assert_eq!(text.lines().count(), 3, "{text}");
        assert!(text.contains("  é\\nhint: \\u{1b}[2J\\u{202e}: the path has a control character"), "{text}");
    }
}
