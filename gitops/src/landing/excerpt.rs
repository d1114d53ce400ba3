//! The two trees that `read-tree` moves a checkout between, cut down to the changed files. It keeps every index
//! entry that is in neither, and so need not read the rest of the repository's trees: a third of its time.

use std::{
    fs,
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, lchown},
    },
    path::Path,
    process::Command,
};

use anteroom_schema::{Context, Result};
use gix::objs::tree::EntryMode;
use tempfile::TempDir;

use super::{local_work::Changes, site::Site};
use crate::{
    git,
    objects::{Difference, Node, Oid, loose},
};

/// Every user can reach it, and no disk is written for these few small files.
const IN_MEMORY: &str = "/dev/shm";

/// They are in a folder of their own, which git borrows from, as only landed objects may enter the target.
pub(super) struct Excerpt {
    folder: TempDir,
    trees: [Oid; 2],
}

impl Excerpt {
    pub fn of(site: &Site, changes: &Changes) -> Result<Self> {
        let mut objects = site.target.database()?.settled_objects();
        let mut tree = |side: fn(&Difference) -> Option<Node>| {
            let files = changes.iter().map(|(path, change)| (path, side(change).map(marked)));
            objects.edit(objects.empty_tree(), files)
        };
        let trees = [tree(|change| change.old)?, tree(|change| change.new)?];
        let action = "write the trees for the checkout";
        let private = PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir_in(IN_MEMORY).context(action)?;
        for (id, kind, data) in objects.pending() {
            let (shard, file) = loose::place(folder.path(), id);
            fs::create_dir_all(shard)
                .and_then(|()| fs::write(file, loose::encode(kind, data)?))
                .context(action)?;
        }
        site.user().into_iter().try_for_each(|user| give(folder.path(), user)).context(action)?;
        Ok(Self { folder, trees })
    }

    pub fn read_tree(&self, mut git: Command) -> Command {
        git.env("GIT_ALTERNATE_OBJECT_DIRECTORIES", git::quote(self.folder.path().as_os_str().as_bytes()));
        // A sparse index has an entry for a whole folder, which git would compare with the cut one.
        git.args(["-c", "index.sparse=false", "read-tree", "-m", "-u"]);
        git.args(self.trees.map(|tree| tree.to_string()));
        git
    }
}

/// With a mode that git reads as the usual one but never writes. So no folder of the index can have the id of
/// one of these trees, and git's cache of such ids never names one that is about to go.
fn marked(node: Node) -> Node {
    let mode = if node.mode.is_executable() { 0o100775 } else { 0o100664 };
    Node { mode: EntryMode::try_from(mode).expect("it is a file's mode"), ..node }
}

/// The deepest first, so that the new owner cannot swap anything that is yet to be given.
fn give(path: &Path, (uid, gid): (u32, u32)) -> std::io::Result<()> {
    fs::read_dir(path).into_iter().flatten().try_for_each(|entry| give(&entry?.path(), (uid, gid)))?;
    lchown(path, Some(uid), Some(gid))
}
