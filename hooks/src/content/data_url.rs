//! Finds inline `data:` URLs, which put a payload that nobody can review into one line of a text file.

use bstr::ByteSlice;

const SCHEME: &[u8] = b"data";
const LONGEST_MEDIA_TYPE: usize = 128;

pub(super) fn all(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut read = 0;
    content.find_iter(":").filter_map(move |colon| {
        let start = colon.checked_sub(SCHEME.len()).filter(|start| *start >= read)?;
        if !content[start..colon].eq_ignore_ascii_case(SCHEME)
            || !starts_with_media_type(&content[colon + 1..])
        {
            return None;
        }
        let rest = &content[start..];
        let length = match content[..start].last() {
            Some(quote @ (b'"' | b'\'' | b'`')) => rest.find_byte(*quote),
            _ => rest.find_byteset(b" \t\r\n\"'`)>"),
        };
        let url = &rest[..length.unwrap_or(rest.len())];
        read = start + url.len();
        Some(url)
    })
}

/// Tells a URL from an object's key, as in `{data:rows,…}`.
fn starts_with_media_type(rest: &[u8]) -> bool {
    let Some((media_type, _)) = rest[..rest.len().min(LONGEST_MEDIA_TYPE)].split_once_str(",") else {
        return false;
    };
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || b"/;=+-._\\ ".contains(byte);
    media_type.is_empty() || media_type.find_byteset(b"/;").is_some() && media_type.iter().all(fits)
}
