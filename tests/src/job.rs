//! A project with its people, and a job in it.

use serde_json::{Value, json};

use crate::{Api, Reply, Repo, text, visitor};

pub struct Project {
    pub name: String,
    /// What adding it answered.
    pub json: Value,
    pub author: Api,
    pub reviewer: Api,
}

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub author: Api,
    pub reviewer: Api,
}

impl Project {
    /// As its author.
    pub fn git_url(&self) -> String {
        self.author.git_url(&format!("/projects/{}.git", self.name))
    }

    pub fn target(&self) -> Repo {
        Repo::at(text(&self.json["repo"]))
    }

    #[track_caller]
    pub fn job(&self) -> Job {
        self.job_with(json!({"requirement": "Improve the app"}))
    }

    #[track_caller]
    pub fn job_in(&self, scope: &str) -> Job {
        self.job_with(json!({"requirement": "Improve the app", "scope": scope}))
    }

    #[track_caller]
    pub fn job_with(&self, body: Value) -> Job {
        let job = self.author.post(&format!("/projects/{}/jobs", self.name), body).ok();
        Job { id: text(&job["id"]), author: self.author.clone(), reviewer: self.reviewer.clone() }
    }
}

impl Job {
    pub fn route(&self, below: &str) -> String {
        format!("/jobs/{}{below}", self.id)
    }

    pub fn get(&self) -> Value {
        self.author.get(&self.route("")).ok()
    }

    /// As its author.
    pub fn git_url(&self) -> String {
        self.author.git_url(&self.route(".git"))
    }

    /// Fetches it as its author would, which reads and checks every object. Gives its head.
    #[track_caller]
    pub fn fetch(&self, into: &Repo) -> String {
        into.git(&["-c", "http.proxy=", "-c", "fetch.fsckObjects", "fetch", "-q", &self.git_url()]);
        into.git(&["rev-parse", "FETCH_HEAD"])
    }

    pub fn stage(&self) -> String {
        text(&self.get()["stage"])
    }

    pub fn head(&self) -> String {
        text(&self.get()["snapshotId"])
    }

    /// `operations` is a JSON list; `create`, `update` and their kin make its items.
    pub fn patch(&self, operations: Value) -> Reply {
        self.author.post(&self.route("/patches"), json!({"summary": "A change", "operations": operations}))
    }

    pub fn file(&self, path: &str) -> Reply {
        self.author.get(&self.route(&format!("/files/{path}")))
    }

    /// As the author: `validate`, `request-approval`, `withdraw`, `discard`, `builds` or `preview`.
    pub fn act(&self, action: &str) -> Reply {
        self.author.post(&self.route(&format!("/{action}")), json!({}))
    }

    /// Patches, then requests approval.
    #[track_caller]
    pub fn submit(self, operations: Value) -> Self {
        self.patch(operations).ok();
        self.act("request-approval").ok();
        self
    }

    /// The body that approves the head.
    pub fn approval(&self) -> Value {
        let job = self.get();
        json!({"snapshotId": job["snapshotId"], "confirmation": job["confirmation"]})
    }

    pub fn approve(&self) -> Reply {
        self.approve_with(json!({}))
    }

    /// Approves the head, with these fields added or replaced.
    pub fn approve_with(&self, fields: Value) -> Reply {
        let mut body = self.approval();
        body.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        self.reviewer.post(&self.route("/approve"), body)
    }

    /// Waits for the head's newest build of this kind to end, and gives it.
    #[track_caller]
    pub fn finished(&self, kind: &str) -> Value {
        let builds = self.author.items(&self.route(&format!("/builds?snapshotId={}", self.head())));
        let build = builds.iter().find(|build| build["kind"] == kind).expect("the head has such a build");
        self.author.finished(&text(&build["id"]))
    }

    /// Opens the job's preview by its link, then gets `path` there.
    pub fn preview(&self, path: &str) -> Reply {
        let visitor = visitor();
        let landed = visitor.get(text(&self.act("preview").ok()["url"])).send().unwrap();
        Reply::to(visitor.get(landed.url().join(path).unwrap()))
    }

    /// The text of the preview's page and of each script that it names.
    pub fn previewed_code(&self) -> String {
        let page = self.preview("/").text();
        let scripts =
            page.split('"').filter(|quoted| quoted.ends_with(".js")).map(|path| self.preview(path).text());
        scripts.collect::<String>() + &page
    }

    pub fn audit(&self) -> Vec<Value> {
        self.reviewer.items(&self.route("/audit?limit=1000"))
    }
}

pub fn create(path: &str, content: &str) -> Value {
    json!({"op": "create_file", "path": path, "content": content})
}

pub fn update(path: &str, content: &str) -> Value {
    json!({"op": "update_file", "path": path, "content": content})
}

pub fn edit(path: &str, find: &str, replace: &str) -> Value {
    json!({"op": "update_file", "path": path, "edits": [{"find": find, "replace": replace}]})
}

pub fn delete(path: &str) -> Value {
    json!({"op": "delete_file", "path": path})
}

pub fn rename(path: &str, to: &str) -> Value {
    json!({"op": "rename_file", "path": path, "to": to})
}
