//! MCP over both transports, through the official TypeScript client.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{ChildStdout, Command, Stdio},
};

use anteroom_tests::*;

const TOOLS: &str = "apply_patch build create_job discard get_build get_diff get_job get_preview list_comments list_files \
    list_jobs list_modules read_file refresh reply_to_comment request_approval request_grant rollback search_files validate withdraw";

#[derive(Clone, Copy)]
pub enum Transport {
    Stdio,
    Http,
}

pub struct Client(Process, BufReader<ChildStdout>);

impl Client {
    pub fn connect(daemon: &Daemon, caller: &Api, transport: Transport) -> Self {
        let mut node = Command::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/mcp/client.mjs"));
        node.args(matches!(transport, Transport::Stdio).then(binary));
        node.env("ANTEROOM_URL", &daemon.url).env("ANTEROOM_TOKEN", &caller.token);
        let mut process = Process::start(node.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let answers = BufReader::new(process.0.stdout.take().unwrap());
        Self(process, answers)
    }

    fn send(&mut self, request: Value) -> Value {
        writeln!(self.0.0.stdin.as_mut().unwrap(), "{request}").unwrap();
        self.1.by_ref().lines().next().expect("the client answers").unwrap().parse().unwrap()
    }

    #[track_caller]
    fn result(&mut self, name: &str, arguments: Value, is_error: bool) -> Value {
        let result = self.send(json!({"name": name, "arguments": arguments}));
        assert_eq!(result["isError"] == true, is_error, "{name}: {result}");
        text(&result["content"][0]["text"]).parse().unwrap()
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: Value) -> Value {
        self.result(name, arguments, false)
    }

    #[track_caller]
    fn refused(&mut self, name: &str, arguments: Value, code: &str) -> Value {
        let refusal = self.result(name, arguments, true);
        assert!(refusal["code"] == code && refusal["hint"] != "", "{refusal}");
        refusal
    }
}

#[test]
fn an_admins_token_gains_no_tool_and_no_sight() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let job = project.job().submit(json!([update("a.ts", "a")]));
    for transport in [Transport::Stdio, Transport::Http] {
        let mut admin = Client::connect(&daemon, &daemon.admin, transport);
        let listed = admin.send(Value::Null);
        let mut names: Vec<_> =
            listed["tools"].as_array().unwrap().iter().map(|tool| text(&tool["name"])).collect();
        names.sort();
        assert_eq!(names.join(" "), TOOLS);
        for name in ["approve", "decide_grant", "create_token", "create_release", "create_turn", "../jobs"] {
            admin.refused(name, json!({"jobId": job.id}), "not_found");
        }
        admin.refused("discard", json!({"jobId": job.id}), "not_found");
        assert_eq!(admin.call("list_jobs", json!({}))["items"], json!([]));
    }
    assert_eq!(job.stage(), "awaiting_human_approval");
    let post = |token: &str| Reply::to(visitor().post(format!("{}/mcp", daemon.url)).bearer_auth(token));
    post("wrong").refused(401, "unauthenticated");
    post(&daemon.token("worker", None).token).refused(403, "forbidden");
}

#[test]
fn a_model_can_do_the_whole_job_and_correct_itself() {
    let long: String = (1..=5000).map(|line| format!("line {line}\n")).collect();
    for transport in [Transport::Stdio, Transport::Http] {
        let (daemon, repo) = (
            Daemon::without_worker(),
            Repo::new(&[("a.ts", "one\n"), ("long.md", &long), (".env", "A=secret\n")]),
        );
        let project = daemon.add(&repo);
        let mut model = Client::connect(&daemon, &project.author, transport);
        let id = model.call("create_job", json!({"requirement": "Count"}))["id"].clone();
        let job = Job { id: text(&id), author: project.author.clone(), reviewer: project.reviewer.clone() };

        assert_eq!(model.call("list_files", json!({"jobId": id}))["items"][1]["path"], "long.md");
        model.refused("read_file", json!({"jobId": id, "path": ".env"}), "not_found");
        assert_eq!(model.call("search_files", json!({"jobId": id, "q": "secret"}))["items"], json!([]));
        let part = model.call("read_file", json!({"jobId": id, "path": "long.md"}));
        assert_eq!(
            (&part["nextStartLine"], &part["totalLines"], &part["sha256"]),
            (&json!(2001), &json!(5000), &json!(sha256(&long)))
        );
        assert_eq!(
            model.call("read_file", json!({"jobId": id, "path": "long.md", "startLine": 7, "endLine": 7}))["content"],
            "line 7\n"
        );
        assert!(model.call("search_files", json!({"jobId": id, "q": "line"}))["nextCursor"].is_string());

        let patch = |operation: Value| json!({"jobId": id, "summary": "Count", "operations": [operation]});
        assert!(
            text(
                &model.refused("read_file", json!({"jobId": id, "file": "a.ts"}), "invalid_request")["detail"]
            )
            .contains("`path`")
        );
        model.refused("get_job", json!({}), "invalid_request");
        let refusal = model.refused("apply_patch", patch(create("Makefile", "")), "policy_violation");
        assert!(text(&refusal["violations"][0]["message"]).contains("request_grant"));
        model.call(
            "request_grant",
            json!({"jobId": id, "reason": "To build", "operations": [create("Makefile", "")]}),
        );
        let good = model.call("apply_patch", patch(edit("a.ts", "one", "two")))["snapshotId"].clone();
        model.call("apply_patch", patch(delete("long.md")));
        assert!(model.call("get_diff", json!({"jobId": id}))["nextStartLine"].is_number());
        let state = model.call("get_job", json!({"jobId": id}));
        assert_eq!(
            (&state["snapshots"][1]["snapshotId"], &state["grants"][0]["status"]),
            (&good, &json!("pending"))
        );
        model.call("rollback", json!({"jobId": id, "snapshotId": good}));

        job.reviewer.post(&job.route("/comments"), json!({"body": "Why?", "path": "a.ts", "line": 1})).ok();
        let comment = model.call("list_comments", json!({"jobId": id}))["items"][0]["id"].clone();
        model.call("reply_to_comment", json!({"commentId": comment, "body": "It is next."}));
        repo.commit(&[("b.ts", "")]);
        for (tool, stage) in [
            ("refresh", "ready_for_code"),
            ("validate", "ready_for_review"),
            ("request_approval", "awaiting_human_approval"),
            ("withdraw", "ready_for_code"),
            ("request_approval", "awaiting_human_approval"),
        ] {
            assert_eq!(model.call(tool, json!({"jobId": id}))["stage"], stage);
        }
        job.approve().ok();
        assert_eq!(repo.read("a.ts"), "two\n");
        assert!(
            job.audit()
                .iter()
                .any(|event| event["action"] == "apply_patch" && event["refusal"] == "policy_violation")
        );
    }
}

#[test]
fn build_waits_and_gives_the_error_with_its_line() {
    let daemon = Daemon::start();
    let project = daemon.template();
    let job = project.job();
    job.patch(json!([create("src/note.ts", "export const note: number = \"text\";\n")])).ok();
    let mut model = Client::connect(&daemon, &project.author, Transport::Http);
    let mut build = || {
        eventually("a verdict", || {
            Some(model.call("build", json!({"jobId": job.id})))
                .filter(|build| build["finishedAt"].is_string())
        })
    };
    let failed = build();
    assert!(
        failed["status"] == "failed" && text(&failed["errorSummary"]).contains("src/note.ts:1"),
        "{failed}"
    );
    job.patch(json!([edit("src/note.ts", "number", "string")])).ok();
    assert_eq!(build()["status"], "succeeded");
    assert!(text(&model.call("get_build", json!({"buildId": failed["id"]}))["logTail"]).contains("TS2322"));
    assert_eq!(
        Reply::to(visitor().get(text(&model.call("get_preview", json!({"jobId": job.id}))["url"]))).status,
        200
    );
}

#[test]
fn a_token_for_one_job_reaches_no_other() {
    let (daemon, repo) = (Daemon::without_worker(), Repo::new(&[("a.ts", "")]));
    let project = daemon.add(&repo);
    let (own, other) = (project.job(), project.job());
    let mut holder = project.author.clone();
    daemon
        .admin
        .post("/tokens", json!({"role": "reviewer", "project": "app", "jobId": own.id}))
        .refused(422, "invalid_request");
    holder.token = text(
        &daemon.admin.post("/tokens", json!({"role": "author", "project": "app", "jobId": own.id})).ok()["token"],
    );
    let mut model = Client::connect(&daemon, &holder, Transport::Http);
    assert_eq!(model.call("get_job", json!({}))["id"], own.id);
    assert_eq!(model.call("list_jobs", json!({}))["items"].as_array().unwrap().len(), 1);
    model.refused("get_job", json!({"jobId": other.id}), "not_found");
    model.refused("create_job", json!({"requirement": "Another"}), "forbidden");
}
