//! What a client needs of git to keep a worktree of a job. Git runs there once, to make it.

use std::{fs, path::Path};

use anteroom_schema::{Code, Context, Digest, Error, ObjectId, RepoPath, Result, api::PatchOperation};
use bstr::ByteSlice;

use crate::{
    Git,
    carry::merge_text,
    git,
    objects::{Kind, object_id, oid},
    snapshot::encode,
};

/// These outrank the job's own `.gitattributes`, so each file has the snapshot's bytes and names no filter.
const ATTRIBUTES: &str = "* -text -ident -filter -working-tree-encoding\n";

/// Clones the job at `url` into the empty `folder`, and gives the snapshot that it checked out. The token is
/// left nowhere in it.
pub fn clone(git: &Git, url: &str, token: &str, folder: &Path) -> Result<ObjectId> {
    let mut config = vec![
        (format!("http.{url}.extraHeader"), format!("Authorization: Bearer {token}")),
        ("http.followRedirects".into(), "false".into()),
        ("credential.helper".into(), String::new()),
    ];
    // Over plain HTTP a proxy would see the token.
    config.extend(url.starts_with("http:").then(|| ("http.proxy".into(), String::new())));
    let mut clone = git.clone().run_as_operator().with_config(config).command(folder)?;
    clone.env("GIT_ALLOW_PROTOCOL", "http:https");
    git::run(clone.args(["clone", "--quiet", "--no-checkout", "--template=", "--", url, "."]), b"")?;
    let info = folder.join(".git/info");
    let written = fs::create_dir_all(&info).and_then(|()| fs::write(info.join("attributes"), ATTRIBUTES));
    written.context("set the worktree's attributes")?;
    git::run(
        git.command(folder)?.args(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", "HEAD"]),
        b"",
    )?;
    let head = git::run(git.command(folder)?.args(["rev-parse", "HEAD"]), b"")?;
    let unreadable = |_| Error::new(Code::Unavailable, "the clone has no snapshot", "Try again.");
    head.trim().to_str_lossy().parse().map_err(unreadable)
}

/// The id that `content` has in the repository of `snapshot`.
pub fn blob_id(snapshot: &ObjectId, content: &[u8]) -> Result<ObjectId> {
    gix::objs::compute_hash(oid(snapshot).kind(), Kind::Blob, content).map(object_id).context("hash a file")
}

/// `None` if the two changes clash, or the file is binary.
pub fn merge(ancestor: &[u8], one: &[u8], other: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(merge_text(ancestor, one, other)?.filter(|merged| merged.clean).map(|merged| merged.content))
}

/// The operation that replaces the file with the hash `old`, or else creates one.
pub fn write(path: &RepoPath, old: Option<&Digest>, content: &[u8]) -> PatchOperation {
    let (path, (content, encoding)) = (path.to_string(), encode(content));
    match old.map(Digest::to_string) {
        None => PatchOperation::CreateFile { path, content, encoding },
        expected_sha256 => PatchOperation::UpdateFile {
            path,
            content: Some(content),
            encoding,
            edits: None,
            expected_sha256,
        },
    }
}
