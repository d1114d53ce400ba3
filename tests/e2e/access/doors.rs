//! The routes that the OpenAPI file does not list. They are found in the source, so a new one fails until it has a
//! case here.

use std::{collections::BTreeSet, fs, path::Path};

use super::*;

#[derive(Clone, Copy)]
enum OpenTo {
    Anyone,
    /// It shows no data, whatever the role.
    AnyCredential,
    Logins,
    /// And every role above.
    Authors,
    /// Git takes no cookie.
    AuthorsTokens,
    Monitors,
}

/// The route as the source spells it, its one method (or `*`), a path there, and whom it is open to.
const CASES: &[(&str, &str, &str, OpenTo)] = &[
    ("LIVE", "GET", "/healthz", OpenTo::Anyone),
    ("READY", "GET", "/readyz", OpenTo::Anyone),
    ("/login/provider", "GET", "/login/provider", OpenTo::Anyone),
    ("/login/oidc", "GET", "/login/oidc", OpenTo::Anyone),
    ("/", "GET", "/", OpenTo::AnyCredential),
    ("/jobs/{job}", "GET", "/jobs/0123456789abcdef", OpenTo::AnyCredential),
    ("/projects/{project}", "GET", "/projects/app", OpenTo::AnyCredential),
    ("/editor/agent", "GET", "/editor/agent", OpenTo::AnyCredential),
    ("/assets/{*file}", "GET", "/assets/a.js", OpenTo::AnyCredential),
    ("/csrf", "GET", "/csrf", OpenTo::Logins),
    ("/mcp", "*", "/mcp", OpenTo::Authors),
    ("/git/{*path}", "*", "/git/projects/app.git/info/refs?service=git-upload-pack", OpenTo::AuthorsTokens),
    ("/git/{*path}", "*", "/git/projects/app.git/info/refs?service=git-receive-pack", OpenTo::AuthorsTokens),
    ("/metrics", "GET", "/metrics", OpenTo::Monitors),
    // Last, as it ends the logins.
    ("/logout", "POST", "/logout", OpenTo::Logins),
];

/// No caller's credential opens these: each takes a code, and has tests of its own.
const TAKE_A_CODE: [&str; 2] = ["/login", "/login/oidc/callback"];

/// The first argument of each call that adds a route.
fn routes_in(path: &Path) -> Vec<String> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| routes_in(&entry.unwrap().path())).collect();
    }
    let source =
        Some(fs::read_to_string(path).unwrap()).filter(|it| it.contains("Router")).unwrap_or_default();
    let calls = [".route(", ".route_service(", ".nest(", ".nest_service("];
    let arguments = calls.iter().flat_map(|call| source.split(call).skip(1));
    arguments.map(|rest| rest.split(',').next().unwrap().trim().trim_matches('"').into()).collect()
}

#[test]
fn every_route_in_the_source_has_a_case() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let found =
        BTreeSet::from_iter(["proxy/src", "daemon/src"].iter().flat_map(|it| routes_in(&top.join(it))));
    // The OpenAPI file lists what lies under `PREFIX`.
    let listed = CASES.iter().map(|case| case.0).chain(TAKE_A_CODE).chain(["PREFIX"]);
    assert_eq!(found, listed.map(String::from).collect());
}

#[test]
fn every_route_outside_the_api_is_open_to_exactly_its_callers() {
    let daemon = Daemon::without_worker();
    let callers = callers(&daemon);
    let status = |caller: &Api, method: &str, path: &str| {
        caller.at(method.replace('*', "GET").parse().unwrap(), path).send().unwrap().status().as_u16()
    };
    for path in TAKE_A_CODE.map(|route| format!("{route}?code=wrong&state=wrong")) {
        assert_eq!(status(&daemon.admin, "GET", &path), 401, "{path}");
    }
    for &(_, method, path, open) in CASES {
        for stranger in strangers(&daemon) {
            assert_eq!(status(&stranger, method, path) != 401, matches!(open, OpenTo::Anyone), "{path}");
        }
        for other in
            ["GET", "POST", "PUT", "PATCH", "DELETE"].iter().filter(|it| ![**it, "*"].contains(&method))
        {
            assert_eq!(status(&daemon.admin, other, path), 405, "{other} {path} has no case");
        }
        for (kind, rows, caller) in &callers {
            let is_login = caller.token.is_empty();
            let refusal = match open {
                OpenTo::Logins if !is_login => Some(422),
                OpenTo::AuthorsTokens if is_login => Some(401),
                OpenTo::Authors | OpenTo::AuthorsTokens if *rows == 0 => Some(403),
                OpenTo::Monitors if *kind != "monitor" && !kind.starts_with("admin") => Some(403),
                _ => None,
            };
            let status = status(caller, method, path);
            assert_eq!(Some(status).filter(|it| [401, 403, 422].contains(it)), refusal, "{path} as {kind}");
        }
    }
}
