//! A backup: one gzipped tar file with the rows, the artifacts and the data folder's files, in that order.
//!
//! The rows are those of one moment. Whatever they name was on the disk before them, is never rewritten, and is not
//! removed while a backup runs, so it can be copied afterwards with the daemon at work.

mod files;
mod restore;

use std::{
    io::{self, Write},
    path::Path,
    pin::pin,
    time::SystemTime,
};

use anteroom_schema::{Context, Result, Timestamp, artifact::ArtifactFile, limits::MIB};
use flate2::{Compression, write::GzEncoder};
use futures_util::TryStreamExt;
pub use restore::restore;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    artifacts::Artifacts,
    data::DataFolder,
    store::{Dump, DumpedRow},
};

const MANIFEST: &str = "anteroom-backup.json";
/// It comes next, if there is one: it may say where the rest is to go.
const CONFIG: &str = "config.toml";
const ROWS: &str = "rows";
const ARTIFACTS: &str = "artifacts";
const FILES: &str = "files";
/// A backup that failed is a whole tar file too, but for this.
const END: &str = "end";

const WRITE: &str = "write the backup";
const ROWS_AT_ONCE: usize = 8 * MIB as usize;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Manifest {
    pub format: i64,
    pub created_at: Timestamp,
}

struct Writer<W: Write> {
    tar: tar::Builder<GzEncoder<W>>,
    seconds: u64,
}

/// The caller has stopped removals, from before it began the dump.
pub async fn write(data: &DataFolder, dump: Dump, artifacts: &Artifacts, to: impl Write) -> Result<Manifest> {
    let manifest = Manifest { format: dump.format, created_at: SystemTime::now().into() };
    let tar = tar::Builder::new(GzEncoder::new(to, Compression::fast()));
    let mut writer = Writer { tar, seconds: manifest.created_at.millis.unsigned_abs() / 1000 };
    writer.add(MANIFEST, &serde_json::to_vec(&manifest).context(WRITE)?)?;
    writer.add_file(&data.path().join(CONFIG), Path::new(CONFIG))?;
    writer.add_rows(data, dump).await?;
    for (digest, size) in artifacts.inventory().await?.files {
        writer.add_artifact(artifacts, ArtifactFile { digest, size }).await?;
    }
    writer.add_data_folder(data)?;
    writer.add(END, b"")?;
    writer.tar.into_inner().and_then(GzEncoder::finish).and_then(|mut to| to.flush()).context(WRITE)?;
    Ok(manifest)
}

impl<W: Write> Writer<W> {
    /// One a line. A tar entry's size comes before it, so they go in parts.
    async fn add_rows(&mut self, data: &DataFolder, mut dump: Dump) -> Result<()> {
        let (mut lines, mut part) = (Vec::new(), 0);
        for table in dump.tables.clone() {
            let mut rows = pin!(dump.rows(&table));
            while let Some(row) = rows.try_next().await? {
                serde_json::to_writer(&mut lines, &without_data_path(row, data)).context(WRITE)?;
                lines.push(b'\n');
                if lines.len() >= ROWS_AT_ONCE {
                    self.add(&format!("{ROWS}/{part}.jsonl"), &std::mem::take(&mut lines))?;
                    part += 1;
                }
            }
        }
        self.add(&format!("{ROWS}/{part}.jsonl"), &lines)
    }

    async fn add_artifact(&mut self, artifacts: &Artifacts, file: ArtifactFile) -> Result<()> {
        // Given no content, the builder writes the header alone.
        let (name, mut header) = (format!("{ARTIFACTS}/{}", file.digest), self.header(file.size));
        self.tar.append_data(&mut header, name, io::empty()).context(WRITE)?;
        let mut content = pin!(artifacts.content(&file).await?);
        while let Some(chunk) = content.try_next().await? {
            self.tar.get_mut().write_all(&chunk).context(WRITE)?;
        }
        self.tar.get_mut().write_all(&[0; 512][..(file.size.wrapping_neg() % 512) as usize]).context(WRITE)
    }

    fn add(&mut self, name: &str, content: &[u8]) -> Result<()> {
        self.tar.append_data(&mut self.header(content.len() as u64), name, content).context(WRITE)
    }

    fn header(&self, size: u64) -> tar::Header {
        let mut header = tar::Header::new_gnu();
        header.set_size(size);
        header.set_mode(0o600);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(self.seconds);
        header
    }
}

/// A repository in the data folder that was added by its full path moves with that folder.
fn without_data_path(mut row: DumpedRow, data: &DataFolder) -> DumpedRow {
    let relative = |record: &Value| {
        let mut project: Value = record.as_str()?.parse().ok()?;
        let repo = project.pointer_mut("/repo/path")?;
        *repo =
            Path::new(repo.as_str()?).strip_prefix(data.path().canonicalize().ok()?).ok()?.to_str()?.into();
        Some(project.to_string())
    };
    if let Some(record) = row.1.get_mut("record").filter(|_| row.0 == "projects")
        && let Some(project) = relative(record)
    {
        *record = project.into();
    }
    row
}
