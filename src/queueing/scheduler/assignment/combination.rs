//! Looks for a combination of flavors for a Workload that does not get in pod set by pod set. One pod set may
//! have taken what a later one needs, or a flavor whose resources can be freed one by one but not together.

use std::cmp::Reverse;

use super::{Assigner, ResourceRequest, requests_in};
use crate::queueing::scheduler::preemption::find_victims;
use crate::quota::{Amount, Charge, FlavorResource, PodSetDemand};

/// This is bin packing, so a search ends once it has tried this many flavors more than each of them once.
const SPARE_TRIES: usize = 256;

/// What a combination has to fit into.
#[derive(Clone, Copy)]
pub enum Room {
    Free,
    Preemptible,
    Idle,
}

/// The flavor that a pod set is to get in a group. All three are positions.
#[derive(Clone, Copy, PartialEq)]
pub struct Choice {
    pub pod_set: usize,
    pub group: usize,
    pub flavor: usize,
}

/// The flavors that suit one pod set in one group, with what it would take of each.
type Options = Vec<(Choice, Charge)>;

pub struct Combinations<'a> {
    assigner: &'a Assigner<'a>,
    listed: Vec<Options>,
    /// The pod sets that are hardest to place come first, each with the flavors that are free first.
    promising: Vec<Options>,
}

impl<'a> Combinations<'a> {
    /// Nothing, if no pod set has a choice.
    pub fn new(assigner: &'a Assigner, count_of: impl Fn(&PodSetDemand) -> i32) -> Option<Self> {
        let Assigner { head, view, .. } = assigner;
        let mut listed = Vec::new();
        for (group_index, group) in head.policy.groups.iter().enumerate() {
            for (index, pod_set) in head.demand.pod_sets().iter().enumerate() {
                let requests = requests_in(group, pod_set, count_of(pod_set));
                let option = |flavor: usize| {
                    let taken = |request: &ResourceRequest| request.of(&group.flavors[flavor]);
                    (
                        Choice { pod_set: index, group: group_index, flavor },
                        requests.iter().map(taken).collect(),
                    )
                };
                if requests.iter().any(|request| request.amount > 0) {
                    listed.push(Options::from_iter(assigner.suitable(pod_set, group).map(option)));
                }
            }
        }
        if listed.iter().all(|options| options.len() < 2) {
            return None;
        }
        let mut promising = listed.clone();
        promising.sort_by_cached_key(|options| {
            let size = |charge: &Charge| charge.iter().map(|(_, amount)| amount).sum::<Amount>();
            options.first().map(|(choice, charge)| (choice.group, options.len(), Reverse(size(charge))))
        });
        for options in &mut promising {
            options.sort_by_key(|(_, charge)| !view.fits(head.queue, charge));
        }
        Some(Self { assigner, listed, promising })
    }

    /// The listed order is searched too, because its first combination is what an idle queue would give.
    pub fn find(&self, room: Room) -> Option<Vec<Choice>> {
        let search = |order: &[Options]| {
            let mut tries = order.iter().map(Vec::len).sum::<usize>() + SPARE_TRIES;
            self.extend(order, room, &Charge::default(), &mut tries)
        };
        search(&self.promising).or_else(|| (self.listed != self.promising).then(|| search(&self.listed))?)
    }

    fn extend(&self, open: &[Options], room: Room, taken: &Charge, tries: &mut usize) -> Option<Vec<Choice>> {
        let Some((options, rest)) = open.split_first() else { return Some(Vec::new()) };
        for (choice, charge) in options {
            *tries = tries.checked_sub(1)?;
            let taken = taken.iter().chain(charge.iter()).collect();
            if self.fits(&taken, room)
                && let Some(mut choices) = self.extend(rest, room, &taken, tries)
            {
                choices.push(*choice);
                return Some(choices);
            }
        }
        None
    }

    fn fits(&self, charge: &Charge, room: Room) -> bool {
        let Assigner { scheduler, head, view, .. } = self.assigner;
        let lacking = || charge.iter().filter(|&(it, amount)| amount > view.free(head.queue, it));
        let fits_when_idle = || lacking().all(|(it, amount)| amount <= view.ceiling(head.queue, it));
        let contested: Vec<FlavorResource> = lacking().map(|(it, _)| it).collect();
        match room {
            _ if contested.is_empty() => true,
            Room::Free => false,
            Room::Preemptible => {
                fits_when_idle()
                    && lacking().all(|(it, amount)| self.assigner.may_preempt_for(it, amount))
                    && !find_victims(scheduler, head, charge, &contested).is_empty()
            }
            Room::Idle => fits_when_idle(),
        }
    }
}
