//! Reads what users write, JSON and TOML, into types. A refusal names the place and the cause.

use anteroom_schema::{Code, Error, Result, config::ProjectConfig};
use serde::de::DeserializeOwned;

/// `what` names the source, as in "the request's body".
pub fn json<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    let mut reader = serde_json::Deserializer::from_str(text(what, bytes)?);
    let malformed = |error: &serde_json::Error| {
        Error::new(
            Code::MalformedRequest,
            format!("{what} is not valid JSON: {error}"),
            "Fix it and send it again.",
        )
    };
    let value =
        serde_path_to_error::deserialize(&mut reader).map_err(|error| match error.inner().is_data() {
            true => Error::new(
                Code::InvalidRequest,
                format!("{what} has the wrong shape: {error}"),
                "Compare it with the schema in `GET /api/v1/openapi.json`.",
            ),
            false => malformed(error.inner()),
        })?;
    reader.end().map_err(|error| malformed(&error))?;
    Ok(value)
}

/// An empty file is what a failed export leaves, and taking it would show every file that the project hides.
pub fn project_config(what: &str, bytes: &[u8], as_toml: bool) -> Result<ProjectConfig> {
    if text(what, bytes)?.trim().is_empty() {
        let hint = "Give the whole config. For the defaults alone, write `[policy]`, or `{}` in JSON.";
        return Err(Error::new(Code::InvalidConfig, format!("{what} is empty"), hint));
    }
    if as_toml { toml(what, bytes) } else { json(what, bytes) }
}

pub fn toml<T: DeserializeOwned>(what: &str, bytes: &[u8]) -> Result<T> {
    toml::from_str(text(what, bytes)?).map_err(|error| {
        let detail = format!("{what}: {}", error.to_string().trim_end());
        Error::new(Code::InvalidConfig, detail, "Fix that line; docs/config.md lists every key.")
    })
}

/// For a file that holds secrets: a TOML error keeps its place and its cause, and loses the line itself.
pub fn without_quotation(error: Error) -> Error {
    let is_quoted =
        |line: &str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
    let kept: Vec<_> = error.detail.lines().filter(|line| !is_quoted(line)).collect();
    Error { detail: kept.join(": "), ..error }
}

fn text<'a>(what: &str, bytes: &'a [u8]) -> Result<&'a str> {
    let text = str::from_utf8(bytes).map_err(|error| {
        Error::new(
            Code::MalformedRequest,
            format!("{what} is not UTF-8: {error}"),
            "Save it as UTF-8 and try again.",
        )
    })?;
    Ok(text.trim_start_matches('\u{feff}'))
}
