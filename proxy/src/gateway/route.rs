//! Which of an artifact's files a URL's path means.

use anteroom_schema::{
    RepoPath,
    artifact::{Artifact, ArtifactFile},
};
use percent_encoding::percent_decode_str;

pub type Found<'a> = (&'a RepoPath, &'a ArtifactFile);

pub enum Route<'a> {
    File(Found<'a>),
    /// A folder with an index, whose relative links need the closing slash that the path lacks.
    Folder,
    /// With the site's own `404.html`, if it has one.
    Missing(Option<Found<'a>>),
}

/// `navigating` says that a browser is opening the path as a page.
pub fn route<'a>(artifact: &'a Artifact, url_path: &str, navigating: bool) -> Route<'a> {
    let path: Vec<u8> = percent_decode_str(url_path.trim_prefix('/')).collect();
    let find = |stem: &[u8], ending: &str| {
        artifact.files.get_key_value(&RepoPath::from_bytes([stem, ending.as_bytes()].concat()).ok()?)
    };
    let name = path.rsplit(|byte| *byte == b'/').next().unwrap_or_default();

    if let Some(found) = find(&path, if name.is_empty() { "index.html" } else { "" }) {
        Route::File(found)
    } else if find(&path, "/index.html").is_some() {
        Route::Folder
    } else if let Some(page) = find(&path, ".html") {
        Route::File(page)
    } else if let Some(own_page) = find(b"", "404.html") {
        Route::Missing(Some(own_page))
    } else if is_app_route(&String::from_utf8_lossy(name), navigating) {
        find(b"", "index.html").map_or(Route::Missing(None), Route::File)
    } else {
        Route::Missing(None)
    }
}

/// A dot usually means a file, but an app's routes have some too: `/users/a.person`, `/releases/1.2`.
fn is_app_route(name: &str, navigating: bool) -> bool {
    let Some((_, extension)) = name.rsplit_once('.') else { return true };
    let asset_types =
        ["text/", "image/", "font", "audio/", "video/", "javascript", "json", "pdf", "wasm", "zip"];
    let media_type = mime_guess::from_ext(extension).first_raw().unwrap_or_default();
    navigating && !asset_types.iter().any(|kind| media_type.contains(kind))
}

#[cfg(test)]
mod tests {
    use anteroom_schema::Digest;

    use super::*;

    const APP: &[&str] = &["index.html", "about.html", "docs/index.html", "café menu+1%.txt", "assets/a.js"];

    fn routed(files: &[&str], path: &str, navigating: bool) -> String {
        let entry = |name: &&str| (name.parse().unwrap(), ArtifactFile { digest: Digest::of(name), size: 1 });
        match route(&Artifact { files: files.iter().map(entry).collect() }, path, navigating) {
            Route::File((path, _)) => path.to_string(),
            Route::Folder => "folder".into(),
            Route::Missing(page) => format!("missing{}", if page.is_some() { ", own page" } else { "" }),
        }
    }

    #[test]
    fn each_path_of_an_app_has_its_file() {
        for (path, expected) in [
            ("/", "index.html"),
            ("/assets/a.js", "assets/a.js"),
            ("/about", "about.html"),
            ("/docs/", "docs/index.html"),
            ("/docs", "folder"),
            ("/caf%C3%A9%20menu+1%25.txt", "café menu+1%.txt"),
            ("/settings/profile", "index.html"),
            ("/settings/", "index.html"),
            ("/releases/1.2", "index.html"),
            ("/users/someone@example.com", "index.html"),
            ("/assets/gone.js", "missing"),
            ("/gone.CSS", "missing"),
            ("/gone.woff2", "missing"),
            ("/assets/../about.html", "missing"),
            ("/%2e%2e/about.html", "missing"),
            // As a redirect, this would lead to the host `docs`.
            ("//docs", "index.html"),
        ] {
            assert_eq!(routed(APP, path, true), expected, "{path}");
        }
    }

    #[test]
    fn only_a_navigation_may_have_a_dot_in_its_route() {
        assert_eq!(routed(APP, "/data.unheard-of", false), "missing");
        assert_eq!(routed(APP, "/settings/profile", false), "index.html");
    }

    #[test]
    fn a_site_with_its_own_404_page_is_no_single_page_app() {
        assert_eq!(routed(&["index.html", "404.html"], "/settings/profile", true), "missing, own page");
        assert_eq!(routed(&["a.js"], "/", true), "missing");
    }
}
