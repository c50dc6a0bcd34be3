//! Which flavors suit a pod set's topology request, and what is then left to be placed.

use std::sync::Arc;

use super::{Assigner, Assignment, PodSetFlavors, ResourceRequest, requests_in};
use crate::api::{FlavorMismatch, ObstacleCause};
use crate::queueing::scheduler::policy::{GroupFlavor, PolicyGroup};
use crate::quota::PodSetDemand;
use crate::topology::Need;

impl<'a> Assigner<'a> {
    pub(super) fn topology_mismatch(
        &self,
        pod_set: &PodSetDemand,
        group: &PolicyGroup,
        flavor: &GroupFlavor,
    ) -> Option<FlavorMismatch> {
        let (has_topology, request) = (self.has_topology(&flavor.name), pod_set.topology_request());
        let other_kind =
            if has_topology { FlavorMismatch::OnlyTopology } else { FlavorMismatch::LacksTopology };
        if has_topology != request.is_some() {
            let is_wrong = match request {
                // A manager's flavors need not have the workers' topologies, so a group of one kind takes all.
                _ if self.head.policy.mode.federated => {
                    group.flavors.iter().any(|other| self.has_topology(&other.name) != has_topology)
                }
                Some(_) => pod_set.amounts(1).any(|(resource, _)| group.resources.contains(resource)),
                None => !self.has_only_topologies(),
            };
            if is_wrong {
                return Some(other_kind);
            }
        }
        if self.passed_over.iter().any(|it| it.0 == pod_set.name && it.1 == flavor.name) {
            return Some(FlavorMismatch::NoPlace);
        }
        let nodes =
            self.scheduler.places.nodes.flavor(&flavor.name).filter(|_| !self.head.policy.mode.federated)?;
        request?.levels().any(|level| nodes.depth_of(level).is_none()).then_some(FlavorMismatch::LacksLevel)
    }

    /// The other pod set of its group. A manager leaves groups to the workers.
    pub(super) fn partner(&self, pod_set: &PodSetDemand) -> Option<&'a PodSetDemand> {
        let group =
            pod_set.topology_request()?.group.as_ref().filter(|_| !self.head.policy.mode.federated)?;
        let mut others = self.head.demand.pod_sets().iter().filter(|other| other.name != pod_set.name);
        others.find(|other| other.topology_request().is_some_and(|it| it.group.as_ref() == Some(group)))
    }

    /// The position of the flavor that suits both pod sets of a group together. One that asks for nothing of
    /// it is lent the flavor, by `requests` of zero.
    pub(super) fn flavor_of_group<'g>(
        &self,
        pod_set: &PodSetDemand,
        group: &'g PolicyGroup,
        count_of: &dyn Fn(&PodSetDemand) -> i32,
        requests: &mut Vec<ResourceRequest<'g>>,
        so_far: &Assignment,
    ) -> Option<usize> {
        let partner = self.partner(pod_set)?;
        let mut both = requests_in(group, partner, count_of(partner));
        if requests.is_empty() {
            requests.extend(both.iter().map(|request| ResourceRequest { amount: 0, ..*request }));
        }
        let position = |name: &Arc<str>| group.flavors.iter().position(|flavor| flavor.name == *name);
        if let Some(given) = so_far.pod_sets.iter().find(|given| given.name == partner.name) {
            return position(&given.resources.iter().find(|it| group.resources.contains(&it.0))?.1);
        }
        for own in requests.iter() {
            match both.iter_mut().find(|theirs| theirs.index_in_group == own.index_in_group) {
                Some(theirs) => theirs.amount = theirs.amount.saturating_add(own.amount),
                None => both.push(ResourceRequest { ..*own }),
            }
        }
        let mut scratch = Assignment { charge: so_far.charge.clone(), ..Assignment::default() };
        position(&self.best_option(pod_set, group, &both, None, &mut scratch)?.flavor.name)
    }

    /// The pods that are placed at once. Marks `chosen` if they are placed later, or by a worker.
    pub(super) fn need_of(
        &self,
        pod_set: &PodSetDemand,
        chosen: &mut PodSetFlavors,
    ) -> Result<Option<Need>, ObstacleCause> {
        // Nobody places pods for an empty pod set, so nothing would end its delay.
        let Some(demand) = pod_set.topology.as_ref().filter(|_| chosen.count > 0) else { return Ok(None) };
        let mut flavors = Vec::from_iter(chosen.resources.iter().map(|(_, flavor, _)| flavor.clone()));
        flavors.retain(|flavor| self.has_topology(flavor));
        flavors.sort();
        flavors.dedup();
        let (mode, count) = (&self.head.policy.mode, i64::from(chosen.count) - i64::from(demand.kept_places));
        match &flavors[..] {
            _ if mode.federated => chosen.delays_topology = demand.request.is_some() || !flavors.is_empty(),
            _ if demand.request.is_none() && !self.has_only_topologies() => {}
            [_] if count <= 0 => {}
            [flavor] if mode.provisioned.iter().any(|name| **name == **flavor) => {
                chosen.delays_topology = true
            }
            [flavor] => {
                return Ok(Some(Need {
                    pod_set: pod_set.name.clone(),
                    flavor: flavor.clone(),
                    count,
                    request: demand.request.clone().unwrap_or_default(),
                    per_pod: demand.per_pod.clone(),
                    constraints: demand.constraints.clone(),
                    repulsion: demand.repulsion.clone(),
                }));
            }
            _ => return Err(ObstacleCause::TopologyFlavors(flavors)),
        }
        Ok(None)
    }

    fn has_topology(&self, flavor: &str) -> bool {
        self.scheduler.flavors.get(flavor).is_some_and(|spec| spec.topology_name.is_some())
    }

    /// In such a queue, pods without a request are placed too.
    fn has_only_topologies(&self) -> bool {
        self.head.policy.groups.iter().flat_map(|group| &group.flavors).all(|it| self.has_topology(&it.name))
    }
}
