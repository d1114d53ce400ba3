//! The .NET row: from sending a patch to a module's Razor page, to having that page from the gateway.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::Stdio,
    thread::sleep,
    time::{Duration, Instant},
};

use anteroom_tests::*;
use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

use crate::{Rounds, time};

const PAUSE: Duration = Duration::from_secs(30);
const PAGE: &str = "src/Site.Notes/Pages/Notes.cshtml";
const ROUNDS: usize = 3;

/// It needs a daemon of its own, which has the SDK and the feed. The peer runs first, and has the machine to itself.
pub fn edit_page(_: &Daemon) -> Rounds {
    let dotnet = Dotnet::default().with_package();
    let (site, twin) = (dotnet.site(), dotnet.site());
    let page = site.read(PAGE);
    let marked = |round| format!("{page}<p>timed edit {round}.</p>\n");
    let theirs: Vec<_> = (0..ROUNDS).map(|round| by_hand(&dotnet, &twin, &marked(round))).collect();

    let daemon = dotnet.equip(Installation::default()).start(&["up"]);
    let project = daemon.add_site(&site);
    daemon.admin.finished(&text(&project.json["baseBuildId"]));
    let job = project.job_with(json!({"requirement": "Edit the notes", "module": "Site.Notes"}));
    job.author.finished(&text(&job.act("builds").ok()["id"]));
    let tab = job.open(json!({}));
    let edit = |round| {
        sleep(PAUSE);
        time(|| {
            let patched = job.patch(json!([update(PAGE, &marked(round))])).ok();
            job.author.events(&text(&patched["buildId"]), None);
            assert!(tab.get("/Notes").text().contains(&format!("timed edit {round}.")));
        })
    };
    Rounds((0..ROUNDS).map(edit).zip(theirs).collect())
}

/// With no `bin`, no `obj` and no compiler running. The projects share the compiler that the first one starts, and
/// the packages stay in NuGet's cache.
fn by_hand(dotnet: &Dotnet, twin: &Repo, page: &str) -> Duration {
    twin.git(&["clean", "-qfdx"]);
    let (output, start) = (twin.path.join("published"), Instant::now());
    fs::write(twin.path.join(PAGE), page).unwrap();
    let mut publish = dotnet.command(&["publish", "src/Site.Web", "--output", "published"]);
    publish.env("SharedCompilationId", sha256(format!("{}{page}", output.display())));
    let mut publish = publish.current_dir(&twin.path).stdout(Stdio::null()).process_group(0).spawn().unwrap();
    let published = publish.wait().unwrap();

    let mut host = dotnet.command(&["Site.Web.dll", "--urls", "http://127.0.0.1:0"]);
    let mut host =
        published.success().then(|| Process::start(host.current_dir(output).stdout(Stdio::piped())));
    let served = host.as_mut().and_then(|host| {
        let mut lines = BufReader::new(host.0.stdout.as_mut()?).lines().map_while(Result::ok);
        let url = lines.find_map(|line| Some(line.split_once("listening on: ")?.1.to_owned()))?;
        Some(Reply::to(visitor().get(format!("{url}/Notes"))).text())
    });
    let took = start.elapsed();
    // The compiler has stayed behind in the group.
    let _ = killpg(Pid::from_raw(publish.id().cast_signed()), Signal::SIGKILL);
    assert!(
        served.is_some_and(|page| page.contains("timed edit")),
        "publishing by hand ended with {published}"
    );
    took
}
