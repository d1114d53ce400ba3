//! Parsers that need no repository.

use anteroom_hooks::{Findings, Policy, holds_private_key, is_binary};
use anteroom_schema::{Folder, RepoPath, config::ProjectConfig, packages::PackageRequest, recipe::Recipe};

use crate::{Target, parts, runtime, taken};

/// A path that is taken stays inside the repository, and has one spelling.
pub fn path() -> Target {
    Target::new(
        [&b"src/a.ts"[..], b"caf\xe9/.gitignore", b"a/\\xff.b/git~2", "é/.g\u{200c}ift".as_bytes()],
        |input| {
            let spelled = str::from_utf8(input).ok().and_then(|text| text.parse::<RepoPath>().ok());
            assert!(spelled.iter().all(|path| path.to_string().as_bytes() == input));
            let Some(path) = spelled.or_else(|| RepoPath::from_bytes(input).ok()) else { return false };
            assert_eq!(path.to_string().parse(), Ok(path.clone()));
            for name in path.components() {
                let name = name.to_ascii_lowercase();
                assert!(!matches!(&name[..], b"" | b"." | b".." | b".git") && !name.contains(&0), "{path}");
            }
            path.ancestors().all(|above| Folder::from(above).contains(&path)).then_some(true).unwrap()
        },
    )
}

/// A project's config with its patterns, asked about a path and a request for packages.
pub fn policy() -> Target {
    let seed = "[policy]\nhidden = ['secrets/', '!*.pem', '**/[a-c]?.x']\nwritable = ['*.sql']\n\
        [dependencies]\nallow = ['@types/*']\nban = ['left-pad']\n[preview]\nconnect = ['api.example.com']\n\
        proxy = {'/api' = 'http://127.0.0.1:1/v1'}\nenv = {A = 'b'}\n\
        \x1esecrets/a.pem\x1e{\"add\": {\"@types/node\": \">=1.2 <3 || ^4\"}, \"remove\": [\"zod\"]}";
    Target::new([seed], |input| {
        let [config, path, packages] = parts(input);
        let Ok(config) = toml::from_slice::<ProjectConfig>(config) else { return false };
        let policy = config.check().and_then(|()| Policy::new(&Folder::TOP, &Recipe::default(), &config));
        let Some(policy) = taken(policy) else { return false };
        if let Ok(path) = RepoPath::from_bytes(path) {
            assert!(
                !policy.hides_name(&path) || policy.unreachable(&path, None).is_some(),
                "{path} can be written"
            );
        }
        serde_json::from_slice(packages)
            .is_ok_and(|it: PackageRequest| taken(it.check(&config.dependencies)).is_some())
    })
}

/// The gate's search for private keys, `data:` URLs and conflict markers.
pub fn content() -> Target {
    // Put together here, so that this file holds no key.
    let key =
        format!("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "PRIVATE KEY", "MC4CAQAwBQYDK2Vw".repeat(4));
    let other = "url(data:image/png;base64,AAAA)\x1e\"data:text/html,<p>é\"\n<<<<<<< job\r\n>>>>>>>\n";
    Target::new([key.replace('\n', "\\n"), key, other.into()], |input| {
        let [old, new] = parts(input);
        assert!(!Findings::of(input, input).adds_conflict_markers());
        let found = [Findings::of(old, new).adds_conflict_markers(), holds_private_key(input)];
        is_binary(&"a.png".parse().unwrap(), input) || found.contains(&true)
    })
}

/// A remote target's URL, as it is shown.
pub fn url() -> Target {
    Target::new(
        ["https://me:pa%20ss@example.com:8443/a/b.git", "git@example.com:a/b", "ssh://[::1]/b"],
        |input| {
            let text = String::from_utf8_lossy(input);
            anteroom_gitops::Target::display_url(&text).len() <= text.len()
                && anteroom_gitops::Target::is_url(&text)
        },
    )
}

/// A worker's call to the daemon.
pub fn link() -> Target {
    let (lease, digest) = ("\"0123456789abcdef\"", format!("\"{}\"", "a".repeat(64)));
    let calls = [
        r#"{"Lease": "preview"}"#.into(),
        format!(r#"{{"Blobs": [{lease}, [{digest}]]}}"#),
        format!(r#"{{"Output": [{lease}, "dist/\\xff.js"]}}"#),
        format!(r#"{{"Upload": [{lease}, {{"digest": {digest}, "size": 1}}]}}"#),
        format!(r#"{{"Progress": [{lease}, {{"step": "Installing", "done": 1, "total": 2}}]}}"#),
    ];
    let frames = calls.map(|call| [&(call.len() as u32).to_be_bytes(), call.as_bytes()].concat());
    let runtime = runtime();
    Target::new(frames, move |mut input| {
        runtime.block_on(anteroom_runner::link::read_call(&mut input)).is_ok()
    })
}
