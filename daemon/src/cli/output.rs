//! Data goes to stdout; notes, errors and progress go to stderr. Everything passes `printable` on the way, as
//! much of it is an author's text.

use std::{
    fmt::Display,
    io::{self, IsTerminal, Write},
    sync::LazyLock,
    time::Duration,
};

use anteroom_schema::{Error, build::Progress, error::Problem};
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use regex::{Captures, Regex};
use serde::Serialize;
use tracing::Level;

use super::log;

/// Lines step around the bars that are drawn through this.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    pub fn data<T: Serialize>(self, value: &T, as_text: impl FnOnce(&T) -> String) {
        let text = if self.json {
            serde_json::to_string(value).expect("API types are JSON")
        } else {
            as_text(value)
        };
        if !text.is_empty() {
            write_stdout(format!("{}\n", printable(text.trim_end_matches('\n'))));
        }
    }

    /// Exact bytes for a pipe or a file, made safe for a terminal.
    pub fn bytes(self, bytes: &[u8]) {
        match io::stdout().is_terminal() {
            true => write_stdout(printable(&String::from_utf8_lossy(bytes))),
            false => write_stdout(bytes),
        }
    }

    pub fn error(self, error: Error) {
        if log::is_json() {
            let fields = [("message", error.detail.into()), ("hint", error.hint.into())];
            return prompt(format_args!("{}\n", log::json_line(Level::ERROR, fields)));
        }
        if self.json {
            return note(serde_json::json!(Problem::from(error)));
        }
        note(format_args!("error: {}", error.detail));
        if error.violations.len() > 1 {
            error.violations.iter().for_each(|violation| note(format_args!("  {}", one_line(violation))));
        }
        note(format_args!("hint: {}", error.hint));
    }
}

pub fn note(text: impl Display) {
    if !log::is_json() {
        return prompt(format_args!("{text}\n"));
    }
    let line = log::json_line(Level::INFO, [("message", text.to_string().trim().into())]);
    prompt(format_args!("{line}\n"));
}

pub fn prompt(text: impl Display) {
    let _ = BARS.suspend(|| io::stderr().write_all(printable(&text.to_string()).as_bytes()));
}

/// A reader that has gone, such as `head`, is no error.
pub fn write_stdout(bytes: impl AsRef<[u8]>) {
    BARS.suspend(|| match io::stdout().write_all(bytes.as_ref()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            eprintln!("error: could not write the output: {error}");
            std::process::exit(1);
        }
        _ => (),
    });
}

/// Spells out, as JSON would, each character that could drive a terminal, reorder a line or hide in one.
pub fn printable(text: &str) -> String {
    static UNPRINTABLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]--[\n\t]]")
            .expect("a valid pattern")
    });
    let spell =
        |found: &Captures| found[0].encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect::<String>();
    UNPRINTABLE.replace_all(text, spell).into()
}

/// Keeps text from posing as a row or a field of its own.
pub fn one_line(text: impl Display) -> String {
    text.to_string().split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Rows in aligned columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(one_line)).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let line = |row: &[String; N]| {
        let cells =
            row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  ", width = width.min(200)));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// Names and values; a name without a value is left out.
pub fn fields<'a>(fields: impl IntoIterator<Item = (&'a str, Option<String>)>) -> String {
    table(fields.into_iter().filter_map(|(name, value)| Some([name.into(), value?])))
}

/// Draws `work`'s progress, which `poll` asks the daemon for, when stderr is a terminal.
pub async fn with_progress<T>(
    title: &str,
    poll: impl AsyncFn() -> Option<Progress>,
    work: impl Future<Output = T>,
) -> T {
    let style =
        |template| ProgressStyle::with_template(template).expect("a valid template").progress_chars("=> ");
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    let draw = async {
        let bar = BARS.add(bar);
        loop {
            tokio::time::sleep(Duration::from_millis(100)).await;
            let Progress { step, done, total } =
                poll().await.unwrap_or(Progress { step: title.into(), done: 0, total: None });
            bar.set_style(style(match total {
                Some(_) => "{spinner} {msg} [{bar:30}] {pos}/{len} {elapsed}",
                None if done > 0 => "{spinner} {msg} {pos} {elapsed}",
                None => "{spinner} {msg} {elapsed}",
            }));
            bar.set_length(total.unwrap_or(done));
            bar.set_position(done);
            bar.set_message(printable(&step));
            bar.tick();
        }
    };
    tokio::select! {
        result = work => result,
        never = draw, if !BARS.is_hidden() => never,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out_and_json_keeps_its_meaning() {
        let text = "é\u{1b}[2J\r\u{9b}\u{202e}\u{fe01}\u{e0041}\n";
        assert_eq!(printable(text), "é\\u001b[2J\\u000d\\u009b\\u202e\\ufe01\\udb40\\udc41\n");
        let json = printable(&serde_json::to_string(text).unwrap());
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
