//! Saves a request's body to a file, so that a slow or large one holds little memory, no lock and no git process.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek, Write},
    time::Duration,
};

use anteroom_gitops::transport::Inbox;
use anteroom_schema::{Code, Context, Error, Result};
use axum::{extract::Request, http::HeaderMap};
use flate2::read::GzDecoder;
use futures_util::StreamExt;
use tokio::{io::AsyncWriteExt, task::spawn_blocking, time::timeout};

use crate::api::body::broken;

const DRAINING: Duration = Duration::from_secs(30);
/// Enough for the refs that a push names, by which it can be told in git's own way that the disk is full.
const IN_MEMORY: usize = 64 * 1024;
const SAVE: &str = "save the request";

/// The decoded body's first `kept` bytes, and how many those are. If the disk fails, the file has only the start.
pub async fn save(request: Request, inbox: &Inbox, kept: u64) -> Result<(File, Result<u64>)> {
    let is_gzipped = match header(request.headers(), "content-encoding") {
        "" | "identity" => false,
        "gzip" | "x-gzip" => true,
        other => {
            let detail = format!("the request is encoded as {other:?}");
            return Err(Error::new(Code::UnsupportedMediaType, detail, "Send it plain, or with gzip."));
        }
    };
    let (mut chunks, mut start, mut on_disk) = (request.into_body().into_data_stream(), Vec::new(), None);
    let (mut bytes, mut fault) = (0, None);
    while let Some(chunk) = chunks.next().await {
        let mut chunk = chunk.map_err(broken)?;
        chunk.truncate((kept - bytes).try_into().unwrap_or(usize::MAX));
        bytes += chunk.len() as u64;
        start.extend(chunk.split_to(chunk.len().min(IN_MEMORY - start.len())));
        if !chunk.is_empty() {
            fault = append(&mut on_disk, inbox, &start, &chunk).await.err();
        }
        if bytes == kept || fault.is_some() {
            // Git reads no answer until it has sent everything; hanging up would show it only a reset.
            let _ =
                timeout(DRAINING, chunks.take_while(|chunk| std::future::ready(chunk.is_ok())).count()).await;
            break;
        }
    }
    if let Some(file) = on_disk.as_mut().filter(|_| fault.is_none()) {
        fault = file.flush().await.context(SAVE).err();
    }
    let mut file = match on_disk.filter(|_| fault.is_none()) {
        Some(file) => file.into_std().await,
        None => {
            inbox.file_in_memory().and_then(|mut file| file.write_all(&start).map(|()| file).context(SAVE))?
        }
    };
    file.rewind().context(SAVE)?;
    if !is_gzipped {
        return Ok((file, fault.map_or(Ok(bytes), Err)));
    }
    let plain = fault.map_or_else(|| inbox.file(), Err)?;
    let (plain, bytes) =
        spawn_blocking(move || gunzip(file, plain, kept)).await.context("decode the request")??;
    Ok((plain, Ok(bytes)))
}

async fn append(
    on_disk: &mut Option<tokio::fs::File>,
    inbox: &Inbox,
    start: &[u8],
    more: &[u8],
) -> Result<()> {
    let (file, start) = match on_disk {
        Some(file) => (file, &[][..]),
        None => (on_disk.insert(inbox.file()?.into()), start),
    };
    file.write_all(start).await.context(SAVE)?;
    file.write_all(more).await.context(SAVE)
}

/// Empty when it is absent or not ASCII.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

fn gunzip(gzipped: File, mut plain: File, kept: u64) -> Result<(File, u64)> {
    match io::copy(&mut GzDecoder::new(gzipped).take(kept), &mut plain) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::InvalidInput | ErrorKind::InvalidData | ErrorKind::UnexpectedEof
            ) =>
        {
            Err(unreadable(error))
        }
        copied => copied.and_then(|bytes| plain.rewind().map(|()| (plain, bytes))).context(SAVE),
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::MalformedRequest, format!("the request's body cannot be read: {cause}"), "Try again.")
}
