//! Finds out whether a server has taken the path base that it was given. One that has not would show broken links.

use std::time::Duration;

use anteroom_schema::{Code, Error, Result, worker::Lease};
use regex_lite::Regex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::connections::connect;
use crate::sandbox::Dialer;

const PAGE_BYTES: u64 = 256 << 10;
/// A redirect, or a page's address of something, that starts at the top of its origin.
const LINK: &str = r#"(?im)(?:^location: *(?:https?://localhost)?|\s(?:href|src|action)=["']?)(/(?:[^/\s"'>][^\s"'>]*)?)[\s"'>]"#;

/// The variable and its value, for a server that is to route by its path base.
pub fn variable(lease: &Lease) -> Option<(&str, &str)> {
    let (name, base) = (&lease.recipe.path_base_variable, lease.path_base.trim_end_matches('/'));
    (!name.is_empty() && !base.is_empty()).then_some((name, base))
}

pub async fn check(name: &str, base: &str, patience: Duration, dialer: &Dialer) -> Result<()> {
    let ask = async |path: &str| timeout(patience, get(dialer, path)).await.unwrap_or_default();
    let page = ask(&format!("{base}/")).await;
    let sign = match stray_link(&page, base) {
        _ if is_missing(&page) && !is_missing(&ask("/").await) => "it has its front page at / alone".into(),
        Some(link) => format!("its front page leads to {link:.100}"),
        None => return Ok(()),
    };
    let detail = format!(
        "Previews are served below a path here, and the server ignores the path base in ${name}: {sign}."
    );
    let hint = format!(
        "Have it route below that path before all else (in ASP.NET Core: `app.UsePathBase(Environment.\
         GetEnvironmentVariable(\"{name}\"))`), set `modules.path_base_variable` to the variable that it reads, or \
         give previews origins of their own."
    );
    Err(Error::new(Code::NoPreview, detail, hint))
}

/// The answer as it came. HTTP/1.0 has no chunks, and ends with its connection.
async fn get(dialer: &Dialer, path: &str) -> String {
    let (mut server, mut answer) = (connect(dialer).await, Vec::new());
    let request = format!("GET {path} HTTP/1.0\r\nHost: localhost\r\nAccept: text/html\r\n\r\n");
    if server.write_all(request.as_bytes()).await.is_ok() {
        // Whatever came before a failure is judged.
        let _ = server.take(PAGE_BYTES).read_to_end(&mut answer).await;
    }
    String::from_utf8_lossy_owned(answer)
}

fn is_missing(answer: &str) -> bool {
    answer.split(' ').nth(1) == Some("404")
}

/// A page may have a stray link or two, so it counts only where none has the base.
fn stray_link<'a>(answer: &'a str, base: &str) -> Option<&'a str> {
    let pattern = Regex::new(LINK).expect("a pattern");
    let links: Vec<_> =
        pattern.captures_iter(answer).filter_map(|found| Some(found.get(1)?.as_str())).collect();
    links.first().copied().filter(|_| !links.iter().any(|link| link.starts_with(base)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_answers_any_path_is_known_by_its_links() {
        for (answer, stray) in [
            ("302 Found\r\nLocation: http://localhost/Login?next=%2Fp%2Fa\r\n", Some("/Login?next=%2Fp%2Fa")),
            ("302 Found\r\nLocation: /p/a/Login\r\n", None),
            ("302 Found\r\nLocation: https://login.example.com/\r\n", None),
            ("200 OK\r\n\r\n<base href=\"/\"><script src='app.js'>", Some("/")),
            ("200 OK\r\n\r\n<a href=\"/old\"><link href=\"/p/a/site.css\">", None),
            ("200 OK\r\n\r\n<script src=\"//cdn.example.com/a.js\">", None),
        ] {
            assert_eq!(stray_link(answer, "/p/a"), stray, "{answer}");
        }
    }
}
