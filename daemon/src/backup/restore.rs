//! Restores a backup into an empty data folder and an empty database. Neither gets anything until the whole
//! backup has been read, and the rows are committed last.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read, Seek},
    os::unix::fs::MetadataExt,
    path::Path,
};

use anteroom_runner::disk;
use anteroom_schema::{Code, Context, Error, Result, artifact::ArtifactFile, settings::Settings};
use bytes::Bytes;
use flate2::read::GzDecoder;
use futures_util::stream;
use serde_json::json;
use tokio_util::io::StreamReader;

use super::{ARTIFACTS, CONFIG, END, FILES, MANIFEST, Manifest, ROWS};
use crate::{
    artifacts::Artifacts,
    coordinator::random,
    data::DataFolder,
    store::{Database, DumpedRow, refuse_newer},
};

const RESTORE: &str = "restore the backup";
const SECRETS: &str = "secrets";

/// `open` gives the database and the artifact store that the settings name. A `config.toml` that the folder has
/// already is kept, and used in place of the backup's.
pub async fn restore(
    data: &DataFolder,
    from: impl Read,
    open: impl FnOnce(&Settings) -> Result<(Database, Artifacts)>,
) -> Result<Manifest> {
    let mut archive = tar::Archive::new(GzDecoder::new(from));
    let mut entries = archive.entries().map_err(damaged)?.peekable();
    let first = entries.next().and_then(Result::ok).filter(|entry| is_named(entry, MANIFEST));
    let manifest: Manifest =
        first.and_then(|entry| serde_json::from_reader(entry).ok()).ok_or_else(|| {
            Error::new(
                Code::InvalidRequest,
                "this is not a backup of Anteroom",
                "Name a file that `anteroom backup` wrote.",
            )
        })?;
    refuse_newer("the backup", manifest.format)?;
    if let Some(held) = data.holdings().first() {
        let detail = format!("the data folder is not empty: it has {}", held.display());
        return Err(Error::new(Code::InUse, detail, "Nothing was changed. Name a new folder with `--data`."));
    }

    let _lock = data.lock()?;
    let staging = data.restoring();
    disk::remove(&staging)?;
    let staging = tempfile::Builder::new().prefix(disk::name(&staging)).rand_bytes(0).tempdir_in(data.path());
    let staging = staging.context(RESTORE)?;
    let files = staging.path().join(FILES);
    fs::create_dir(&files).context(RESTORE)?;
    let config = entries.next_if(|entry| entry.as_ref().is_ok_and(|entry| is_named(entry, CONFIG)));
    let settings = match config.filter(|_| !data.path().join(CONFIG).exists()) {
        Some(entry) => {
            entry.and_then(|mut entry| entry.unpack_in(&files)).map_err(damaged)?;
            DataFolder::at(&files)?.settings()?
        }
        None => data.settings()?,
    };
    let (database, artifacts) = open(&settings)?;
    // It is claimed only at the end: a server would end a session that idles until then.
    database.check_empty().await?;

    let (mut rows, mut is_whole) = (tempfile::tempfile_in(staging.path()).context(RESTORE)?, false);
    for entry in entries {
        let mut entry = entry.map_err(damaged)?;
        let path = entry.path().map_err(damaged)?.into_owned();
        match path.iter().next().and_then(|top| top.to_str()) {
            Some(ROWS | ARTIFACTS) if entry.header().entry_type().is_dir() => (),
            Some(ROWS) => drop(io::copy(&mut entry, &mut rows).map_err(damaged)?),
            Some(ARTIFACTS) => put_artifact(&artifacts, &path, entry).await?,
            Some(FILES) => drop(entry.unpack_in(staging.path()).map_err(damaged)?),
            _ => is_whole = path == Path::new(END),
        }
    }
    // The checksum is at the very end.
    io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(damaged)?;
    if !is_whole {
        return Err(damaged(io::ErrorKind::UnexpectedEof.into()));
    }

    let folder = File::open(data.path()).context(RESTORE)?;
    nix::unistd::syncfs(&folder).context(RESTORE)?;
    rows.rewind().context(RESTORE)?;
    let rows = serde_json::Deserializer::from_reader(BufReader::new(rows)).into_iter();
    let mut claim = database.claim_empty().await?;
    let key = random();
    let rows = with_owner(rows.map(|row| row.context(RESTORE)), &key);
    let loaded = database.load(&mut claim, manifest.format, rows).await?;
    mark(data, &artifacts, &key).await?;
    for path in disk::inside(&files) {
        fs::rename(&path, data.path().join(path.file_name().unwrap_or_default())).context(RESTORE)?;
    }
    folder.sync_all().context(RESTORE)?;
    loaded.commit().await?;
    Ok(manifest)
}

/// The original may live on, in the same store. Under one mark, each would take the other's artifacts for garbage.
fn with_owner(
    rows: impl Iterator<Item = Result<DumpedRow>>,
    key: &[u8; 32],
) -> impl Iterator<Item = Result<DumpedRow>> {
    let is_owner = |DumpedRow(table, values): &DumpedRow| {
        table == SECRETS && values.get("name").is_some_and(|name| name == Artifacts::OWNER_KEY)
    };
    let values = [("name", Artifacts::OWNER_KEY.into()), ("record", json!(key).to_string())];
    let fresh =
        DumpedRow(SECRETS.into(), values.into_iter().map(|(name, it)| (name.into(), it.into())).collect());
    rows.filter(move |row| !row.as_ref().is_ok_and(is_owner)).chain([Ok(fresh)])
}

async fn mark(data: &DataFolder, artifacts: &Artifacts, key: &[u8; 32]) -> Result<()> {
    // A store inside an empty data folder has outlived whoever marked it. One that is linked or mounted may be shared.
    let (device, folder) = (data.path().metadata().context(RESTORE)?.dev(), data.artifacts());
    if folder.symlink_metadata().is_ok_and(|found| found.is_dir() && found.dev() == device) {
        let local = Artifacts::open(&folder)?;
        for owner in local.inventory().await?.owners {
            local.remove_owner(&owner).await?;
        }
    }
    artifacts.add_owner(&Artifacts::owner(key)).await
}

async fn put_artifact(
    artifacts: &Artifacts,
    path: &Path,
    mut entry: tar::Entry<'_, impl Read>,
) -> Result<()> {
    let digest = disk::name(path).parse().map_err(|cause: Error| damaged(io::Error::other(cause)))?;
    let file = ArtifactFile { digest, size: entry.size() };
    let chunks = std::iter::from_fn(|| {
        let mut chunk = Vec::new();
        let read = entry.by_ref().take(1 << 16).read_to_end(&mut chunk);
        read.map(|length| (length > 0).then(|| Bytes::from(chunk))).transpose()
    });
    let mut failed_read = None;
    let chunks = chunks.map_while(|chunk| chunk.map_err(|cause| failed_read = Some(cause)).ok());
    let put = artifacts.put_file(&file, StreamReader::new(stream::iter(chunks.map(io::Result::Ok)))).await;
    match put {
        Err(error) if error.code == Code::HashMismatch => {
            Err(damaged(failed_read.unwrap_or_else(|| io::Error::other("an artifact has other content"))))
        }
        put => put,
    }
}

fn is_named(entry: &tar::Entry<'_, impl Read>, name: &str) -> bool {
    *entry.path_bytes() == *name.as_bytes()
}

fn damaged(cause: io::Error) -> Error {
    let error = Err::<(), _>(cause).context(RESTORE).unwrap_err();
    let hint = "It seems damaged or cut short, and nothing was restored. Copy it again, or take another.";
    if error.code == Code::StorageFull { error } else { Error::new(Code::InvalidRequest, error.detail, hint) }
}
