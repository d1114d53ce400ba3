//! Sign-in by OpenID Connect, against the npm package `oidc-provider` on loopback.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    sync::Arc,
};

use anteroom_tests::*;
use reqwest::{
    Url,
    blocking::Client,
    cookie::{CookieStore, Jar},
    redirect::Policy,
};

use crate::browser::browse;

const SECRET: &str = "the clients secret + more";
const RULES: &str = r#"
client_id = "anteroom"
name = "Example ID"
scopes = ["email", "profile", "groups"]
roles = [
  { claim = "groups", value = "operators", role = "admin" },
  { claim = "groups", value = "reviewers", role = "reviewer", projects_claim = "projects" },
  { claim = "groups", value = "staff", role = "author", projects = ["app"] },
]
"#;

struct Scene {
    daemon: Daemon,
    provider: Process,
}

/// It stops short of the callback, so that a test can hold that back.
struct Browser {
    client: Client,
    jar: Arc<Jar>,
}

impl Scene {
    fn new() -> Self {
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/browser/fixtures/oidc-provider.js"));
        let mut provider =
            Process::start(node.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()));
        let settings = format!("[oidc]\nissuer = '{}'{RULES}", line_from(&mut provider));
        let installation = Installation::default().settings(&settings).env("ANTEROOM_OIDC_SECRET", SECRET);
        Self { daemon: installation.env("ANTEROOM_LOG", "trace").start(&["up", "--no-worker"]), provider }
    }

    /// The provider also takes a new signing key.
    fn set(&mut self, mut setup: Value) {
        setup["redirectUri"] = format!("{}/login/oidc/callback", self.daemon.url).into();
        setup.as_object_mut().unwrap().entry("secret").or_insert(SECRET.into());
        writeln!(self.provider.0.stdin.as_mut().unwrap(), "{setup}").unwrap();
        assert_eq!(line_from(&mut self.provider), "ready");
    }

    /// A browser that the provider is sending back, and where to.
    fn returning(&self, user: &str, next: &str) -> (Browser, String) {
        let jar = Arc::new(Jar::default());
        let policy = Policy::custom(|attempt| {
            let is_back =
                attempt.previous().iter().chain([attempt.url()]).any(|it| it.path().ends_with("callback"));
            if is_back { attempt.stop() } else { attempt.follow() }
        });
        let client = http().cookie_provider(jar.clone()).redirect(policy).build().unwrap();
        let form =
            client.get(format!("{}/login/oidc", self.daemon.url)).query(&[("next", next)]).send().unwrap();
        let back = Reply::to(client.get(form.url().clone()).query(&[("user", user)]));
        (Browser { client, jar }, back.header("location").into())
    }

    fn attempt(&self, user: &str) -> (Browser, Reply) {
        let (browser, callback) = self.returning(user, "/");
        let answer = Reply::to(browser.client.get(callback));
        (browser, answer)
    }

    #[track_caller]
    fn sign_in(&self, user: &str) -> Api {
        let (browser, answer) = self.attempt(user);
        assert_eq!(answer.status, 303, "{}", answer.text());
        let cookies = browser.jar.cookies(&Url::parse(&self.daemon.url).unwrap()).unwrap();
        self.daemon.with_cookie(cookies.to_str().unwrap())
    }
}

fn line_from(provider: &mut Process) -> String {
    let line = BufReader::new(provider.0.stdout.as_mut().unwrap()).lines().next();
    line.expect("the provider did not start: run `npm ci --prefix tests/browser`").unwrap()
}

fn reviewer_of(projects: &[&str]) -> Value {
    json!({"email": "reviewer@example.com", "email_verified": true, "groups": ["staff", "reviewers"], "projects": projects})
}

#[test]
fn a_review_link_leads_through_the_provider_to_a_landing() {
    let (mut scene, repo) = (Scene::new(), Repo::new(&[("a.txt", "a\n")]));
    scene.set(json!({"accounts": {"reviewer": reviewer_of(&["app"])}}));
    let job = scene.daemon.add(&repo).job().submit(json!([update("a.txt", "b\n")]));
    browse("sign-in.js", &scene.daemon, json!({"loginUrl": job.get()["reviewUrl"]}));
    assert!(repo.git(&["log", "-1", "--format=%B"]).contains("reviewer@example.com"));
}

#[test]
fn claims_give_a_role_and_projects_and_a_loss_of_either_ends_earlier_logins() {
    let (mut scene, repo) = (Scene::new(), Repo::new(&[("a.txt", "a\n")]));
    for _ in 0..3 {
        scene.daemon.add(&repo);
    }
    let projects = |api: &Api| Vec::from_iter(api.items("/projects").iter().map(|it| text(&it["name"])));
    let id = |api: &Api| api.get("/caller").ok()["tokenId"].take();
    let accounts = json!({
        "operator": {"name": "An operator", "groups": ["operators"]},
        "author": {"groups": ["staff"]},
        "reviewer": reviewer_of(&["app-2"]),
    });
    scene.set(json!({"accounts": accounts, "inIdToken": true}));
    let [operator, author, first] = ["operator", "author", "reviewer"].map(|user| scene.sign_in(user));
    for (api, expected) in [
        (&operator, json!(["An operator", "admin", null])),
        (&author, json!(["author", "author", ["app"]])),
        (&first, json!(["reviewer@example.com", "reviewer", ["app-2"]])),
    ] {
        let caller = api.get("/caller").ok();
        assert_eq!(json!([caller["name"], caller["role"], caller["projects"]]), expected);
    }
    operator.post("/login-links", json!({})).refused(403, "forbidden");

    scene.set(json!({"accounts": {"reviewer": reviewer_of(&["app-3", "app-2"])}}));
    let second = scene.sign_in("reviewer");
    assert_eq!((id(&second), projects(&second)), (id(&first), vec!["app-2".into(), "app-3".into()]));

    scene.set(json!({"accounts": {"reviewer": reviewer_of(&["app-3"])}}));
    let third = scene.sign_in("reviewer");
    assert_eq!(projects(&third), ["app-3"]);
    second.get("/caller").refused(401, "unauthenticated");

    scene.set(json!({"accounts": {"reviewer": {"groups": ["former"]}}}));
    scene.attempt("reviewer").1.refused(403, "forbidden");
    third.get("/caller").refused(401, "unauthenticated");
    assert_eq!(scene.daemon.admin.items("/audit?limit=1000").last().unwrap()["refusal"], "forbidden");
}

#[test]
fn a_sign_in_counts_once_in_the_browser_that_began_it_and_only_on_the_providers_word() {
    let mut scene = Scene::new();
    let accounts = json!({"reviewer": reviewer_of(&["app"])});
    scene.set(json!({"accounts": accounts}));
    let (browser, callback) = scene.returning("reviewer", "@other.localhost/");
    let (other, own_callback) = scene.returning("reviewer", "/?q=a");
    Reply::to(other.client.get(&callback)).refused(401, "unauthenticated");
    assert_eq!(Reply::to(browser.client.get(&callback)).header("location"), format!("{}/", scene.daemon.url));
    Reply::to(browser.client.get(&callback)).refused(401, "unauthenticated");

    // Another browser's code under one's own state fails the provider's check of the PKCE verifier.
    let code = |url: &str| {
        Url::parse(url).unwrap().query_pairs().find(|(key, _)| key == "code").unwrap().1.into_owned()
    };
    let stolen = code(&scene.returning("reviewer", "/").1);
    Reply::to(other.client.get(own_callback.replace(&code(&own_callback), &stolen)))
        .refused(503, "unavailable");

    for (fault, cause) in [("tamper", "verify its ID token"), ("secret", "invalid_client")] {
        scene.set(json!({"accounts": accounts, fault: "yes"}));
        scene.attempt("reviewer").1.refused(503, "unavailable");
        assert!(scene.daemon.log().contains(cause), "{cause}");
    }
    assert_eq!(scene.daemon.admin.items("/tokens").len(), 2, "the admin's and the one reviewer's");
    assert!([SECRET, &code(&callback)].iter().all(|secret| !scene.daemon.log().contains(secret)));

    scene.provider.kill();
    scene.daemon.restart();
    Reply::to(visitor().get(format!("{}/login/oidc", scene.daemon.url))).refused(503, "unavailable");
    scene.daemon.admin.get("/caller").ok();
}

#[test]
fn settings_that_would_be_unsafe_stop_the_start() {
    for (settings, cause) in [
        (format!("issuer = 'http://id.example'{RULES}"), "not an https URL"),
        (format!("issuer = 'https://id.example'{}", RULES.replace("projects = ", "project = ")), "project"),
        (
            format!("issuer = 'https://id.example'{}", RULES.replace(r#", projects = ["app"]"#, "")),
            "no project",
        ),
    ] {
        Ran::of(&mut Installation::default().command(&["up", "--oidc", "-"]), settings).fails(cause);
    }
}
