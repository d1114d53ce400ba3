//! Keeps the credentials that a command was given out of its job. They are known by their look, in the variables and
//! the copied files, and found again only as they were written.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::LazyLock,
};

use aho_corasick::AhoCorasick;
use anteroom_schema::{Context, Digest, Result};
use regex::bytes::{Regex, RegexBuilder};

/// Each has the value as its first group, and with it the length from which it needs no digit to count.
static LOOKS: LazyLock<[(Regex, usize); 5]> = LazyLock::new(|| {
    let looks = [
        // The value of a telling name, in JSON, TOML, YAML, a header or a variable.
        (
            r#"(?:token|secret|key|auth|authorization|credentials?)(?:[_-][\w-]+)?["']?[ \t]*[:=][ \t]*["']?(?:Bearer |Basic )?([\w+/=.~-]{8,})"#,
            16,
        ),
        (r#"(?:passw(?:or)?d|passphrase)["']?[ \t]*[:= ][ \t]*["']?([^\s"']{8,})"#, 12),
        (r"://[^\s/:@]*:([^\s/@]{8,})@", 8),
        // A file of one word.
        (r"\A\s*([\w+/=.~-]{12,})\s*\z", 16),
        // Anything that looks random.
        (r"([a-z0-9]{20,})", usize::MAX),
    ];
    let compile = |look| RegexBuilder::new(look).unicode(false).case_insensitive(true).build();
    looks.map(|(look, length)| (compile(look).expect("a valid expression"), length))
});

/// So much of a long value is enough to know it by.
const LONGEST: usize = 64;

/// A shorter file may be anybody's, as `{}` is.
const SHORTEST_FILE: usize = 8;

/// Each with where it came from.
#[derive(Default)]
pub struct Credentials {
    values: BTreeMap<Vec<u8>, String>,
    /// A whole copy counts whatever it looks like.
    files: HashMap<Digest, String>,
}

pub struct Screen {
    values: AhoCorasick,
    sources: Vec<String>,
    excused: HashSet<usize>,
    files: HashMap<Digest, String>,
}

impl Credentials {
    pub fn learn_file(&mut self, source: &str, content: &[u8]) {
        self.learn(source, content);
        if content.trim_ascii().len() >= SHORTEST_FILE {
            self.files.insert(Digest::of(content.trim_ascii()), source.into());
        }
    }

    pub fn learn(&mut self, source: &str, content: &[u8]) {
        for (look, wordy) in LOOKS.iter() {
            for value in look.captures_iter(content).filter_map(|found| Some(found.get(1)?.as_bytes())) {
                let is_mixed =
                    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic);
                if is_mixed || value.len() >= *wordy {
                    // Its end, since tokens of one kind start alike.
                    let end = &value[value.len().saturating_sub(LONGEST)..];
                    self.values.entry(end.into()).or_insert_with(|| source.into());
                }
            }
        }
    }

    pub fn screen(self) -> Result<Screen> {
        let values = AhoCorasick::new(self.values.keys()).context("index the credentials")?;
        Ok(Screen {
            values,
            sources: self.values.into_values().collect(),
            excused: HashSet::new(),
            files: self.files,
        })
    }
}

impl Screen {
    /// What the job holds already is no secret of the operator's.
    pub fn excuse(&mut self, content: &[u8]) {
        if !self.files.is_empty() {
            self.files.remove(&Digest::of(content.trim_ascii()));
        }
        if !self.sources.is_empty() {
            self.excused
                .extend(self.values.find_overlapping_iter(content).map(|found| found.pattern().as_usize()));
        }
    }

    /// Why `content` must not reach the job.
    pub fn objection(&self, content: &[u8]) -> Option<String> {
        let mut found = self.values.find_overlapping_iter(content).map(|found| found.pattern().as_usize());
        match found.find(|value| !self.excused.contains(value)).map(|value| &self.sources[value]) {
            Some(source) => {
                Some(format!("it holds what looks like a credential from {source}; take that out"))
            }
            None => self
                .files
                .get(&Digest::of(content.trim_ascii()))
                .map(|source| format!("it is a copy of {source}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn screen(given: &str) -> Screen {
        let mut credentials = Credentials::default();
        credentials.learn("a file", given.as_bytes());
        credentials.screen().unwrap()
    }

    #[test]
    fn a_credential_is_known_in_each_usual_form_and_a_setting_is_not() {
        for (given, value, is_credential) in [
            (r#"{"accessToken": "abc-def-123"}"#, "abc-def-123", true),
            ("SECRET_VALUE=abc-def-123", "abc-def-123", true),
            ("SERVICE_API_KEY=only-letters-but-long", "only-letters-but-long", true),
            ("machine a login b password hunter2!x\r\n", "hunter2!x", true),
            ("https://me:open-sesame@example.com", "open-sesame", true),
            ("a-lone-word-in-a-file\n", "a-lone-word-in-a-file", true),
            ("x = [\"q8Zr2LmP0aa7Xc41TbnY\"]", "q8Zr2LmP0aa7Xc41TbnY", true),
            (
                r#"{"model": "large-model-4-20250101", "key": "shortcut"}"#,
                "large-model-4-20250101 shortcut",
                false,
            ),
            ("max_tokens = 100000000", "100000000", false),
        ] {
            let objection = screen(given).objection(format!("const a = '{value}';").as_bytes());
            assert_eq!(objection.is_some(), is_credential, "{given}");
        }
    }

    #[test]
    fn what_the_job_holds_already_is_let_through() {
        let mut screen = screen("token = public-1234\nsecret = private-1234");
        screen.excuse(b"see public-1234");
        assert_eq!(
            [b"public-1234 ", b"private-1234"].map(|text| screen.objection(text).is_some()),
            [false, true]
        );
    }
}
