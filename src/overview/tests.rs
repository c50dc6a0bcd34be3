//! What is made of the workers' stored capacity: the backlog, a drain's outlook and the balance of quota.

use serde_json::{Value, json};

use super::{FleetStatus, ROUTING_KINDS, Relocation, imbalances};
use crate::api::patch::to_json;
use crate::api::{Resource, keys};
use crate::jobs::KINDS;
use crate::store::{Change, Store, decode};

pub(super) struct Manager(pub Store);

impl Manager {
    /// Its queue `main` leads to the workers `a`, `b` and `c`, and has so many CPUs in each flavor.
    pub fn new(flavors: &[(&str, u32)]) -> Self {
        let mut manager = Self(Store::default());
        for kind in ROUTING_KINDS {
            manager.0.table(kind).observe(Change::Listed { objects: Vec::new(), version: String::new() });
        }
        let parameters = json!({"apiGroup": "kueue.x-k8s.io", "kind": "MultiKueueConfig", "name": "all"});
        let check = json!({"spec": {"controllerName": keys::MULTIKUEUE, "parameters": parameters}});
        manager.put(Resource::CHECK, "check", check);
        manager.put(Resource::WORKER_LIST, "all", json!({"spec": {"clusters": ["a", "b", "c"]}}));
        manager.queue("main", flavors, Value::Null);
        for (name, _) in flavors {
            manager.put(Resource::FLAVOR, name, json!({"spec": {"nodeLabels": {"gpu": name}}}));
        }
        manager
    }

    pub fn put(&mut self, resource: Resource, name: &str, mut object: Value) {
        object["metadata"]["name"] = name.into();
        let decoded = decode(resource, &mut object).unwrap();
        assert_eq!(decoded.error, None);
        let key = decoded.object.meta().key();
        self.0.table(resource).derive(&key, Some(decoded.object));
    }

    fn queue(&mut self, name: &str, flavors: &[(&str, u32)], cohort: Value) {
        let quota = |(name, cpus): &(_, _)| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpus}]});
        let group =
            json!({"coveredResources": ["cpu"], "flavors": Vec::from_iter(flavors.iter().map(quota))});
        let checks = json!({"admissionChecks": [{"name": "check"}]});
        let spec =
            json!({"resourceGroups": [group], "cohortName": cohort, "admissionChecksStrategy": checks});
        self.put(Resource::CLUSTER_QUEUE, name, json!({"spec": spec}));
        let local = json!({"metadata": {"namespace": "team"}, "spec": {"clusterQueue": name}});
        self.put(Resource::LOCAL_QUEUE, name, local);
    }

    fn worker(&mut self, name: &str, capacity: Value, annotations: Value) {
        let conditions = json!([
            {"type": "Active", "status": "True"},
            {"type": keys::WORKER_CAPACITY, "status": "True", "message": capacity.to_string()},
        ]);
        let cluster = json!({"metadata": {"annotations": annotations}, "status": {"conditions": conditions}});
        self.put(Resource::WORKER, name, cluster);
    }

    /// A Job that runs on `host`, or else waits. `pod_set` is merged into its one pod set.
    fn job(&mut self, name: &str, cpus: u32, host: Option<&str>, selector: &str, pod_set: Value) {
        let container = json!({"name": "main", "resources": {"requests": {"cpu": cpus}}});
        let mut main = json!({"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}});
        json_patch::merge(&mut main, &pod_set);
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "controller": true});
        let placed = host.map(|host| {
            json!({"type": keys::PLACED, "status": "True", "reason": "Assigned", "message": format!("Attempt 0 on {host:?}")})
        });
        let workload = json!({
            "metadata": {"namespace": "team", "ownerReferences": [owner]},
            "spec": {"queueName": "main", "podSets": [main]},
            "status": {"conditions": Vec::from_iter(placed)},
        });
        self.put(Resource::WORKLOAD, name, workload);
        let kind = KINDS.iter().find(|kind| kind.resource().is_named_by("batch/v1", "Job")).unwrap();
        let metadata = json!({"namespace": "team", "annotations": {keys::CLUSTER_SELECTOR: selector}});
        self.put(
            kind.resource(),
            name,
            json!({"metadata": metadata, "spec": {"template": main["template"]}}),
        );
    }

    fn imbalances(&self) -> Vec<String> {
        imbalances(&self.0).iter().map(ToString::to_string).collect()
    }
}

/// One queue, which `team/main` leads to, with flavors that have a name, a node label and so many CPUs.
fn capacity(flavors: &[(&str, &str, u32)]) -> Value {
    let mut capacity = json!({"queues": {"q": {"localQueues": ["team/main"]}}});
    for (name, label, cpus) in flavors {
        capacity["flavors"][name] = json!({"nominal": {"cpu": cpus}, "spec": {"nodeLabels": {"gpu": label}}});
        capacity["queues"]["q"]["nominal"][name] = json!({"cpu": cpus});
    }
    capacity
}

fn changed(mut value: Value, changes: Value) -> Value {
    json_patch::merge(&mut value, &changes);
    value
}

#[test]
fn a_waiting_job_counts_for_each_worker_and_flavor_that_it_could_use() {
    let mut manager = Manager::new(&[("h100", 8), ("a100", 8)]);
    manager.worker("a", capacity(&[("h100", "h100", 8), ("pool", "a100", 4), ("t4", "t4", 8)]), json!({}));
    manager.worker("b", capacity(&[("h100", "h100", 8)]), json!({keys::CORDON: ""}));
    manager.worker("c", Value::Null, json!({}));
    manager.job("small", 1, None, "", json!({}));
    manager.job("large", 6, None, "", json!({}));
    manager.job("picky", 2, None, "", json!({"template": {"spec": {"nodeSelector": {"gpu": "a100"}}}}));
    manager.job("pinned", 4, None, "kubernetes.io/metadata.name=c", json!({}));
    manager.job("placed", 1, Some("a"), "", json!({}));
    let status = to_json(&FleetStatus::of(&manager.0));
    for (pointer, jobs, cpus) in [
        ("/0", 3, json!("9")),
        ("/0/flavors/h100", 2, json!("7")),
        ("/0/flavors/pool", 2, json!("3")),
        ("/0/flavors/t4", 0, Value::Null),
        ("/1/flavors/h100", 0, Value::Null),
        ("/2", 4, json!("13")),
    ] {
        let waiting = &status["clusters"].pointer(pointer).unwrap()["waiting"];
        assert_eq!((&waiting["jobs"], &waiting["requests"]["cpu"]), (&json!(jobs), &cpus), "{pointer}");
    }

    manager.0.table(Resource::CHECK).observe(Change::Unserved("forbidden".into()));
    assert_eq!(to_json(&FleetStatus::of(&manager.0))["clusters"][0]["waiting"], Value::Null);
}

#[test]
fn a_worker_that_has_only_the_earlier_mark_shows_its_sums() {
    let mut manager = Manager::new(&[("h100", 8)]);
    let conditions = json!([{"type": "mkhub.dev/Quota", "status": "True", "message": "cpu=3/8"}]);
    manager.put(Resource::WORKER, "a", json!({"status": {"conditions": conditions}}));
    let shown = &to_json(&FleetStatus::of(&manager.0))["clusters"][0];
    assert_eq!((&shown["quota"]["cpu"]["free"], &shown["flavors"]), (&json!("5"), &json!({})));
    assert_eq!(manager.imbalances(), [""; 0]);
}

#[test]
fn a_job_has_nowhere_to_go_only_for_a_stored_reason() {
    let outlook = |theirs: Value, selector, pod_set, drained: &[&str]| {
        let mut manager = Manager::new(&[("h100", 8)]);
        manager.worker("a", capacity(&[("h100", "h100", 8)]), json!({}));
        manager.worker("b", theirs, json!({}));
        manager.job("train", 2, Some("a"), selector, changed(json!({"count": 2}), pod_set));
        let drained = Vec::from_iter(drained.iter().map(|name| name.to_string()));
        Relocation::of_all(&manager.0, &drained).unwrap().into_values().next().unwrap().to_string()
    };
    let with = |cpus, changes| changed(capacity(&[("h100", "h100", cpus)]), changes);
    let (can, too_small) = ("it can go to b", "b has too little cpu for it, even when idle");
    let borrower = json!({"queues": {"q": {"inCohort": true}}});
    let taint = json!({"key": "spot", "effect": "NoSchedule"});
    for (theirs, expected) in [
        (with(4, json!({})), can),
        (Value::Null, can),
        (with(3, json!({})), too_small),
        (with(3, json!({"flavors": {"h100": {"nominal": {"cpu": 9}}}})), too_small),
        (with(3, borrower.clone()), too_small),
        (changed(with(3, borrower.clone()), json!({"flavors": {"h100": {"nominal": {"cpu": 9}}}})), can),
        (changed(with(3, borrower), json!({"hasHiddenQuota": true})), can),
        (with(3, json!({"queues": null})), too_small),
        (with(4, json!({"unserved": ["Job.batch"]})), "b does not serve the kind Job.batch"),
        (with(4, json!({"queues": {"q": {"localQueues": []}}})), "team/main that leads to a ClusterQueue"),
        (with(4, json!({"flavors": {"h100": {"spec": {"nodeTaints": [taint]}}}})), "that the job can use"),
        (capacity(&[("t4", "t4", 4)]), "b has no flavor of cpu that the job can use"),
        (changed(capacity(&[("t4", "t4", 4)]), json!({"flavors": {"t4": {"spec": null}}})), can),
    ] {
        let said = outlook(theirs.clone(), "", json!({}), &["a"]);
        assert!(said.ends_with(expected), "{theirs}: {said}");
    }
    assert_eq!(outlook(with(3, json!({})), "", json!({"minCount": 1}), &["a"]), can);
    assert!(outlook(Value::Null, "region=eu", json!({}), &["a"]).ends_with("cluster-selector of the job"));
    assert!(outlook(Value::Null, "", json!({}), &["a", "b"]).ends_with("leads to no other worker"));
}

#[test]
fn a_flavor_is_unserved_only_if_every_worker_is_known() {
    let mut manager = Manager::new(&[("h100", 8), ("a100", 8)]);
    manager.worker("a", capacity(&[("pool", "a100", 8)]), json!({}));
    let unserved = ["no worker can serve flavor h100 of ClusterQueue main"];
    assert_eq!(manager.imbalances(), unserved);
    manager.worker("b", Value::Null, json!({}));
    assert_eq!(manager.imbalances(), [""; 0]);
    manager.worker("b", Value::Null, json!({keys::OUT_OF_SERVICE: "flooded"}));
    assert_eq!(manager.imbalances(), unserved);
    // Without its node labels, the worker's flavor may be either, and so the two are judged together.
    manager.worker(
        "a",
        changed(capacity(&[("pool", "", 8)]), json!({"flavors": {"pool": {"spec": null}}})),
        json!({}),
    );
    assert_eq!(manager.imbalances(), [""; 0]);
    manager.queue("main", &[("h100", 8), ("a100", 9)], Value::Null);
    let above =
        "the quota of cpu in flavors a100, h100 is far above the workers': 17 here, and at most 8 there";
    assert_eq!(manager.imbalances(), [above]);
}

#[test]
fn quota_is_far_off_beyond_a_factor_of_two_that_nothing_unseen_could_explain() {
    let side = |ours, theirs: &[Value], cohort: Value| {
        let mut manager = Manager::new(&[("h100", 0)]);
        manager.queue("main", &[("h100", ours)], cohort);
        let lent = json!({"name": "h100", "resources": [{"name": "cpu", "nominalQuota": 10}]});
        let groups = json!([{"coveredResources": ["cpu"], "flavors": [lent]}]);
        manager.put(Resource::COHORT, "shared", json!({"spec": {"resourceGroups": groups}}));
        for (name, capacity) in ["a", "b"].iter().zip(theirs) {
            manager.worker(name, capacity.clone(), json!({}));
        }
        let said = manager.imbalances().concat();
        ["above", "below"].into_iter().find(|side| said.contains(side))
    };
    let (five, none) = (capacity(&[("h100", "h100", 5)]), || Value::Null);
    let both = [five.clone(), five.clone()];
    assert_eq!(
        [4, 5, 20, 21].map(|ours| side(ours, &both, none())),
        [Some("below"), None, None, Some("above")]
    );
    assert_eq!([2, 99].map(|ours| side(ours, &[five.clone(), none()], none())), [Some("below"), None]);
    let hidden = changed(five.clone(), json!({"hasHiddenQuota": true, "queues": {"q": {"inCohort": true}}}));
    assert_eq!(side(99, &[hidden], none()), None);
    assert_eq!(side(1, &[changed(five, json!({"queues": null}))], none()), None);
    assert_eq!(side(1, &both, json!("shared")), None);
}

#[test]
fn teams_that_share_a_workers_queue_are_added_up() {
    let mut manager = Manager::new(&[("h100", 4)]);
    let shared = json!({"queues": {"q": {"localQueues": ["team/main", "team/other"]}}});
    manager.worker("a", changed(capacity(&[("h100", "h100", 10)]), shared), json!({}));
    assert_eq!(manager.imbalances().len(), 1);
    manager.queue("other", &[("h100", 4)], Value::Null);
    assert_eq!(manager.imbalances(), [""; 0]);
}
