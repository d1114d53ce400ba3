//! Lands on a remote target: one push, which the server takes only if the branch is where the journal says.

use anteroom_schema::{Code, Error, Result};

use super::{
    Journal,
    replay::target_changed,
    witness::{Note, Witness},
};
use crate::{Target, target::Pushed};

/// What the server said as it took the commit.
pub(super) fn push(target: &Target, journal: &Journal, witness: &mut Witness) -> Result<Vec<u8>> {
    match target.push(journal.old.as_ref(), &journal.new, witness.share()?)? {
        Pushed::Accepted { said } => Ok(said),
        Pushed::Unknown(error) => Err(error),
        Pushed::Refused { why } => {
            witness.note(&Note::Refused)?;
            Err(match target.fetch_tip() {
                Ok(tip) if tip != journal.old => journal.overtaken(),
                _ if why.ends_with("(stale info)") => target_changed("has moved on its server"),
                _ => refusal(target, journal, &why),
            })
        }
    }
}

fn refusal(target: &Target, journal: &Journal, why: &str) -> Error {
    let hint = match journal.branch {
        Some(_) => {
            "Nothing landed. Let the operator's account create branches named anteroom/*, then approve again."
        }
        None => {
            "Nothing landed. If the branch is protected, set landing.pull_request = true in the project's \
                 config, then approve again."
        }
    };
    Error::new(
        Code::InvalidRepository,
        format!("the server refused the push to {}: {why}", target.branch()),
        hint,
    )
}
