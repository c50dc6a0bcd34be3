//! Random cohort trees, and random things that happen in them.

use proptest::collection::vec;
use proptest::option::weighted;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::config::PreemptionStrategy::{LessThanInitialShare, LessThanOrEqualToFinalShare};

pub const FLAVORS: [&str; 2] = ["f1", "f2"];
pub const RESOURCES: [&str; 2] = ["cpu", "gpu"];
/// Nodes below this index are cohorts, the rest queues.
pub const COHORTS: usize = 4;
pub const NODES: usize = 9;

#[derive(Clone, Copy, Debug)]
pub struct Quota {
    pub nominal: i64,
    pub borrowing_limit: Option<i64>,
    pub lending_limit: Option<i64>,
}

#[derive(Clone, Debug)]
pub struct Node {
    /// A cohort's parent has a lower index, so there are no cycles.
    pub parent: Option<usize>,
    /// By flavor, then resource.
    pub quotas: [[Quota; 2]; 2],
    pub weight: i64,
    pub strict: bool,
    pub within: &'static str,
    pub reclaim: &'static str,
    /// `borrowWithinCohort`, as its priority threshold.
    pub borrow: Option<i32>,
    pub fungibility: [&'static str; 2],
}

#[derive(Clone, Debug)]
pub enum Event {
    Submit {
        queue: usize,
        amounts: [i64; 2],
        priority: i32,
    },
    Finish(Index),
    /// One evicted Workload gives up its quota.
    Release(Index),
    Reconfigure(usize, Box<Node>),
}

#[derive(Clone, Debug)]
pub struct Scenario {
    /// Empty without fair sharing.
    pub strategies: Vec<PreemptionStrategy>,
    pub nodes: Vec<Node>,
    /// Each event, and whether the scheduler runs before the next.
    pub events: Vec<(Event, bool)>,
    pub max_reservations: usize,
}

fn quota(most: i64) -> impl Strategy<Value = Quota> {
    (0..=most, weighted(0.25, 0..5i64), weighted(0.25, 0..5i64)).prop_map(
        |(nominal, borrowing_limit, lending_limit)| Quota { nominal, borrowing_limit, lending_limit },
    )
}

fn node(index: usize) -> impl Strategy<Value = Node> {
    let quotas = || [quota(if index < COHORTS { 1 } else { 4 }), quota(if index < COHORTS { 1 } else { 4 })];
    let fungibility = || select(&["MayStopSearch", "TryNextFlavor"][..]);
    let shape = (weighted(0.9, 0..index.clamp(1, COHORTS)), [quotas(), quotas()], 0..4i64);
    let policy = (
        proptest::bool::weighted(0.15),
        select(&["Never", "LowerPriority", "LowerOrNewerEqualPriority"][..]),
        select(&["Never", "LowerPriority", "Any", "Any"][..]),
        weighted(0.4, 0..4i32),
        [fungibility(), fungibility()],
    );
    (shape, policy).prop_map(
        move |((parent, quotas, weight), (strict, within, reclaim, borrow, fungibility))| Node {
            parent: parent.filter(|_| index > 0),
            quotas,
            weight,
            strict,
            within,
            reclaim,
            borrow: borrow.filter(|_| reclaim != "Never"),
            fungibility,
        },
    )
}

pub fn scenario() -> impl Strategy<Value = Scenario> {
    let event = prop_oneof![
        12 => (COHORTS..NODES, [1..5i64, 0..4i64], 0..4i32)
            .prop_map(|(queue, amounts, priority)| Event::Submit { queue, amounts, priority }),
        2 => any::<Index>().prop_map(Event::Finish),
        4 => any::<Index>().prop_map(Event::Release),
        1 => (0..NODES).prop_flat_map(|index| node(index).prop_map(move |node| Event::Reconfigure(index, node.into()))),
    ];
    let strategies = prop_oneof![
        3 => Just(vec![]),
        1 => Just(vec![LessThanOrEqualToFinalShare]),
        1 => Just(vec![LessThanInitialShare]),
        1 => Just(vec![LessThanOrEqualToFinalShare, LessThanInitialShare]),
    ];
    let events = vec((event, proptest::bool::weighted(0.7)), 1..70);
    (strategies, (0..NODES).map(node).collect::<Vec<_>>(), events, select(&[1, usize::MAX][..])).prop_map(
        |(strategies, nodes, events, max_reservations)| Scenario {
            strategies,
            nodes,
            events,
            max_reservations,
        },
    )
}

pub fn node_name(index: usize) -> String {
    format!("n{index}")
}

impl Node {
    pub fn apply(&self, index: usize, cluster: &mut Cluster) {
        let to_resource = |(name, quota): (&&str, &Quota)| {
            json!({
                "name": name,
                "nominalQuota": quota.nominal,
                "borrowingLimit": quota.borrowing_limit,
                "lendingLimit": quota.lending_limit,
            })
        };
        let to_flavor = |(name, quotas): (&&str, &[Quota; 2])| json!({"name": name, "resources": RESOURCES.iter().zip(quotas).map(to_resource).collect::<Vec<_>>()});
        let flavors: Vec<Value> = FLAVORS.iter().zip(&self.quotas).map(to_flavor).collect();
        let mut spec = json!({
            "resourceGroups": [{"coveredResources": RESOURCES, "flavors": flavors}],
            "fairSharing": {"weight": self.weight},
        });
        if index < COHORTS {
            spec["parentName"] = json!(self.parent.map(node_name));
            return cluster.cohort(&node_name(index), spec);
        }
        let borrow =
            self.borrow.map(|highest| json!({"policy": "LowerPriority", "maxPriorityThreshold": highest}));
        spec["cohortName"] = json!(self.parent.map(node_name));
        spec["queueingStrategy"] = json!(if self.strict { "StrictFIFO" } else { "BestEffortFIFO" });
        spec["flavorFungibility"] =
            json!({"whenCanBorrow": self.fungibility[0], "whenCanPreempt": self.fungibility[1]});
        spec["preemption"] = json!({
            "withinClusterQueue": self.within,
            "reclaimWithinCohort": self.reclaim,
            "borrowWithinCohort": borrow.unwrap_or(json!({})),
        });
        cluster.queue_with(&node_name(index), spec, ACTIVE);
    }
}
