//! Rows that are about builds: from sending a patch to having the new script from the gateway.

use std::{process::Command, thread::sleep, time::Duration};

use anteroom_tests::*;
use reqwest::{Url, blocking::Client};

use crate::{Rounds, podman::Podman, time};

const PAUSE: Duration = Duration::from_secs(2);

pub fn template(daemon: &Daemon) -> Rounds {
    measure(daemon, 0, Pace::Apart, bare)
}

pub fn beside_podman(daemon: &Daemon) -> Rounds {
    in_podman(daemon, "/app/.npm")
}

/// npm's cache outlasts the container, so nothing is downloaded twice.
pub fn beside_podman_with_cache(daemon: &Daemon) -> Rounds {
    in_podman(daemon, "/cache")
}

fn in_podman(daemon: &Daemon, npm_cache: &str) -> Rounds {
    let (podman, cache) = (Podman::new(), scratch());
    let npm_cache = format!("--env=npm_config_cache={npm_cache}");
    let script =
        "cp -r /source/src /source/*.* . && npm ci --prefer-offline --no-audit && npm exec vite build";
    measure(daemon, 0, Pace::Apart, |twin| {
        let source = format!("--volume={}:/source:ro", twin.path.display());
        let cache = format!("--volume={}:/cache", cache.path().display());
        let npm = ["--env=npm_config_*", &npm_cache, "--env=NODE_EXTRA_CA_CERTS"];
        podman.run(&[&["--network=host", "--workdir=/app", &source, &cache][..], &npm].concat(), script)
    })
}

pub fn many_components(daemon: &Daemon) -> Rounds {
    measure(daemon, 500, Pace::Apart, bare)
}

pub fn back_to_back(daemon: &Daemon) -> Rounds {
    measure(daemon, 0, Pace::BackToBack, bare)
}

enum Pace {
    /// One edit is timed, and meets what the one before it left running.
    Apart,
    /// A whole run is timed, as its first edit alone would find a warm sandbox.
    BackToBack,
}

/// The peer has the machine to itself.
fn measure(daemon: &Daemon, components: usize, pace: Pace, peer: impl Fn(&Repo)) -> Rounds {
    let project = daemon.template();
    let target = project.target();
    add_components(&target, components);
    let twin = Repo::init(&[]);
    twin.git(&["pull", "-q", target.path.to_str().unwrap(), "main"]);
    Ran::of(Command::new("npm").arg("ci").current_dir(&twin.path), "").ok();

    let editor = Editor::new(project.job());
    let (rounds, edits) = match pace {
        Pace::Apart => (12, 1),
        Pace::BackToBack => (4, 8),
    };
    Rounds::of(rounds, |round| {
        editor.edit(&format!("edit before {round}."));
        sleep(PAUSE);
        let marks: Vec<_> = (0..edits).map(|edit| format!("timed edit {round}.{edit}.")).collect();
        let ours = time(|| marks.iter().for_each(|mark| editor.edit(mark)));
        editor.job.finished("check");
        sleep(PAUSE);
        let by_hand = |mark: &String| {
            twin.write("src/mark.ts", marked(mark));
            peer(&twin);
        };
        (ours, time(|| marks.iter().for_each(by_hand)))
    })
}

fn bare(twin: &Repo) {
    let vite = twin.path.join("node_modules/.bin/vite");
    Ran::of(Command::new(vite).arg("build").current_dir(&twin.path), "").ok();
}

/// An author with the job's preview open in a browser.
struct Editor {
    job: Job,
    browser: Client,
    origin: Url,
}

impl Editor {
    fn new(job: Job) -> Self {
        job.author.finished(&text(&job.act("builds").ok()["id"]));
        let browser = visitor();
        let origin = browser.get(text(&job.act("preview").ok()["url"])).send().unwrap().url().clone();
        Self { job, browser, origin }
    }

    fn edit(&self, mark: &str) {
        let patched = self.job.patch(json!([update("src/mark.ts", &marked(mark))])).ok();
        self.job.author.events(&text(&patched["buildId"]), None);
        let get = |path: &str| Reply::to(self.browser.get(self.origin.join(path).unwrap())).text();
        let page = get("/");
        let script = page.split('"').find(|quoted| quoted.ends_with(".js")).expect("the page has a script");
        assert!(get(script).contains(mark), "the preview does not show {mark}");
    }
}

fn marked(mark: &str) -> String {
    format!("console.log(\"{mark}\");\nexport {{}};\n")
}

fn add_components(target: &Repo, count: usize) {
    let mut index = String::new();
    for number in 0..count {
        let component = format!(
            "import {{ useState }} from \"react\";\n\nexport function Card{number}() {{\n  \
             const [count, setCount] = useState({number});\n  \
             return <button onClick={{() => setCount(count + 1)}}>Card {number}: {{count}}</button>;\n}}\n"
        );
        target.write(&format!("src/cards/Card{number}.tsx"), component);
        index += &format!("import {{ Card{number} }} from \"./Card{number}\";\nconsole.log(Card{number});\n");
    }
    target.write("src/cards/index.ts", index + "export {};\n");
    target.write("src/mark.ts", marked("first"));
    target.write(
        "src/main.tsx",
        format!("import \"./cards\";\nimport \"./mark\";\n{}", target.read("src/main.tsx")),
    );
    target.git(&["add", "."]);
    target.git(&["commit", "-q", "-m", "Add components"]);
}
