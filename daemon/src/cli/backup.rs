//! `anteroom backup` and `anteroom restore`. Both work on the data folder itself, so no token can fetch a backup.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, IsTerminal, Read},
    path::{Path, PathBuf},
};

use anteroom_schema::{Code, Context as _, Error, Result};
use clap::Args;
use indicatif::HumanBytes;
use serde_json::json;

use super::{Context, output::note, storage};
use crate::{backup, data::DataFolder, store::refuse_newer_file};

#[derive(Args)]
pub struct Backup {
    /// The file to write, a gzipped tar; `-` is standard output
    file: PathBuf,
}

#[derive(Args)]
pub struct Restore {
    /// A file that `anteroom backup` wrote; `-` is standard input
    file: PathBuf,
}

impl Backup {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let data = context.data()?;
        refuse_newer_file(&data.database()).await?;
        let settings = data.settings()?;
        let database = storage::database(&data, &settings)?;
        let no_data = || {
            let detail = format!("there is nothing to back up in {}", data.path().display());
            Error::new(Code::NotFound, detail, "Give this command the daemon's `--data` and its variables.")
        };
        if !data.path().exists() || !(database.is_shared() || data.database().exists()) {
            return Err(no_data());
        }
        let draft = self.draft(&data)?;
        let _no_removals = data.stop_removals()?;
        let dump = database.dump().await?.ok_or_else(no_data)?;
        let artifacts = storage::artifacts(&data, &settings)?;
        let Some((draft, folder)) = draft else {
            return backup::write(&data, dump, &artifacts, BufWriter::new(io::stdout())).await.map(drop);
        };

        let manifest = backup::write(&data, dump, &artifacts, BufWriter::new(draft.as_file())).await?;
        let keep = || {
            draft.as_file().sync_all()?;
            let bytes = draft.persist(&self.file)?.metadata()?.len();
            File::open(folder)?.sync_all().map(|()| bytes)
        };
        let bytes = keep().context(format_args!("write {}", self.file.display()))?;
        let file = self.file.to_string_lossy();
        let summary = json!({"file": file, "bytes": bytes, "format": manifest.format, "createdAt": manifest.created_at});
        context.output.data(&summary, |_| format!("Wrote {file} ({}).", HumanBytes(bytes)));
        Ok(())
    }

    /// With its folder. It is readable by its owner alone, and takes the name only once it is whole.
    fn draft(&self, data: &DataFolder) -> Result<Option<(tempfile::NamedTempFile, PathBuf)>> {
        let refuse = |why: &dyn std::fmt::Display| {
            let detail = format!("a backup cannot be written to {}: {why}", self.file.display());
            Error::new(
                Code::InvalidRequest,
                detail,
                "Name a file outside the data folder, such as anteroom.tar.gz.",
            )
        };
        if self.file == Path::new("-") {
            return if io::stdout().is_terminal() { Err(refuse(&"that is a terminal")) } else { Ok(None) };
        }
        if self.file.exists() && !self.file.is_file() {
            return Err(refuse(&"that is not a regular file"));
        }
        let file = std::path::absolute(&self.file).map_err(|cause| refuse(&cause))?;
        let folder = file.parent().unwrap_or(&file).canonicalize().map_err(|cause| refuse(&cause))?;
        if folder.starts_with(data.path().canonicalize().context("find the data folder")?) {
            return Err(refuse(&"that is in the data folder"));
        }
        let draft = tempfile::NamedTempFile::with_prefix_in(".anteroom-backup-", &folder);
        Ok(Some((draft.map_err(|cause| refuse(&cause))?, folder)))
    }
}

impl Restore {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let data = context.data()?;
        refuse_newer_file(&data.database()).await?;
        let from: Box<dyn Read> = match self.file.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(BufReader::new(File::open(&self.file).map_err(|cause| {
                let detail = format!("{} cannot be read: {cause}", self.file.display());
                Error::new(Code::InvalidRequest, detail, "Check the path.")
            })?)),
        };
        let open =
            |settings: &_| Ok((storage::database(&data, settings)?, storage::artifacts(&data, settings)?));
        let manifest = backup::restore(&data, from, open).await?;
        context.output.data(&manifest, |manifest| {
            format!("Restored the backup of {} into {}.", manifest.created_at, data.path().display())
        });
        if !context.output.json {
            note("Start `anteroom up` on it. Tokens that were revoked after the backup work again.");
        }
        Ok(())
    }
}
