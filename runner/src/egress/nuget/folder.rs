//! A feed that is a folder of the worker's machine, flat or as `nuget add` lays it out.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use hyper::StatusCode;
use reqwest::Body;
use tokio_util::io::ReaderStream;

use crate::egress::Refusal;

pub async fn open(feed: &Path, id: &str, version: &str) -> Result<Option<Body>, Refusal> {
    let Some(file) = packages(feed, id)?.remove(version) else { return Ok(None) };
    let file = tokio::fs::File::open(file).await.map_err(unreadable)?;
    Ok(Some(Body::wrap_stream(ReaderStream::new(file))))
}

/// The files of the package `id`, by version.
pub fn packages(feed: &Path, id: &str) -> Result<BTreeMap<String, PathBuf>, Refusal> {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let below = |folder: &PathBuf| entries(folder).unwrap_or_default();
    let flat = entries(feed).map_err(unreadable)?;
    let nested: Vec<_> = flat.iter().filter(|folder| name(folder) == id).flat_map(below).collect();
    let deeper: Vec<_> = nested.iter().flat_map(below).collect();
    let versioned = |file: PathBuf| {
        let name = name(&file);
        let version = name.strip_prefix(id)?.strip_prefix('.')?.strip_suffix(".nupkg")?;
        Some((normal(version).filter(|_| !version.ends_with(".symbols"))?, file))
    };
    Ok([flat, nested, deeper].concat().into_iter().filter_map(versioned).collect())
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

/// As NuGet asks for it: three numbers, a fourth unless it is 0, and any label.
fn normal(version: &str) -> Option<String> {
    let version = version.split('+').next()?;
    let (numbers, label) = version.split_at(version.find('-').unwrap_or(version.len()));
    let mut numbers: Vec<u64> =
        numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    match numbers[..] {
        [_, _, _, _, _, ..] => return None,
        [_, _, _, fourth] if fourth > 0 => {}
        _ => numbers.resize(3, 0),
    }
    Some(numbers.iter().map(u64::to_string).collect::<Vec<_>>().join(".") + label)
}

fn unreadable(cause: io::Error) -> Refusal {
    (StatusCode::BAD_GATEWAY, format!("a folder in the operator's NuGet.Config cannot be read: {cause}"))
}
