//! Carries bytes between the operator's streams and the command's. The command never holds a descriptor of the
//! operator's, so it cannot type into their terminal or read from it after its end.

use std::{
    fs::File,
    io::{self, IsTerminal, PipeWriter, Read, Write},
    os::fd::{AsFd, OwnedFd},
    sync::{Arc, Mutex},
    thread,
};

use anteroom_runner::{Environment, sandbox::Console, session::Ends};
use anteroom_schema::{Context, Result};
use rustix::termios::{
    OptionalActions, QueueSelector, Termios, tcflush, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize,
};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::oneshot,
};
use tokio_util::task::AbortOnDropHandle;

use super::keys::{Keys, await_answers};
use crate::cli::{
    output::{note, printable},
    variable,
};

/// Undoes what a killed program leaves on: an unfinished sequence, colours, another character set, the second screen,
/// a hidden cursor, and reports of the mouse, focus, pastes and keys.
const RESET: &str =
    "\x1b\\\x1b[m\x1b(B\x1b[?1047l\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4m";
const MOST_WAITING: usize = 200;

pub struct Attached {
    outputs: Vec<oneshot::Receiver<()>>,
    /// Ends the reading of keys, before the terminal is given back.
    _typing: PipeWriter,
    _raw: Option<Raw>,
}

/// The operator's terminal while every key goes to the command.
struct Raw {
    before: Termios,
    _resizer: AbortOnDropHandle<()>,
}

/// Our own lines. They wait while the command has the terminal, whose screen they would spoil.
#[derive(Clone)]
pub struct Notes(Option<Arc<Mutex<Vec<String>>>>);

/// With the variables that describe the terminal.
pub fn choose() -> (Console, Environment) {
    if !has_terminal() {
        return (Console::Pipes, Environment::new());
    }
    let described = ["TERM", "COLORTERM"].into_iter().filter_map(|name| Some((name.into(), variable(name)?)));
    (Console::Terminal, described.collect())
}

/// A terminal's late answers to the command would otherwise be typed at the operator's shell.
pub fn discard_input() {
    if io::stdin().is_terminal() {
        let _ = tcflush(io::stdin(), QueueSelector::IFlush);
    }
}

impl Attached {
    pub fn to(ends: Ends) -> Result<Self> {
        let (input, outputs, _raw) = match ends {
            Ends::Terminal(terminal) => {
                let raw = Raw::enter(&terminal).context("take over the terminal")?;
                let output = terminal.try_clone().context("read the command's terminal")?;
                (terminal, vec![show(output, io::stdout(), true)?], Some(raw))
            }
            Ends::Pipes { input, output, errors } => {
                (input, vec![show(output, io::stdout(), false)?, show(errors, io::stderr(), false)?], None)
            }
        };
        let (stop, _typing) = io::pipe().context("read the input")?;
        thread::spawn(|| carry(Keys(stop), File::from(input), false));
        Ok(Self { outputs, _typing, _raw })
    }

    /// Waits for the last of an ended command's output.
    pub async fn detach(mut self) {
        for output in &mut self.outputs {
            let _ = output.await;
        }
    }
}

impl Raw {
    fn enter(theirs: &OwnedFd) -> io::Result<Self> {
        let (before, theirs) = (tcgetattr(io::stdin())?, theirs.try_clone()?);
        tcsetattr(&theirs, OptionalActions::Now, &before)?;
        let mut resized = signal(SignalKind::window_change())?;
        let resize = move || tcsetwinsize(&theirs, tcgetwinsize(io::stdin())?);
        resize()?;
        let resizer =
            tokio::spawn(async move { while resized.recv().await.is_some() && resize().is_ok() {} });
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Drain, &raw)?;
        Ok(Self { before, _resizer: AbortOnDropHandle::new(resizer) })
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        // These fail only on a terminal that has hung up.
        let _ = io::stdout().write_all(RESET.as_bytes()).and_then(|()| await_answers());
        let _ = tcsetattr(io::stdin(), OptionalActions::Flush, &self.before);
    }
}

impl Notes {
    pub fn new() -> Self {
        Self(has_terminal().then(Arc::default))
    }

    pub fn say(&self, line: String) {
        let Some(waiting) = &self.0 else { return note(line) };
        let mut waiting = waiting.lock().expect("no holder panics");
        if waiting.len() < MOST_WAITING && !waiting.contains(&line) {
            waiting.push(line);
        }
    }

    pub fn flush(&self) {
        self.0.iter().for_each(|waiting| waiting.lock().expect("no holder panics").drain(..).for_each(note));
    }
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// A command that was given no terminal may not drive one.
fn show(from: OwnedFd, to: impl AsFd, has_terminal: bool) -> Result<oneshot::Receiver<()>> {
    // A write may stall for good, so it holds neither the stream's lock nor a thread that the runtime waits for.
    let to = File::from(to.as_fd().try_clone_to_owned().context("pass on the command's output")?);
    let (as_text, (ends, ended)) = (!has_terminal && to.is_terminal(), oneshot::channel());
    thread::spawn(move || {
        carry(File::from(from), to, as_text);
        ends.send(())
    });
    Ok(ended)
}

/// Until either side ends. A pty ends with an error.
fn carry(mut from: impl Read, mut to: impl Write, as_text: bool) {
    let (mut buffer, mut kept) = ([0; 16 << 10], 0);
    loop {
        let length = match from.read(&mut buffer[kept..]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => return,
            Ok(more) => kept + more,
        };
        // A read may end within a character.
        let cut =
            str::from_utf8(&buffer[..length]).err().filter(|error| as_text && error.error_len().is_none());
        let whole = cut.map_or(length, |error| error.valid_up_to());
        let written = match as_text {
            true => to.write_all(printable(&String::from_utf8_lossy(&buffer[..whole])).as_bytes()),
            false => to.write_all(&buffer[..whole]),
        };
        if written.and_then(|()| to.flush()).is_err() {
            return;
        }
        buffer.copy_within(whole..length, 0);
        kept = length - whole;
    }
}
