//! Git's framing: each packet starts with its length, in four hexadecimal digits.

use std::io::Read;

/// Ends a list of packets.
pub(super) const FLUSH: &[u8] = b"0000";

/// The side bands, which carry the answer proper and what git shows as `remote:` lines.
pub(super) const REPORT: u8 = 1;
pub(super) const MESSAGES: u8 = 2;

const BAND_BYTES: usize = 65_515;

pub(super) fn packet(data: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("{:04x}", data.as_ref().len() + 4).as_bytes(), data.as_ref()].concat()
}

pub(super) fn in_band(band: u8, data: &[u8]) -> Vec<u8> {
    data.chunks(BAND_BYTES).flat_map(|chunk| packet([&[band], chunk].concat())).collect()
}

/// The packets up to the next flush; `None` if they are not well formed.
pub(super) fn read_list(input: &mut impl Read) -> Option<Vec<Vec<u8>>> {
    let mut packets = Vec::new();
    loop {
        let mut digits = [0; 4];
        input.read_exact(&mut digits).ok()?;
        if digits == FLUSH {
            return Some(packets);
        }
        let length = usize::from_str_radix(str::from_utf8(&digits).ok()?, 16).ok()?;
        let mut data = vec![0; length.checked_sub(4)?];
        input.read_exact(&mut data).ok()?;
        packets.push(data);
    }
}
