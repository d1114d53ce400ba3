//! The limits that are times. Each is set to a few seconds; with `REAL_TIMES=1` each keeps its default, which
//! takes an hour.

use std::{
    env,
    thread::sleep,
    time::{Duration, Instant},
};

use super::{site::*, *};

const SHORT: u64 = 3;
/// How far past its value a link or a cookie is tried.
const JUST: Duration = Duration::from_millis(100);

fn timed(serve: &[&str], key: &str, default_seconds: u64) -> (Site, Duration) {
    match env::var_os("REAL_TIMES") {
        Some(_) => (Site::new(serve), Duration::from_secs(default_seconds)),
        None => (Site::limited(serve, json!({key: SHORT})), Duration::from_secs(SHORT)),
    }
}

/// Makes a pass, which must open until `limit` and not after. On a busy machine the first try may itself be late.
#[track_caller]
fn opens_for<T>(limit: Duration, make: impl FnOnce() -> T, opens: impl Fn(&T) -> bool) {
    let (before, pass, after) = (Instant::now(), make(), Instant::now());
    sleep(limit - Duration::from_secs(2));
    assert!(opens(&pass) || before.elapsed() >= limit, "it ended early");
    sleep((limit + JUST).saturating_sub(after.elapsed()));
    assert!(!opens(&pass), "it outlived its limit");
}

/// Something that began after `before` must end by itself, and not ahead of `limit`.
#[track_caller]
fn ends_after(limit: Duration, before: Instant, has_ended: impl Fn() -> bool) {
    sleep((limit - Duration::from_secs(2)).saturating_sub(before.elapsed()));
    eventually("the limit to end it", || has_ended().then_some(()));
    assert!(before.elapsed() >= limit, "it ended early");
}

#[test]
fn a_preview_link_opens_for_five_minutes() {
    let (site, limit) = timed(&[], "preview_link_seconds", 5 * 60);
    let (job, _) = site.build(&sparse(1), "succeeded");
    site.streams(|| opens_for(limit, || link(&job), |link| trade(link).status != 401));
}

#[test]
fn its_cookie_opens_for_an_hour() {
    let (site, limit) = timed(&[], "preview_cookie_seconds", 60 * 60);
    let (job, _) = site.build(&sparse(1), "succeeded");
    let opens = |[host, cookie]: &[String; 2]| {
        let request = http().build().unwrap().get(format!("http://{}/large", &host["Host: ".len()..]));
        Reply::to(request.header("Cookie", &cookie["Cookie: ".len()..])).status == 200
    };
    site.streams(|| opens_for(limit, || visit(&job), opens));
}

#[test]
fn a_server_may_idle_for_half_an_hour() {
    let (site, limit) = timed(&["node", "server.js"], "idle_server_seconds", 30 * 60);
    let (job, _) = site.build(&sparse(1), "succeeded");
    let (tab, before) = (job.open(json!({})), Instant::now());
    assert_eq!(tab.get("/").status, 200);
    site.streams(|| ends_after(limit, before, || site.daemon.metric("anteroom_servers") == 0.0));
}

#[test]
fn a_build_may_run_for_ten_minutes() {
    let (site, limit) = timed(&[], "build_seconds", 10 * 60);
    let (job, before) = (site.project.job(), Instant::now());
    let patched = job.patch(json!([update("make.js", "setInterval(() => {}, 1000)")])).ok();
    let build = || job.author.get(&format!("/builds/{}", text(&patched["buildId"]))).ok();
    site.streams(|| ends_after(limit, before, || build()["status"] == "failed"));
    names(&build()["errorSummary"], &format!("`limits.build_seconds` ({})", limit.as_secs()));
}
