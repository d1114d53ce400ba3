//! Where a person opens the pull request for a branch that a landing has pushed.

use bstr::ByteSlice;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Target, url::without_login};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

/// Forges also print links to advisories and to their manuals.
const WORDS_OF_A_LINK: [&str; 3] = ["/pull", "/merge_requests", "/compare/"];

impl Target {
    /// The link for merging `branch` into this one: from what the server `said` to the push, or else by the
    /// form that its forge is known to use.
    pub(crate) fn pull_request_url(&self, branch: &str, said: &[u8]) -> Option<String> {
        let url = &self.url()?.parts;
        printed_link(said).or_else(|| known_link(url.host()?, url.path.to_str().ok()?, self.branch(), branch))
    }
}

fn printed_link(said: &[u8]) -> Option<String> {
    let words = said.lines().filter_map(|line| line.strip_prefix(b"remote:")).flat_map(ByteSlice::fields);
    let is_link = |word: &&str| {
        (word.starts_with("https://") || word.starts_with("http://"))
            && word.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'<>\\`".contains(&byte))
            && WORDS_OF_A_LINK.iter().any(|part| word.contains(part))
    };
    words.flat_map(str::from_utf8).find(is_link).map(without_login)
}

fn known_link(host: &str, path: &str, into: &str, from: &str) -> Option<String> {
    let path = path.trim_matches('/');
    let [path, into, from] =
        [path.strip_suffix(".git").unwrap_or(path), into, from].map(|it| utf8_percent_encode(it, ESCAPED));
    let host = host.to_ascii_lowercase();
    let page = match host.as_str() {
        "github.com" => format!("compare/{into}...{from}?expand=1"),
        "codeberg.org" | "gitea.com" => format!("compare/{into}...{from}"),
        "bitbucket.org" => format!("pull-requests/new?source={from}&dest={into}"),
        "gitlab.com" => format!(
            "-/merge_requests/new?merge_request%5Bsource_branch%5D={from}&merge_request%5Btarget_branch%5D={into}"
        ),
        _ => return None,
    };
    Some(format!("https://{host}/{path}/{page}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_web_link_to_a_pull_request_is_taken_from_the_server() {
        let said = "To https://x.example/pull.git\nremote: https://x.example/security javascript:/pull\n\
                    remote: https://x.example/pull/\"><b>\nremote:   https://t@x.example/a/pull/new/b   \n";
        assert_eq!(printed_link(said.as_bytes()).unwrap(), "https://x.example/a/pull/new/b");
    }

    #[test]
    fn a_known_forge_has_a_link_even_if_it_prints_none() {
        assert_eq!(
            known_link("GitHub.com", "/org/app.git/", "v1#x", "anteroom/1").unwrap(),
            "https://github.com/org/app/compare/v1%23x...anteroom/1?expand=1"
        );
        assert_eq!(known_link("git.example.com", "app", "main", "anteroom/1"), None);
    }
}
