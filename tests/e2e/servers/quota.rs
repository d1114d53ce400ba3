//! An owner's quota of live servers.

use super::*;

#[test]
fn an_owners_new_server_takes_the_place_of_their_own_and_of_nobody_elses() {
    let (daemon, repo) = (Daemon::start(), node_repo(&[]));
    let [staff, other] = [(); 2].map(|()| node_project(&daemon, &repo, json!({})));
    daemon.admin.finished(&text(&staff.json["baseBuildId"]));
    let project = daemon.owned(&staff, "user-1");
    let limit =
        |servers: u32| daemon.admin.put("/owners/user-1/quotas", json!({"liveServers": servers})).ok();
    let live = || project.author.get("/projects/app/usage").ok()["liveServers"]["used"].take();
    limit(1);

    let neighbour = Version::live(&other.job(), 1);
    let [first, second] = [2, 3].map(|number| Version::live(&project.job(), number));
    first.stops();
    logged(&first.job, "quota of live servers");
    assert!(neighbour.is_running() && second.is_running() && live() == 1);
    assert_eq!(first.open().get("/").text(), first.name);
    second.stops();

    limit(0);
    first.stops();
    shown(&first.open(), "/", "raise the quota");
    assert!(neighbour.is_running() && live() == 0);
}
