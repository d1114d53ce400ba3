//! A failed command's summary: the few lines that a person or a model needs in order to fix it.

use std::path::Path;

use anteroom_schema::Folder;
use regex_lite::{Captures, Regex};

use super::{
    log::Log,
    workspace::{Ran, TREE},
};
use crate::{sandbox::WORK, toolchain::without_dots};

const LINES: usize = 5;
const LINE_BYTES: usize = 300;

/// `None` if the command succeeded.
pub fn of_failure(ran: &Ran, log: &Log, problems: &[String], root: &Folder) -> Option<String> {
    match &ran.ending {
        Ok(0) => None,
        Ok(code) => Some(of_output(&log.excerpt(), *code, problems, root)),
        Err(limit) => Some(format!("{}\n{}", limit.detail, limit.hint)),
    }
}

fn of_output(output: &str, code: i32, patterns: &[String], root: &Folder) -> String {
    let patterns: Vec<_> = patterns.iter().filter_map(|pattern| Regex::new(pattern).ok()).collect();
    let top = format!("{WORK}/{TREE}/");
    let problem = |line| {
        patterns.iter().find_map(|pattern| pattern.captures(line)).map(|found| describe(&found, &top, root))
    };
    let mut lines: Vec<_> = output.lines().filter_map(problem).collect();
    lines.dedup();
    if lines.is_empty() {
        lines.push(format!("The command ended with status {code}."));
        lines.extend(last_words(output).into_iter().map(String::from));
    }
    if lines.len() > LINES {
        lines.truncate(LINES);
        lines.push("The log has more.".into());
    }
    let shorten = |line: &String| match line.replace(&top, "") {
        long if long.len() > LINE_BYTES => format!("{}…", &long[..long.floor_char_boundary(LINE_BYTES)]),
        line => line,
    };
    lines.iter().map(shorten).collect::<Vec<_>>().join("\n")
}

/// The output's end. An uncaught error's stack trace would push the error out of it, so its first lines are kept.
fn last_words(output: &str) -> Vec<&str> {
    let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let (earlier, last) = lines.split_at(lines.len().saturating_sub(LINES - 1));
    let error = Regex::new(r"^[\w.]*(Error|Exception)( \[\w+\])?: ").expect("a pattern");
    match lines.iter().rposition(|line| error.is_match(line)).filter(|at| *at < earlier.len()) {
        Some(at) => [&lines[at..at + 2], &last[2..]].concat(),
        None => last.into(),
    }
}

/// Tools give paths whole, or from the project's root.
fn describe(found: &Captures, top: &str, root: &Folder) -> String {
    let message = found.name("message").map_or("", |message| message.as_str());
    let Some(path) = found.name("path") else { return message.to_owned() };
    let path = without_dots(&Path::new(top).join(root.to_string()).join(path.as_str()));
    let line = found.name("line").map(|line| format!(":{}", line.as_str())).unwrap_or_default();
    format!("{}{line}: {message}", path.display())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(output: &str) -> String {
        let recipe = crate::recipe::choose(&"vite".into()).unwrap().fit(&Folder::TOP, |_| Ok(None)).unwrap();
        of_output(output, 2, &recipe.problems, &"apps/web".parse().unwrap())
    }

    #[test]
    fn paths_are_from_the_repositorys_top() {
        for (output, expected) in [
            ("noise\nsrc/(a) é.ts(3,7): error TS2322: No.\n  more", "apps/web/src/(a) é.ts:3: TS2322: No."),
            ("../../packages/ui/a.ts(1,1): error TS1: No.", "packages/ui/a.ts:1: TS1: No."),
            ("error: /work/tree/apps/web/a.css:9: Unclosed: block", "apps/web/a.css:9: Unclosed: block"),
            ("error: cannot open '/work/tree/key.pem'", "cannot open 'key.pem'"),
            ("one\n\ntwo\n", "The command ended with status 2.\none\ntwo"),
            (
                "/work/tree/a.js:1\n\nTypeError [ERR_X]: No\n at a.js:1\n at b\n at c\n at d\n\nNode.js v22\n",
                "The command ended with status 2.\nTypeError [ERR_X]: No\n at a.js:1\n at d\nNode.js v22",
            ),
        ] {
            assert_eq!(summary(output), expected);
        }
    }

    #[test]
    fn a_summary_is_short() {
        let output: String =
            (1..99).map(|line| format!("a.ts({line},1): error {}\n", "é".repeat(999))).collect();
        let summary = summary(&output);
        assert!(summary.len() < 2000 && summary.ends_with("…\nThe log has more."), "{summary}");
    }
}
