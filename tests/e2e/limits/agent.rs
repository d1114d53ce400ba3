//! The default limit of an agent's turn.

use super::*;

#[test]
fn a_turn_may_repair_its_work_three_times_and_no_more() {
    let (model, repo) = (Provider::default(), Repo::new(&[("a.ts", "")]));
    let daemon = cap(model.configure(Installation::default()));
    let job = daemon.add(&repo).job();
    let turn = |refused_patches: usize, then: &dyn Fn()| {
        let asked = json!({"message": "Count on", "baseSnapshotId": job.head()});
        let route =
            format!("/turns/{}", text(&job.author.post(&job.route("/agent-turns"), asked).ok()["turnId"]));
        (0..refused_patches).for_each(|at| model.asked().patch(json!([create(&format!(".env{at}"), "")])));
        then();
        job.author.get(&format!("{route}/events"));
        job.author.get(&route).ok()
    };
    within(STREAMING, &daemon.process, || {
        assert_eq!(turn(3, &|| model.asked().patch(json!([create("b.ts", "")])))["status"], "succeeded");
        names(&turn(4, &|| ())["assistantMessage"], "limits.repair_rounds");
    });
}
