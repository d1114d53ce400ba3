//! Finding one's way in a snapshot: its files and the text in them, a page at a time.

mod pattern;
mod walk;

use anteroom_hooks::is_binary;
use anteroom_schema::{
    Code, Error, Folder, RepoPath, Result,
    api::{FileEntry, Page, Paging, Search, SearchMatch},
};
use bstr::ByteSlice;
use pattern::Pattern;
use walk::Walk;

use crate::{
    Snapshot,
    objects::{Kind, object_id},
};

/// One page of a search ends when it has read this much, however few matches it has.
const PAGE_BYTES: usize = 128 << 20;
/// What a file costs beside its bytes, searched or not.
const FILE_COST: usize = 1 << 10;
/// Of a longer line, this many bytes around the match are shown.
const EXCERPT: usize = 400;

impl Snapshot {
    /// All files below `folder`, in the order of their paths.
    pub fn list(&self, folder: &Folder, after: Option<&RepoPath>, limit: usize) -> Result<Page<FileEntry>> {
        let (objects, mut tree) = self.open()?;
        if let Some(path) = folder.path() {
            let node = objects.lookup(tree, path)?.filter(|node| node.mode.is_tree()).ok_or_else(|| {
                let hint = "Name a folder by its path from the repository's top, or none to list all files.";
                Error::new(Code::NotFound, format!("there is no folder {path}"), hint)
            })?;
            tree = node.id;
        }
        let mut items = Vec::<FileEntry>::new();
        for file in Walk::new(&objects, folder, tree, after) {
            let (path, node) = file?;
            if Some(&path) == after {
                continue;
            }
            if items.len() == limit {
                return Ok(Page { next_cursor: items.last().map(|last| last.path.to_string()), items });
            }
            let (size_bytes, blob_id) = (objects.size(node.id)?, object_id(node.id));
            items.push(FileEntry { path, size_bytes, blob_id, executable: node.mode.is_executable() });
        }
        Ok(Page { items, next_cursor: None })
    }

    /// The lines of text files that match. A cursor is `LINE:PATH`, the next line to look at.
    pub fn search(&self, search: &Search, after: Option<&str>, limit: usize) -> Result<Page<SearchMatch>> {
        let mut pattern = Pattern::new(search)?;
        let start = after.map(|cursor| parse_cursor(cursor).ok_or_else(Paging::bad_cursor)).transpose()?;
        let (first_line, first_path) = start.unzip();
        let (objects, tree) = self.open()?;
        let (mut items, mut spent) = (Vec::new(), 0);
        for file in Walk::new(&objects, &Folder::TOP, tree, first_path.as_ref()) {
            let (path, node) = file?;
            if spent > PAGE_BYTES {
                return Ok(Page { items, next_cursor: Some(format!("1:{path}")) });
            }
            spent += FILE_COST;
            if !pattern.covers(&path) {
                continue;
            }
            let content = objects.read(node.id, Kind::Blob)?;
            spent += content.len();
            if !pattern.may_be_in(&content)? || is_binary(&path, &content) {
                continue;
            }
            let first = first_line.filter(|_| first_path.as_ref() == Some(&path)).unwrap_or(1);
            let text = content.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&content);
            for (line, text) in (1..).zip(text.lines()).skip_while(|(line, _)| *line < first) {
                let Some(end) = pattern.find_end(text)? else { continue };
                if items.len() == limit {
                    return Ok(Page { items, next_cursor: Some(format!("{line}:{path}")) });
                }
                items.push(SearchMatch { path: path.clone(), line, text: excerpt(text, end) });
            }
        }
        Ok(Page { items, next_cursor: None })
    }
}

fn parse_cursor(cursor: &str) -> Option<(u32, RepoPath)> {
    let (line, path) = cursor.split_once(':')?;
    line.parse().ok().zip(path.parse().ok())
}

fn excerpt(line: &[u8], match_end: usize) -> String {
    let end = (match_end + EXCERPT / 4).max(EXCERPT).min(line.len());
    let text = line[end.saturating_sub(EXCERPT)..end].to_str_lossy();
    // A cut can fall inside a letter.
    if line.len() > EXCERPT { text.trim_matches(char::REPLACEMENT_CHARACTER).into() } else { text.into() }
}
