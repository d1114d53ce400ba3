//! What a policy says of a path, whatever the file holds.

use anteroom_schema::{
    RepoPath,
    violation::{Violation, ViolationCode::*},
};

use crate::{LeftOut, Policy};

#[derive(Clone, Default)]
pub(crate) struct Listing {
    /// Why no file can ever be there.
    pub unreachable: Option<Box<Violation>>,
    pub protected: bool,
    pub writable: bool,
}

impl Policy {
    /// Why no file can ever be at `path`. It may be asked before any tree is built.
    ///
    /// A hidden name gets one answer whether or not the target has such a file, and a collision never says
    /// with what. `left_out` is `None` for a file that the base shows.
    pub fn unreachable(&self, path: &RepoPath, left_out: Option<&LeftOut>) -> Option<Violation> {
        self.listing(path, left_out).unreachable.map(|violation| *violation)
    }

    pub(crate) fn listing(&self, path: &RepoPath, left_out: Option<&LeftOut>) -> Listing {
        let refused =
            |violation: Violation| Listing { unreachable: Some(violation.into()), ..Listing::default() };
        let listing = match self.listings.get(path) {
            Some(listing) => listing,
            // A refused path is not remembered, as it may have any length.
            None if let Some(violation) = self.bad_name(path) => return refused(violation),
            None => {
                let (protected, writable) = (self.protects(path), self.writable(path) == Some(true));
                let listing = Listing { unreachable: None, protected, writable };
                self.listings.insert(path.clone(), listing.clone());
                listing
            }
        };
        if left_out.is_some_and(|left_out| left_out.collides_with(path)) {
            let message = "the path collides with something that jobs cannot see; choose another";
            return refused(Violation::new(path, Collision, message));
        }
        listing
    }

    fn bad_name(&self, path: &RepoPath) -> Option<Violation> {
        let limits = self.limits();
        let too_long = |unit: &str, key: &str, limit: u64| {
            let start: String = path.to_string().chars().take(2 * limits.path_bytes as usize).collect();
            let message = format!("the path has more than {limit} {unit} (limits.{key}); shorten it");
            Some(Violation::new(start, PathTooLong, message))
        };
        if path.as_bytes().len() as u64 > limits.path_bytes {
            too_long("bytes", "path_bytes", limits.path_bytes)
        } else if path.components().count() as u64 > limits.path_levels {
            too_long("levels", "path_levels", limits.path_levels)
        } else if path.components().any(|name| name.len() > 255) {
            Some(Violation::new(path, PathTooLong, "no file system takes a name over 255 bytes; shorten it"))
        } else if self.hides_name(path) {
            let message = "files with such a name are hidden (policy.hidden), so no job can write one; \
                           choose another name, or ask the operator to make this change";
            Some(Violation::new(path, Hidden, message))
        } else {
            None
        }
    }
}
