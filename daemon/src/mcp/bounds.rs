//! Keeps what a tool says small enough for a model's context, and says how to get the rest.

use anteroom_schema::Error;
use serde::Serialize;
use serde_json::{Value, json};

pub const PART_BYTES: usize = 48 * 1024;
const PART_LINES: usize = 2000;
const LIST_ITEMS: usize = 30;

/// Some consecutive lines of a text.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    pub content: String,
    pub start_line: usize,
    pub total_lines: usize,
    /// Where to go on, if the range that was asked for did not fit.
    pub next_start_line: Option<usize>,
    /// Set if a single line did not fit.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub line_cut_short: bool,
}

impl Part {
    pub fn of(text: &str, start_line: Option<usize>, end_line: Option<usize>) -> Self {
        let (start_line, total_lines) = (start_line.unwrap_or(1).max(1), text.split_inclusive('\n').count());
        let mut part = Self {
            content: String::new(),
            start_line,
            total_lines,
            next_start_line: None,
            line_cut_short: false,
        };
        let lines = text.split_inclusive('\n').zip(1..=end_line.unwrap_or(total_lines)).skip(start_line - 1);
        for (line, number) in lines {
            let full = number - start_line == PART_LINES || part.content.len() + line.len() > PART_BYTES;
            if full && number > start_line {
                part.next_start_line = Some(number);
                break;
            }
            part.line_cut_short = line.len() > PART_BYTES;
            part.content += &line[..line.floor_char_boundary(PART_BYTES)];
        }
        part
    }
}

/// Cuts the long texts and lists of an answer that is not read in parts.
pub fn brief(value: Value) -> Value {
    const TEXT: usize = 2000;
    match value {
        Value::String(text) if text.chars().count() > TEXT => format!("{text:.TEXT$}…").into(),
        Value::Array(items) => items.into_iter().take(LIST_ITEMS).map(brief).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, brief(value))).collect(),
        other => other,
    }
}

pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

pub fn refusal(mut error: Error) -> Value {
    let more = error.violations.len().saturating_sub(LIST_ITEMS);
    error.violations.truncate(LIST_ITEMS);
    let mut refusal = json!(error);
    if more > 0 {
        refusal["moreViolations"] = more.into();
    }
    refusal
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_add_up_to_the_text() {
        let text: String = (0..5000).map(|line| format!("{}\r\n", "é".repeat(line % 40))).collect();
        let (mut whole, mut next) = (String::new(), Some(1));
        while next.is_some() {
            let part = Part::of(&text, next, None);
            assert!(part.content.len() <= PART_BYTES);
            (whole, next) = (whole + &part.content, part.next_start_line);
        }
        assert_eq!(whole, text);
    }

    #[test]
    fn a_range_is_kept_and_a_huge_line_is_cut() {
        assert_eq!(Part::of("a\nb\nc", Some(2), Some(2)).content, "b\n");
        assert_eq!(Part::of("a\nb\nc", Some(9), None).content, "");
        let part = Part::of(&format!("{}\nb\n", "é".repeat(PART_BYTES)), None, None);
        assert_eq!(
            (part.content.len(), part.line_cut_short, part.next_start_line),
            (PART_BYTES, true, Some(2))
        );
    }
}
