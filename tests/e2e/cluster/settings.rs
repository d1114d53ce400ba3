//! The two URLs: where they are given, what a wrong one says, and that their secrets stay secret.

use super::*;

const UP: [&str; 5] = ["up", "--listen", "127.0.0.1:0", "--preview-listen", "127.0.0.1:0"];

#[test]
fn the_urls_may_be_settings_and_neither_a_log_nor_the_worker_gets_their_secrets() {
    let database = POSTGRES.new_schema(POSTGRES.port);
    let (endpoint, prefix) = (format!("http://127.0.0.1:{}", S3.port), "s3://artifacts/by/variables");
    let daemon = Installation::default()
        .embedded()
        .settings(&format!("\u{feff}database_url = \"{database}\"\r\ns3_url = \"{prefix}\"\r\n"))
        .env("AWS_ENDPOINT_URL", endpoint)
        .env("AWS_ACCESS_KEY_ID", "anteroom")
        .env("AWS_SECRET_ACCESS_KEY", ENGINE_SECRET)
        .env("ANTEROOM_LOG", "trace")
        .start(&["up"]);
    let (_repo, job) = paced_job(&daemon);
    succeeded(&daemon, &send(&job, json!([update("page.txt", "far")])));
    assert_eq!(job.preview("/").text(), "far");
    assert!(!daemon.data.join("artifacts").exists() && !daemon.data.join("anteroom.db").exists());
    assert!(!daemon.log().contains(ENGINE_SECRET));

    let environments =
        fs::read_dir("/proc").unwrap().flatten().filter_map(|it| fs::read(it.path().join("environ")).ok());
    let workers: Vec<_> = environments
        .map(String::from_utf8_lossy_owned)
        .filter(|variables| variables.contains(&format!("ANTEROOM_URL={}\0", daemon.url)))
        .collect();
    assert!(!workers.is_empty() && workers.iter().all(|variables| !variables.contains(ENGINE_SECRET)));
}

#[test]
fn a_wrong_url_stops_the_daemon_with_the_cause_and_is_not_quoted() {
    let installation = Installation::default().on_engines();
    for (name, right, wrong, cause) in [
        ("ANTEROOM_DATABASE_URL", "@", "-wrong@", "password authentication failed"),
        ("ANTEROOM_DATABASE_URL", "/postgres?", "/missing?", "\"missing\" does not exist"),
        ("ANTEROOM_DATABASE_URL", "%3Ddaemon", "%3Dmissing", "no schema"),
        ("ANTEROOM_DATABASE_URL", "?", "?sslmode=require&", "TLS"),
        ("ANTEROOM_DATABASE_URL", "postgres://", "mysql://", "does not start with postgres://"),
        ("ANTEROOM_S3_URL", "@", "-wrong@", "SignatureDoesNotMatch"),
        ("ANTEROOM_S3_URL", "//anteroom", "//stranger", "InvalidAccessKeyId"),
        ("ANTEROOM_S3_URL", "@", "/@", "the S3 URL"),
    ] {
        let url = installation.variable(name).replacen(right, wrong, 1);
        let said = Ran::of(installation.command(&UP).env(name, url), "").fails(cause);
        assert!(!said.contains(ENGINE_SECRET), "{said}");
    }
    let unclosed = format!("database_url = \"{}\n", installation.variable("ANTEROOM_DATABASE_URL"));
    let said = installation.settings(&unclosed).run(&UP).fails("line 1");
    assert!(!said.contains(ENGINE_SECRET), "{said}");
}

#[test]
fn doctor_tries_both_engines() {
    let (installation, relay) = behind_relay();
    let verdicts = || {
        let findings: Vec<Value> =
            serde_json::from_str(&installation.run(&["doctor", "--json"]).stdout).unwrap();
        ["database", "artifact store"]
            .map(|subject| findings.iter().find(|it| it["subject"] == subject).unwrap()["ok"] == true)
    };
    assert_eq!(verdicts(), [true, true]);
    relay.cut();
    assert_eq!(verdicts(), [false, true]);
}

#[test]
fn a_user_who_may_not_create_tables_is_told_so_by_doctor_and_by_the_daemon() {
    let installation = Installation::default().on_engines();
    let url = installation.variable("ANTEROOM_DATABASE_URL").to_owned();
    let name = url.rsplit('=').next().unwrap();
    POSTGRES.sql(&format!(
        "CREATE USER {name} PASSWORD '{ENGINE_SECRET}'; GRANT USAGE ON SCHEMA {name} TO {name}"
    ));
    let installation =
        installation.env("ANTEROOM_DATABASE_URL", url.replacen("//anteroom", &format!("//{name}"), 1));
    installation.run(&UP).fails("may not create tables");
    assert!(installation.run(&["doctor"]).stdout.contains("may not create tables"));
}
