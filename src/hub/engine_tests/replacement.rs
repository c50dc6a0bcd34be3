use super::*;
use crate::api::keys;
use crate::jobs::KINDS;

#[test]
fn a_terminating_pod_is_waited_for_until_it_is_overdue() {
    Bench::run(json!({}), |bench| {
        let (job, policy) = (KINDS[0].resource(), "/spec/podReplacementPolicy");
        let template = pod_set("main", 2, json!({"requests": {"cpu": 1}}))["template"].take();
        let spec = json!({"suspend": true, "parallelism": 2, "podReplacementPolicy": "TerminatingOrFailed",
            "template": template});
        bench.set(job, "train", json!({"metadata": {"labels": {keys::QUEUE_NAME: "queue"}}, "spec": spec}));
        assert_eq!(bench.get(job, "train").at(policy), "Failed");

        let annotations = bench.get(job, "train").at("/spec/template/metadata/annotations").clone();
        let pod = |deadline| json!({"metadata": {"annotations": annotations, "deletionTimestamp": deadline}});
        bench.pods = vec![pod(None), pod(Some(bench.now + Duration::from_secs(300)))];
        bench.set(job, "train", json!({"status": {"active": 1, "terminating": 1}}));
        let mut seconds = 0;
        while bench.get(job, "train").at(policy) == "Failed" && seconds < 1000 {
            bench.pass(1);
            seconds += 1;
        }
        assert!((360..=376).contains(&seconds), "it waited {seconds} s");

        bench.set(job, "train", json!({"status": {"active": 2}}));
        assert_eq!(bench.get(job, "train").at(policy), "TerminatingOrFailed");
        bench.set(job, "train", json!({"status": {"terminating": 0}}));
        assert_eq!(bench.get(job, "train").at(policy), "Failed");
    });
}
