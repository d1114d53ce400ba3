//! The daemon's and the worker's log on stderr: lines for a person, or JSON for a collector.

use std::{
    fmt,
    io::{self, Write},
    sync::atomic::{AtomicBool, Ordering},
    time::SystemTime,
};

use anteroom_proxy::{CurrentRequest, REQUEST_LOG};
use anteroom_schema::{Code, Error, Result, Timestamp};
use serde_json::{Map, Value};
use tracing::{
    Event, Level, Subscriber,
    field::{Field, Visit},
    level_filters::LevelFilter,
};
use tracing_subscriber::{
    filter::Targets,
    fmt::{FmtContext, FormatEvent, FormatFields, format::Writer},
    layer::SubscriberExt,
    registry::LookupSpan,
    util::SubscriberInitExt,
};

use super::{output::prompt, variable};

static IS_JSON: AtomicBool = AtomicBool::new(false);

/// Only Anteroom's own crates log: a library's debug lines could hold a header, and so a token.
pub fn start() -> Result<()> {
    let is_json = match variable("ANTEROOM_LOG_FORMAT").map(|format| format.to_lowercase()).as_deref() {
        None | Some("text") => false,
        Some("json") => true,
        Some(other) => {
            let detail = format!("ANTEROOM_LOG_FORMAT is {other:?}");
            return Err(Error::new(Code::InvalidConfig, detail, "Set it to `text` or `json`."));
        }
    };
    IS_JSON.store(is_json, Ordering::Relaxed);
    let level = variable("ANTEROOM_LOG").and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    // A line for each request would bury all else in a terminal.
    let requests = if is_json || level >= LevelFilter::DEBUG { level } else { LevelFilter::OFF };
    let targets = Targets::new().with_target("anteroom", level).with_target(REQUEST_LOG, requests);
    let lines = tracing_subscriber::fmt::layer().event_format(Format).with_writer(|| Stderr);
    tracing_subscriber::registry().with(lines).with(targets).init();
    Ok(())
}

/// Whether stderr has become a stream of JSON, which a plain note would break.
pub fn is_json() -> bool {
    IS_JSON.load(Ordering::Relaxed)
}

pub fn json_line(level: Level, fields: impl IntoIterator<Item = (&'static str, Value)>) -> Value {
    let time = Timestamp::from(SystemTime::now()).to_string();
    let request = CurrentRequest::get().map(|request| ("request_id", request.id().into()));
    let always = [("time", time.into()), ("level", level.as_str().to_lowercase().into())];
    let fields = always.into_iter().chain(request).chain(fields);
    fields.map(|(name, value)| (name.into(), value)).collect::<Map<_, _>>().into()
}

struct Format;

impl<S, N> FormatEvent<S, N> for Format
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(&self, context: &FmtContext<S, N>, mut line: Writer, event: &Event) -> fmt::Result {
        let level = *event.metadata().level();
        if is_json() {
            let mut fields = Fields::default();
            event.record(&mut fields);
            return writeln!(line, "{}", json_line(level, fields.0));
        }
        write!(line, "{} {level:>5} ", Timestamp::from(SystemTime::now()))?;
        context.format_fields(line.by_ref(), event)?;
        match CurrentRequest::get() {
            Some(request) => writeln!(line, " request_id={}", request.id()),
            None => writeln!(line),
        }
    }
}

#[derive(Default)]
struct Fields(Vec<(&'static str, Value)>);

impl Visit for Fields {
    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.push((field.name(), value.into()));
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.0.push((field.name(), value.into()));
    }

    fn record_f64(&mut self, field: &Field, value: f64) {
        self.0.push((field.name(), value.into()));
    }
}

struct Stderr;

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        prompt(String::from_utf8_lossy(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
