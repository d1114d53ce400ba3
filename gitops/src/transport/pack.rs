//! Weighs a pushed pack before git sees it. Git inflates all of it before any hook runs, in as much memory as
//! the pack asks for.

use std::io::{self, BufRead, Read};

use anteroom_schema::{Code, Error, Result, limits::Limits};
use flate2::bufread::ZlibDecoder;
use gix::odb::pack::data::{Entry, header};

use crate::objects::Hash;

/// Each object becomes a file, so millions of tiny ones are a load too.
const LEAST_OBJECT_BYTES: u64 = 1024;
/// Two numbers of 64 bits.
const DELTA_SIZES_BYTES: u64 = 20;

pub(super) fn check(mut pack: impl BufRead, bytes: u64, hash: Hash, limits: &Limits) -> Result<()> {
    let too_large = |what: &str, key: &str, limit: u64| {
        let hint = "Leave large files out, or push fewer commits at a time. If this is a clone of the target \
                    itself, work in a clone of this URL instead.";
        Error::new(Code::TooLarge, format!("the push {what} more than {limit} bytes (limits.{key})"), hint)
    };
    if bytes > limits.pack_bytes {
        return Err(too_large("has", "pack_bytes", limits.pack_bytes));
    }
    match fits(&mut pack, hash, limits.unpacked_bytes) {
        Ok(true) => Ok(()),
        Ok(false) => Err(too_large("unpacks to", "unpacked_bytes", limits.unpacked_bytes)),
        Err(error) => Err(malformed(format!("its pack cannot be read: {error}"))),
    }
}

pub(super) fn malformed(why: impl std::fmt::Display) -> Error {
    let hint =
        "Nothing was stored. Run `git fsck --strict`, make the commits again with `git commit`, and push.";
    Error::new(Code::InvalidRequest, format!("the push is malformed: {why}"), hint)
}

/// An object is charged before it is inflated, so the work is bounded too.
fn fits(pack: &mut impl BufRead, hash: Hash, mut room: u64) -> io::Result<bool> {
    let mut start = [0; header::SIZE];
    pack.read_exact(&mut start)?;
    let (_, objects) = header::decode(&start).map_err(io::Error::other)?;
    for _ in 0..objects {
        let entry = Entry::from_read(pack, 0, hash.len_in_bytes())?;
        let mut size = entry.decompressed_size.max(LEAST_OBJECT_BYTES);
        if size > room {
            return Ok(false);
        }
        let (mut content, mut first) =
            (ZlibDecoder::new(&mut *pack).take(entry.decompressed_size + 1), Vec::new());
        content.by_ref().take(DELTA_SIZES_BYTES).read_to_end(&mut first)?;
        if entry.header.is_delta() {
            size = size.max(result_size(&first).ok_or_else(|| io::Error::other("a delta has no size"))?);
        }
        if first.len() as u64 + io::copy(&mut content, &mut io::sink())? != entry.decompressed_size {
            return Err(io::Error::other("an object is not the size that it claims"));
        }
        let Some(left) = room.checked_sub(size) else { return Ok(false) };
        room = left;
    }
    Ok(true)
}

/// A delta starts with its base's size and its result's, each in groups of seven bits, lowest first.
fn result_size(delta: &[u8]) -> Option<u64> {
    let is_last = |byte: &u8| byte & 0x80 == 0;
    let groups = delta.split_inclusive(is_last).nth(1).filter(|groups| groups.last().is_some_and(is_last))?;
    Some(groups.iter().rev().fold(0, |size: u64, byte| size.saturating_mul(128) | u64::from(byte & 0x7f)))
}
