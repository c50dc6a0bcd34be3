//! Workloads of several pod sets, held against a trial of every combination of flavors.

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::config::PreemptionStrategy::LessThanInitialShare;

const FLAVORS: [&str; 3] = ["f1", "plain", "f2"];

/// CPUs and GPUs.
type Size = [i64; 2];

fn fits_somehow(pod_sets: &[Size], room: &[Size]) -> bool {
    let Some((size, rest)) = pod_sets.split_first() else { return true };
    (0..room.len()).any(|flavor| {
        let mut room = room.to_vec();
        room[flavor] = [0, 1].map(|resource| room[flavor][resource] - size[resource]);
        room[flavor].iter().all(|&left| left >= 0) && fits_somehow(rest, &room)
    })
}

fn to_pod_sets(sizes: &[Size]) -> Value {
    let to_pod_set = |(index, [cpu, gpu]): (usize, &Size)| {
        pod_set(&format!("p{index}"), 1, json!({"cpu": cpu, "gpu": gpu}))
    };
    sizes.iter().enumerate().map(to_pod_set).collect()
}

fn add_queue(cluster: &mut Cluster, name: &str, quotas: &[Size], when_can_preempt: &str) {
    let to_flavor = |(name, [cpu, gpu]): (&str, &Size)| json!({"name": name, "resources": [{"name": "cpu", "nominalQuota": cpu}, {"name": "gpu", "nominalQuota": gpu}]});
    let flavors: Value = FLAVORS.into_iter().zip(quotas).map(to_flavor).collect();
    let spec = json!({
        "cohortName": "all",
        "resourceGroups": [{"coveredResources": ["cpu", "gpu"], "flavors": flavors}],
        "flavorFungibility": {"whenCanPreempt": when_can_preempt},
        "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "LowerPriority"},
    });
    cluster.queue_with(name, spec, ACTIVE);
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    /// Others run in its own queue or borrow from it, and it may preempt only those of priority 0.
    #[test]
    fn a_workload_gets_in_exactly_if_it_fits_beside_those_that_it_may_not_preempt(
        quotas in vec([1..7i64, 0..5i64], 2..=3),
        others in vec(([1..3i64, 0..3i64], proptest::bool::weighted(0.1), any::<bool>()), 0..12),
        pod_sets in vec([1..5i64, 0..3i64], 1..=4),
        (is_fair, stops_early) in any::<(bool, bool)>(),
    ) {
        let mut cluster = if is_fair { Cluster::with(fair_config(&[LessThanInitialShare])) } else { Cluster::new() };
        add_queue(&mut cluster, "q", &quotas, if stops_early { "MayStopSearch" } else { "TryNextFlavor" });
        add_queue(&mut cluster, "guest", &vec![[0, 0]; quotas.len()], "TryNextFlavor");
        let mut room = quotas.clone();
        // Those that stay come first, so that they preempt nobody.
        for (index, &(size, stays, is_guest)) in others.iter().filter(|it| it.1).chain(others.iter().filter(|it| !it.1)).enumerate() {
            let name = format!("w{index}");
            cluster.submit_pods(&name, if is_guest && !stays { "guest" } else { "q" }, stays.into(), to_pod_sets(&[size]));
            if cluster.run().is_empty() {
                cluster.finish(&name);
            } else if stays {
                let flavor = FLAVORS.iter().position(|it| *it == cluster.flavors_of(&name)[0]).unwrap();
                room[flavor] = [0, 1].map(|resource| room[flavor][resource] - size[resource]);
            }
        }

        cluster.submit_pods("urgent", "q", 1, to_pod_sets(&pod_sets));
        let verdicts = cluster.run();
        for victim in verdicts.iter().filter_map(|verdict| verdict.strip_prefix('-')?.split(' ').next()) {
            cluster.finish(victim);
            prop_assert!(cluster.run().iter().all(|verdict| verdict == "+urgent"));
        }
        let fits = fits_somehow(&pod_sets, &room);
        prop_assert_eq!((cluster.jobs["urgent"].reserved.is_some(), verdicts.is_empty()), (fits, !fits));
    }
}
