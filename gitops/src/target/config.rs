//! A target's git config, as git itself reads it: with includes, and the operator's own files.

use std::{collections::BTreeSet, process::Command};

use anteroom_schema::Result;
use bstr::{BStr, BString, ByteSlice};

use crate::{git, objects::Person};

pub(crate) struct Config(Vec<(BString, BString)>);

impl Config {
    pub fn read(mut git: Command) -> Result<Self> {
        let listing = git::run(git.args(["config", "--list", "-z"]), b"")?;
        let entries =
            listing.split_str("\0").map(|entry| entry.split_once_str("\n").unwrap_or((entry, b"true")));
        Ok(Self(entries.map(|(key, value)| (key.into(), value.into())).collect()))
    }

    /// `key` is in lower case.
    pub fn get(&self, key: &str) -> Option<&BStr> {
        self.0.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_bstr())
    }

    pub fn committer(&self) -> Person<'_> {
        let first = |keys: [&str; 2]| keys.iter().find_map(|key| self.get(key)?.to_str().ok());
        Person {
            name: first(["committer.name", "user.name"]).unwrap_or(Person::ANTEROOM.name),
            email: first(["committer.email", "user.email"]).unwrap_or(Person::ANTEROOM.email),
        }
    }

    pub fn filter_drivers(&self) -> BTreeSet<&[u8]> {
        self.subsections("filter.")
    }

    /// Settings that turn off the programs that no fixed setting can: each has a name of the user's choice.
    pub fn disarmed(&self) -> Vec<(BString, &'static str)> {
        let settings = [
            ("filter.", ".clean", ""),
            ("filter.", ".smudge", ""),
            ("filter.", ".process", ""),
            ("filter.", ".required", "false"),
            ("hook.", ".enabled", "false"),
        ];
        let for_each_name = |(section, key, value): (&'static str, &'static str, &'static str)| {
            let names = self.subsections(section).into_iter();
            names.map(move |name| ([section.as_bytes(), name, key.as_bytes()].concat().into(), value))
        };
        settings.into_iter().flat_map(for_each_name).collect()
    }

    fn subsections(&self, section: &str) -> BTreeSet<&[u8]> {
        let keys = self.0.iter().filter_map(|(key, _)| key.strip_prefix(section.as_bytes()));
        keys.filter_map(|rest| Some(rest.rsplit_once_str(".")?.0)).collect()
    }
}
