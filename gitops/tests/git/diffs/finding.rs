//! Listing and searching, against `git ls-files` and `git grep`.

use anteroom_schema::{Folder, api::Search};

use super::*;

fn files(fixture: &Fixture) -> Job<'_> {
    fixture.sh(r"mkdir -p src/a/b; for name in src/a-b.ts src/a/b/c.ts src/a0.ts 'src/a: é.md'; do printf 'Été (1)\r\nbeta\nb 22\n' >\
        $(echo $name | tr ' ' _); done; printf 'b\0\1' >b.png; save");
    fixture.job("")
}

#[test]
fn pages_of_files_add_up_to_gits_list() {
    let fixture = Fixture::new();
    let snapshot = files(&fixture).snapshot();
    for (folder, limit) in [(".", 1), (".", 3), ("src", 2), ("src/a", 100)] {
        let (mut listed, mut after) = (Vec::new(), None);
        loop {
            let page = snapshot.list(&folder.parse().unwrap(), after.as_ref(), limit).unwrap();
            listed.extend(
                page.items.iter().map(|file| format!("{} {} {}", file.blob_id, file.size_bytes, file.path)),
            );
            let Some(cursor) = page.next_cursor else { break };
            after = Some(path(&cursor));
        }
        let format = "%(objectname) %(objectsize) %(path)";
        assert_eq!(
            listed.join("\n"),
            fixture.sh(&format!("git -c core.quotePath=false ls-tree -r --format='{format}' HEAD {folder}"))
        );
    }
    assert_eq!(snapshot.list(&Folder::from(path("src/a.ts")), None, 1).unwrap_err().code, Code::NotFound);
}

#[test]
fn pages_of_matches_add_up_to_git_greps() {
    let fixture = Fixture::new();
    let snapshot = files(&fixture).snapshot();
    for (search, arguments) in [
        (json!({"q": "b"}), "-F b"),
        (json!({"q": "éTÉ (", "ignoreCase": true}), "-F 'Été ('"),
        (json!({"q": r"^b\b.\d+$|\)$", "regex": true}), "-e 22 -e 1"),
        (json!({"q": "b", "glob": "src/a/"}), "-F b src/a/"),
        (json!({"q": "b", "glob": "!*.ts"}), "-F b '*.md'"),
    ] {
        let (search, mut found, mut cursor) = (serde_json::from_value(search).unwrap(), Vec::new(), None);
        loop {
            let page = snapshot.search(&search, cursor.as_deref(), 3).unwrap();
            found.extend(page.items.iter().map(|it| format!("{}:{}:{}", it.path, it.line, it.text)));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        assert_eq!(
            found.join("\n"),
            fixture.sh(&format!("git -c core.quotePath=false grep -In {arguments} | tr -d '\\r'"))
        );
    }
}

#[test]
fn a_costly_expression_is_refused_and_a_long_line_is_cut() {
    let fixture = Fixture::new();
    let noise =
        String::from_iter((0..100_000u32).map(|at| ['a', 'b'][(at.wrapping_mul(at) % 65_521 % 2) as usize]));
    let snapshot = fixture.job("").with(&[create("min.js", &format!("{noise}needle{noise}"))]).snapshot();
    let search =
        |q: &str| snapshot.search(&Search { q: q.into(), regex: true, ..Search::default() }, None, 10);
    for q in ["a[ab]{500}z", "((a{100}){100}){100}"] {
        assert_eq!(search(q).unwrap_err().detail, "the regular expression is too costly to search with");
    }
    assert!(search("(a*)*z").unwrap().items.is_empty());
    assert_eq!(search("(").unwrap_err().code, Code::InvalidRequest);
    let [found] = &search(r"\w+le\w\w").unwrap().items[..] else { panic!("not one match") };
    assert!(found.text.contains("needle") && found.text.len() == 400);
}
