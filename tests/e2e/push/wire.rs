//! Requests that the stock client would never send.

use std::process::Command;

use anteroom_tests::*;
use reqwest::blocking::RequestBuilder;

pub const COMMIT: u8 = 1;
pub const TREE: u8 = 2;
const DELTA: u8 = 7;

pub fn packet(line: &str) -> String {
    format!("{:04x}{line}", line.len() + 4)
}

pub fn post(url: &str, caller: &Api, service: &str, body: impl Into<Vec<u8>>) -> Reply {
    Reply::to(request(url, caller, service).body(body.into()))
}

pub fn request(url: &str, caller: &Api, service: &str) -> RequestBuilder {
    let request = http().build().unwrap().post(format!("{url}/git-{service}")).bearer_auth(&caller.token);
    request.header("Content-Type", format!("application/x-git-{service}-request"))
}

/// Moves a job's branch, and gives the whole response as text.
pub fn push(job: &Job, new: &str, entries: &[Vec<u8>]) -> String {
    let command = packet(&format!("{} {new} refs/heads/main\0 report-status side-band-64k", job.head()));
    let pack = [b"PACK\0\0\0\x02", &(entries.len() as u32).to_be_bytes()[..], &entries.concat()].concat();
    let checksum = hex::decode(&Ran::of(&mut Command::new("sha1sum"), &pack).ok()[..40]).unwrap();
    let body = [command.as_bytes(), b"0000", &pack, &checksum].concat();
    post(&super::job_url(job), &job.author, "receive-pack", body).text()
}

/// A commit or a tree of `repo`, as a pack holds it.
pub fn whole(repo: &Repo, kind: u8, name: &str) -> Vec<u8> {
    let word = if kind == COMMIT { "commit" } else { "tree" };
    entry(kind, &[], &repo.command().args(["cat-file", word, name]).output().unwrap().stdout)
}

pub fn delta(base: &str, base_size: u64, size: u64, instructions: &[u8]) -> Vec<u8> {
    entry(DELTA, &hex::decode(base).unwrap(), &[&groups(base_size), &groups(size), instructions].concat())
}

/// Its data is one uncompressed zlib block.
fn entry(kind: u8, base: &[u8], data: &[u8]) -> Vec<u8> {
    let length = u16::try_from(data.len()).unwrap();
    let (low, high) = data.iter().fold((1, 0), |(low, high): (u32, u32), byte| {
        let low = (low + u32::from(*byte)) % 65521;
        (low, (high + low) % 65521)
    });
    let header = [vec![0x80 | kind << 4 | (length & 15) as u8], groups(u64::from(length >> 4))].concat();
    let (sizes, checksum) =
        ([length, !length].map(u16::to_le_bytes).concat(), (high << 16 | low).to_be_bytes());
    [&header, base, b"\x78\x01\x01", &sizes, data, &checksum].concat()
}

fn groups(number: u64) -> Vec<u8> {
    match number >> 7 {
        0 => vec![number as u8],
        rest => [vec![number as u8 | 0x80], groups(rest)].concat(),
    }
}
