//! The few files that make a folder a bare repository: a mirror, a job's copy or a remote target's cache.
//! All of them can be written again.

use std::{fs, io, os::unix::ffi::OsStrExt, path::Path};

use anteroom_schema::{Context, Result};

use crate::{Target, git, objects::Hash};

/// Creates the repository, or repairs it. Its one branch has the name of the target's.
pub(crate) fn create(folder: &Path, target: &Target) -> Result<()> {
    create_with(folder, target.hash(), &target.reference())
}

pub(crate) fn create_with(folder: &Path, hash: Hash, reference: &str) -> Result<()> {
    let config = format!(
        "[core]\nrepositoryformatversion = 1\nbare = true\nalternateRefsCommand = true\n\
         [extensions]\nobjectformat = {hash}\n[gc]\nauto = 0\n[http]\ngetanyfile = false\n",
    );
    put(&folder.join("config"), config.as_bytes())?;
    put(&folder.join("HEAD"), format!("ref: {reference}\n").as_bytes())?;
    ["objects", "refs"].iter().try_for_each(|name| {
        fs::create_dir_all(folder.join(name)).context(format_args!("create {}", folder.display()))
    })
}

/// Has git look in the `lenders` for whatever the folder `objects` lacks.
pub(crate) fn borrow(objects: &Path, lenders: &[&Path]) -> Result<()> {
    let lines = lenders.iter().map(|lender| git::quote(lender.as_os_str().as_bytes()) + "\n");
    put(&objects.join("info/alternates"), lines.collect::<String>().as_bytes())
}

/// Makes `path` hold `content`, without syncing it.
pub(crate) fn put(path: &Path, content: &[u8]) -> Result<()> {
    let put = || -> io::Result<()> {
        match fs::read(path) {
            Ok(present) if present == content => Ok(()),
            Ok(_) => {
                let draft = path.with_added_extension("lock");
                fs::write(&draft, content)?;
                fs::rename(draft, path)
            }
            Err(_) => {
                path.parent().into_iter().try_for_each(fs::create_dir_all)?;
                fs::write(path, content)
            }
        }
    };
    put().context(format_args!("write {}", path.display()))
}
