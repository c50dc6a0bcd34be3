//! Victims for a head that lacks room on nodes. The topology chooses them, and the queue's policy has the last word.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Search, Victim};
use crate::api::Key;
use crate::queueing::scheduler::Scheduler;
use crate::queueing::scheduler::reservation::Reservation;
use crate::queueing::scheduler::round::Head;
use crate::quota::{Charge, FlavorResource, NodeId, TreeView, WHOLE};
use crate::topology::{Clearing, Occupant, PlacedPods, Site, VictimPolicy};

/// Those that have to leave a domain.
pub struct Choice<'a> {
    pub victims: HashSet<&'a Key>,
    /// Who else may be evicted, if the quota of those is not enough. `None` for anyone.
    others: Option<HashSet<&'a Key>>,
}

/// Another queue gives up Workloads only for as long as it borrows.
struct WhileBorrowing<'a> {
    view: TreeView<'a>,
    own_queue: NodeId,
    contested: &'a [FlavorResource],
    candidates: &'a [&'a Arc<Reservation>],
}

/// The victims, and where the head's pods then go. Somebody outside that domain is evicted only if the
/// occupants of no domain hold enough quota.
pub fn find_victims_by_place(
    scheduler: &Scheduler,
    head: &Head,
    (charge, contested): (&Charge, &[FlavorResource]),
    site: &Site,
) -> Option<(Vec<Victim>, Vec<PlacedPods>)> {
    let (search, view) =
        (Search { scheduler, head, charge, contested, scope: None, choice: None }, scheduler.tree.view());
    let borrowers = search.borrowers(&view, |cohort| view.borrows(cohort));
    let foreign = borrowers.into_iter().flat_map(|(queue, _)| search.candidates(queue));
    // In the head's own queue, one that holds none of its quota may still be in its way.
    let mut candidates = Vec::from_iter(foreign.chain(search.preemptible(head.queue)));
    candidates.retain(|it| scheduler.nodes().footprint(&it.order.workload.key).is_some());
    candidates.sort_by_key(|it| (it.order.is_unevicted, it.queue == head.queue, &it.order));
    search.clear(site, &candidates).or_else(|| {
        // The policy may refuse so many borrowers that no domain with only its own Workloads got a turn.
        let all = candidates.len();
        candidates.retain(|it| it.queue == head.queue);
        (candidates.len() < all).then(|| search.clear(site, &candidates))?
    })
}

impl Search<'_> {
    fn clear(&self, site: &Site, candidates: &[&Arc<Reservation>]) -> Option<(Vec<Victim>, Vec<PlacedPods>)> {
        candidates.first()?;
        let occupants: Option<Vec<_>> = candidates.iter().map(|it| self.as_occupant(it)).collect();
        let keys =
            |positions: &[usize]| positions.iter().map(|at| &candidates[*at].order.workload.key).collect();
        let confirm = |clearing: &Clearing, others| {
            let choice = Choice { victims: keys(&clearing.victims), others };
            let victims = Search { choice: Some(&choice), ..*self }.run();
            (!victims.is_empty()).then(|| (victims, clearing.parts.clone()))
        };
        let (view, own_queue, contested) = (self.scheduler.tree.view(), self.head.queue, self.contested);
        let mut refused = Vec::new();
        let found = site.clear(
            &occupants?,
            &mut WhileBorrowing { view, own_queue, contested, candidates },
            &mut |it| {
                let found = confirm(&it, Some(HashSet::default()))
                    .or_else(|| confirm(&it, Some(keys(&it.neighbours))));
                refused.push(it);
                found
            },
        );
        found.or_else(|| refused.iter().find_map(|clearing| confirm(clearing, None)))
    }

    fn as_occupant(&self, held: &Reservation) -> Option<Occupant<'_>> {
        let share =
            |it: &FlavorResource| held.charge.get(*it).saturating_mul(WHOLE) / self.charge.get(*it).max(1);
        Some(Occupant {
            footprint: self.scheduler.nodes().footprint(&held.order.workload.key)?,
            rank: held.order.is_unevicted.then_some((held.queue == self.head.queue, held.order.priority)),
            size: self.contested.iter().map(share).max().unwrap_or(0),
        })
    }
}

impl Choice<'_> {
    /// Whether the Workload is a candidate. `None` if it is one where it holds something contested.
    pub fn verdict(&self, key: &Key) -> Option<bool> {
        let is_chosen = self.victims.contains(key);
        (is_chosen || self.others.as_ref().is_some_and(|others| !others.contains(key))).then_some(is_chosen)
    }
}

impl VictimPolicy for WhileBorrowing<'_> {
    fn allows(&self, occupant: usize) -> bool {
        let queue = self.candidates[occupant].queue;
        queue == self.own_queue || self.view.borrows_any(queue, self.contested)
    }

    fn count(&mut self, occupant: usize, sign: i64) {
        match self.candidates[occupant] {
            held if held.queue == self.own_queue => {}
            held if sign > 0 => self.view.release(held.queue, &held.charge),
            held => self.view.charge(held.queue, &held.charge),
        }
    }
}
