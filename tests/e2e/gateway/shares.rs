//! Share links: a preview for someone with no login.

use std::{io::Read, process::Command};

use anteroom_tests::*;

use super::{Visit, apps::served, publish, site};

fn share(api: &Api, job: &Job, body: Value) -> (Value, Visit) {
    let share = api.post(&job.route("/shares"), body).ok();
    let guest = Visit::by(&share["url"]);
    assert_eq!(guest.get("/first.txt").text(), "1");
    (share["id"].clone(), guest)
}

#[test]
fn a_share_link_opens_until_it_is_revoked_or_its_maker_or_job_ends() {
    let mut daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let job = project.job();
    let first = publish(&job, &[("first.txt", "1")]);
    job.act("shares").refused(403, "forbidden");

    let colleague = daemon.token("reviewer", None);
    let (_, of_colleague) = share(&colleague, &job, json!({}));
    let (pinned_id, pinned) = share(&job.reviewer, &job, json!({"buildId": first}));
    let following = Visit::by(&json!(daemon.run(&["job", "share", &job.id, "--expires-in", "1"]).ok()));
    publish(&job, &[("second.txt", "2")]);
    assert_eq!([&following, &pinned].map(|guest| guest.get("/second.txt").status), [200, 404]);
    let listed = daemon.run(&["job", "shares", &job.id, "--json"]).ok();
    assert!(listed.contains(&text(&pinned_id)) && !listed.contains("pass="), "{listed}");

    daemon.run(&["job", "unshare", &job.id, &text(&pinned_id)]).ok();
    daemon.admin.delete(&format!("/tokens/{}", text(&colleague.get("/caller").ok()["tokenId"]))).ok();
    for guest in [pinned, of_colleague] {
        guest.is_shut_out("/");
        guest.is_shut_out(guest.link.as_str());
    }
    assert_eq!(job.reviewer.items(&job.route("/shares")).len(), 1);
    assert!(
        job.audit().iter().any(|event| event["action"] == "revoke_share" && event["detail"] == pinned_id)
    );

    daemon.restart();
    let mut link = following.link;
    link.set_port(daemon.preview_addr.rsplit(':').next().unwrap().parse().ok()).unwrap();
    let guest = Visit::by(&json!(link.as_str()));
    job.act("discard").ok();
    guest.is_shut_out("/");
    assert!(job.reviewer.items(&job.route("/shares")).is_empty());
}

#[test]
fn a_share_link_expires_with_the_cookie_that_it_gave() {
    let daemon = Daemon::start();
    let (_repo, project) = site(&daemon, json!({}));
    let job = project.job();
    publish(&job, &[("first.txt", "1")]);
    let past = job.reviewer.post(&job.route("/shares"), json!({"expiresAt": "2020-01-01T00:00:00Z"}));
    past.refused(422, "invalid_request");

    let soon = Ran::of(Command::new("date").args(["-u", "-d", "4 seconds", "+%FT%TZ"]), "").ok();
    let (_, guest) = share(&job.reviewer, &job, json!({"expiresAt": soon}));
    eventually("the share to expire", || (guest.get("/").status == 401).then_some(()));
    guest.is_shut_out(guest.link.as_str());
    assert!(job.reviewer.items(&job.route("/shares")).is_empty());
}

#[test]
fn an_answer_under_way_ends_with_its_share_whatever_length_it_has() {
    let daemon = Daemon::start();
    let (_repo, job) = served(&daemon);
    let share = job.reviewer.post(&job.route("/shares"), json!({})).ok();
    let guest = Visit::by(&share["url"]);
    let answers = ["/events", "/download"].map(|path| guest.raw(path, "Connection: close\r\n"));
    job.reviewer.delete(&job.route(&format!("/shares/{}", text(&share["id"])))).ok();
    for (status, mut answer) in answers {
        assert_eq!(status, 200);
        answer.read_to_end(&mut Vec::new()).unwrap();
    }
}
