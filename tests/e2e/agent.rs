//! The built-in agent's turns, against a scripted provider.

use anteroom_tests::*;

struct Scene {
    daemon: Daemon,
    model: Provider,
    job: Job,
    _repo: Repo,
}

fn scene(installation: Installation) -> Scene {
    let model = Provider::default();
    let daemon = model.configure(installation.env("ANTEROOM_LOG", "trace")).start(&["up", "--no-worker"]);
    let repo = Repo::new(&[("a.ts", "one\ntwo\n"), ("b.ts", "far away\n"), (".env", "A=s3cr3t\n")]);
    Scene { job: daemon.add(&repo).job(), daemon, model, _repo: repo }
}

fn begin(job: &Job, mut body: Value) -> String {
    body["baseSnapshotId"] = job.head().into();
    let begun = job.author.post(&job.route("/agent-turns"), body);
    assert_eq!((begun.status, &begun.json["status"]), (202, &json!("running")), "{}", begun.text());
    format!("/turns/{}", text(&begun.json["turnId"]))
}

fn ask(job: &Job) -> String {
    begin(job, json!({"message": "Count on"}))
}

/// Follows the turn's stream to its end.
#[track_caller]
fn ended(job: &Job, turn: &str, status: &str) -> Value {
    let stream = job.author.get(&format!("{turn}/events")).text();
    let turn = job.author.get(turn).ok();
    assert!(turn["status"] == status && stream.contains(&format!("event: {status}")), "{turn}");
    turn
}

#[test]
fn a_turn_is_given_its_context_may_read_and_leaks_nothing() {
    let Scene { daemon, model, job, .. } = &scene(Installation::default());
    job.reviewer.post(&job.route("/comments"), json!({"body": "Use digits", "path": "a.ts", "line": 2})).ok();
    let turn =
        begin(job, json!({"message": "Count on", "selectedFilePath": "a.ts", "visibleFilePaths": [".env"]}));
    job.author
        .post(&job.route("/agent-turns"), json!({"message": "Too", "baseSnapshotId": job.head()}))
        .refused(409, "in_use");

    let first = model.asked();
    assert_eq!(
        (&*first.head[0], first.header("authorization")),
        ("POST /v1/chat/completions HTTP/1.1", &*format!("Bearer {MODEL_KEY}"))
    );
    let shown = first.last_message();
    assert!(
        ["Improve the app", "b.ts", "one\ntwo", "a.ts:2", "Use digits", "Count on"]
            .iter()
            .all(|part| shown.contains(part)),
        "{shown}"
    );
    first.call("read_file", json!({"path": ".env"}));
    model.asked().call("search_files", json!({"q": "s3c"}));
    model.asked().call("read_file", json!({"path": "b.ts"}));
    let last = model.asked();
    assert!(
        last.last_message().contains("far away")
            && !last.body.contains("s3cr3t")
            && !last.body.contains(MODEL_KEY)
    );
    last.patch(json!([edit("a.ts", "two", "2")]));

    let turn = ended(job, &turn, "succeeded");
    assert_eq!(
        (&turn["assistantMessage"], &turn["patchSummary"], &turn["snapshotId"]),
        (&json!("Done."), &json!("A plan"), &json!(job.head()))
    );
    assert_eq!(turn["tokens"], json!({"input": 400, "output": 40}));
    assert!(text(&turn["contextSummary"]).contains("[\"a.ts\"]; 1 open comments"));
    assert_eq!(job.file("a.ts").ok()["content"], "one\n2\n");

    let question = begin(job, json!({"message": "What did you do?"}));
    let asked = model.asked();
    assert!(asked.body.contains("Count on") && asked.body.contains("Done."));
    asked.call("reply", json!({"message": "I used a digit."}));
    assert_eq!(ended(job, &question, "succeeded")["snapshotId"], Value::Null);
    assert!(!daemon.log().contains(MODEL_KEY) && !daemon.log().contains("s3cr3t"));

    daemon.admin.post("/projects/app/purge", json!({})).ok();
    job.author.get(&question).refused(404, "not_found");
    assert_eq!(
        (
            job.author.items(&job.route("/agent-turns")).len(),
            daemon.admin.items(&job.route("/agent-turns")).len()
        ),
        (0, 2)
    );
}

#[test]
fn a_reply_that_is_cut_off_prose_or_malformed_is_sent_back_within_the_limit() {
    let Scene { model, job, .. } = &scene(Installation::default());
    let (head, turn) = (job.head(), ask(job));
    let whole_looking = json!({"summary": "Half", "operations": [update("a.ts", "on")]}).to_string();
    model.asked().complete(json!({"role": "assistant", "content": whole_looking}), "length");
    let mut asked = model.asked();
    assert!(asked.last_message().contains("cut off"));
    asked.say("Sure! I have changed the file.");
    asked = model.asked();
    assert!(asked.last_message().contains("prose"));
    asked.call("apply_patch", "{\"summary\": ");
    asked = model.asked();
    assert!(asked.last_message().contains("malformed"));
    asked.call("apply_patch", json!({"summary": "No operations"}));
    assert!(text(&ended(job, &turn, "failed")["assistantMessage"]).contains("limits.repair_rounds"));
    assert_eq!(job.head(), head);

    let turn = ask(job);
    model
        .asked()
        .say(&format!("```json\n{}\n```", json!({"summary": "As text", "operations": [create("c.ts", "")]})));
    assert_eq!(ended(job, &turn, "succeeded")["patchSummary"], "As text");
}

#[test]
fn a_rewrite_that_leaves_code_out_or_undoes_a_persons_edit_is_sent_back() {
    let Scene { model, job, .. } = &scene(Installation::default());
    let turn = ask(job);
    model.asked().patch(json!([update("a.ts", "1\n// ... rest unchanged\n")]));
    let mut asked = model.asked();
    assert!(asked.last_message().contains("rest unchanged"));
    job.patch(json!([edit("a.ts", "two", "two, by hand")])).ok();
    asked.patch(json!([update("a.ts", "1\ntwo\n")]));
    asked = model.asked();
    assert!(asked.last_message().contains("The person has edited"));
    asked.call("read_file", json!({"path": "a.ts"}));
    model.asked().patch(json!([update("a.ts", "1\ntwo, by hand\n")]));
    ended(job, &turn, "succeeded");
    assert_eq!(job.file("a.ts").ok()["content"], "1\ntwo, by hand\n");
}

#[test]
fn the_same_refusal_twice_stops_the_turn_with_no_snapshot() {
    let Scene { model, job, .. } = &scene(Installation::default());
    let (head, turn) = (job.head(), ask(job));
    (0..2).for_each(|_| model.asked().patch(json!([create("c.ts", ""), create(".env.local", "")])));
    let turn = ended(job, &turn, "failed");
    assert!(text(&turn["assistantMessage"]).contains("the same error came back twice"));
    assert_eq!(
        (&turn["validationErrors"][0]["code"], &turn["buildId"], job.head()),
        (&json!("hidden"), &Value::Null, head)
    );
}

#[test]
fn a_provider_that_fails_or_stalls_is_retried_and_then_named() {
    let Scene { daemon, model, job, .. } = &scene(Installation::default().settings("model_seconds = 1"));
    let turn = ask(job);
    model.asked().answer(429, json!({"error": "slow down"}));
    let _stalled = model.asked();
    model.asked().answer(502, json!({}));
    model.asked().answer(503, json!({"error": format!("overloaded, {MODEL_KEY}")}));
    let turn = ended(job, &turn, "failed").to_string();
    assert!(["429", "model_seconds", "503", "overloaded"].iter().all(|cause| turn.contains(cause)), "{turn}");

    let refused = ask(job);
    model.asked().answer(401, json!({"error": format!("wrong key {}…", &MODEL_KEY[..10])}));
    let refused = ended(job, &refused, "failed").to_string();
    assert!(
        refused.contains("ANTEROOM_MODEL_KEY")
            && ![turn, refused, daemon.log()].concat().contains(&MODEL_KEY[..10])
    );
}

#[test]
fn a_turn_can_be_cancelled_and_ends_across_a_restart() {
    let mut scene = scene(Installation::default());
    let Scene { daemon, model, job, .. } = &mut scene;
    let turn = ask(job);
    let _thinking = model.asked();
    assert_eq!(job.author.post(&format!("{turn}/cancel"), json!({})).ok()["status"], "cancelled");

    let turn = ask(job);
    let _thinking = model.asked();
    daemon.restart();
    assert!(text(&ended(job, &turn, "failed")["assistantMessage"]).contains("daemon stopped"));
    let stale = json!({"message": "Late", "baseSnapshotId": job.head()});
    job.patch(json!([create("c.ts", "")])).ok();
    job.author.post(&job.route("/agent-turns"), stale).refused(409, "stale_snapshot");
    ask(job);
}

#[test]
fn a_failing_build_is_repaired_on_the_second_round() {
    let model = Provider::default();
    let daemon = model.configure(Installation::default()).start(&["up"]);
    let job = daemon.template().job();
    let turn = ask(&job);
    model.asked().patch(json!([create("src/note.ts", "export const note: number = \"text\";\n")]));
    let asked = model.asked();
    assert!(asked.last_message().contains("src/note.ts:1"), "{}", asked.last_message());
    asked.patch(json!([update("src/note.ts", "export const note = \"text\";\n")]));
    let turn = ended(&job, &turn, "succeeded");
    assert_eq!(
        (&turn["buildId"], &job.finished("check")["status"]),
        (&job.get()["activeBuildId"], &json!("succeeded"))
    );
}

#[test]
fn anthropics_protocol_is_spoken_too() {
    let model = Provider::default();
    let installation =
        model.configure(Installation::default()).env("ANTEROOM_MODEL", "anthropic::claude-scripted");
    let (daemon, repo) = (installation.start(&["up", "--no-worker"]), Repo::new(&[("a.ts", "")]));
    let job = daemon.add(&repo).job();
    let turn = ask(&job);
    for (name, input) in [
        ("list_files", json!({})),
        ("apply_patch", json!({"summary": "A plan", "operations": [create("b.ts", "")]})),
    ] {
        let asked = model.asked();
        assert_eq!((&*asked.head[0], asked.header("x-api-key")), ("POST /v1/messages HTTP/1.1", MODEL_KEY));
        assert_eq!(asked.body.contains("tool_result"), name == "apply_patch");
        let content = json!([{"type": "tool_use", "id": "call_1", "name": name, "input": input}]);
        let usage = json!({"input_tokens": 7, "output_tokens": 3});
        asked.answer(200, json!({"model": "claude-scripted", "content": content, "stop_reason": "tool_use", "usage": usage}));
    }
    assert_eq!(ended(&job, &turn, "succeeded")["tokens"], json!({"input": 14, "output": 6}));
}

#[test]
fn with_no_model_the_agent_says_how_to_set_one() {
    let (daemon, repo) = (
        Installation::default().env("ANTEROOM_MODEL", "").start(&["up", "--no-worker"]),
        Repo::new(&[("a.ts", "")]),
    );
    let job = daemon.add(&repo).job();
    let refusal = job
        .author
        .post(&job.route("/agent-turns"), json!({"message": "Go", "baseSnapshotId": job.head()}))
        .refused(422, "unsupported");
    assert_eq!(job.author.get("/agent").ok(), json!({"model": null, "hint": refusal["hint"]}));
    assert!(text(&refusal["hint"]).contains("ANTEROOM_MODEL_URL"));
    Installation::default()
        .env("ANTEROOM_MODEL", "gpt-4o")
        .env("ANTEROOM_MODEL_KEY", "")
        .run(&["up"])
        .fails("needs ANTEROOM_MODEL_KEY");
}
