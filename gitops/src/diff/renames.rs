//! Pairs removed files with added ones. It changes how a diff reads, never what lands.

use std::collections::{BTreeMap, HashMap};

use anteroom_schema::{Context, RepoPath, Result};
use git2::{Delta, DiffFindOptions, FileMode, Odb, Repository};

use super::Pair;
use crate::objects::{Difference, Kind, Node, Objects};

/// Similar files are compared each with each, in memory. Past either bound, only equal files are paired.
const MOST_COMPARISONS: usize = 250_000;
const MOST_BYTES: u64 = 64 << 20;

type Side = Vec<(RepoPath, Node)>;

/// In the order of their paths.
pub(crate) fn pair(objects: &Objects, mut differences: BTreeMap<RepoPath, Difference>) -> Result<Vec<Pair>> {
    let (mut removed, mut added) = (Side::new(), Side::new());
    for (path, difference) in &differences {
        match *difference {
            Difference { old: Some(old), new: None } => removed.push((path.clone(), old)),
            Difference { old: None, new: Some(new) } => added.push((path.clone(), new)),
            _ => {}
        }
    }
    let mut renames = take_equal(&mut removed, &mut added);
    renames.extend(similar(objects, &removed, &added)?);
    let mut old_paths = HashMap::new();
    for (from, to) in renames {
        let old = differences.remove(&from).and_then(|difference| difference.old);
        differences.entry(to.clone()).and_modify(|difference| difference.old = old);
        old_paths.insert(to, from);
    }
    Ok(differences
        .into_iter()
        .map(|(path, sides)| Pair { old_path: old_paths.remove(&path), path, sides })
        .collect())
}

fn take_equal(removed: &mut Side, added: &mut Side) -> Vec<(RepoPath, RepoPath)> {
    let mut by_id: HashMap<_, Side> = HashMap::new();
    for (path, node) in removed.drain(..) {
        by_id.entry(node.id).or_default().push((path, node));
    }
    let mut renames = Vec::new();
    added.retain(|(to, node)| {
        let Some(equal) = by_id.get_mut(&node.id).filter(|equal| !equal.is_empty()) else { return true };
        let same_name = equal.iter().position(|(from, _)| from.name() == to.name());
        renames.push((equal.remove(same_name.unwrap_or(0)).0, to.clone()));
        false
    });
    removed.extend(by_id.into_values().flatten());
    removed.sort_by(|(one, _), (other, _)| one.cmp(other));
    renames
}

fn similar(objects: &Objects, removed: &Side, added: &Side) -> Result<Vec<(RepoPath, RepoPath)>> {
    if !(1..=MOST_COMPARISONS).contains(&(removed.len() * added.len())) {
        return Ok(Vec::new());
    }
    let files = Vec::from_iter(removed.iter().chain(added));
    if files.iter().map(|(_, node)| objects.size(node.id)).sum::<Result<u64>>()? > MOST_BYTES {
        return Ok(Vec::new());
    }
    let contents: Vec<_> =
        files.iter().map(|(_, node)| objects.read(node.id, Kind::Blob)).collect::<Result<_>>()?;
    let found = similar_indexes(&contents, removed.len()).context("look for renames")?;
    Ok(found.into_iter().map(|(from, to)| (files[from].0.clone(), files[to].0.clone())).collect())
}

/// The first `removed` contents are old. Each file goes by its index, in a repository that has no folder.
fn similar_indexes(contents: &[Vec<u8>], removed: usize) -> Result<Vec<(usize, usize)>, git2::Error> {
    let database = Odb::new()?;
    database.add_new_mempack_backend(1)?;
    let repository = Repository::from_odb(database)?;
    let tree = |indexes: std::ops::Range<usize>| {
        let mut builder = repository.treebuilder(None)?;
        for index in indexes {
            builder.insert(index.to_string(), repository.blob(&contents[index])?, FileMode::Blob.into())?;
        }
        repository.find_tree(builder.write()?)
    };
    let (old, new) = (tree(0..removed)?, tree(removed..contents.len())?);
    let mut diff = repository.diff_tree_to_tree(Some(&old), Some(&new), None)?;
    diff.find_similar(Some(DiffFindOptions::new().renames(true).rename_limit(MOST_COMPARISONS)))?;
    let index = |file: git2::DiffFile| file.path()?.to_str()?.parse().ok();
    let renamed = diff.deltas().filter(|delta| delta.status() == Delta::Renamed);
    Ok(renamed.filter_map(|delta| index(delta.old_file()).zip(index(delta.new_file()))).collect())
}
