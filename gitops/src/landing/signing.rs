//! Has git sign a landed commit, as it knows the operator's set-up: gpg, ssh or x509.

use std::{
    io::{Seek, Write},
    time::Duration,
};

use anteroom_schema::{Code, Context, Error, ObjectId, Result};
use bstr::ByteSlice;
use gix::objs::CommitRef;

use super::site::Site;
use crate::{
    durable, git,
    objects::{Commit, Kind, Oid, oid},
};

/// Long enough to touch a hardware key.
const PATIENCE: Duration = Duration::from_secs(60);

impl Site {
    /// Stores `commit` with a signature. Its tree and its parent are in the target already.
    pub fn sign(&self, commit: Commit<'_>) -> Result<Oid> {
        // Made as an unsigned one would be, so that names and message are cleaned in the same way.
        let mut objects = self.target.database()?.objects();
        let id = objects.add_commit(commit)?;
        let unsigned = objects.read(id, Kind::Commit)?;
        let commit = CommitRef::from_bytes(&unsigned, id.kind()).context("parse a commit")?;
        let person = commit.committer().context("parse a commit")?;

        let mut git = self.signing_git()?;
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), &*person.name.to_str_lossy());
            git.env(format!("GIT_{role}_EMAIL"), &*person.email.to_str_lossy());
            git.env(format!("GIT_{role}_DATE"), format!("@{}", person.time));
        }
        git.args([
            "-c",
            "i18n.commitEncoding=UTF-8",
            "commit-tree",
            "--gpg-sign",
            &commit.tree().to_string(),
        ]);
        git.args(commit.parents().flat_map(|parent| ["-p".into(), parent.to_string()]));
        let message = tempfile::tempfile().and_then(|mut file| {
            file.write_all(commit.message)?;
            file.rewind().map(|()| file)
        });
        let output = git::attempt_within(git.stdin(message.context("write a commit's message")?), PATIENCE)?;
        if !output.status.success() {
            let said = output.stderr.trim().replace("\n", "; ");
            let hint = "Nothing landed. Make `git commit -S` work for the daemon's user without asking for a \
                        passphrase, or turn off landing.sign.";
            let detail = format!("could not sign the commit: {}", said.as_bstr());
            return Err(Error::new(Code::Unavailable, detail, hint));
        }
        let signed: ObjectId = output.stdout.trim().to_str_lossy().parse()?;
        let folder = self.target.objects_folder();
        durable::sync_up_to(&folder.join(&signed.as_str()[..2]), &folder)?;
        Ok(oid(&signed))
    }
}
