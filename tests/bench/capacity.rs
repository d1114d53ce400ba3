//! One daemon's capacity: how much of each kind of work it does for authors who never pause, on either storage.

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use anteroom_tests::*;

use crate::{milliseconds, time};

const PROJECTS: usize = 8;
const AUTHORS: usize = 64;
const FILES_EACH: usize = 15;
/// Each row's length.
const SPELL: Duration = Duration::from_secs(10);
/// They are opened first, so that every row runs on a daemon that is in use.
const OPEN_JOBS_EACH: usize = 160;

struct Author {
    project: Project,
    /// A folder of its own, so that authors' landings do not conflict.
    scope: String,
    job: Job,
    /// A job in a project whose snapshots are built.
    built: Job,
}

type Work = fn(&Author, usize);

const ROWS: &[(&str, Work)] = &[
    ("read a job and one of its files", |author, _| {
        author.job.get();
        author.job.file(&author.file(0)).ok();
    }),
    ("list jobs", |author, _| drop(author.project.reviewer.items("/jobs"))),
    ("one-file patch", |author, round| drop(author.job.patch(author.change(round)).ok())),
    ("whole job: create, patch, submit, land", |author, round| {
        author.project.job_in(&author.scope).submit(author.change(round)).approve().ok();
    }),
    ("patch to finished build of a static site", |author, round| {
        let patched =
            author.built.patch(json!([update("index.html", &format!("{} {round}", author.scope))])).ok();
        assert_eq!(author.built.author.finished(&text(&patched["buildId"]))["status"], "succeeded");
    }),
];

pub fn report() {
    POSTGRES.set("fsync = on");
    let columns = [Installation::default().embedded(), Installation::default().on_engines()].map(measure);
    println!(
        "| work, {AUTHORS} authors at once | SQLite: a second | median | p95 | PostgreSQL and S3: a second | median | p95 |"
    );
    println!("| --- | ---: | ---: | ---: | ---: | ---: | ---: |");
    let names = ["create a job"].into_iter().chain(ROWS.iter().map(|(name, _)| *name));
    for (row, name) in names.chain(["the daemon's peak memory"]).enumerate() {
        println!("| {name} | {} | {} |", columns[0][row], columns[1][row]);
    }
}

fn measure(installation: Installation) -> Vec<String> {
    let daemon = installation.settings("address_requests_per_minute = 100000000").start(&["up"]);
    let scopes: Vec<_> = (0..AUTHORS).map(|author| format!("module-{author}")).collect();
    let paths: Vec<_> =
        scopes.iter().flat_map(|scope| (0..FILES_EACH).map(move |n| file(scope, n))).collect();
    let files: Vec<_> = paths.iter().map(|path| (path.as_str(), path.as_str())).collect();
    let (repos, site) = ([(); PROJECTS].map(|()| Repo::new(&files)), Repo::new(&[("index.html", "")]));
    let projects = repos.each_ref().map(|repo| daemon.add(repo).json);
    let site = daemon.add_with(json!({"repo": site.path, "config": {"recipe": "static"}})).json;
    let author = |(scope, project): (String, &Value)| {
        let project = daemon.staff(project.clone());
        Author { job: project.job_in(&scope), built: daemon.staff(site.clone()).job(), project, scope }
    };
    let authors: Vec<_> = scopes.into_iter().zip(projects.iter().cycle()).map(author).collect();

    let mut cells =
        vec![load(&authors, |author, _| drop(author.project.job()), |round, _| round < OPEN_JOBS_EACH)];
    cells.extend(ROWS.iter().map(|(_, work)| load(&authors, *work, |_, elapsed| elapsed < SPELL)));
    let status = fs::read_to_string(format!("/proc/{}/status", daemon.process.0.id())).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse::<u64>().ok());
    cells.push(format!("{} MiB | |", peak.unwrap() / 1024));
    cells
}

/// Every author repeats `work` while `goes_on`. Any refusal ends the run, so the figures count successes alone.
fn load(authors: &[Author], work: Work, goes_on: fn(usize, Duration) -> bool) -> String {
    let start = Instant::now();
    let times: Vec<_> = thread::scope(|scope| {
        let repeat = |author| {
            let rounds = (0..).take_while(move |round| goes_on(*round, start.elapsed()));
            scope.spawn(move || Vec::from_iter(rounds.map(|round| time(|| work(author, round)))))
        };
        Vec::from_iter(authors.iter().map(repeat))
            .into_iter()
            .flat_map(|thread| thread.join().unwrap())
            .collect()
    });
    let rate = times.len() as f64 / start.elapsed().as_secs_f64();
    let [median, p95] = milliseconds(times);
    format!("{rate:.0} | {median:.0} ms | {p95:.0} ms")
}

impl Author {
    fn file(&self, number: usize) -> String {
        file(&self.scope, number % FILES_EACH)
    }

    fn change(&self, round: usize) -> Value {
        json!([update(&self.file(round), &format!("export const round = {round};\n").repeat(40))])
    }
}

fn file(scope: &str, number: usize) -> String {
    format!("{scope}/file-{number}.ts")
}
