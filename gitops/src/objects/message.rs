//! A commit's message as it is kept and shown.

use bstr::ByteSlice;

pub(crate) const KEPT_BYTES: usize = 16 * 1024;

/// A message ends up in terminals, where an escape character is a command.
pub(crate) fn plain(message: &str) -> String {
    message.replace(|letter: char| letter.is_control() && !"\n\t".contains(letter), "").trim().into()
}

/// Of a message that came in a push or a mail, and so has met no limit of its own.
pub(crate) fn plain_start(message: &[u8]) -> String {
    plain(&message[..message.len().min(KEPT_BYTES)].to_str_lossy())
}
