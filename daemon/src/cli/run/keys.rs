//! Reads the operator's input in ways that can end, so that none of what a command provoked is left for their shell.

use std::{
    io::{self, PipeReader, Read, Write},
    os::fd::AsFd,
    time::{Duration, Instant},
};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use rustix::io::read;

/// For a terminal that does not answer.
const PATIENCE: Duration = Duration::from_millis(500);

/// Standard input, until the other end of this pipe is closed.
pub struct Keys(pub PipeReader);

/// Discards a raw terminal's input until it has answered all that was printed so far. It answers in order, so
/// this asks about modes that do not exist, whose numbers the command cannot have guessed.
pub fn await_answers() -> io::Result<()> {
    let random = getrandom::u64().map_err(io::Error::other)?;
    let modes = [0, 16, 32, 48].map(|shift| 16_384 + (random >> shift) % 16_384);
    let answer = modes.map(|mode| format!("\x1b[?{mode};0$y")).concat();
    io::stdout().write_all(modes.map(|mode| format!("\x1b[?{mode}$p")).concat().as_bytes())?;
    io::stdout().flush()?;
    let (stdin, began, mut heard, mut buffer) = (io::stdin(), Instant::now(), Vec::new(), [0; 4096]);
    while let Some(left) = PATIENCE.checked_sub(began.elapsed()) {
        let left = PollTimeout::try_from(left).map_err(io::Error::other)?;
        if poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], left) != Ok(1) {
            continue;
        }
        let length = read(&stdin, &mut buffer)?;
        heard.drain(..heard.len().saturating_sub(answer.len()));
        heard.extend_from_slice(&buffer[..length]);
        if length == 0 || heard.windows(answer.len()).any(|part| part == answer.as_bytes()) {
            break;
        }
    }
    Ok(())
}

impl Read for Keys {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let stdin = io::stdin();
        let mut ends = [self.0.as_fd(), stdin.as_fd()].map(|end| PollFd::new(end, PollFlags::POLLIN));
        poll(&mut ends, PollTimeout::NONE)?;
        if ends[0].any() == Some(false) { Ok(read(&stdin, buffer)?) } else { Ok(0) }
    }
}
