//! A Node project on a daemon under the memory cap, with a worker beside it.

use super::*;

/// Echoes a POST's length, and answers a GET with the file that the build left.
const SERVER: &str = "const fs = require('fs');
    require('http').createServer(async (request, answer) => {
        if (request.method == 'GET') return fs.createReadStream('out/large').pipe(answer);
        let bytes = 0;
        for await (const chunk of request) bytes += chunk.length;
        answer.end(String(bytes));
    }).listen(process.env.PORT);";

pub struct Site {
    pub project: Project,
    worker: Process,
    pub daemon: Daemon,
    _repo: Repo,
}

impl Site {
    pub fn new(serve: &[&str]) -> Self {
        Self::limited(serve, json!({}))
    }

    pub fn limited(serve: &[&str], limits: Value) -> Self {
        let daemon = capped();
        let _repo = Repo::new(&[("make.js", "require('fs').mkdirSync('out')"), ("server.js", SERVER)]);
        let recipe =
            json!({"toolchain": "node", "build": ["node", "make.js"], "output": "out", "serve": serve});
        let project =
            daemon.add_with(json!({"repo": _repo.path, "config": {"recipe": recipe, "limits": limits}}));
        let worker = Process::start(&mut daemon.worker());
        daemon.admin.finished(&text(&project.json["baseBuildId"]));
        Self { project, worker, daemon, _repo }
    }

    /// A new job whose build runs `code`, and that build once it has ended.
    #[track_caller]
    pub fn build(&self, code: &str, status: &str) -> (Job, Value) {
        let job = self.project.job();
        job.patch(json!([update(
            "make.js",
            &format!("const fs = require('fs'); fs.mkdirSync('out'); {code}")
        )]))
        .ok();
        let build = job.finished("preview");
        assert_eq!(build["status"], status, "{build}");
        (job, build)
    }

    #[track_caller]
    pub fn streams<T>(&self, work: impl FnOnce() -> T) -> T {
        within(STREAMING, &self.daemon.process, || within(STREAMING, &self.worker, work))
    }
}

/// Code for a build, which leaves one file of this size.
pub fn sparse(bytes: usize) -> String {
    format!("fs.writeFileSync('out/large', ''); fs.truncateSync('out/large', {bytes});")
}
