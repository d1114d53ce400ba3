//! A build's log: plain text, sent as it comes, with the middle left out once it passes `log_bytes`.

use std::{
    mem,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use anstream::adapter::StripBytes;
use anteroom_schema::{Context, LeaseId, Result};
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    sync::Notify,
};
use tokio_util::sync::CancellationToken;

use crate::queue::Queue;

/// Output is gathered for this long, since each piece is a stored event.
const GATHER: Duration = Duration::from_millis(100);
const PIECE_BYTES: usize = 256 << 10;
const EXCERPT_BYTES: usize = 128 << 10;
const ROLLING_BYTES: usize = 64 << 10;
/// Room for the line that says what was left out.
const NOTICE_BYTES: usize = 80;
const PAST_LIMIT: &str = "the log is past `limits.log_bytes`";

pub struct Log {
    /// What is yet to be sent, and what a summary is made from. The second does not depend on `log_bytes`.
    text: Mutex<[Clip; 2]>,
    /// For a server, whose log has no end: the limit is on each piece.
    rolling: bool,
    written: Notify,
    closed: CancellationToken,
}

/// The head and the tail of a text.
#[derive(Clone, Default)]
struct Clip {
    head: String,
    head_room: usize,
    tail: String,
    tail_bytes: usize,
    left_out: usize,
}

impl Log {
    pub fn new(limit: u64) -> Self {
        let text = Mutex::new([Clip::new(limit as usize), Clip::new(EXCERPT_BYTES)]);
        Self { text, rolling: false, written: Notify::new(), closed: CancellationToken::new() }
    }

    pub fn rolling() -> Self {
        Self { rolling: true, ..Self::new(ROLLING_BYTES as u64) }
    }

    /// Adds a line of the worker's own.
    pub fn say(&self, line: &str) {
        self.text()[0].push(&format!("{line}\n"));
        self.written.notify_one();
    }

    /// Adds a sandbox's output until it ends, less terminal codes.
    pub async fn copy(&self, mut output: impl AsyncRead + Unpin) -> Result<()> {
        let (mut strip, mut buffer, mut plain) = (StripBytes::new(), vec![0; 64 << 10], Vec::new());
        self.text()[1] = Clip::new(EXCERPT_BYTES);
        loop {
            let read = output.read(&mut buffer).await.context("read a sandbox's output")?;
            strip.strip_next(&buffer[..read]).for_each(|bytes| plain.extend_from_slice(bytes));
            // A character may be split between two reads.
            let unfinished =
                plain.utf8_chunks().last().filter(|_| read > 0).map_or(0, |chunk| chunk.invalid().len());
            let rest = plain.split_off(plain.len() - unfinished);
            let text = String::from_utf8_lossy(&mem::replace(&mut plain, rest)).replace(is_unprintable, "");
            self.text().iter_mut().for_each(|clip| clip.push(&text));
            self.written.notify_one();
            if read == 0 {
                return Ok(());
            }
        }
    }

    pub fn close(&self) {
        self.closed.cancel();
    }

    /// The start and end of the last command's output.
    pub fn excerpt(&self) -> String {
        self.text()[1].clone().take_all(PAST_LIMIT)
    }

    /// Sends the log until it is closed. A log that the daemon refuses does not fail the build.
    pub async fn relay(&self, queue: &impl Queue, lease: &LeaseId) {
        loop {
            let gathered = async {
                self.written.notified().await;
                tokio::time::sleep(GATHER).await;
            };
            let closed = self.closed.run_until_cancelled(gathered).await.is_none();
            let text = match (self.rolling, closed) {
                (true, _) => {
                    mem::replace(&mut self.text()[0], Clip::new(ROLLING_BYTES)).take_all("too much at once")
                }
                (false, true) => self.text()[0].take_all(PAST_LIMIT),
                (false, false) => mem::take(&mut self.text()[0].head),
            };
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let piece;
                (piece, rest) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
                if let Err(error) = queue.log(lease, piece.to_owned()).await {
                    return tracing::debug!("a build's log was cut off: {error}");
                }
            }
            if closed {
                return;
            }
        }
    }

    fn text(&self) -> MutexGuard<'_, [Clip; 2]> {
        self.text.lock().expect("no holder panics")
    }
}

fn is_unprintable(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
}

impl Clip {
    fn new(limit: usize) -> Self {
        let half = limit.saturating_sub(NOTICE_BYTES) / 2;
        Self { head_room: half, tail_bytes: half, ..Self::default() }
    }

    fn push(&mut self, text: &str) {
        let (head, tail) = text.split_at(text.floor_char_boundary(self.head_room));
        self.head += head;
        self.head_room = if tail.is_empty() { self.head_room - head.len() } else { 0 };
        self.tail += tail;
        // Trimming moves the whole tail, so it waits until there is as much again to drop.
        if self.tail.len() > 2 * self.tail_bytes {
            self.trim();
        }
    }

    fn trim(&mut self) {
        let excess = self.tail.ceil_char_boundary(self.tail.len().saturating_sub(self.tail_bytes));
        self.tail.drain(..excess);
        self.left_out += excess;
    }

    fn take_all(&mut self, why: &str) -> String {
        self.trim();
        let Self { head, tail, left_out, .. } = mem::take(self);
        match left_out {
            0 => head + &tail,
            _ => format!("{head}\n[{left_out} bytes left out: {why}]\n{tail}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn terminal_codes_go_and_split_characters_stay_whole() {
        let log = Log::new(1000);
        let output = b"\x1b[3".chain(&b"1mcaf\xc3"[..]).chain(&b"\xa9\x1b[0m\x1b]0;title\x07\0\r\n"[..]);
        log.copy(output).await.unwrap();
        assert_eq!(log.excerpt(), "café\n");
    }

    #[tokio::test]
    async fn a_long_log_keeps_its_head_and_tail_within_the_limit() {
        for limit in 200..204 {
            let log = Log::new(limit);
            log.copy(format!("first{}last", "é".repeat(200_000)).as_bytes()).await.unwrap();
            let text = log.text()[0].take_all(PAST_LIMIT);
            assert!(text.starts_with("firsté") && text.ends_with("élast"), "{text}");
            assert!(text.contains("limits.log_bytes") && text.len() as u64 <= limit, "{text}");
        }
    }
}
