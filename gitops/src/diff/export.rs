//! A diff as a patch that `git apply` takes.

use anteroom_schema::{Code, Context, Error, RepoPath, Result};
use bstr::{ByteSlice, ByteVec};
use git2::DiffOptions;

use super::{Against, Coarse, Pair, compare, mode_of as mode, renames};
use crate::{Snapshot, git, objects::Difference};

/// A patch is made in memory. This is twice what a request may hold by default.
const MOST_BYTES: usize = 64 << 20;

impl Snapshot {
    pub fn export(&self, against: Against<'_>) -> Result<Vec<u8>> {
        let (objects, differences) = self.against(against)?;
        let mut patch = Vec::new();
        for pair in renames::pair(&objects, differences)? {
            if patch.len() > MOST_BYTES {
                let detail = format!("as a patch, the diff has more than {MOST_BYTES} bytes");
                return Err(Error::new(
                    Code::TooLarge,
                    detail,
                    "Clone the job's `gitUrl`, and run `git diff` there.",
                ));
            }
            let (old, new) = (objects.content(pair.sides.old)?, objects.content(pair.sides.new)?);
            let binary = old.contains(&0) || new.contains(&0);
            patch.push_str(header(&pair, !binary && old != new));
            if !binary && let Some(coarse) = Coarse::of(&old, &new) {
                coarse.print(&mut patch);
                continue;
            }
            let mut options = DiffOptions::new();
            options.force_text(!binary).force_binary(binary).show_binary(true);
            let mut print = |_: git2::DiffDelta, _: Option<git2::DiffHunk>, line: git2::DiffLine| {
                match line.origin() {
                    'F' => return true,
                    sign @ (' ' | '+' | '-') => patch.push_char(sign),
                    _ => {}
                }
                patch.push_str(line.content());
                true
            };
            compare(&old, &new, &mut options)?.print(&mut print).context("write a patch")?;
        }
        Ok(patch)
    }
}

/// libgit2's own header would have neither the modes nor, in a SHA-256 repository, the right ids.
fn header(pair: &Pair, has_lines: bool) -> String {
    let Pair { path, old_path, sides } = pair;
    let (a, b) = (name("a/", old_path.as_ref().unwrap_or(path)), name("b/", path));
    let mut header = format!("diff --git {a} {b}\n");
    header += &match *sides {
        Difference { old: None, new: Some(new) } => format!("new file mode {}\n", mode(new)),
        Difference { old: Some(old), new: None } => format!("deleted file mode {}\n", mode(old)),
        Difference { old: Some(old), new: Some(new) } if old.mode != new.mode => {
            format!("old mode {}\nnew mode {}\n", mode(old), mode(new))
        }
        _ => String::new(),
    };
    if let Some(old_path) = old_path {
        header += &format!("rename from {}\nrename to {}\n", name("", old_path), name("", path));
    }
    if let Some(either) = sides.old.or(sides.new) {
        let [old, new] =
            [sides.old, sides.new].map(|side| side.map_or(either.id.kind().null(), |node| node.id));
        if old != new {
            header += &format!("index {old}..{new}\n");
        }
    }
    if has_lines {
        let [a, b] =
            [(sides.old, &a), (sides.new, &b)].map(|(side, name)| side.map_or("/dev/null", |_| name));
        // As git does: the tab tells `patch` where a name with spaces ends.
        let [end_a, end_b] = [a, b].map(|name| if name.contains(' ') { "\t" } else { "" });
        header += &format!("--- {a}{end_a}\n+++ {b}{end_b}\n");
    }
    header
}

/// Accents stay readable. A name that could be misread is quoted.
fn name(prefix: &str, path: &RepoPath) -> String {
    let bytes = [prefix.as_bytes(), path.as_bytes()].concat();
    match bytes.to_str() {
        Ok(text) if !text.contains('"') && !text.ends_with(' ') && !text.contains(" b/") => text.to_owned(),
        _ => git::quote(&bytes),
    }
}
