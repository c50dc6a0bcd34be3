//! What one flavor can do for one pod set.

use super::mode::{FitMode, FlavorScore};
use super::{Assigner, ResourceRequest};
use crate::api::{FlavorMismatch, ObstacleCause};
use crate::queueing::scheduler::policy::{GroupFlavor, PolicyGroup};
use crate::queueing::scheduler::preemption::find_victims;
use crate::quota::{Amount, Charge, FlavorResource, PodSetDemand, TreeView};

pub struct FlavorOption<'a> {
    pub flavor: &'a GroupFlavor,
    /// The score of the worst resource, which stands for the flavor.
    pub worst: FlavorScore,
    /// The greatest of any resource: how far up the cohort tree the quota comes from, or 0 for none.
    pub borrowing_height: usize,
    /// The resources that do not fit as things are.
    pub contested: Vec<FlavorResource>,
}

impl Assigner<'_> {
    /// The two pod sets of a group share their flavors.
    pub(super) fn mismatch(
        &self,
        pod_set: &PodSetDemand,
        group: &PolicyGroup,
        flavor: &GroupFlavor,
    ) -> Option<FlavorMismatch> {
        [pod_set].into_iter().chain(self.partner(pod_set)).find_map(|it| self.own_mismatch(it, group, flavor))
    }

    fn own_mismatch(
        &self,
        pod_set: &PodSetDemand,
        group: &PolicyGroup,
        flavor: &GroupFlavor,
    ) -> Option<FlavorMismatch> {
        let Some(spec) = self.scheduler.flavors.get(&*flavor.name) else {
            return Some(FlavorMismatch::Missing);
        };
        let is_kept = |flavor: &GroupFlavor| pod_set.kept_flavors.iter().any(|kept| **kept == *flavor.name);
        if !is_kept(flavor)
            && let Some(kept) = group.flavors.iter().find(|other| is_kept(other))
        {
            return Some(FlavorMismatch::NotKept(kept.name.clone()));
        }
        let is_charged = |flavor: &GroupFlavor| pod_set.charged_flavors.iter().any(|it| **it == *flavor.name);
        if !is_charged(flavor) && group.flavors.iter().any(is_charged) {
            return Some(FlavorMismatch::NotCharged);
        }
        if !is_kept(flavor) && !self.is_within_reach(pod_set, flavor) {
            return Some(FlavorMismatch::OutOfReach);
        }
        if let Some(mismatch) = self.topology_mismatch(pod_set, group, flavor) {
            return Some(mismatch);
        }
        if let Some(taint) = pod_set.constraints.untolerated_taint(spec) {
            return Some(FlavorMismatch::Taint(taint.clone()));
        }
        (!pod_set.constraints.allows_labels(&spec.node_labels)).then_some(FlavorMismatch::Affinity)
    }

    fn is_within_reach(&self, pod_set: &PodSetDemand, flavor: &GroupFlavor) -> bool {
        let Some(flavors) = self.flavors else { return true };
        let mut by_pod_set = self.head.demand.pod_sets().iter().zip(flavors);
        by_pod_set
            .any(|(it, names)| it.name == pod_set.name && names.iter().any(|name| **name == *flavor.name))
    }

    /// The positions of the flavors that nothing but quota could keep the pod set from.
    pub(super) fn suitable(
        &self,
        pod_set: &PodSetDemand,
        group: &PolicyGroup,
    ) -> impl Iterator<Item = usize> {
        (0..group.flavors.len())
            .filter(|&index| self.mismatch(pod_set, group, &group.flavors[index]).is_none())
    }

    /// `taken` is what earlier pod sets were given. Whatever does not fit at once adds to `causes`.
    pub(super) fn try_flavor<'g>(
        &self,
        flavor: &'g GroupFlavor,
        requests: &[ResourceRequest],
        taken: &Charge,
        causes: &mut Vec<ObstacleCause>,
    ) -> FlavorOption<'g> {
        let (queue, fungibility) = (self.head.queue, &self.head.policy.fungibility);
        let mut option =
            FlavorOption { flavor, worst: FlavorScore::BEST, borrowing_height: 0, contested: Vec::new() };
        for request in requests {
            let (flavor_resource, amount) = request.of(flavor);
            let earlier = taken.get(flavor_resource);
            let total = earlier + amount;
            let missing = total - self.view.free(queue, flavor_resource);
            let score = if missing <= 0 {
                self.score(FitMode::Fits, self.view, flavor_resource, total)
            } else {
                let (flavor, resource) = (flavor.name.clone(), request.resource.clone());
                let ceiling = self.view.ceiling(queue, flavor_resource);
                option.contested.push(flavor_resource);
                if total > ceiling {
                    causes.push(ObstacleCause::AboveCeiling {
                        flavor,
                        resource,
                        earlier,
                        request: amount,
                        ceiling,
                    });
                    FlavorScore::WORST
                } else {
                    causes.push(ObstacleCause::InUse { flavor, resource, missing });
                    let worth_a_search =
                        option.worst.mode != FitMode::NoFit && self.may_preempt_for(flavor_resource, total);
                    if worth_a_search {
                        self.score_with_preemption(flavor_resource, total)
                    } else {
                        FlavorScore::WORST
                    }
                }
            };
            option.borrowing_height = option.borrowing_height.max(score.borrowing_height);
            if score.rank(fungibility) > option.worst.rank(fungibility) {
                option.worst = score;
            }
        }
        option
    }

    pub fn may_preempt_for(&self, flavor_resource: FlavorResource, amount: Amount) -> bool {
        let (queue, policy) = (self.head.queue, self.head.policy);
        self.may_preempt
            && (amount <= self.view.node_quota(queue, flavor_resource).total()
                || self.view.supplier(queue, flavor_resource, amount) != self.head.root
                || policy.preempts_to_borrow()
                || (self.scheduler.fair_sharing.is_some() && policy.reclaims()))
    }

    fn score_with_preemption(&self, flavor_resource: FlavorResource, amount: Amount) -> FlavorScore {
        let victims = find_victims(
            self.scheduler,
            self.head,
            &Charge::from_iter([(flavor_resource, amount)]),
            &[flavor_resource],
        );
        let mut afterwards = self.view.clone();
        for victim in &victims {
            afterwards.release(victim.reservation.queue, &victim.reservation.charge);
        }
        let mode = if victims.is_empty() {
            FitMode::NoVictims
        } else if victims.iter().any(|victim| victim.reservation.queue == self.head.queue) {
            FitMode::VictimsInQueue
        } else {
            FitMode::VictimsElsewhere
        };
        self.score(mode, &afterwards, flavor_resource, amount)
    }

    fn score(
        &self,
        mode: FitMode,
        view: &TreeView,
        flavor_resource: FlavorResource,
        amount: Amount,
    ) -> FlavorScore {
        FlavorScore {
            mode,
            borrowing_height: self.scheduler.tree.height(view.supplier(
                self.head.queue,
                flavor_resource,
                amount,
            )),
        }
    }
}
