//! Does to a draft what one section of a diff says.

use std::{
    collections::{HashMap, HashSet},
    rc::Rc,
};

use anteroom_schema::{Code, Error, RepoPath, Result, limits::Limits, violation::ViolationCode};
use bstr::ByteSlice;
use gix::objs::tree::EntryKind;

use super::{
    mismatch, names, place,
    section::{Action, Section},
};
use crate::{
    objects::{Kind, Tree},
    snapshot::{Draft, File},
};

/// The bytes that finding the hunks' places may compare, each line counting for `LINE_COST` more.
const MOST_COMPARED: u64 = 4 << 30;
const LINE_COST: u64 = 64;

/// What one request may cost, over all its mails. A few bytes of it can name a large file again and again.
pub(super) struct Budget {
    limits: Limits,
    unpacked: u64,
    compared: u64,
}

/// Git's renames and copies start from the files as they were before the diff, in whatever order it lists them.
pub(super) struct Applier<'a> {
    budget: &'a mut Budget,
    /// The head's entries at the repository's top.
    top: Rc<Tree>,
    /// The paths that a section further on renames or copies.
    sources: HashMap<&'a [u8], Action>,
    /// Such files as they were, where an earlier section has changed or replaced them.
    originals: HashMap<RepoPath, File>,
    replaced: HashSet<RepoPath>,
}

impl<'a> Applier<'a> {
    pub fn new(sections: &'a [Section<'_>], top: Rc<Tree>, budget: &'a mut Budget) -> Self {
        let with = |action| sections.iter().filter(move |section| section.action == action);
        let sources = with(Action::Copy).chain(with(Action::Rename));
        let sources = sources.map(|section| (section.old.as_slice(), section.action)).collect();
        Self { budget, top, sources, originals: HashMap::new(), replaced: HashSet::new() }
    }

    pub fn apply(&mut self, draft: &mut Draft<'_>, section: &Section<'_>) -> Result<()> {
        let (old, new) = (section.old.as_slice(), section.new.as_slice());
        let is_file = |name: &[u8]| draft.open(name).is_ok_and(|(_, file)| file.is_some());
        let name = names::resolve(old, new, is_file);
        match section.action {
            Action::Create => self.create(draft, section),
            Action::Edit if is_whole_file(section) && !is_file(name) => self.create(draft, section),
            Action::Edit => {
                let (path, file) = existing(draft, name)?;
                if is_whole_file(section) && section.old_id.is_none() && !draft.read(&file, 1)?.is_empty() {
                    return Err(exists_already(&path));
                }
                let edited = self.edit(draft, section, &path, file.clone())?;
                self.remember(&path, file);
                draft.put(path, Some(edited));
                Ok(())
            }
            Action::Delete => {
                let (path, file) = existing(draft, name)?;
                if !self.removes_all(draft, section, &path, &file)? {
                    return Err(mismatch(format!("{path}: the diff deletes it, but its content is another")));
                }
                self.remember(&path, file);
                draft.put(path, None);
                Ok(())
            }
            Action::Rename | Action::Copy => self.transfer(draft, section),
        }
    }

    fn create(&mut self, draft: &mut Draft<'_>, section: &Section<'_>) -> Result<()> {
        let starts_in_a_folder = |name: &[u8]| {
            name.split_once_str("/").is_some_and(|(top, _)| self.top.contains_key(top.as_bstr()))
        };
        let path = self.vacant(draft, names::resolve(&section.old, &section.new, starts_in_a_folder))?;
        let file = match section.binary {
            Some(_) => self.edit(draft, section, &path, File::Written(EntryKind::Blob, [].into()))?,
            None => {
                // A model may leave the `+` off an empty line.
                let lines = section.hunks.iter().flat_map(|hunk| hunk.lines());
                if lines.clone().any(|line| line.sign != b'+' && !line.text.is_empty()) {
                    return Err(mismatch(format!("{path}: the diff creates it, but expects lines in it")));
                }
                let content =
                    Vec::from_iter(lines.flat_map(|line| [line.text, line.ending]).flatten().copied());
                File::Written(section.mode.unwrap_or(EntryKind::Blob), content.into())
            }
        };
        draft.put(path, Some(file));
        Ok(())
    }

    fn transfer(&mut self, draft: &mut Draft<'_>, section: &Section<'_>) -> Result<()> {
        let (from, now) = match draft.open(&section.old) {
            Ok((from, now)) if section.action == Action::Copy || self.replaced.contains(&from) => {
                let original = self.originals.get(&from).cloned().or(now);
                (from, original)
            }
            _ => existing(draft, &section.old).map(|(from, file)| (from, Some(file)))?,
        };
        let source = now.ok_or_else(|| missing(from.as_bytes()))?;
        if section.action == Action::Rename {
            self.remember(&from, source.clone());
            self.sources.remove(from.as_bytes().as_bytes());
            if !self.replaced.remove(&from) {
                draft.put(from, None);
            }
        } else {
            self.budget.unpack(draft.read(&source, 1)?.len())?;
        }
        let to = self.vacant(draft, &section.new)?;
        let file = self.edit(draft, section, &to, source)?;
        draft.put(to, Some(file));
        Ok(())
    }

    /// A file that a later section renames is as good as gone: two files may swap their names.
    fn vacant(&mut self, draft: &Draft<'_>, name: &[u8]) -> Result<RepoPath> {
        let (path, file) = draft.open(name)?;
        if let Some(file) = file {
            if self.sources.get(name) != Some(&Action::Rename) || !self.replaced.insert(path.clone()) {
                return Err(exists_already(&path));
            }
            self.originals.insert(path.clone(), file);
        }
        Ok(path)
    }

    fn remember(&mut self, path: &RepoPath, file: File) {
        if self.sources.contains_key(path.as_bytes().as_bytes()) {
            self.originals.entry(path.clone()).or_insert(file);
        }
    }

    fn edit(
        &mut self,
        draft: &mut Draft<'_>,
        section: &Section<'_>,
        path: &RepoPath,
        file: File,
    ) -> Result<File> {
        let kind = section.mode.unwrap_or(file.kind());
        if !section.has_content() && kind == file.kind() {
            return Ok(file);
        }
        let old = draft.read(&file, 1)?;
        self.budget.unpack(old.len())?;
        let new = match &section.binary {
            None => place::apply(path, &old, has_old_id(draft, section, &old)?, &section.hunks, self.budget)?,
            Some(_) if section.action != Action::Create && !has_old_id(draft, section, &old)? => {
                return Err(mismatch(format!("{path}: the binary patch was made from other content")));
            }
            Some(binary) => {
                let new = binary.apply(path, &old, self.budget.limits.file_bytes);
                // One that fails has done its work too.
                self.budget.unpack(new.as_ref().map_or(self.budget.limits.file_bytes as usize, Vec::len))?;
                new?
            }
        };
        Ok(File::Written(kind, new.into()))
    }

    /// Whether the section quotes the whole file, or else names its id.
    fn removes_all(
        &mut self,
        draft: &mut Draft<'_>,
        section: &Section<'_>,
        path: &RepoPath,
        file: &File,
    ) -> Result<bool> {
        let old = draft.read(file, 1)?;
        if section.hunks.is_empty() {
            return Ok(old.is_empty() || has_old_id(draft, section, &old)?);
        }
        self.budget.unpack(old.len())?;
        let left = place::apply(path, &old, has_old_id(draft, section, &old)?, &section.hunks, self.budget)?;
        Ok(left.is_empty() || left == "\u{feff}".as_bytes())
    }
}

impl Budget {
    pub fn new(limits: &Limits) -> Self {
        Self { limits: limits.clone(), unpacked: 0, compared: 0 }
    }

    pub fn compare(&mut self, line_lengths: impl Iterator<Item = usize>) -> Result<()> {
        self.compared += line_lengths.map(|length| length as u64 + LINE_COST).sum::<u64>();
        if self.compared <= MOST_COMPARED {
            return Ok(());
        }
        let hint = "Give the hunks their right line numbers, or send each file's whole content as a patch.";
        Err(Error::new(Code::TooLarge, "finding the hunks' places would take too long", hint))
    }

    pub fn unpack(&mut self, bytes: usize) -> Result<()> {
        self.unpacked += bytes as u64;
        let limit = self.limits.unpacked_bytes;
        if self.unpacked <= limit {
            return Ok(());
        }
        let detail = format!("the diff reads and writes more than {limit} bytes (limits.unpacked_bytes)");
        Err(Error::new(Code::TooLarge, detail, "Send fewer files or mails at a time."))
    }
}

/// `@@ -0,0`, which is how a diff with no `/dev/null` creates a file.
fn is_whole_file(section: &Section<'_>) -> bool {
    matches!(&section.hunks[..], [hunk] if hunk.start == Some(0) && hunk.old_lines().next().is_none())
}

fn has_old_id(draft: &Draft<'_>, section: &Section<'_>, content: &[u8]) -> Result<bool> {
    let id = draft.objects().id_of(Kind::Blob, content)?.to_string();
    Ok(section.old_id.is_some_and(|start| start.len() >= 4 && id.as_bytes().starts_with(start)))
}

/// A file that is hidden for what it holds gets the answer of one that is missing.
fn existing(draft: &Draft<'_>, name: &[u8]) -> Result<(RepoPath, File)> {
    match draft.open(name) {
        Ok((path, Some(file))) => Ok((path, file)),
        Err(error) if error.violations.iter().all(|one| one.code != ViolationCode::Collision) => Err(error),
        _ => Err(missing(name)),
    }
}

fn missing(name: &[u8]) -> Error {
    let hint = "Paths start at the repository's top. A new file's diff starts with `--- /dev/null`.";
    Error::new(Code::InvalidRequest, format!("there is no file {}", name.as_bstr()), hint)
}

fn exists_already(path: &RepoPath) -> Error {
    let hint = "Read the file, and make the diff from what it holds.";
    Error::new(Code::InvalidRequest, format!("{path} exists already, but the diff creates it"), hint)
}
