//! Keeps a dev server's files at its job's head. The server is told what changed, which is quicker than watching.

use std::{collections::BTreeSet, path::Path, time::Duration};

use anteroom_schema::{
    Digest, RepoPath, Result,
    worker::{File, Lease},
};
use serde::Serialize;
use tokio::time::timeout;

use super::Run;
use crate::{
    build::{
        tree::{Changes, Tree, difference, native},
        workspace::{TREE, Workspace},
    },
    queue::Queue,
    sandbox::WORK,
};

/// A server that leaves its input unread for this long is started again.
const DEAF: Duration = Duration::from_secs(5);

/// A line of the `dev` command's input, with absolute paths.
#[derive(Default, Serialize)]
struct Notice {
    removed: Vec<String>,
    added: Vec<String>,
    changed: Vec<String>,
}

impl Run<'_> {
    /// Returns the first snapshot that this sandbox cannot take.
    pub(super) async fn follow_snapshots(
        &self,
        workspace: &mut Workspace,
        mut tree: Tree,
        layer: &Digest,
    ) -> Result<Lease> {
        loop {
            let next = tokio::select! {
                crash = self.crash(workspace) => return Err(crash),
                next = self.queue.next_snapshot(&self.lease.id) => next?,
            };
            let build = self.engine.build(self.queue, &next);
            let (next_tree, needs) = build.prepare().await?;
            if needs.key != *layer || surroundings(&next) != surroundings(self.lease) {
                self.build.log.say("The packages or the config have changed, so the server starts again.");
                return Ok(next);
            }
            let (changes, notice) = compare(&tree, &next_tree);
            build.fetch(changes.values().flatten().cloned().collect()).await?;
            workspace.apply(changes).await?;
            if timeout(DEAF, workspace.tell(&format!("{}\n", serde_json::json!(notice)))).await.is_err() {
                return Ok(next);
            }
            tree = next_tree;
        }
    }
}

/// What a sandbox is made from, beside its files and its layer.
fn surroundings(lease: &Lease) -> impl PartialEq + use<'_> {
    (&lease.recipe, &lease.env, &lease.limits, &lease.path_base)
}

fn compare(from: &Tree, to: &Tree) -> (Changes, Notice) {
    let rebased = difference(&from.base, &to.base);
    let touched: BTreeSet<_> = rebased.keys().chain(from.changes.keys()).chain(to.changes.keys()).collect();
    let (mut changes, mut notice) = (Changes::new(), Notice::default());
    for path in touched {
        let (old, new) = (file(from, path), file(to, path));
        let list = match (old, new) {
            _ if old == new => continue,
            (None, _) => &mut notice.added,
            (_, None) => &mut notice.removed,
            _ => &mut notice.changed,
        };
        list.push(Path::new(WORK).join(TREE).join(native(path)).to_string_lossy().into());
        changes.insert(path.clone(), new.cloned());
    }
    (changes, notice)
}

fn file<'a>(tree: &'a Tree, path: &RepoPath) -> Option<&'a File> {
    tree.changes.get(path).map_or_else(|| tree.base.get(path), Option::as_ref)
}
