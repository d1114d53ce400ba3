//! Finds private keys: a header with a base64 body, on its own or inside JSON, YAML or source code.
//! A header alone is no key, or every PEM parser and every tutorial would be hidden.

use std::borrow::Cow;

use bstr::ByteSlice;

/// How PEM, OpenSSH, PGP, SSH2 and PuTTY headers end.
const HEADER_ENDS: [&str; 4] =
    ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "PRIVATE KEY ----", "Private-Lines: "];
/// Room for armour headers and string syntax before the body, and for enough of it to tell two keys apart.
const WINDOW: usize = 768;
/// The shortest key, Ed25519 in a PuTTY file, has 48 digits.
const SHORTEST_BODY: usize = 48;

/// The start of each key's body.
pub(super) fn all(content: &[u8]) -> Vec<Vec<u8>> {
    let content = match content {
        [0xff, 0xfe, utf16 @ ..] | [0xfe, 0xff, utf16 @ ..] => Cow::Owned(utf16.replace([0], [])),
        _ => Cow::Borrowed(content),
    };
    let mut bodies = Vec::new();
    for header_end in HEADER_ENDS {
        let opens = |at: &usize| {
            let line = &content[at.saturating_sub(32)..*at];
            line.rfind("END ") <= line.rfind("BEGIN ")
        };
        let mut headers = content.find_iter(header_end).filter(opens).peekable();
        while let Some(at) = headers.next() {
            // The next header answers for what follows it, so a file full of them is read only once.
            let (start, next) = (at + header_end.len(), *headers.peek().unwrap_or(&content.len()));
            let window = &content[start..next.min(start + WINDOW)];
            bodies.extend(Some(window).filter(|window| window.len() >= SHORTEST_BODY).and_then(body));
        }
    }
    bodies
}

fn body(after_header: &[u8]) -> Option<Vec<u8>> {
    let text = unescape(after_header.find("--END ").map_or(after_header, |end| &after_header[..end]));
    let joined: Vec<u8> = text.lines().flat_map(|line| line.trim_ascii()).copied().collect();
    let mut runs = joined.split(|byte| !(byte.is_ascii_alphanumeric() || b"+/".contains(byte)));
    runs.find(|run| is_key_material(run)).map(Vec::from)
}

/// Base64 is two fifths capitals, unlike identifiers and paths; a placeholder repeats one letter.
fn is_key_material(run: &[u8]) -> bool {
    let capitals = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    run.len() >= SHORTEST_BODY && capitals * 5 >= run.len() && run.iter().any(|byte| *byte != run[0])
}

/// Undoes what string literals and XML do to line breaks and base64 digits, however often they were applied.
fn unescape(text: &[u8]) -> Vec<u8> {
    const ESCAPES: [(&str, &str); 10] = [
        ("\\n", "\n"),
        ("\\r", ""),
        ("\\/", "/"),
        ("\\u002b", "+"),
        ("\\u002B", "+"),
        ("\\u000a", "\n"),
        ("\\u000A", "\n"),
        ("&#10;", "\n"),
        ("&#xA;", "\n"),
        ("\\\n", "\n"),
    ];
    let mut text = text.to_vec();
    text.dedup_by(|next, previous| (*previous, *next) == (b'\\', b'\\'));
    ESCAPES.iter().fold(text, |text, (escape, plain)| text.replace(escape, plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_headers_do_not_multiply_one_body() {
        let body = "MC4CAQAwBQYDK2Vw".repeat(4);
        let content = format!("{}\n{body}", HEADER_ENDS[0].repeat(30));
        assert_eq!(all(content.as_bytes()), [body.as_bytes()]);
    }
}
