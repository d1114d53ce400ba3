//! Git's binary patches: base85 of zlib of the new content, or of a delta. Each size is checked before anything
//! of that size is made.

use anteroom_schema::{
    Error, RepoPath, Result,
    violation::{Violation, ViolationCode},
};
use bstr::ByteSlice;
use gix::zlib::{Inflate, Status};

use super::{lines::Lines, malformed};

const BASE85: &[u8] =
    b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";

pub(super) enum Binary<'a> {
    /// "Binary files differ", and no more.
    Omitted,
    Given {
        is_delta: bool,
        size: usize,
        encoded: &'a [u8],
    },
}

impl<'a> Binary<'a> {
    /// The block that would undo the change is passed over.
    pub fn parse(lines: &mut Lines<'a>) -> Result<Self> {
        let start = *lines;
        let forward =
            Self::block(lines).ok_or_else(|| start.fault("should be `literal SIZE` or `delta SIZE`"))?;
        Self::block(lines);
        Ok(forward)
    }

    fn block(lines: &mut Lines<'a>) -> Option<Self> {
        let is_delta = lines.starts_with("delta ");
        let size = lines.after(if is_delta { "delta " } else { "literal " })?.to_str().ok()?.parse().ok()?;
        let start = *lines;
        lines.find(|line| line.is_empty());
        Some(Self::Given { is_delta, size, encoded: start.up_to(*lines) })
    }

    /// The new content. `most` is `limits.file_bytes`.
    pub fn apply(&self, path: &RepoPath, old: &[u8], most: u64) -> Result<Vec<u8>> {
        let &Self::Given { is_delta, size, encoded } = self else {
            let detail = format!("{path}: the diff leaves out this binary file's content");
            return Err(Error { hint: "Make it with `git diff --binary`.".into(), ..malformed(detail) });
        };
        let damaged = || malformed(format!("{path}: the binary patch is damaged"));
        let allowed = |size: usize| {
            let why =
                format!("the file would have {size} bytes, over {most} (limits.file_bytes); make it smaller");
            let refusal = || Error::from(vec![Violation::new(path, ViolationCode::FileTooLarge, why)]);
            (size as u64 <= most).then_some(size).ok_or_else(refusal)
        };
        let size = allowed(size)?;
        let data = decode(encoded).and_then(|deflated| inflate(&deflated, size)).ok_or_else(damaged)?;
        if !is_delta {
            return Ok(data);
        }
        let mut delta = data.as_slice();
        let sizes = number(&mut delta).zip(number(&mut delta));
        let (_, size) = sizes.filter(|(old_size, _)| *old_size == old.len()).ok_or_else(damaged)?;
        follow(delta, old, allowed(size)?).ok_or_else(damaged)
    }
}

/// A line's first letter tells how many bytes it holds.
fn decode(encoded: &[u8]) -> Option<Vec<u8>> {
    let digit = |letter: &u8| BASE85.find_byte(*letter);
    let mut bytes = Vec::new();
    for (count, groups) in encoded.lines().filter_map(<[u8]>::split_first) {
        let end = bytes.len() + digit(count)?.checked_sub(9)?;
        for group in groups.chunks(5) {
            let add = |value: u32, letter| value.checked_mul(85)?.checked_add(digit(letter)? as u32);
            bytes.extend(group.iter().try_fold(0, add)?.to_be_bytes());
        }
        bytes.truncate(end);
    }
    Some(bytes)
}

fn inflate(deflated: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut data = vec![0; size + 1];
    let (status, _, length) = Inflate::default().once(deflated, &mut data).ok()?;
    data.truncate(size);
    (status == Status::StreamEnd && length == size).then_some(data)
}

/// Seven bits to a byte, the lowest first.
fn number(delta: &mut &[u8]) -> Option<usize> {
    let length = delta.iter().take(8).position(|byte| byte & 0x80 == 0)? + 1;
    Some(delta.split_off(..length)?.iter().rfold(0, |value, byte| value << 7 | usize::from(byte & 0x7f)))
}

/// Each instruction either carries bytes, or copies from `old`. Then its bits tell which bytes of the offset and
/// of the length follow.
fn follow(mut delta: &[u8], old: &[u8], size: usize) -> Option<Vec<u8>> {
    let mut new = Vec::with_capacity(size);
    while let Some(&instruction) = delta.split_off_first() {
        let piece = if instruction & 0x80 == 0 {
            delta.split_off(..usize::from(instruction))?
        } else {
            let mut fields = [0; 8];
            for bit in (0..7).filter(|bit| instruction & (1 << bit) != 0) {
                fields[bit] = *delta.split_off_first()?;
            }
            let fields = u64::from_le_bytes(fields);
            let (offset, length) = (fields as u32 as usize, (fields >> 32) as usize);
            old.get(offset..)?.get(..if length == 0 { 1 << 16 } else { length })?
        };
        if new.len() + piece.len() > size {
            return None;
        }
        new.extend(piece);
    }
    (new.len() == size).then_some(new)
}
