//! Saves a request's body to a file, so that a slow or large one holds no memory, no lock and no git process.

use std::{
    fs::File,
    io::{self, ErrorKind, Read, Seek},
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

/// The decoded body's first `kept` bytes, and how many those are.
pub async fn save(request: Request, inbox: &Inbox, kept: u64) -> Result<(File, u64)> {
    let is_gzipped = match header(request.headers(), "content-encoding") {
        "" | "identity" => false,
        "gzip" | "x-gzip" => true,
        other => {
            let detail = format!("the request is encoded as {other:?}");
            return Err(Error::new(Code::UnsupportedMediaType, detail, "Send it plain, or with gzip."));
        }
    };
    let mut chunks = request.into_body().into_data_stream();
    let (mut file, mut bytes) = (tokio::fs::File::from_std(inbox.file()?), 0);
    while let Some(chunk) = chunks.next().await {
        let mut chunk = chunk.map_err(broken)?;
        chunk.truncate((kept - bytes).try_into().unwrap_or(usize::MAX));
        file.write_all(&chunk).await.context("save the request")?;
        bytes += chunk.len() as u64;
        if bytes == kept {
            // Git reads no answer until it has sent everything; hanging up would show it only a reset.
            let _ =
                timeout(DRAINING, chunks.take_while(|chunk| std::future::ready(chunk.is_ok())).count()).await;
            break;
        }
    }
    file.flush().await.context("save the request")?;
    let mut file = file.into_std().await;
    file.rewind().context("save the request")?;
    if !is_gzipped {
        return Ok((file, bytes));
    }
    let plain = inbox.file()?;
    spawn_blocking(move || gunzip(file, plain, kept)).await.context("decode the request")?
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
        copied => {
            copied.and_then(|bytes| plain.rewind().map(|()| (plain, bytes))).context("save the request")
        }
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::MalformedRequest, format!("the request's body cannot be read: {cause}"), "Try again.")
}
