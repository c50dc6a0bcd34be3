use serde_json::Value;

use super::*;
use crate::api::Operation;
use crate::config::Config;
use crate::store::{Change, decode};

struct Bench {
    manager: Store,
    worker: Store,
    setups: TeamSetups,
    namespace: &'static str,
    cluster_queue: &'static str,
    now: Time,
}

fn add(store: &mut Store, resource: Resource, mut object: Value) {
    object.put("/metadata/resourceVersion", "1");
    store.table(resource).observe(Change::Updated(decode(resource, &mut object).unwrap().object));
}

impl Bench {
    fn new() -> Self {
        let (mut manager, mut worker) = (Store::default(), Store::default());
        let labels = json!({"pod-security.kubernetes.io/enforce": "baseline", "istio-injection": "enabled"});
        add(&mut manager, Resource::NAMESPACE, json!({"metadata": {"name": "team", "labels": labels}}));
        add(&mut manager, Resource::NAMESPACE, json!({"metadata": {"name": "kube-system", "uid": "m"}}));
        add(&mut worker, Resource::CLUSTER_QUEUE, json!({"metadata": {"name": "pool"}}));
        let (setups, now) = (TeamSetups::default(), Time::default());
        Self { manager, worker, setups, namespace: "team", cluster_queue: "pool", now }
    }

    fn decide(&mut self) -> (Result<bool, TeamObstacle>, Vec<Request>) {
        let (config, mut plan) = (Config::default(), Plan::default());
        let team = Team {
            manager: Context { store: &self.manager, config: &config, kinds: &[], now: self.now },
            worker: &"a".into(),
            on_worker: &self.worker,
            local_queue: Key::new(self.namespace, "queue"),
            cluster_queue: self.cluster_queue,
        };
        (self.setups.prepare(&team, &mut plan), plan.requests)
    }

    /// Answers the one creation that is due, and returns its body.
    fn answer(&mut self, resource: Resource, outcome: Outcome<()>) -> Value {
        let (verdict, requests) = self.decide();
        let [Request { target, operation: Operation::Create(body), .. }] = &requests[..] else {
            panic!("{verdict:?} with {requests:?}");
        };
        assert_eq!((verdict, target.resource, is_team_object(target)), (Ok(false), resource, true));
        self.setups.observe(target, &outcome, self.now);
        body.clone()
    }
}

#[test]
fn the_namespace_gets_only_pod_security_labels_and_comes_before_the_queue() {
    let mut bench = Bench::new();
    let marks = json!({"app.kubernetes.io/managed-by": "mkhub-hub", "mkhub.dev/manager": "m"});
    let mut labels = marks.clone();
    labels["pod-security.kubernetes.io/enforce"] = "baseline".into();
    let namespace = bench.answer(Resource::NAMESPACE, Outcome::Stored(()));
    assert_eq!(namespace["metadata"], json!({"name": "team", "labels": labels}));
    let queue = bench.answer(Resource::LOCAL_QUEUE, Outcome::Stored(()));
    assert_eq!(queue["metadata"], json!({"namespace": "team", "name": "queue", "labels": marks}));
    assert_eq!(queue["spec"], json!({"clusterQueue": "pool"}));
    assert_eq!(bench.decide(), (Ok(true), vec![]));
}

#[test]
fn a_queue_that_never_shows_is_made_again_only_after_a_pause() {
    let mut bench = Bench::new();
    for _ in 0..2 {
        bench.answer(Resource::NAMESPACE, Outcome::Conflict);
        bench.answer(Resource::LOCAL_QUEUE, Outcome::Failed("timeout".into()));
        bench.answer(Resource::LOCAL_QUEUE, Outcome::Conflict);
        bench.now = bench.now + TRUST / 2;
        assert_eq!(bench.decide(), (Ok(true), vec![]));
        bench.now = bench.now + TRUST / 2;
    }
}

#[test]
fn a_refused_namespace_counts_only_if_the_queue_is_refused_too() {
    let mut bench = Bench::new();
    bench.answer(Resource::NAMESPACE, Outcome::Refused("forbidden".into()));
    bench.answer(Resource::LOCAL_QUEUE, Outcome::Refused("not found".into()));
    let refused = TeamObstacle::Refused { queue: "not found".into(), namespace: Some("forbidden".into()) };
    assert_eq!(bench.decide(), (Err(refused), vec![]));
    bench.answer(Resource::NAMESPACE, Outcome::Refused("forbidden".into()));
    bench.answer(Resource::LOCAL_QUEUE, Outcome::Stored(()));
    assert_eq!(bench.decide(), (Ok(true), vec![]));
}

#[test]
fn what_cannot_work_costs_no_request() {
    for (namespace, cluster_queue, why) in [
        ("kube-system", "pool", TeamObstacle::ReservedNamespace),
        ("unseen", "pool", TeamObstacle::UnknownNamespace),
        ("team", "", TeamObstacle::InvalidName(String::new())),
        ("team", "Pool/1", TeamObstacle::InvalidName("Pool/1".into())),
        ("team", "other", TeamObstacle::NoSuchQueue("other".into())),
    ] {
        assert_eq!(Bench { namespace, cluster_queue, ..Bench::new() }.decide(), (Err(why), vec![]));
    }
    let mut bench = Bench::new();
    bench.worker.table(Resource::CLUSTER_QUEUE).observe(Change::Unserved("forbidden".into()));
    assert_eq!(bench.decide(), (Err(TeamObstacle::UnreadableQueues("forbidden".into())), vec![]));
}

#[test]
fn a_queue_that_is_there_or_may_be_is_used_whatever_the_annotation_says() {
    let mut bench = Bench { cluster_queue: "other", ..Bench::new() };
    add(
        &mut bench.worker,
        Resource::LOCAL_QUEUE,
        json!({"metadata": {"namespace": "team", "name": "queue"}}),
    );
    assert_eq!(bench.decide(), (Ok(true), vec![]));
    let mut bench = Bench::new();
    bench.worker.table(Resource::LOCAL_QUEUE).observe(Change::Unserved("forbidden".into()));
    assert_eq!(bench.decide(), (Ok(true), vec![]));
}
