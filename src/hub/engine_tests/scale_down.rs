use super::*;
use crate::api::keys;
use crate::jobs::KINDS;

impl Bench {
    /// The counts of the slice that holds quota.
    fn charged_counts(&self) -> Vec<i32> {
        let slices = self.names(Resource::WORKLOAD).into_iter().map(|name| self.workload(name));
        let charged = slices.filter(|it| it.status.is_charged());
        charged.flat_map(|it| it.spec.pod_sets).map(|it| it.count).collect()
    }
}

#[test]
fn a_group_that_shrinks_while_another_grows_is_charged_until_its_own_pods_are_gone() {
    Bench::run(json!({"integrations": {"frameworks": ["ray.io/raycluster"]}}), |bench| {
        let cluster = KINDS.iter().map(|kind| kind.resource()).find(|it| it.kind == "RayCluster").unwrap();
        let template = pod_set("", 1, json!({"requests": {"cpu": 1}}))["template"].take();
        let group = |name, replicas| json!({"groupName": name, "replicas": replicas, "template": template});
        let spec = json!({"suspend": true, "headGroupSpec": {"template": template},
            "workerGroupSpecs": [group("new", 1), group("old", 2)]});
        let metadata = json!({"generation": 1, "labels": {keys::QUEUE_NAME: "queue"},
            "annotations": {keys::ELASTIC_JOB: "true"}});
        bench.set(cluster, "train", json!({"metadata": metadata, "spec": spec}));
        assert_eq!(bench.charged_counts(), [1, 1, 2]);

        let mut groups = bench.get(cluster, "train").at("/spec/workerGroupSpecs").clone();
        let marks = groups[1]["template"]["metadata"].clone();
        let mut ending = marks.clone();
        ending.put("/deletionTimestamp", (bench.now + Duration::from_secs(30)).to_string());
        bench.pods = vec![json!({"metadata": marks}), json!({"metadata": ending})];
        groups.put("/0/replicas", 2);
        groups.put("/1/replicas", 1);
        bench.set(
            cluster,
            "train",
            json!({"metadata": {"generation": 2}, "spec": {"workerGroupSpecs": groups}}),
        );
        bench.pass(80);
        assert_eq!(bench.charged_counts(), [1, 2, 2]);
        // The pod never ends, and is then overdue.
        bench.pass(30);
        assert_eq!(bench.charged_counts(), [1, 2, 1]);
    });
}
