//! Receives a request's body before its handler runs. Large ones wait on disk and take turns in memory, so that
//! neither many at once nor a slow one can exhaust it.

use std::{
    io::{Read, Seek, Write},
    path::Path,
    sync::{Arc, Mutex, Weak},
    time::Duration,
};

use anteroom_schema::{Code, Context, Error, Result, access::Caller, limits::MIB};
use axum::{
    body::{Body, BodyDataStream, HttpBody},
    extract::Request,
    http::header,
};
use futures_util::StreamExt;
use tempfile::{SpooledData, SpooledTempFile};
use tokio::{
    sync::{OwnedRwLockWriteGuard, Semaphore, SemaphorePermit},
    task::spawn_blocking,
};

use crate::coordinator::Coordinator;

/// A body up to this size neither touches the disk nor waits.
const SMALL_BYTES: usize = 256 * 1024;
/// The larger bodies that are in memory at once. Handling one takes several times its size.
const ROOM_BYTES: u64 = 32 * MIB;
/// Two bytes of JSON make a value, and it takes up to hundreds in memory.
const MOST_VALUES: usize = 250_000;

static ROOM: Semaphore = Semaphore::const_new(ROOM_BYTES as usize);

type Permit = Mutex<Option<SemaphorePermit<'static>>>;

/// A large body's share of the room, and its token's turn. Keep it until the request has been handled.
pub struct Turn {
    _room: Arc<Permit>,
    _of_token: OwnedRwLockWriteGuard<()>,
}

/// In the extensions of a request with a large body.
#[derive(Clone, Default)]
pub struct Room(Weak<Permit>);

impl Room {
    /// For a handler that is about to wait. Its token keeps the turn, which bounds what waiting handlers hold.
    pub fn leave(&self) {
        self.0.upgrade().inspect(|permit| *permit.lock().unwrap() = None);
    }
}

pub async fn receive(request: Request, daemon: &Coordinator) -> Result<(Request, Option<Turn>)> {
    if request.body().is_end_stream() {
        return Ok((request, None));
    }
    let (mut head, body) = request.into_parts();
    let limit = daemon.settings.request_body_bytes.get().into();
    let declared =
        head.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    if declared.is_some_and(|length: u64| length > limit) {
        let is_coming = !head.headers.contains_key(header::EXPECT);
        return Err(too_large(limit, is_coming.then(|| body.into_data_stream())));
    }
    let (saved, size) = save(body.into_data_stream(), limit, daemon.data_path()).await?;
    let (bytes, turn) = match saved.into_inner() {
        SpooledData::InMemory(bytes) => (bytes.into_inner(), None),
        SpooledData::OnDisk(mut file) => {
            let caller: &Caller = head.extensions.get().expect("the login comes first");
            let of_token = daemon.turn_for_large_body(caller).await;
            let permit =
                ROOM.acquire_many(size.min(ROOM_BYTES) as u32).await.context("wait for other requests")?;
            let room = Arc::new(Mutex::new(Some(permit)));
            head.extensions.insert(Room(Arc::downgrade(&room)));
            let turn = Turn { _room: room, _of_token: of_token };
            let load = move || {
                let mut bytes = Vec::with_capacity(size as usize);
                file.rewind().and_then(|()| file.read_to_end(&mut bytes)).context("read the request")?;
                check_values(&bytes).map(|()| bytes)
            };
            (spawn_blocking(load).await.context("read the request")??, Some(turn))
        }
    };
    Ok((Request::from_parts(head, Body::from(bytes)), turn))
}

/// The door ends a body that is too slow with an error of its own.
pub fn broken(error: axum::Error) -> Error {
    let error: &dyn std::error::Error = &error;
    let known =
        std::iter::successors(Some(error), |error| error.source()).find_map(|cause| cause.downcast_ref());
    known.cloned().unwrap_or_else(|| {
        Error::new(Code::MalformedRequest, format!("the request's body broke off: {error}"), "Send it again.")
    })
}

async fn save(mut chunks: BodyDataStream, limit: u64, folder: &Path) -> Result<(SpooledTempFile, u64)> {
    let (mut saved, mut size) = (SpooledTempFile::new_in(SMALL_BYTES, folder), 0);
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(broken)?;
        size += chunk.len() as u64;
        if size > limit {
            return Err(too_large(limit, Some(chunks)));
        }
        if let Err(error) = saved.write_all(&chunk).context("save the request") {
            discard(chunks);
            return Err(error);
        }
    }
    Ok((saved, size))
}

fn too_large(limit: u64, rest: Option<BodyDataStream>) -> Error {
    rest.into_iter().for_each(discard);
    let detail = format!("the request's body is larger than `request_body_bytes`, which is {limit}");
    Error::new(Code::TooLarge, detail, "Send the change as several smaller patches.")
}

/// Most clients read no answer until they have sent everything; hanging up would show them only a reset.
fn discard(rest: BodyDataStream) {
    let until_broken = rest.take_while(|chunk| std::future::ready(chunk.is_ok()));
    tokio::spawn(tokio::time::timeout(Duration::from_secs(5), until_broken.count()));
}

/// Counts without parsing, as the parser's memory is what must be bounded. A diff does not start as JSON does.
fn check_values(body: &[u8]) -> Result<()> {
    let mut rest = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body).trim_ascii_start();
    let (is_json, mut in_string, mut values) = (matches!(rest, [b'{' | b'[', ..]), false, 0);
    while is_json && let [byte, after @ ..] = rest {
        rest = after;
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => rest = rest.get(1..).unwrap_or_default(),
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => (),
        }
        if values > MOST_VALUES {
            let detail = format!("the request's body has more than {MOST_VALUES} JSON values");
            return Err(Error::new(Code::TooLarge, detail, "Send the change as several smaller patches."));
        }
    }
    Ok(())
}
