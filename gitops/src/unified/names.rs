//! The names in a diff's headers, and the path in the repository that they mean.

use bstr::{BString, ByteSlice};

/// What a `---` or a `+++` line says.
pub(super) struct Side {
    /// `None` for `/dev/null`.
    pub name: Option<BString>,
    pub is_from_1970: bool,
}

pub(super) fn side(line: &[u8]) -> Side {
    // A tab comes before the time, unless the diff was copied from a terminal.
    let is_date = |text: &[u8]| {
        text.iter()
            .zip(b" 0000-00-00 00:")
            .all(|(byte, model)| byte == model || *model == b'0' && byte.is_ascii_digit())
    };
    let (name, time) = match line.split_once_str("\t") {
        Some(parts) => parts,
        None => {
            let (name, time) = line.split_at(line.windows(15).position(is_date).unwrap_or(line.len()));
            (name.trim_ascii(), time)
        }
    };
    let is_from_1970 =
        time.fields().any(|word| matches!(word, b"1970-01-01" | b"1969-12-31" | b"1970" | b"1969"));
    Side { name: Some(unquote(name)).filter(|name| name != "/dev/null"), is_from_1970 }
}

pub(super) fn unquote(name: &[u8]) -> BString {
    gix::quote::ansi_c::undo(name.as_bstr()).map_or_else(|_| name.into(), |(name, _)| name.into_owned())
}

/// The old and the new name, from what follows `diff --git` and from the `---` and `+++` lines.
pub(super) fn of_section(
    git_names: Option<&[u8]>,
    sides: Option<(Side, Side)>,
) -> Option<(BString, BString)> {
    let (old, new) = sides.map(|(old, new)| (old.name, new.name)).unwrap_or_default();
    let (old, new) = match git_names.and_then(split) {
        Some((git_old, git_new)) if old.is_none() || new.is_none() => (Some(git_old), Some(git_new)),
        _ => (old, new),
    };
    let has = |name: &Option<BString>, prefix| name.as_ref().is_none_or(|name| name.starts_with_str(prefix));
    // With `diff.mnemonicPrefix`, git's letters are other ones.
    let letter =
        |name: &Option<BString>| name.as_ref().filter(|name| name.get(1) == Some(&b'/')).map(|name| name[0]);
    let lettered = git_names.is_some() && letter(&old).zip(letter(&new)).is_some_and(|(old, new)| old != new);
    let prefix = if lettered || has(&old, "a/") && has(&new, "b/") { "a/".len() } else { 0 };
    let bare = |name: BString| BString::from(name[prefix..].trim_prefix(b"./"));
    let (old, new) = (old.map(bare), new.map(bare));
    old.clone().or(new.clone()).zip(new.or(old))
}

/// Unless git renames a file, and then says so elsewhere, its two names are equally long.
fn split(names: &[u8]) -> Option<(BString, BString)> {
    let middle = Some(names.len() / 2).filter(|middle| names.get(*middle) == Some(&b' '));
    let names = if middle.is_some() { names } else { names.trim_ascii_end() };
    let space = middle.or_else(|| names.find(" b/")).or_else(|| names.find_byte(b' '))?;
    Some((unquote(&names[..space]), unquote(&names[space + 1..])))
}

/// Two names that differ are those of `diff -u a.ts.orig a.ts` or `diff -ru old new`. `is_meant` tells a path
/// that fits the snapshot; if neither does, it is what both end with.
pub(super) fn resolve<'a>(old: &'a [u8], new: &'a [u8], is_meant: impl Fn(&[u8]) -> bool) -> &'a [u8] {
    let shared = old.rsplit_str("/").zip(new.rsplit_str("/")).take_while(|(old, new)| old == new);
    let length = shared.map(|(name, _)| name.len() + 1).sum::<usize>();
    let ending = if length == 0 { new } else { &new[new.len() + 1 - length..] };
    [new, old].into_iter().find(|name| is_meant(name)).unwrap_or(ending)
}
