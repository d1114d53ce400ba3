//! Lays one layer of an image over a folder. Nothing outside that folder is read or written, whatever names and
//! links the layer has, and no device, owner or set-id bit is kept.

use std::{
    collections::BTreeSet,
    io::{self, BufReader, ErrorKind, Read},
    path::{Path, PathBuf},
};

use cap_std::{
    ambient_authority,
    fs::{Dir, Permissions, PermissionsExt},
};
use flate2::read::MultiGzDecoder;
use tar::{Archive, EntryType};

use super::without_dots;

const WHITEOUT: &str = ".wh.";
/// The whiteout of all that lower layers put in a folder.
const OPAQUE: &str = ".wh..opq";
const LINKS_FOLLOWED: usize = 40;

pub fn layer(content: impl Read, media_type: &str, root: &Path) -> io::Result<()> {
    let content: Box<dyn Read> = match media_type.rsplit(['.', '+']).next() {
        Some("gzip") => Box::new(MultiGzDecoder::new(content)),
        Some("tar") => Box::new(content),
        _ => return Err(io::Error::other(format!("{media_type} is neither tar nor gzip"))),
    };
    let root = Dir::open_ambient_dir(root, ambient_authority())?;
    // Whiteouts spare these, in whichever order they come.
    let mut own = BTreeSet::new();
    for entry in Archive::new(BufReader::new(content)).entries()? {
        let mut entry = entry?;
        let Some(path) = place(&root, &entry.path()?)? else { continue };
        let folder = path.parent().unwrap_or(Path::new(""));
        make_folder(&root, folder)?;
        match path.file_name().and_then(|name| name.to_str()?.strip_prefix(WHITEOUT)) {
            Some(OPAQUE) => empty(&root, folder, &own)?,
            Some("" | "." | "..") => {}
            Some(name) => white_out(&root, &folder.join(name), &own)?,
            None => {
                add(&root, &path, &mut entry)?;
                own.extend(path.ancestors().map(PathBuf::from));
            }
        }
    }
    Ok(())
}

fn add(root: &Dir, path: &Path, entry: &mut tar::Entry<impl Read>) -> io::Result<()> {
    let kind = entry.header().entry_type();
    if !(kind.is_dir() && is_folder(root, path)) {
        remove(root, path)?;
    }
    let target = entry.link_name()?.unwrap_or_default().into_owned();
    match kind {
        EntryType::Directory => make_folder(root, path),
        EntryType::Symlink => root.symlink_contents(target, path),
        EntryType::Link => root.hard_link(place(root, &target)?.unwrap_or_default(), root, path),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let mut file = root.create(path)?;
            let mode = if entry.header().mode()? & 0o111 == 0 { 0o644 } else { 0o755 };
            io::copy(entry, &mut file).and_then(|_| file.set_permissions(Permissions::from_mode(mode)))
        }
        _ => Ok(()),
    }
}

/// A name's path below the root, with the links among its folders followed as if the root were `/`.
fn place(root: &Dir, name: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = Path::new("/").join(name);
    for _ in 0..LINKS_FOLLOWED {
        let below: PathBuf = without_dots(&path).iter().skip(1).collect();
        let folders: Vec<_> = below.ancestors().skip(1).collect();
        let link = folders.iter().rev().find_map(|at| Some((at, root.read_link_contents(at).ok()?)));
        let Some((at, target)) = link else { return Ok(below.file_name().is_some().then(|| below.clone())) };
        path = Path::new("/").join(at).with_file_name("").join(target);
        path.extend(below.iter().skip(at.iter().count()));
    }
    Err(io::Error::other(format!("{} leads through too many links", name.display())))
}

/// Open to all whatever the umask, as a sandbox may be another user.
fn make_folder(root: &Dir, path: &Path) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| !is_folder(root, path)) else { return Ok(()) };
    make_folder(root, parent)?;
    root.create_dir(path)?;
    root.set_permissions(path, Permissions::from_mode(0o755))
}

fn white_out(root: &Dir, path: &Path, own: &BTreeSet<PathBuf>) -> io::Result<()> {
    match own.contains(path) {
        false => remove(root, path),
        true if is_folder(root, path) => empty(root, path, own),
        true => Ok(()),
    }
}

fn empty(root: &Dir, folder: &Path, own: &BTreeSet<PathBuf>) -> io::Result<()> {
    let mut entries = root.read_dir(Path::new(".").join(folder))?;
    entries.try_for_each(|entry| white_out(root, &folder.join(entry?.file_name()), own))
}

fn remove(root: &Dir, path: &Path) -> io::Result<()> {
    match if is_folder(root, path) { root.remove_dir_all(path) } else { root.remove_file(path) } {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

fn is_folder(root: &Dir, path: &Path) -> bool {
    root.symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::MetadataExt};

    use EntryType::{Char, Link, Regular, Symlink};

    use super::*;

    fn unpack(root: &Path, entries: &[(EntryType, &str, &str)]) -> io::Result<()> {
        let mut archive = tar::Builder::new(Vec::new());
        for (kind, name, target) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_link_name_literal(target).unwrap();
            header.set_entry_type(*kind);
            header.set_mode(0o4700);
            header.set_size(0);
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
        }
        layer(&archive.into_inner().unwrap()[..], "application/vnd.oci.image.layer.v1.tar", root)
    }

    #[test]
    fn whiteouts_remove_only_what_lower_layers_made() {
        let root = tempfile::tempdir().unwrap();
        let files =
            |names: &[&'static str]| names.iter().map(|name| (Regular, *name, "")).collect::<Vec<_>>();
        unpack(root.path(), &files(&["a/gone/x", "a/kept", "b/old", "b/c/old"])).unwrap();
        unpack(root.path(), &files(&["./a/.wh.gone", "a/.wh..", "b/c/new", "b/.wh..wh..opq"])).unwrap();
        let exists =
            ["a/kept", "b/c/new", "a/gone", "b/old", "b/c/old"].map(|name| root.path().join(name).exists());
        assert_eq!(exists, [true, true, false, false, false]);
    }

    #[test]
    fn no_name_or_link_leads_out_and_nothing_special_is_made() {
        let outside = tempfile::tempdir().unwrap();
        let (root, mine) = (outside.path().join("root"), outside.path().join("mine"));
        fs::create_dir(&root).and_then(|()| fs::write(&mine, "mine")).unwrap();
        let entries = [
            (Regular, "../mine", ""),
            (Symlink, "up", ".."),
            (Regular, "up/.wh.mine", ""),
            (Symlink, "far", outside.path().to_str().unwrap()),
            (Regular, "far/mine", ""),
            (Symlink, "over", mine.to_str().unwrap()),
            (Regular, "over", ""),
            (Link, "same", "/over"),
            (Char, "device", ""),
        ];
        unpack(&root, &entries).unwrap();
        unpack(&root, &[(Link, "taken", "../root/over")]).unwrap_err();
        unpack(&root, &[(Symlink, "loop", "loop"), (Regular, "loop/a", "")]).unwrap_err();
        assert_eq!(fs::read_to_string(&mine).unwrap(), "mine");
        assert!(root.join(mine.strip_prefix("/").unwrap()).exists() && !root.join("device").exists());
        assert_eq!(root.join("same").metadata().unwrap().mode(), 0o100755);
    }
}
