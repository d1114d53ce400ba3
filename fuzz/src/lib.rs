//! Fuzz targets. Each gives any bytes to a parser by the way that a stranger's would take, and panics if the parser
//! does, or if its result breaks a promise. An input that once did so belongs among the target's seeds.

mod changes;
mod http;
mod pushes;
mod repository;
mod text;

use anteroom_schema::Result;

pub struct Target {
    /// Inputs that parse, for the fuzzer to start from.
    pub seeds: Vec<Vec<u8>>,
    /// Tells whether the parser took the input.
    pub run: Box<Run>,
}

type Run = dyn Fn(&[u8]) -> bool;

/// Also names each to `$each`, so that there is one list of them.
#[macro_export]
macro_rules! targets {
    ($each:ident) => {
        $each! { diff mailbox patch merge push pack hook path policy content url link gateway }
    };
}

pub use self::{changes::*, http::*, pushes::*, text::*};

impl Target {
    fn new<S: AsRef<[u8]>>(
        seeds: impl IntoIterator<Item = S>,
        run: impl Fn(&[u8]) -> bool + 'static,
    ) -> Self {
        Self { seeds: seeds.into_iter().map(|seed| seed.as_ref().to_vec()).collect(), run: Box::new(run) }
    }
}

/// Bad input is the sender's fault, never the daemon's.
#[track_caller]
fn taken<T>(result: Result<T>) -> Option<T> {
    result.inspect_err(|error| assert!(!error.is_fault() && !error.hint.is_empty(), "{error:?}")).ok()
}

/// One input as several, parted by the record separator.
fn parts<const N: usize>(input: &[u8]) -> [&[u8]; N] {
    let mut parts = input.splitn(N, |byte| *byte == 0x1e);
    [(); N].map(|()| parts.next().unwrap_or_default())
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}
