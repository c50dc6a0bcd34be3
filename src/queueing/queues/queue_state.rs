//! Whether a ClusterQueue may admit Workloads, and if not, why.

use crate::api::{
    AdmissionCheck, AdmissionMode, ClusterQueue, Resource, ResourceFlavor, StopPolicy, Topology, keys,
};
use crate::queueing::ON_NODES;
use crate::store::Context;

#[derive(Clone, Debug, PartialEq)]
pub struct ClusterQueueState {
    /// The reason and message of a false `Active` condition.
    pub fault: Option<(&'static str, String)>,
    /// It has a MultiKueue admission check, so its jobs run on workers.
    pub is_federated: bool,
    /// Every check exists, so `is_federated` will not change by one appearing.
    pub knows_its_checks: bool,
    /// Its flavors that have a topology.
    pub with_topology: Vec<String>,
    /// Those of them to which a provisioning check applies.
    pub provisioned: Vec<String>,
}

impl ClusterQueueState {
    pub fn of(context: Context, queue: &ClusterQueue) -> Self {
        let store = context.store;
        let flavors = |keep: &dyn Fn(Option<&ResourceFlavor>) -> bool| {
            let names = queue.flavors().map(|flavor| flavor.name.as_str());
            names.filter(|name| keep(store.named(name))).collect::<Vec<_>>()
        };
        let mut rules = Vec::from_iter(queue.check_rules());
        rules.sort_by_key(|rule| &rule.name);
        let checks = |keep: &dyn Fn(Option<&AdmissionCheck>) -> bool| {
            let names = rules.iter().map(|rule| rule.name.as_str());
            names.filter(|name| keep(store.named(name))).collect::<Vec<_>>()
        };
        let run_by = |controller: &str| {
            checks(&|check| check.is_some_and(|check| check.spec.controller_name == controller))
        };
        let (federating, missing_checks) = (run_by(keys::MULTIKUEUE), checks(&|check| check.is_none()));
        let is_federated = !federating.is_empty();
        let per_flavor = rules.iter().filter(|rule| !queue.applies_everywhere(rule));
        let per_flavor =
            per_flavor.map(|rule| rule.name.as_str()).filter(|name| federating.contains(name)).collect();
        let when = |applies: bool, names| if applies { names } else { Vec::new() };
        let inactive =
            checks(&|check| check.is_some_and(|check| !check.status.conditions.is_true(keys::ACTIVE)));
        let with_topology = Vec::from_iter(
            queue.flavors().map(|it| it.name.clone()).filter(|name| context.topology_of(name).is_some()),
        );
        let is_provisioned = |flavor: &&String| {
            let mut applying =
                rules.iter().filter(|it| queue.applies_everywhere(it) || it.on_flavors.contains(flavor));
            applying.any(|rule| context.controller_of(&rule.name) == Some(keys::PROVISIONING))
        };
        let provisioned = with_topology.iter().filter(is_provisioned).cloned().collect();
        let listing = [
            ("FlavorNotFound", "references missing ResourceFlavor(s):", flavors(&|flavor| flavor.is_none())),
            ("AdmissionCheckNotFound", "references missing AdmissionCheck(s):", missing_checks.clone()),
            ("AdmissionCheckInactive", "references inactive AdmissionCheck(s):", inactive),
            (
                "MultipleMultiKueueAdmissionChecks",
                "Cannot use multiple MultiKueue AdmissionChecks on the same ClusterQueue, found:",
                when(federating.len() > 1, federating.clone()),
            ),
            (
                "MultiKueueAdmissionCheckAppliedPerFlavor",
                "Cannot specify MultiKueue AdmissionCheck per flavor, found:",
                per_flavor,
            ),
            (
                "MultiKueueWithProvisioningRequest",
                &format!(
                    "Cannot use both MultiKueue and ProvisioningRequest AdmissionChecks together, found: {},",
                    federating.join(",")
                ),
                when(is_federated, run_by(keys::PROVISIONING)),
            ),
        ];
        let uses_fair_admission = queue
            .spec
            .admission_scope
            .as_ref()
            .is_some_and(|scope| scope.admission_mode == AdmissionMode::UsageBasedAdmissionFairSharing);
        let plain = |reason, text: &str, applies: bool| applies.then(|| (reason, text.to_owned()));
        let listed = listing.into_iter().filter(|(_, _, names)| !names.is_empty());
        let faults: Vec<_> = plain("Stopped", "is stopped", queue.spec.stop_policy != StopPolicy::None)
            .into_iter()
            .chain(listed.map(|(reason, text, names)| (reason, format!("{text} {}", names.join(",")))))
            .chain(topology_faults(context, if is_federated { &[] } else { &with_topology }))
            .chain(plain(
                UNSUPPORTED,
                "mkhub does not implement admission fair sharing (spec.admissionScope)",
                uses_fair_admission,
            ))
            .chain(plain(
                UNSUPPORTED,
                "mkhub does not implement concurrent admission (spec.concurrentAdmissionPolicy)",
                queue.spec.concurrent_admission_policy.is_some(),
            ))
            .collect();

        let texts: Vec<_> = faults.iter().map(|(_, text)| text.as_str()).collect();
        let terminating = "Can't admit new workloads; clusterQueue is terminating";
        let fault = plain("Terminating", terminating, queue.metadata.is_deleting()).or_else(|| {
            Some((faults.first()?.0, format!("Can't admit new workloads: {}.", texts.join(", "))))
        });
        Self { fault, is_federated, knows_its_checks: missing_checks.is_empty(), with_topology, provisioned }
    }

    /// Adds that the queue's cohorts form a loop.
    pub fn with_cycle(mut self, cycle: Option<Vec<String>>) -> Self {
        let describe = |names: Vec<String>| {
            (
                "CohortCycle",
                format!("Can't admit new workloads: its cohorts form a cycle: {}.", names.join(" -> ")),
            )
        };
        self.fault = self.fault.or(cycle.map(describe));
        self
    }
}

/// What keeps pods from being placed in these flavors.
fn topology_faults(context: Context, flavors: &[String]) -> Vec<(&'static str, String)> {
    let missing = flavors.iter().filter_map(|flavor| {
        let name =
            context.topology_of(flavor).filter(|name| context.store.named::<Topology>(name).is_none())?;
        Some(("TopologyNotFound", format!("there is no Topology {name:?} for TAS flavor {flavor:?}")))
    });
    let kinds = [Resource::TOPOLOGY].into_iter().chain(ON_NODES).filter(|_| !flavors.is_empty());
    let unreadable = kinds.filter_map(|kind| {
        let why = context.store.why_unserved(kind)?;
        Some((
            "TopologyUnreadable",
            format!("mkhub cannot watch {}, which topologies need: {why}", kind.plural),
        ))
    });
    unreadable.chain(missing).collect()
}

const UNSUPPORTED: &str = "UnsupportedFeature";
