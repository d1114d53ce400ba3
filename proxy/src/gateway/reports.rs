//! What a page reports to its preview's log: fetches that the policy blocked, and uncaught errors. The page can
//! send anything here, so a report is bounded, and marked as the page's word.

use anteroom_schema::{Code, Error, Result};
use axum::{
    body::{Body, to_bytes},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use hyper::body::Incoming;
use serde::Deserialize;
use url::Url;

use super::{Previews, Site};

pub const PATH: &str = "/.anteroom/report";

const REPORT_BYTES: usize = 16 * 1024;
const NOTE_CHARACTERS: usize = 2000;

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case", rename_all_fields = "kebab-case")]
enum Report {
    CspReport { blocked_uri: String },
    Error(String),
}

pub async fn take(previews: &dyn Previews, site: &Site, body: Incoming) -> Result<Response> {
    let refused =
        |code, detail: &str| Error::new(code, detail, "This path is the gateway's own; use another.");
    let log = site.log.as_ref().ok_or_else(|| refused(Code::NotFound, "a release keeps no log"))?;
    let bytes = to_bytes(Body::new(body), REPORT_BYTES).await;
    let bytes = bytes.map_err(|_| refused(Code::TooLarge, "the report is larger than 16 KiB"))?;
    let note = match serde_json::from_slice(&bytes) {
        Ok(Report::CspReport { blocked_uri }) => blocked(&blocked_uri, &site.connect),
        Ok(Report::Error(text)) if log.takes_errors => Some(format!("[page] {}\n", contained(&text))),
        _ => return Err(refused(Code::InvalidRequest, "this is not a report that the preview takes")),
    };
    note.into_iter().for_each(|note| previews.note(log, note));
    Ok(StatusCode::NO_CONTENT.into_response())
}

/// `None` for what no config line could allow. The query is left out, as it often holds a key.
fn blocked(url: &str, connect: &[String]) -> Option<String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https" | "ws" | "wss"))?;
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-".contains(&byte);
    url.host_str().filter(|host| host.len() < 256 && host.bytes().all(plain))?;
    let origin = url.origin().ascii_serialization();
    let hosts: Vec<_> = connect.iter().filter(|host| **host != origin).chain([&origin]).collect();
    Some(format!(
        "[page] Blocked a request to {origin}{:.200}. If you trust that host, set in the project's config:\n    \
         [preview]\n    connect = {hosts:?}\n",
        url.path()
    ))
}

/// Further lines are indented, so that none can pose as the start of another entry.
fn contained(text: &str) -> String {
    let harmless = |character: &char| *character == '\n' || !character.is_control();
    let text: String = text.trim().chars().filter(harmless).take(NOTE_CHARACTERS).collect();
    text.replace(['\n', '\u{2028}', '\u{2029}'], "\n    ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_report_cannot_write_its_own_config_line() {
        let note = blocked("https://api.example.com:8443/v1?key=secret", &["a.example".into()]).unwrap();
        assert!(note.ends_with("connect = [\"a.example\", \"https://api.example.com:8443\"]\n"), "{note}");
        assert!(!note.contains("secret"));
        for url in ["inline", "data:,a", "https://a\".example/", "https://*/", "javascript:alert(1)"] {
            assert_eq!(blocked(url, &[]), None, "{url}");
        }
    }

    #[test]
    fn an_error_stays_one_short_entry() {
        assert_eq!(contained("a\r\n[page] b\u{1b}[2J\n"), "a\n    [page] b[2J");
        assert_eq!(contained(&"é".repeat(9000)).chars().count(), NOTE_CHARACTERS);
    }
}
