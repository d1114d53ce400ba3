//! The reference pages are what the binary says of itself. `UPDATE_DOCS=1` writes them anew.

use std::{env, fs, path::Path, process::Command};

use anteroom_tests::{Daemon, Installation};

#[test]
fn the_openapi_file_is_current() {
    let mut description = Daemon::without_worker().admin.get("/openapi.json").ok();
    description.sort_all_objects();
    check("openapi.json", format!("{description:#}\n"));
}

#[test]
fn the_command_line_reference_is_current() {
    let mut page = "# Command line\n\nThis page is generated from `anteroom --help`.\n".to_owned();
    describe(&[], &mut page);
    check("cli.md", page);
}

#[test]
fn the_config_reference_has_every_limit_with_its_default() {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs/config.md")).unwrap();
    let limits = serde_json::to_value(anteroom_schema::limits::Limits::default()).unwrap();
    for (key, default) in limits.as_object().unwrap() {
        assert!(page.contains(&format!("| `{key}` | {default}")), "docs/config.md lacks {key} = {default}");
    }
}

fn describe(command: &[&str], page: &mut String) {
    let help = Installation::default().run(&[command, &["--help"]].concat()).ok();
    let listed = help
        .split("\nCommands:\n")
        .nth(1)
        .into_iter()
        .flat_map(str::lines)
        .take_while(|line| !line.is_empty());
    let below: Vec<_> = listed.filter_map(|line| line.split_whitespace().next()).collect();
    if command.is_empty() || below.is_empty() {
        // Every command takes these, so only the first section lists them.
        let shared =
            |line: &&str| ["--data ", "--json ", "-h, "].iter().any(|option| line.trim().starts_with(option));
        let own: Vec<_> =
            help.lines().filter(|line| command.is_empty() || !shared(line)).map(str::trim_end).collect();
        let own = own.join("\n");
        let title = [&["anteroom"], command].concat().join(" ");
        *page += &format!("\n## {title}\n\n```text\n{}\n```\n", own.trim_end_matches("Options:").trim_end());
    }
    below.into_iter().for_each(|name| describe(&[command, &[name]].concat(), page));
}

fn check(name: &str, generated: String) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("../docs").join(name);
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&file, &generated).unwrap();
    }
    let current = fs::read_to_string(file).unwrap() == generated;
    assert!(current, "docs/{name} is out of date: run `UPDATE_DOCS=1 cargo test --test reference`");
}

#[test]
fn every_test_that_the_security_page_names_exists() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let page = fs::read_to_string(top.join("docs/security.md")).unwrap();
    let promises: Vec<_> = page.lines().filter(|line| line.starts_with("| **")).collect();
    assert_eq!(promises.len(), 8);
    for name in promises.iter().flat_map(|row| row.split('`')).filter(|word| word.contains('_')) {
        let mut grep = Command::new("grep");
        let found =
            grep.args(["-rqF", &format!("fn {name}("), "tests/e2e"]).current_dir(&top).status().unwrap();
        assert!(found.success(), "there is no test {name}");
    }
}
