//! What Anteroom reads of a push before git does, and what it tells the pusher.

use std::{
    fs,
    io::{Seek, Write},
};

use anteroom_gitops::transport::{Inbox, Push, Source};
use anteroom_hooks::protocol::{Door, Relay, Update, Wish, explain};
use anteroom_schema::{Code, Error};

use crate::{Target, parts, repository::Repository, taken};

const UPDATE: &str =
    "0000000000000000000000000000000000000000 1111111111111111111111111111111111111111 refs/for/main";

/// The pkt-lines before the pack.
pub fn push() -> Target {
    let seeds = [
        packets(&[&format!("{UPDATE}\0 report-status")]),
        packets(&["shallow 2222", &format!("{UPDATE}\0 report-status-v2 side-band-64k push-options")])
            + &packets(&["topic=é", "scope=src", "submit"]),
    ];
    Target::new(seeds, |input| {
        let Some(push) = read(input) else { return false };
        let wish = Wish::new(Door::Project, "main", &push.updates, &push.options);
        if let Err(error) = &wish {
            push.answer(Err(error.clone())).unwrap();
        }
        taken(wish).is_some()
    })
}

pub fn pack() -> Target {
    let repository = Repository::new();
    let seeds = ["--thin", "--delta-base-offset"].map(|kind| {
        let range = if kind == "--thin" { r"work\n^main\n" } else { r"work\n" };
        repository
            .output(&format!("printf '{range}' | git pack-objects -q --threads=1 --revs --stdout {kind}"))
    });
    // Without its folder, a pack that passes ends where git would be started.
    let folder = repository.scratch.path().join("inbox");
    let inbox = Inbox::open(&folder, "false").unwrap();
    fs::remove_dir_all(folder).unwrap();
    let preamble = packets(&[&format!("{UPDATE}\0 report-status")]);
    Target::new(seeds, move |input| {
        let Repository { mirror, base, policy, .. } = &repository;
        let push = read(&[preamble.as_bytes(), input].concat()).unwrap();
        match push.receive(&inbox, &Source::of_mirror(mirror, base), policy.limits()) {
            Err(error) if error.detail.contains("make a folder for git") => true,
            other => taken(other).is_some(),
        }
    })
}

/// The hook's line to the daemon, the push's options, and an author's text on its way to a terminal.
pub fn hook() -> Target {
    let seed =
        format!("{{\"updates\": \"{UPDATE}\\n\", \"quarantine\": \"tmp\"}}\x1etopic=a\nscope=src/b\nsubmit");
    Target::new([seed], |input| {
        let said = explain(&Error::new(Code::InvalidRequest, String::from_utf8_lossy(input), ""));
        assert_eq!(said.matches(char::is_control).count(), 2, "{said:?}");
        let [relay, options] = parts(input);
        let Ok(relay) = serde_json::from_slice::<Relay>(relay) else { return false };
        let updates: Vec<_> = relay.updates.lines().filter_map(Update::parse).collect();
        let options: Vec<_> = String::from_utf8_lossy(options).lines().map(String::from).collect();
        let wishes =
            [Door::Project, Door::Job].map(|door| taken(Wish::new(door, "main", &updates, &options)));
        wishes.iter().any(Option::is_some)
    })
}

fn packets(lines: &[&str]) -> String {
    lines.iter().map(|line| format!("{:04x}{line}", line.len() + 4)).collect::<String>() + "0000"
}

fn read(request: &[u8]) -> Option<Push> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(request).and_then(|()| file.rewind()).unwrap();
    taken(Push::read(file)).flatten()
}
