//! What a search looks for. Only a lazy DFA runs, and it gives up once its cache has filled: the engines that
//! `regex` falls back on take the pattern's size times the text's, which an author could make hours.

use anteroom_schema::{Code, Error, RepoPath, Result, api::Search};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex_automata::{
    Input, MatchKind,
    hybrid::dfa::{Cache, DFA},
    nfa::thompson::{self, WhichCaptures},
    util::{prefilter::Prefilter, syntax},
};

use crate::git;

const LONGEST_TEXT: usize = 1000;
const LONGEST_GLOB: usize = 200;
const MOST_MEMORY: usize = 1 << 20;

pub(super) struct Pattern {
    automaton: DFA,
    cache: Cache,
    is_regex: bool,
    glob: Option<Gitignore>,
}

impl Pattern {
    pub fn new(search: &Search) -> Result<Self> {
        if !(1..=LONGEST_TEXT).contains(&search.q.len()) || search.q.contains('\n') {
            let hint = format!("Give between 1 and {LONGEST_TEXT} bytes, to be found within one line.");
            return Err(Error::new(Code::InvalidRequest, "`q` is empty, too long or several lines", hint));
        }
        let source =
            if search.regex { ascii_word_boundaries(&search.q) } else { regex_syntax::escape(&search.q) };
        let syntax = syntax::Config::new().case_insensitive(search.ignore_case).utf8(false);
        let expression = syntax::parse_with(&source, &syntax).map_err(|why| {
            let hint = "Escape `(`, `[` and the like, or search without `regex`. There is no look-around.";
            Error::new(Code::InvalidRequest, format!("`q` is not a regular expression: {why}"), hint)
        })?;
        let small =
            thompson::Config::new().nfa_size_limit(Some(MOST_MEMORY)).which_captures(WhichCaptures::None);
        let states = thompson::Compiler::new().configure(small.utf8(false)).build_from_hir(&expression);
        let bounded = DFA::config().cache_capacity(2 * MOST_MEMORY).minimum_cache_clear_count(Some(0));
        // Plain text is skipped to. An author could make an expression's prefixes slower than the DFA.
        let start =
            (!search.regex).then(|| Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &expression));
        let bounded = bounded.prefilter(start.flatten());
        let automaton = DFA::builder().configure(bounded).build_from_nfa(states.map_err(too_costly)?);
        let automaton = automaton.map_err(too_costly)?;
        let glob = search.glob.as_deref().filter(|glob| !glob.is_empty()).map(glob).transpose()?;
        Ok(Self { cache: automaton.create_cache(), automaton, is_regex: search.regex, glob })
    }

    pub fn covers(&self, file: &RepoPath) -> bool {
        self.glob.as_ref().is_none_or(|glob| {
            let matched = !glob.matched_path_or_any_parents(git::on_disk(file), false).is_none();
            matched != (glob.num_whitelists() > 0)
        })
    }

    /// Plain text is in a line only if it is in the file. An expression may speak of a line's ends.
    pub fn may_be_in(&mut self, content: &[u8]) -> Result<bool> {
        Ok(self.is_regex || self.find_end(content)?.is_some())
    }

    /// Where the first match ends.
    pub fn find_end(&mut self, line: &[u8]) -> Result<Option<usize>> {
        let found = self.automaton.try_search_fwd(&mut self.cache, &Input::new(line).earliest(true));
        Ok(found.map_err(too_costly)?.map(|end| end.offset()))
    }
}

/// A DFA knows no other kind.
fn ascii_word_boundaries(expression: &str) -> String {
    let (mut rewritten, mut letters) = (String::new(), expression.chars());
    while let Some(letter) = letters.next() {
        match (letter == '\\').then(|| letters.next()).flatten() {
            Some(boundary @ ('b' | 'B' | '<' | '>')) => rewritten += &format!("(?-u:\\{boundary})"),
            escaped => rewritten.extend([letter].into_iter().chain(escaped)),
        }
    }
    rewritten
}

fn glob(pattern: &str) -> Result<Gitignore> {
    let invalid = |why: String| {
        let hint = "Give one gitignore pattern, such as `*.tsx`, `src/` or `!*.md`.";
        Error::new(Code::InvalidRequest, format!("`glob` cannot be used: {why}"), hint)
    };
    if pattern.len() > LONGEST_GLOB {
        return Err(invalid(format!("it has more than {LONGEST_GLOB} bytes")));
    }
    let mut builder = GitignoreBuilder::new(".");
    let built = builder
        .add_line(None, pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern));
    built.and_then(|builder| builder.build()).map_err(|why| invalid(why.to_string()))
}

fn too_costly<Cause>(_: Cause) -> Error {
    let hint = "Use fewer or smaller counted repetitions such as `{50}`, or search for plain text.";
    Error::new(Code::InvalidRequest, "the regular expression is too costly to search with", hint)
}
