//! A file's media type, by its name. Both doors forbid sniffing, so it has to be right.

use axum::http::HeaderValue;

pub fn of(name: &str) -> HeaderValue {
    let extension = name.rsplit_once('.').unwrap_or_default().1;
    let essence = mime_guess::from_ext(extension).first_raw().unwrap_or("application/octet-stream");
    if !essence.starts_with("text/") && !essence.ends_with("/javascript") {
        return HeaderValue::from_static(essence);
    }
    [essence, "; charset=utf-8"].concat().try_into().expect("media types are ASCII")
}
