//! A patch's operations, applied one after another to the head's files, in memory.

use std::{collections::BTreeMap, rc::Rc};

use anteroom_hooks::{LeftOut, Policy};
use anteroom_schema::{
    Code, Digest, Error, RepoPath, Result,
    api::{Encoding, PatchOperation},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use bstr::ByteSlice;
use gix::objs::tree::EntryKind;

use super::edits;
use crate::objects::{Kind, Node, Objects, Oid};

/// The bytes that one patch's edits and hashes may read. Each reads its whole file, so a small request could
/// otherwise keep a core busy for minutes.
const READING_BUDGET: usize = 1 << 30;

pub(crate) struct Draft<'a> {
    objects: &'a Objects,
    head: Oid,
    policy: &'a Policy,
    left_out: &'a LeftOut,
    files: Files,
    bytes_read: usize,
}

/// The paths that the patch has touched; `None` for a file that it removed.
pub(super) struct Files(BTreeMap<RepoPath, Option<File>>);

#[derive(Clone)]
pub(crate) enum File {
    Stored(Node),
    Written(EntryKind, Rc<[u8]>),
}

impl File {
    pub fn kind(&self) -> EntryKind {
        match self {
            Self::Stored(node) => node.mode.kind(),
            Self::Written(kind, _) => *kind,
        }
    }
}

impl<'a> Draft<'a> {
    pub(super) fn new(objects: &'a Objects, head: Oid, policy: &'a Policy, left_out: &'a LeftOut) -> Self {
        Self { objects, head, policy, left_out, files: Files(BTreeMap::new()), bytes_read: 0 }
    }

    /// An operation that fails changes nothing.
    pub fn apply(&mut self, operation: &PatchOperation) -> Result<()> {
        match operation {
            PatchOperation::CreateFile { path, content, encoding } => {
                let path = vacant(self.named(path)?)?;
                let file = File::Written(EntryKind::Blob, decode(&path, content, *encoding)?.into());
                self.files.0.insert(path, Some(file));
            }
            PatchOperation::UpdateFile { path, content, encoding, edits, expected_sha256 } => {
                let (path, file) = self.existing(self.named(path)?, expected_sha256)?;
                let content = match (content, edits.as_deref()) {
                    (Some(content), None) => decode(&path, content, *encoding)?,
                    (None, Some(edits @ [_, ..])) if *encoding == Encoding::Utf8 => {
                        let growth = edits.iter().map(|edit| edit.replace.len()).sum::<usize>();
                        self.spend(growth.saturating_mul(edits.len() - 1))?;
                        edits::apply(&path, self.read(&file, edits.len())?, edits)?
                    }
                    _ => {
                        let hint = "Give either `content`, or `edits` with at least one edit in plain text.";
                        return Err(invalid(format!("{path}: update_file does not say what to write"), hint));
                    }
                };
                self.files.0.insert(path, Some(File::Written(file.kind(), content.into())));
            }
            PatchOperation::DeleteFile { path, expected_sha256 } => {
                let (path, _) = self.existing(self.named(path)?, expected_sha256)?;
                self.files.0.insert(path, None);
            }
            PatchOperation::RenameFile { path, to, expected_sha256 } => {
                let (from, to) = match (self.named(path), self.named(to)) {
                    (Err(one), Err(other)) if one.code == other.code && !one.violations.is_empty() => {
                        return Err([one.violations, other.violations].concat().into());
                    }
                    (from, to) => (from?, to?),
                };
                let (from, file) = self.existing(from, expected_sha256)?;
                self.files.0.extend([(vacant(to)?, Some(file)), (from, None)]);
            }
            PatchOperation::PackageManifestRequest { .. } => {
                let detail = "this version cannot change a project's dependencies";
                let hint =
                    "Use the packages that the project has, or ask the operator to commit the one you need.";
                return Err(Error::new(Code::Unsupported, detail, hint));
            }
        }
        Ok(())
    }

    /// `path` comes from [`Self::open`]; `None` removes its file.
    pub fn put(&mut self, path: RepoPath, file: Option<File>) {
        self.files.0.insert(path, file);
    }

    /// Whether the head has such a folder.
    pub fn has_folder(&self, path: &[u8]) -> bool {
        let node =
            RepoPath::from_bytes(path).ok().and_then(|path| self.objects.lookup(self.head, &path).ok()?);
        node.is_some_and(|node| node.mode.is_tree())
    }

    pub fn objects(&self) -> &Objects {
        self.objects
    }

    pub(super) fn touched(&self) -> usize {
        self.files.0.len()
    }

    pub(super) fn into_files(self) -> Files {
        self.files
    }

    /// A hidden path is refused here, before a missing file or a wrong hash could tell anything about it.
    pub fn open(&self, path: impl AsRef<[u8]>) -> Result<(RepoPath, Option<File>)> {
        let path = path.as_ref().as_bstr();
        let path = RepoPath::from_bytes(path).map_err(|bad| vec![bad.at(path)])?;
        let file = match self.files.0.get(&path) {
            Some(touched) => touched.clone(),
            None => self.objects.file(self.head, &path)?.map(File::Stored),
        };
        match self.policy.unreachable(&path, Some(self.left_out)).filter(|_| file.is_none()) {
            Some(violation) => Err(vec![violation].into()),
            None => Ok((path, file)),
        }
    }

    /// In an operation, a byte that is not UTF-8 reads `\xNN`.
    fn named(&self, path: &str) -> Result<(RepoPath, Option<File>)> {
        self.open(path.parse::<RepoPath>().map_err(|bad| vec![bad.at(path)])?.as_bytes())
    }

    fn existing(
        &mut self,
        (path, file): (RepoPath, Option<File>),
        sha256: &Option<String>,
    ) -> Result<(RepoPath, File)> {
        let changed = |now: &str| {
            let hint = "Read the file again, and make the change on what it holds now.";
            Error::new(Code::HashMismatch, format!("{path} does not match expectedSha256: {now}"), hint)
        };
        match (file, sha256) {
            (Some(file), None) => Ok((path, file)),
            (Some(file), Some(expected)) => match Digest::of(self.read(&file, 1)?) {
                actual if actual.as_str().eq_ignore_ascii_case(expected) => Ok((path, file)),
                actual => Err(changed(&format!("its hash is {actual}"))),
            },
            (None, Some(_)) => Err(changed("there is no such file")),
            (None, None) if self.has_folder(path.as_bytes()) => {
                Err(invalid(format!("{path} is a folder"), "Send one operation for each file in it."))
            }
            (None, None) => {
                let hint = "Paths start at the repository's top. For a new file, use create_file.";
                Err(invalid(format!("there is no file {path}"), hint))
            }
        }
    }

    /// `passes` is how often the caller will search the content.
    pub fn read(&mut self, file: &File, passes: usize) -> Result<Vec<u8>> {
        self.spend(0)?;
        let content = match file {
            File::Stored(node) => self.objects.read(node.id, Kind::Blob)?,
            File::Written(_, content) => content.to_vec(),
        };
        self.spend(content.len().saturating_mul(passes))?;
        Ok(content)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        self.bytes_read = self.bytes_read.saturating_add(bytes);
        if self.bytes_read <= READING_BUDGET {
            return Ok(());
        }
        let hint = "Send each file's whole `content`, or spread the edits over several patches.";
        Err(Error::new(Code::TooLarge, "the patch's edits would search more than 1 GiB in all", hint))
    }
}

impl Files {
    /// The tree that results, still in memory. Content that a later operation replaced never joins it.
    pub fn add_to(self, objects: &mut Objects, head: Oid) -> Result<Oid> {
        let mut edits = Vec::new();
        for (path, file) in &self.0 {
            let node = match file {
                None => None,
                Some(File::Stored(node)) => Some(*node),
                Some(File::Written(kind, content)) => {
                    Some(Node::new(*kind, objects.add(Kind::Blob, content.to_vec())?))
                }
            };
            edits.push((path, node));
        }
        objects.edit(head, edits)
    }
}

fn vacant((path, file): (RepoPath, Option<File>)) -> Result<RepoPath> {
    match file {
        None => Ok(path),
        Some(_) => Err(invalid(format!("{path} exists already"), "Use update_file, or delete it first.")),
    }
}

fn decode(path: &RepoPath, content: &str, encoding: Encoding) -> Result<Vec<u8>> {
    match encoding {
        Encoding::Utf8 => Ok(content.into()),
        // The `base64` program breaks its output into lines.
        Encoding::Base64 => BASE64_STANDARD.decode(content.replace(['\r', '\n'], "")).map_err(|why| {
            invalid(
                format!("{path}: the content is not base64: {why}"),
                "Use the standard alphabet, with padding.",
            )
        }),
    }
}

fn invalid(detail: String, hint: &str) -> Error {
    Error::new(Code::InvalidRequest, detail, hint)
}
