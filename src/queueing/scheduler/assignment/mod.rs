//! Picks a flavor for each pod set in each resource group.

mod combination;
mod flavor;
mod mode;
mod topology;

use std::sync::Arc;

pub use self::combination::{Choice, Combinations, Room};
use self::flavor::FlavorOption;
use self::mode::FitMode;
use super::Scheduler;
use super::policy::{GroupFlavor, PolicyGroup};
use super::round::Head;
use crate::api::{Admission, DelayedTopologyRequestState, PodSetAssignment, Quantity};
use crate::api::{Obstacle, ObstacleCause};
use crate::quota::{Amount, Charge, FlavorResource, PODS, PodSetDemand, TreeView};
use crate::topology::{Footprint, Need};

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
    /// The pods that are placed with the reservation.
    pub needs: Vec<Need>,
    /// Where they would go: now, once the victims have left, or failing that on idle nodes.
    pub footprint: Option<Arc<Footprint>>,
    /// They do not fit as things are.
    pub lacks_nodes: bool,
    flavor_positions: usize,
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

impl ResourceRequest<'_> {
    fn of(&self, flavor: &GroupFlavor) -> (FlavorResource, Amount) {
        (flavor.flavor_resources[self.index_in_group], self.amount.into())
    }
}

#[derive(Clone, Copy)]
pub struct Assigner<'a> {
    pub scheduler: &'a Scheduler,
    pub head: &'a Head<'a>,
    pub view: &'a TreeView<'a>,
    /// Victims are sought in the tree as it is, so this must be off for any other view.
    pub may_preempt: bool,
    /// For one worker: the only flavors that each pod set may get.
    pub flavors: Option<&'a [Vec<String>]>,
    /// Pod sets, each with a flavor whose nodes have no room for it.
    pub passed_over: &'a [(Arc<str>, Arc<str>)],
}

impl Assigner<'_> {
    /// Gives one pod set after the other its best flavors, except where `choices` name one.
    pub fn assign(&self, count_of: impl Fn(&PodSetDemand) -> i32, choices: &[Choice]) -> Assignment {
        let mut assignment = Assignment::default();
        let mut pod_sets = self.head.demand.pod_sets().iter();
        assignment.complete =
            pod_sets.all(|pod_set| self.assign_pod_set(pod_set, &count_of, choices, &mut assignment));
        assignment
    }

    fn assign_pod_set(
        &self,
        pod_set: &PodSetDemand,
        count_of: &dyn Fn(&PodSetDemand) -> i32,
        choices: &[Choice],
        into: &mut Assignment,
    ) -> bool {
        let count = count_of(pod_set);
        if let Some(cause) = self.refusal(pod_set, count) {
            into.obstacles.push(Obstacle { pod_set: pod_set.name.clone(), cause });
            return false;
        }
        let mut chosen = PodSetFlavors {
            name: pod_set.name.clone(),
            count,
            delays_topology: false,
            resources: Vec::new(),
        };
        for (index, group) in self.head.policy.groups.iter().enumerate() {
            let mut requests = requests_in(group, pod_set, count);
            let shared = self.flavor_of_group(pod_set, group, count_of, &mut requests, into);
            if requests.is_empty() {
                continue;
            }
            let only = if shared.is_some() {
                shared
            } else if count == 0 && requests.iter().all(|request| request.amount == 0) {
                self.flavor_to_grow_on(pod_set, group, &into.charge)
            } else {
                let choice = choices.iter().find(|it| (it.pod_set, it.group) == (into.pod_sets.len(), index));
                choice.map(|choice| choice.flavor)
            };
            let Some(option) = self.best_option(pod_set, group, &requests, only, into) else { return false };
            for request in &requests {
                let (flavor_resource, amount) = request.of(option.flavor);
                into.charge.add(flavor_resource, amount);
                chosen.resources.push((request.resource.clone(), option.flavor.name.clone(), request.amount));
            }
            into.borrowing_height = into.borrowing_height.max(option.borrowing_height);
            into.flavor_positions +=
                group.flavors.iter().position(|it| it.name == option.flavor.name).unwrap_or(0);
            into.contested.extend(option.contested);
        }
        match self.need_of(pod_set, &mut chosen) {
            Ok(need) => into.needs.extend(need),
            Err(cause) => {
                into.obstacles.push(Obstacle { pod_set: pod_set.name.clone(), cause });
                return false;
            }
        }
        into.pod_sets.push(chosen);
        true
    }

    /// What rules out the pod set on any flavor.
    fn refusal(&self, pod_set: &PodSetDemand, count: i32) -> Option<ObstacleCause> {
        let (resource, _) = pod_set.amounts(count).find(|(resource, amount)| {
            *amount > 0 && !self.scheduler.ignore_undeclared && !self.head.policy.covers(resource)
        })?;
        Some(ObstacleCause::Uncovered { resource: resource.clone() })
    }

    /// Any flavor has room for no pods, but an elastic job keeps its flavors when it grows. So an empty pod set
    /// goes where one pod would fit now, or else on an idle queue.
    fn flavor_to_grow_on(
        &self,
        pod_set: &PodSetDemand,
        group: &PolicyGroup,
        taken: &Charge,
    ) -> Option<usize> {
        let (queue, one_pod) = (self.head.queue, requests_in(group, pod_set, 1));
        self.suitable(pod_set, group).min_by_key(|&index| {
            let wanted = || one_pod.iter().map(|request| request.of(&group.flavors[index]));
            [TreeView::ceiling, TreeView::free]
                .map(|room| wanted().any(|(it, amount)| taken.get(it) + amount > room(self.view, queue, it)))
        })
    }

    fn best_option<'g>(
        &self,
        pod_set: &PodSetDemand,
        group: &'g PolicyGroup,
        requests: &[ResourceRequest],
        only: Option<usize>,
        into: &mut Assignment,
    ) -> Option<FlavorOption<'g>> {
        let fungibility = &self.head.policy.fungibility;
        let (mut best, mut causes) = (None::<FlavorOption>, Vec::new());
        for flavor in only.map_or(&group.flavors[..], |index| &group.flavors[index..=index]) {
            if let Some(mismatch) = self.mismatch(pod_set, group, flavor) {
                causes.push(ObstacleCause::Unsuitable { flavor: flavor.name.clone(), mismatch });
                continue;
            }
            let option = self.try_flavor(flavor, requests, &into.charge, &mut causes);
            if option.worst.ends_search(fungibility) {
                best = Some(option);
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
        self.complete && self.contested.is_empty() && !self.lacks_nodes
    }

    /// The lower, the earlier its flavors stand in the queue.
    pub fn flavor_positions(&self) -> usize {
        self.flavor_positions
    }

    pub fn first_pod_set(&self) -> Option<Arc<str>> {
        self.pod_sets.first().map(|pod_set| pod_set.name.clone())
    }

    pub fn count_of(&self, pod_set: &PodSetDemand) -> i32 {
        self.pod_sets.iter().find(|it| it.name == pod_set.name).map_or(pod_set.count, |it| it.count)
    }

    pub fn to_admission(&self, cluster_queue: &str) -> Admission {
        let parts = || self.footprint.iter().flat_map(|footprint| &footprint.parts);
        let to_api = |pod_set: &PodSetFlavors| {
            let mut assignment = PodSetAssignment {
                name: pod_set.name.to_string(),
                count: Some(pod_set.count),
                topology_assignment: parts()
                    .find(|it| it.pod_set == pod_set.name)
                    .map(|it| it.to_assignment().into()),
                delayed_topology_request: pod_set
                    .delays_topology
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
