//! Picks a flavor for each pod set in each resource group.

mod flavor;
mod mode;

use std::sync::Arc;

use self::flavor::FlavorOption;
use self::mode::FitMode;
use super::Scheduler;
use super::policy::PolicyGroup;
use super::round::Head;
use crate::api::{Admission, DelayedTopologyRequestState, PodSetAssignment, Quantity};
use crate::api::{Obstacle, ObstacleCause};
use crate::quota::{Charge, FlavorResource, PODS, PodSetDemand, TreeView};

#[derive(Clone, Debug, Default)]
pub struct Assignment {
    /// Whether every pod set has its flavors, be it at the price of preemption.
    pub complete: bool,
    pub charge: Charge,
    /// The flavors' resources in which the charge does not fit as things are.
    pub contested: Vec<FlavorResource>,
    /// How far up the cohort tree the quota comes from. Zero means no borrowing.
    pub borrowing_height: usize,
    pub obstacles: Vec<Obstacle>,
    /// For each pod set and group, the first flavor that the search did not get to, or else zero.
    pub resume_at: Vec<usize>,
    pod_sets: Vec<PodSetFlavors>,
}

#[derive(Clone, Debug)]
struct PodSetFlavors {
    name: Arc<str>,
    count: i32,
    delays_topology: bool,
    /// Resource, flavor and amount.
    resources: Vec<(Arc<str>, Arc<str>, i64)>,
}

/// What a pod set asks of one of a group's resources.
struct ResourceRequest<'a> {
    resource: &'a Arc<str>,
    index_in_group: usize,
    amount: i64,
}

pub struct Assigner<'a> {
    pub scheduler: &'a Scheduler,
    pub head: &'a Head<'a>,
    pub view: &'a TreeView<'a>,
    /// Victims are sought in the tree as it is, so this must be off for any other view.
    pub may_preempt: bool,
}

impl Assigner<'_> {
    /// `start_at` is empty, or the `resume_at` of an assignment that came to nothing.
    pub fn assign(&self, count_of: impl Fn(&PodSetDemand) -> i32, start_at: &[usize]) -> Assignment {
        let mut assignment = Assignment::default();
        let mut pod_sets = self.head.demand.pod_sets().iter();
        assignment.complete = pod_sets.all(|pod_set| {
            let earlier = assignment.resume_at.len();
            let assigned = self.assign_pod_set(pod_set, count_of(pod_set), start_at, &mut assignment);
            if !assigned {
                // It failed on a group whose flavors were all tried, so only earlier pod sets can help.
                assignment.resume_at.truncate(earlier);
            }
            assigned
        });
        assignment
    }

    fn assign_pod_set(
        &self,
        pod_set: &PodSetDemand,
        count: i32,
        start_at: &[usize],
        into: &mut Assignment,
    ) -> bool {
        if let Some(cause) = self.refusal(pod_set, count) {
            into.obstacles.push(Obstacle { pod_set: pod_set.name.clone(), cause });
            return false;
        }
        let mut chosen = PodSetFlavors {
            name: pod_set.name.clone(),
            count,
            delays_topology: pod_set.asks_for_topology,
            resources: Vec::new(),
        };
        for group in &self.head.policy.groups {
            let requests = requests_in(group, pod_set, count);
            if requests.is_empty() {
                continue;
            }
            let start = start_at.get(into.resume_at.len()).copied().unwrap_or(0);
            let Some(option) = self.best_option(pod_set, group, &requests, start, into) else { return false };
            for request in &requests {
                into.charge
                    .add(option.flavor.flavor_resources[request.index_in_group], request.amount.into());
                chosen.resources.push((request.resource.clone(), option.flavor.name.clone(), request.amount));
            }
            chosen.delays_topology |= self.has_topology(option.flavor);
            into.borrowing_height = into.borrowing_height.max(option.borrowing_height);
            into.contested.extend(option.contested);
        }
        into.pod_sets.push(chosen);
        true
    }

    /// What rules out the pod set on any flavor.
    fn refusal(&self, pod_set: &PodSetDemand, count: i32) -> Option<ObstacleCause> {
        if pod_set.asks_for_topology && !self.head.policy.mode.federated {
            return Some(ObstacleCause::TopologyUnsupported);
        }
        let (resource, _) = pod_set.amounts(count).find(|(resource, amount)| {
            *amount > 0 && !self.scheduler.ignore_undeclared && !self.head.policy.covers(resource)
        })?;
        Some(ObstacleCause::Uncovered { resource: resource.clone() })
    }

    fn best_option<'g>(
        &self,
        pod_set: &PodSetDemand,
        group: &'g PolicyGroup,
        requests: &[ResourceRequest],
        start: usize,
        into: &mut Assignment,
    ) -> Option<FlavorOption<'g>> {
        let fungibility = &self.head.policy.fungibility;
        let (mut best, mut causes, mut resume_at) = (None::<FlavorOption>, Vec::new(), 0);
        for (index, flavor) in group.flavors.iter().enumerate().skip(start) {
            if let Some(mismatch) = self.mismatch(pod_set, group, flavor) {
                causes.push(ObstacleCause::Unsuitable { flavor: flavor.name.clone(), mismatch });
                continue;
            }
            let option = self.try_flavor(flavor, requests, &into.charge, &mut causes);
            if option.worst.ends_search(fungibility) {
                (best, resume_at) = (Some(option), (index + 1) % group.flavors.len());
                break;
            }
            let improves =
                |best: &FlavorOption| option.worst.rank(fungibility) < best.worst.rank(fungibility);
            if option.worst.mode != FitMode::NoFit && best.as_ref().is_none_or(improves) {
                best = Some(option);
            }
        }
        if group.flavors.is_empty() {
            causes.extend(
                requests
                    .iter()
                    .map(|request| ObstacleCause::Uncovered { resource: request.resource.clone() }),
            );
        }
        if best.as_ref().is_none_or(|best| !best.contested.is_empty()) {
            into.obstacles
                .extend(causes.into_iter().map(|cause| Obstacle { pod_set: pod_set.name.clone(), cause }));
        }
        into.resume_at.push(resume_at);
        best
    }
}

fn requests_in<'a>(group: &'a PolicyGroup, pod_set: &PodSetDemand, count: i32) -> Vec<ResourceRequest<'a>> {
    let to_request = |(index_in_group, resource): (usize, &'a Arc<str>)| {
        let amount = if **resource == *PODS {
            count.into()
        } else {
            pod_set.amounts(count).find(|(name, _)| *name == resource)?.1
        };
        Some(ResourceRequest { resource, index_in_group, amount })
    };
    group.resources.iter().enumerate().filter_map(to_request).collect()
}

impl Assignment {
    pub fn fits(&self) -> bool {
        self.complete && self.contested.is_empty()
    }

    pub fn to_admission(&self, cluster_queue: &str) -> Admission {
        let to_api = |pod_set: &PodSetFlavors| {
            let mut assignment = PodSetAssignment {
                name: pod_set.name.to_string(),
                count: Some(pod_set.count),
                // A worker places no pods for an empty pod set, so nothing would end the delay.
                delayed_topology_request: (pod_set.delays_topology && pod_set.count > 0)
                    .then_some(DelayedTopologyRequestState::Pending),
                ..PodSetAssignment::default()
            };
            for (resource, flavor, amount) in &pod_set.resources {
                assignment.flavors.insert(resource.to_string(), flavor.to_string());
                assignment
                    .resource_usage
                    .insert(resource.to_string(), Quantity::from_amount(resource, *amount));
            }
            assignment
        };
        Admission {
            cluster_queue: Some(cluster_queue.to_owned()),
            pod_set_assignments: self.pod_sets.iter().map(to_api).collect(),
        }
    }
}
