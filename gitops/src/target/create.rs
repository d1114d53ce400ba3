//! Makes a new target from a template's files.

use std::{fs, io::ErrorKind, path::Path, time::SystemTime};

use anteroom_schema::{Code, Context, Error, RepoPath, Result};
use gix::objs::tree::EntryKind;

use super::{Config, Target};
use crate::{
    Git, durable, git,
    objects::{Commit, Kind, LooseWriter, Node},
};

impl Target {
    /// A checkout on `main` with one commit. It appears at `path` whole or not at all.
    pub fn create(git: &Git, path: &Path, files: &[(RepoPath, &[u8])], message: &str) -> Result<Self> {
        let action = format!("create {}", path.display());
        let parent = path.parent().unwrap_or(path);
        fs::create_dir_all(parent).context(&action)?;
        let scratch = tempfile::TempDir::with_prefix_in(".new-", parent).context(&action)?;
        git::run(
            git.command(scratch.path())?.args(["init", "--template=", "--initial-branch=main", "new"]),
            b"",
        )?;
        let draft = Self::open(git, &scratch.path().join("new"), None)?;
        draft.check_out_first_commit(files, message)?;
        for (file, _) in files {
            durable::sync_up_to(&draft.path().join(git::on_disk(file)), draft.path())?;
        }
        for name in ["HEAD", "config", "refs"] {
            durable::sync_up_to(&draft.common().join(name), draft.path())?;
        }
        draft.sync_branch()?;
        match fs::rename(draft.path(), path) {
            Err(taken) if matches!(taken.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::NotADirectory) => {
                let hint = "Choose another name, or add what is there as an existing repository.";
                return Err(Error::new(
                    Code::AlreadyExists,
                    format!("{} exists already", path.display()),
                    hint,
                ));
            }
            renamed => renamed.context(&action)?,
        }
        durable::sync(parent)?;
        Self::open(git, path, None)
    }

    /// Git syncs a ref's content, but not the rename that publishes it.
    pub(crate) fn sync_branch(&self) -> Result<()> {
        let reference = self.common().join(self.reference());
        let folders = reference.ancestors().skip(1).take_while(|folder| *folder != self.common());
        let reftable = self.common().join("reftable");
        folders.chain([reftable.as_path()]).filter(|folder| folder.is_dir()).try_for_each(durable::sync)
    }

    fn check_out_first_commit(&self, files: &[(RepoPath, &[u8])], message: &str) -> Result<()> {
        let config = Config::read(self.command(self.git())?)?;
        let mut objects = self.database()?.objects();
        let mut edits = Vec::new();
        for (path, content) in files {
            edits.push((path, Some(Node::new(EntryKind::Blob, objects.add(Kind::Blob, content.to_vec())?))));
        }
        let tree = objects.edit(objects.empty_tree(), edits)?;
        let (by, time) = (config.committer(), SystemTime::now().into());
        let commit = objects.add_commit(Commit { tree, parent: None, by, time, message })?.to_string();
        objects.store(LooseWriter::new(&self.objects_folder())?)?;
        let git = self.git().clone().with_config(config.disarmed());
        git::run(git.command(self.path())?.args(["read-tree", "-m", "-u", &commit]), b"")?;
        git::run(git.command(self.path())?.args(["update-ref", "HEAD", &commit]), b"").map(drop)
    }
}
