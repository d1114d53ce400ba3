//! Makes a module, or enters it again, in a sandbox that sees only the manifests and the operator's templates.

use std::{collections::BTreeMap, io::Read, os::unix::ffi::OsStrExt, path::Path, sync::Arc};

use anteroom_schema::{
    Code, Context, Error, Folder, RepoPath, Result,
    limits::MIB,
    module::ScaffoldOrder,
    worker::{Lease, Manifest},
};
use cap_std::fs::Dir;
use encoding_rs::{Encoding, UTF_8, UTF_16LE};

use super::{
    Build,
    install::matches,
    past_limit,
    plan::Plan,
    summary,
    tree::Tree,
    workspace::{TREE, Workspace, in_sandbox},
};
use crate::{
    blocking,
    cache::Blobs,
    supply::Supply,
    toolchain::{Templates, Toolchain},
};

/// All of it travels to the daemon in one message.
const MOST_MIB: u64 = 32;
const READ: &str = "read a scaffold's files";

/// Each file that a scaffold made or changed.
pub type Written = BTreeMap<RepoPath, Vec<u8>>;

impl<S: Supply> Build<'_, S> {
    pub(crate) async fn scaffold(&self, tree: &Tree, toolchain: &Toolchain) -> Result<Written> {
        let Self { engine, lease, .. } = *self;
        let order = lease.scaffold.as_ref().ok_or("the lease has no order").context("make a module")?;
        let ScaffoldOrder { module, template, arguments } = order;
        let command = [lease.recipe.scaffold.command.as_slice(), arguments].concat();
        let mut plan = Plan::new(lease, &command, toolchain, &engine.blobs);
        let variables = [
            ("MODULE", module.name.clone()),
            ("MODULE_PROJECT", in_sandbox(&module.project_file)),
            ("TEMPLATE", template.clone().unwrap_or_default()),
        ];
        plan.spec.env.extend(variables.map(|(name, value)| (name.into(), value)));
        let templates = match template {
            Some(_) => Templates::installed(&lease.recipe.toolchain, &engine.environment)?,
            None => Templates::default(),
        };
        plan.spec.mounts.extend(templates.mounts);

        let given = Arc::new(tree.select(|path| scaffold_reads(lease, path)));
        self.fetch(given.values().cloned().collect()).await?;
        let mut workspace = Workspace::start(plan, given.clone()).await?;
        if let Some((path, content)) = templates.index {
            workspace.files().home()?.write(&path, &content, false)?;
        }
        workspace.go().await?;
        let ran = workspace.finish(&self.log).await?;
        self.count(ran.usage);
        if let Some(summary) = summary::of_failure(&ran, &self.log, &lease.recipe.problems, &lease.root) {
            return Err(Error::new(Code::BuildsFailed, summary, ""));
        }
        let (files, lease, blobs) = (workspace.files(), lease.clone(), engine.blobs.clone());
        blocking(move || {
            let tree = files.open_dir(Path::new(TREE))?.ok_or("it removed them all").context(READ)?;
            let mut harvest = Harvest { lease, given, blobs, written: Written::new(), bytes: 0 };
            harvest.add(&tree, &Folder::TOP).map(|()| harvest.written)
        })
        .await
    }
}

/// Whether a scaffold's sandbox gets this file.
pub(crate) fn scaffold_reads(Lease { recipe, scaffold, .. }: &Lease, path: &RepoPath) -> bool {
    let project_file = scaffold.as_ref().map(|order| &order.module.project_file);
    [recipe.modules.solution.as_ref(), recipe.modules.host.as_ref(), project_file].contains(&Some(path))
        || matches(&recipe.install.manifests, path)
}

struct Harvest {
    lease: Lease,
    given: Arc<Manifest>,
    blobs: Blobs,
    written: Written,
    bytes: u64,
}

impl Harvest {
    /// Regular files only, and never through a link.
    fn add(&mut self, dir: &Dir, folder: &Folder) -> Result<()> {
        let limits = self.lease.limits.clone();
        for entry in dir.entries().context(READ)? {
            let entry = entry.context(READ)?;
            let (name, found) = (entry.file_name(), entry.metadata().context(READ)?);
            let path = folder.join(name.as_bytes()).map_err(|why| {
                Error::new(Code::BuildsFailed, format!("the template made {name:?}: {why}"), "")
            })?;
            if path.components().count() as u64 > limits.path_levels {
                return Err(past_limit(
                    "the template's paths are deeper than",
                    "path_levels",
                    limits.path_levels,
                ));
            }
            if found.is_dir() && !self.lease.recipe.scaffold.scratch.iter().any(|scratch| name == **scratch) {
                self.add(&entry.open_dir().context(READ)?, &path.into())?;
            } else if found.is_file() {
                let given = self.given.get(&path).map(|file| self.blobs.read(file)).transpose()?;
                let grown = found.len().saturating_sub(self.given.get(&path).map_or(0, |file| file.size));
                self.bytes = self.bytes.saturating_add(grown);
                if self.bytes > MOST_MIB * MIB {
                    let detail = format!("the template made more than {MOST_MIB} MiB");
                    return Err(Error::new(Code::LimitReached, detail, "Take its large files out."));
                }
                let mut content = Vec::new();
                entry.open().and_then(|mut file| file.read_to_end(&mut content)).context(READ)?;
                match given {
                    Some(given) if given == content => {}
                    Some(given) => drop(self.written.insert(path, spelled_like(&given, content))),
                    None => drop(self.written.insert(path, content)),
                }
            }
        }
        Ok(())
    }
}

/// Tools write a file back with their own encoding, line endings and byte-order mark, which would bury the edit in
/// the diff.
fn spelled_like(before: &[u8], after: Vec<u8>) -> Vec<u8> {
    let ((old, encoding, false), (new, _, false)) = (UTF_8.decode(before), UTF_8.decode(&after)) else {
        return after;
    };
    let crlf = 2 * old.matches("\r\n").count() > old.matches('\n').count();
    let lines: Vec<_> = new.lines().collect();
    let (mark, ending) =
        (Encoding::for_bom(before).map_or("", |_| "\u{feff}"), if crlf { "\r\n" } else { "\n" });
    let text = [mark, &lines.join(ending), if old.ends_with('\n') { ending } else { "" }].concat();
    if encoding == UTF_8 {
        return text.into_bytes();
    }
    text.encode_utf16()
        .flat_map(if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes })
        .collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_edit_keeps_the_files_encoding_and_line_endings() {
        let encodings: [fn(&str) -> Vec<u8>; 4] = [
            |text| text.into(),
            |text| format!("\u{feff}{text}").into(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        ];
        for users in encodings {
            for tools in encodings {
                assert_eq!(super::spelled_like(&users("é\r\n"), tools("é\n新")), users("é\r\n新\r\n"));
            }
        }
    }
}
