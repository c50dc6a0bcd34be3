//! Storing where a Workload's pods go: after a delay, beside an earlier slice's, or in place of failed nodes.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::StatusDraft;
use crate::api::{
    BETWEEN_LEVELS, DelayedTopologyRequestState, EvictionReason, HeldDomains, UnhealthyNode, keys,
};
use crate::queueing::places::StoredPlaces;
use crate::quota::needed_pods;
use crate::topology::{PlacedPods, Site};

/// The most that the schema allows. The nodes themselves tell of the rest.
const MOST_UNHEALTHY_NODES: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum NewPlaces {
    /// By a delayed placement.
    Added(Vec<PlacedPods>),
    /// The whole assignments of the pod sets that have lost hosts.
    Replaced(Vec<PlacedPods>),
}

type Hosts = BTreeSet<Arc<str>>;

impl NewPlaces {
    /// What the Workload holds once these are stored.
    pub fn over(&self, mut stored: Vec<PlacedPods>) -> Vec<PlacedPods> {
        let (Self::Added(new) | Self::Replaced(new)) = self;
        if matches!(self, Self::Replaced(_)) {
            stored.retain(|old| new.iter().all(|new| new.pod_set != old.pod_set));
        }
        [stored, new.clone()].concat()
    }
}

impl<'a> StatusDraft<'a> {
    /// Returns the places that it has found by itself.
    pub(super) fn place(&mut self) -> Option<NewPlaces> {
        if !self.facts.workload.status.has_quota() || self.status.is_evicted() {
            return None;
        }
        let found = if self.facts.places.is_none() { self.replace_failed_nodes() } else { None };
        match self.facts.places.or(found.as_ref()) {
            Some(NewPlaces::Added(parts)) => parts.iter().for_each(|part| self.add(part.clone(), true)),
            Some(NewPlaces::Replaced(parts)) => {
                parts.iter().for_each(|part| self.store(part, false));
                self.status.unhealthy_nodes.clear();
            }
            None => {}
        }
        found
    }

    /// The pods of an elastic job that grows stay where they are.
    pub(super) fn keep_places_of_predecessor(&mut self) {
        let context = self.facts.context;
        let Some(earlier) = context.predecessor(self.facts.workload) else { return };
        let held = StoredPlaces::all(context, earlier, earlier.status.admission.as_ref());
        held.into_iter().filter_map(|it| it.placed).for_each(|part| self.add(part, false));
    }

    /// For people, why a delayed placement fails. For a manager, where its copy's hosts are.
    pub(super) fn show_places(&mut self) {
        let facts = self.facts;
        match facts.why_unplaced.filter(|_| self.status.has_quota() && !self.status.is_admitted()) {
            Some(why) => self.set(keys::ADMITTED, false, keys::AWAITS_PLACEMENT, &why.to_string()),
            None if !self.status.has_quota()
                && self.status.conditions.reason(keys::ADMITTED) == Some(keys::AWAITS_PLACEMENT) =>
            {
                self.status.conditions.remove(keys::ADMITTED)
            }
            None => {}
        }
        let (stored, conditions) = (&facts.workload.status, &self.status.conditions);
        let is_shown =
            self.status.admission == stored.admission && conditions.get(keys::HELD_DOMAINS).is_some();
        if facts.workload.metadata.label(keys::ORIGIN).is_none() || is_shown {
            return;
        }
        let domains = |part: PlacedPods| {
            let domain =
                |host: &str| Some(facts.nodes.path(&part.flavor, host)?.split_last()?.1.join(BETWEEN_LEVELS));
            let each: Vec<String> =
                part.leaves.iter().map(|(host, _)| domain(host)).collect::<Option<_>>()?;
            let runs = each.chunk_by(String::eq).map(|run| (run[0].clone(), run.len()));
            Some((part.pod_set.to_string(), runs.collect()))
        };
        let by_host =
            self.stored_places().into_iter().filter_map(|it| it.placed).filter(PlacedPods::is_by_host);
        HeldDomains(by_host.filter_map(domains).collect())
            .show(&mut self.status.conditions, facts.context.now);
    }

    /// All at once, or else the Workload is evicted.
    fn replace_failed_nodes(&mut self) -> Option<NewPlaces> {
        let (facts, all) = (self.facts, self.stored_places());
        let owner = (!all.is_empty()).then(|| facts.workload.key_for_pods())?;
        let failed = Vec::from_iter(all.iter().map(|it| it.failed_hosts(facts.context, facts.nodes, &owner)));
        // Nothing would make a Pod anew that has started.
        let is_final = facts.owner.job().is_some_and(|job| job.pod.is_some() && !job.is_behind_gate())
            && facts.nodes.pods_of(&owner).all(|pod| pod.placement_gate().is_none());
        let survivors = |position: usize| {
            let leaves = all[position].placed.iter().flat_map(|part| &part.leaves);
            Vec::from_iter(leaves.filter(|(host, _)| !failed[position].contains(host)))
        };
        // A job that is nearly done may need no more places than it has left.
        let is_short = |position: &usize| {
            let needed = i64::from(needed_pods(facts.workload, all[*position].pod_set));
            !failed[*position].is_empty() && survivors(*position).iter().map(|it| it.1).sum::<i64>() < needed
        };
        let short =
            Vec::from_iter((0..all.len()).filter(is_short).filter(|_| !is_final && !facts.is_decided()));
        let names: Hosts = failed.iter().flatten().cloned().collect();
        if short.is_empty() {
            let listed = names.iter().take(MOST_UNHEALTHY_NODES).filter(|_| !is_final);
            self.status.unhealthy_nodes =
                listed.map(|name| UnhealthyNode { name: name.to_string() }).collect();
            return None;
        }
        let needs = Vec::from_iter(all.iter().map(|it| it.need.clone()));
        let (mut site, mut parts) = (Site::new(facts.nodes, &needs), Vec::<PlacedPods>::new());
        for position in short {
            let group = needs[position].request.group.as_ref();
            let partners = (0..all.len())
                .filter(|other| group.is_some() && needs[*other].request.group.as_ref() == group);
            let hosts_of = |other: usize| match parts.iter().find(|part| part.pod_set == needs[other].pod_set)
            {
                Some(replaced) => replaced.leaves.iter().collect(),
                None => survivors(other),
            };
            let near = Vec::from_iter(partners.flat_map(hosts_of).map(|(host, _)| host.clone()));
            let Some(part) =
                site.replace(&needs[position], all[position].placed.as_ref()?, &failed[position], &near)
            else {
                let message = format!(
                    "Workload was evicted as there was no replacement for unhealthy node(s): {}",
                    Vec::from_iter(names).join(", ")
                );
                self.evict(EvictionReason::NodeFailures, "", &message);
                return None;
            };
            parts.push(part);
        }
        Some(NewPlaces::Replaced(parts))
    }

    fn stored_places(&self) -> Vec<StoredPlaces<'a>> {
        StoredPlaces::all(self.facts.context, self.facts.workload, self.status.admission.as_ref())
    }

    /// To those that its pod set has.
    fn add(&mut self, mut part: PlacedPods, ends_delay: bool) {
        let held = self
            .stored_places()
            .into_iter()
            .filter_map(|it| it.placed)
            .filter(|it| it.pod_set == part.pod_set);
        let new_leaves = part.leaves.len();
        part.leaves.extend(held.flat_map(|held| held.leaves));
        if part.leaves.len() > new_leaves {
            part = self.facts.nodes.in_order(part);
        }
        self.store(&part, ends_delay);
    }

    fn store(&mut self, part: &PlacedPods, ends_delay: bool) {
        let assignments = self.status.admission.iter_mut().flat_map(|it| &mut it.pod_set_assignments);
        for given in assignments.filter(|given| *given.name == *part.pod_set) {
            given.topology_assignment = Some(part.to_assignment().into());
            if ends_delay {
                given.delayed_topology_request = Some(DelayedTopologyRequestState::Ready);
            }
        }
    }
}
