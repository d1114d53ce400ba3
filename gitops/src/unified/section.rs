//! Reads a diff into one section for each file. Prose and Markdown fences around the sections are passed over.

use anteroom_hooks::Policy;
use anteroom_schema::{Code, Error, Result};
use bstr::{BString, ByteSlice};
use gix::objs::tree::{EntryKind, EntryMode};

use super::{binary::Binary, hunk::Hunk, lines::Lines, names};

const MOST_HUNKS: usize = 500_000;

#[derive(Default)]
pub(super) struct Section<'a> {
    pub action: Action,
    /// As the diff spells them, less any `a/` and `b/`. Where one side has no name, it has the other's.
    pub old: BString,
    pub new: BString,
    pub mode: Option<EntryKind>,
    /// The start of the old content's id, from git's `index` line.
    pub old_id: Option<&'a [u8]>,
    pub hunks: Vec<Hunk<'a>>,
    pub binary: Option<Binary<'a>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Action {
    #[default]
    Edit,
    Create,
    Delete,
    Rename,
    Copy,
}

pub(super) fn parse<'a>(text: &'a [u8], policy: &Policy) -> Result<Vec<Section<'a>>> {
    let (mut lines, mut sections, mut hunks) = (Lines::new(text), Vec::new(), 0);
    while let Some(line) = lines.peek() {
        if lines.starts_with("diff --git ") || lines.at_names() {
            sections.push(Section::parse(&mut lines, &mut hunks)?);
            // A patch may undo as many files as it changes.
            if let Some(too_many) = policy.too_many_files(sections.len() / 2) {
                return Err(vec![too_many].into());
            }
        } else if lines.starts_with("@@") {
            return Err(lines.fault("starts a hunk, but no `---` and `+++` lines name its file"));
        } else if lines.starts_with("Binary files ") && line.ends_with(b" differ") {
            return Err(lines.fault("names a binary file without its content; use `git diff --binary`"));
        } else if lines.starts_with("Only in ") && line.contains_str(": ") && !line.ends_with(b": .git") {
            return Err(lines.fault("names a file without its content; use `diff -ruN`, or remove that line"));
        } else {
            pass_prose(&mut lines)?;
        }
    }
    Ok(sections)
}

/// A damaged part of the diff must not pass for prose, or the rest would be applied without it.
fn pass_prose(lines: &mut Lines<'_>) -> Result<()> {
    let here = *lines;
    match lines.next().unwrap_or_default() {
        [b'\x1b', ..] => Err(here.fault("has colour codes; make it with `--no-color`")),
        // A mail may quote an earlier version, indented.
        [b' ', ..] => Ok(()),
        line if line.contains_str("\r@@") => {
            Err(here.fault("has lone carriage returns; save it with LF or CRLF"))
        }
        line if line.contains_str("@@ -") => Err(here.fault("has a hunk's header, but not at its start")),
        line if line.starts_with(b"--- ") && lines.starts_with("+++ ") => {
            Err(here.fault("names a file, but no hunk follows"))
        }
        _ => Ok(()),
    }
}

impl<'a> Section<'a> {
    fn parse(lines: &mut Lines<'a>, hunks: &mut usize) -> Result<Self> {
        let (start, mut section) = (*lines, Self::default());
        let git_names = lines.after("diff --git ");
        if git_names.is_some() {
            section.read_git_headers(lines)?;
        }
        let mut sides = None;
        if lines.starts_with("--- ") {
            sides = lines.after("--- ").map(names::side).zip(lines.after("+++ ").map(names::side));
        }
        section.read_hunks(lines, git_names.is_some(), hunks)?;
        if let Some((old, new)) = &sides {
            // `diff -N` dates a missing file to the start of 1970.
            let lacks = |sign| section.hunks.iter().flat_map(Hunk::lines).all(|line| line.sign == sign);
            if old.name.is_none() || old.is_from_1970 && lacks(b'+') {
                section.action = Action::Create;
            } else if new.name.is_none() || new.is_from_1970 && lacks(b'-') {
                section.action = Action::Delete;
            }
        }
        if !matches!(section.action, Action::Rename | Action::Copy) {
            let named = names::of_section(git_names, sides);
            (section.old, section.new) =
                named.ok_or_else(|| start.fault("does not say which file it is about"))?;
        }
        if section.action == Action::Edit && section.mode.is_none() && !section.has_content() {
            return Err(start.fault("names a file, but no hunk follows"));
        }
        Ok(section)
    }

    pub fn has_content(&self) -> bool {
        !self.hunks.is_empty() || self.binary.is_some()
    }

    fn read_git_headers(&mut self, lines: &mut Lines<'a>) -> Result<()> {
        loop {
            let here = *lines;
            let kind = |mode: &[u8]| match EntryMode::from_bytes(mode.trim()).map(|mode| mode.kind()) {
                None | Some(EntryKind::Tree) => Err(here.fault("gives a mode that no file can have")),
                kind => Ok(kind),
            };
            if let Some(mode) = lines.after("new file mode ") {
                (self.action, self.mode) = (Action::Create, kind(mode)?);
            } else if let Some(mode) = lines.after("new mode ") {
                self.mode = kind(mode)?;
            } else if lines.after("deleted file mode ").is_some() {
                self.action = Action::Delete;
            } else if let Some(name) = lines.after("rename from ") {
                (self.action, self.old) = (Action::Rename, names::unquote(name));
            } else if let Some(name) = lines.after("copy from ") {
                (self.action, self.old) = (Action::Copy, names::unquote(name));
            } else if let Some(name) = lines.after("rename to ").or_else(|| lines.after("copy to ")) {
                self.new = names::unquote(name);
            } else if let Some(ids) = lines.after("index ") {
                self.old_id = ids.split_once_str("..").map(|(old, _)| old);
            } else if lines.after("Binary files ").is_some() {
                self.binary = Some(Binary::Omitted);
            } else if lines.after("GIT binary patch").is_some() {
                self.binary = Some(Binary::parse(lines)?);
            } else if ["old mode ", "similarity ", "dissimilarity "]
                .iter()
                .all(|start| lines.after(start).is_none())
            {
                return Ok(());
            }
        }
    }

    fn read_hunks(&mut self, lines: &mut Lines<'a>, by_git: bool, count: &mut usize) -> Result<()> {
        loop {
            // Models leave blank lines, or "...", between two hunks.
            while !lines.at_frame() && !lines.starts_with("--- ") {
                pass_prose(lines)?;
            }
            if !lines.starts_with("@@") {
                return Ok(());
            }
            self.hunks.push(Hunk::parse(lines, by_git)?);
            *count += 1;
            if *count > MOST_HUNKS {
                let detail = format!("the diff has more than {MOST_HUNKS} hunks");
                return Err(Error::new(Code::TooLarge, detail, "Send fewer files at a time."));
            }
        }
    }
}
