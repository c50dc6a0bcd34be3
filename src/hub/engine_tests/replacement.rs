use super::*;
use crate::api::keys;
use crate::jobs::KINDS;

fn job() -> Resource {
    KINDS[0].resource()
}

impl Bench {
    fn is_delayed(&self) -> bool {
        self.get(job(), "train").at("/spec/podReplacementPolicy") == "Failed"
    }

    /// Shows `active` pods, and one that terminates for each of `deadlines`.
    fn show_pods(&mut self, active: usize, deadlines: &[Time]) {
        let annotations = self.get(job(), "train").at("/spec/template/metadata/annotations").clone();
        let pod = |deadline| json!({"metadata": {"annotations": annotations, "deletionTimestamp": deadline}});
        self.pods = std::iter::repeat_n(None, active).chain(deadlines.iter().map(Some)).map(pod).collect();
        self.set(job(), "train", json!({"status": {"active": active, "terminating": deadlines.len()}}));
    }

    /// How long the delay lasts, up to 1000 s.
    fn seconds_of_delay(&mut self) -> u64 {
        let mut seconds = 0;
        while self.is_delayed() && seconds < 1000 {
            self.pass(1);
            seconds += 1;
        }
        seconds
    }
}

/// Runs `test` on a started Job of two pods. It gets the end of a grace period of 300 s.
fn with_running_job(test: impl Fn(&mut Bench, Time)) {
    Bench::run(json!({}), |bench| {
        let template = pod_set("main", 2, json!({"requests": {"cpu": 1}}))["template"].take();
        let spec = json!({"suspend": true, "parallelism": 2, "podReplacementPolicy": "TerminatingOrFailed",
            "template": template});
        bench.set(job(), "train", json!({"metadata": {"labels": {keys::QUEUE_NAME: "queue"}}, "spec": spec}));
        assert!(bench.is_delayed());
        // A hub that is killed after each write would forget why it has lifted the delay, and put it back.
        bench.is_fragile = false;
        test(bench, bench.now + Duration::from_secs(300));
    });
}

#[test]
fn a_terminating_pod_is_waited_for_until_it_is_overdue() {
    with_running_job(|bench, deadline| {
        bench.show_pods(1, &[deadline]);
        let seconds = bench.seconds_of_delay();
        assert!((360..=376).contains(&seconds), "it waited {seconds} s");
        bench.show_pods(2, &[deadline]);
        assert_eq!(bench.seconds_of_delay(), 1000);
    });
}

#[test]
fn an_overdue_pod_lets_no_other_be_replaced_while_it_terminates() {
    with_running_job(|bench, stuck| {
        bench.show_pods(1, &[stuck]);
        assert!(bench.seconds_of_delay() < 1000);
        bench.show_pods(0, &[stuck, bench.now + Duration::from_secs(3600)]);
        assert_eq!(bench.seconds_of_delay(), 1000);
        bench.show_pods(0, &[stuck]);
        assert_eq!(bench.seconds_of_delay(), 0);
    });
}

#[test]
fn a_hub_that_restarts_finds_the_overdue_pod_again() {
    with_running_job(|bench, stuck| {
        bench.show_pods(1, &[stuck]);
        assert!(bench.seconds_of_delay() < 1000);
        bench.restart();
        bench.settle();
        assert_eq!(bench.seconds_of_delay(), 60);
    });
}
