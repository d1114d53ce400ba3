//! Has an operation meet a fault at each of its steps in turn. `trap.c` finds the steps, so none is named here.

use std::{
    env, fs,
    io::Write,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    path::PathBuf,
    process::Command,
    thread,
};

use anteroom_tests::*;
use reqwest::blocking::RequestBuilder;
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Kill,
    Crash,
    Error,
    Full,
}

pub struct Trap {
    pub daemon: Daemon,
    folder: TempDir,
    rounds: usize,
}

/// One attempt at an operation, with its fault set for one step.
pub struct Round<'a> {
    pub daemon: &'a mut Daemon,
    pub fault: Fault,
    /// Counts the rounds of a test, so that each can write something new.
    pub number: usize,
    step: usize,
    fuse: PathBuf,
    /// The call that met the fault.
    met: Option<String>,
}

impl Trap {
    pub fn new() -> Self {
        let folder = scratch();
        let [source, trap, fuse] = ["trap.c", "trap", "fuse"].map(|name| folder.path().join(name));
        fs::write(&source, include_str!("trap.c")).unwrap();
        fs::write(&fuse, "").unwrap();
        Ran::of(Command::new("cc").args(["-Wall", "-o"]).args([&trap, &source]), "").ok();
        // A database server's writes are no steps of the daemon's.
        let installation = Installation::default().embedded();
        let daemon = installation.wrapped(&[&trap, &fuse].map(|it| it.to_str().unwrap()));
        Self { daemon: daemon.start(&["up", "--no-worker"]), folder, rounds: 0 }
    }

    /// Plays rounds until one ends before its step comes. `play` must call [`Round::attempt`]. The faults take
    /// turns, one for each step; with `EVERY_FAULT=1`, every step meets every one.
    pub fn at_every_step(&mut self, faults: &[Fault], mut play: impl FnMut(&mut Round)) {
        let at_each = if env::var("EVERY_FAULT").is_ok_and(|it| it == "1") { faults.len() } else { 1 };
        let mut failed = Vec::new();
        'steps: for step in 1.. {
            for &fault in faults.iter().cycle().skip(step).take(at_each) {
                self.rounds += 1;
                let (daemon, fuse) = (&mut self.daemon, self.folder.path().join("fuse"));
                let mut round = Round { daemon, fault, number: self.rounds, step, fuse, met: None };
                if catch_unwind(AssertUnwindSafe(|| play(&mut round))).is_err() {
                    failed.push(format!("{fault:?} at step {step}: {:?}", round.met));
                }
                if round.met.is_none() {
                    eprintln!("{} has {} steps", thread::current().name().unwrap(), step - 1);
                    assert_eq!(failed, [""; 0]);
                    // The least that any operation does is to write a transaction and sync it.
                    assert!(step > 3);
                    break 'steps;
                }
            }
        }
    }
}

impl Round<'_> {
    /// Tells whether the step has come, for an operation that would wait for as long as the disk is full.
    pub fn watch(&self) -> impl Fn() -> bool + use<> {
        let (fuse, step) = (self.fuse.clone(), self.step);
        move || fs::read_to_string(&fuse).unwrap().lines().count() > step
    }

    /// Afterwards the fault is over, and a daemon runs. `operation` gives `None` if it was not acknowledged.
    pub fn attempt<T>(&mut self, operation: impl FnOnce(Fault) -> Option<T>) -> Option<T> {
        let mut fuse = fs::File::options().append(true).open(&self.fuse).unwrap();
        let order = format!("{:?} {}\n", self.fault, self.step).to_lowercase();
        fuse.write_all(order.as_bytes()).unwrap();
        let outcome = catch_unwind(AssertUnwindSafe(|| operation(self.fault)));
        fuse.lock().unwrap();
        self.met = fs::read_to_string(&self.fuse).unwrap().lines().nth(self.step).map(String::from);
        fuse.set_len(0).and_then(|()| fuse.unlock()).unwrap();
        if self.met.is_some() && self.fault.kills() {
            self.daemon.restart();
        }
        let outcome = outcome.unwrap_or_else(|panic| resume_unwind(panic));
        assert!(self.met.is_some() || outcome.is_some(), "it failed with no fault");
        outcome
    }
}

impl Fault {
    pub fn kills(self) -> bool {
        matches!(self, Self::Kill | Self::Crash)
    }

    /// The body of a success. A refusal must be a whole problem that blames the machine, and names a full disk.
    #[track_caller]
    pub fn send(self, request: RequestBuilder) -> Option<Value> {
        let reply = match Reply::attempt(request) {
            Err(_) if self.kills() => return None,
            reply => reply.unwrap(),
        };
        match (reply.status, self) {
            (..300, _) => return Some(reply.json),
            (_, Self::Full) => reply.refused(507, "storage_full"),
            _ => reply.refused(500, "internal"),
        };
        None
    }
}
