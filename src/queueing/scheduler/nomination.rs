//! Finds flavors and preemption victims for a queue's head, as if no other queue competed with it.

use super::Scheduler;
use super::assignment::{Assigner, Assignment, Choice, Combinations, Room};
use super::preemption::{Victim, find_victims, has_candidates};
use super::round::Head;
use super::workloads::WorkloadLocation;
use crate::api::{Obstacle, ObstacleCause};
use crate::quota::PodSetDemand;

pub struct Nomination {
    pub assignment: Assignment,
    pub victims: Vec<Victim>,
}

impl Nomination {
    pub fn is_viable(&self) -> bool {
        self.assignment.fits() || !self.victims.is_empty()
    }
}

/// If the head cannot be admitted, the assignment's obstacles say why.
pub fn nominate(scheduler: &Scheduler, head: &Head) -> Nomination {
    let found = search(&Assigner { scheduler, head, view: &scheduler.tree.view(), may_preempt: true });
    if found.is_viable() && !found.victims.iter().any(Victim::is_staying) {
        return found;
    }
    // Shares and borrowing shift as victims leave, so a new search may point at somebody else.
    // Nobody more is evicted while those who are already leaving will do.
    still_awaited(scheduler, head).unwrap_or(found)
}

/// The head's earlier nomination, if its remaining victims are still enough, or it needs none any more.
fn still_awaited(scheduler: &Scheduler, head: &Head) -> Option<Nomination> {
    let awaited = head.awaited?;
    let still_leaving = |victim: &Victim| match scheduler.locations.get(victim.key())? {
        WorkloadLocation::Holding(reservation) if !reservation.order.is_unevicted => {
            Some(Victim { reservation: reservation.clone(), ..*victim })
        }
        _ => None,
    };
    let victims: Vec<Victim> = awaited.victims.iter().filter_map(still_leaving).collect();
    let mut view = scheduler.tree.view();
    victims.iter().for_each(|victim| view.release(victim.reservation.queue, &victim.reservation.charge));
    let mut assignment = awaited.assignment.clone();
    if victims.is_empty() {
        assignment.contested.clear();
    }
    view.fits(head.queue, &assignment.charge).then_some(Nomination { assignment, victims })
}

/// Tries the full counts, then bisects for the smallest cut that lets the Workload in. Each pod
/// set gives up the same fraction of the pods that it can spare.
fn search(assigner: &Assigner) -> Nomination {
    let mut best = attempt(assigner, |pod_set| pod_set.count);
    if best.is_viable() {
        return best;
    }
    let spare = |pod_set: &PodSetDemand| i128::from(pod_set.count - pod_set.min_count);
    let all_spare: i128 = assigner.head.demand.pod_sets().iter().map(spare).sum();
    let (mut low, mut high) = (1, all_spare);
    while low <= high {
        let cut = low + (high - low) / 2;
        let count_of = |pod_set: &PodSetDemand| {
            i32::try_from(spare(pod_set) * cut / all_spare)
                .map_or(pod_set.min_count, |cut| pod_set.count - cut)
        };
        let reduced = attempt(assigner, count_of);
        if reduced.is_viable() {
            (best, high) = (reduced, cut - 1);
        } else {
            low = cut + 1;
        }
    }
    best
}

pub fn attempt(assigner: &Assigner, count_of: impl Fn(&PodSetDemand) -> i32) -> Nomination {
    let Assigner { scheduler, head, may_preempt, .. } = *assigner;
    let with = |choices: &[Choice]| {
        let assignment = assigner.assign(&count_of, choices);
        let victims = if assignment.complete && !assignment.fits() {
            find_victims(scheduler, head, &assignment.charge, &assignment.contested)
        } else {
            Vec::new()
        };
        Nomination { assignment, victims }
    };
    let first = with(&[]);
    if first.is_viable() {
        return first;
    }
    let Some(combinations) = Combinations::new(assigner, &count_of) else { return first };
    // A Workload that only its own choice of flavors took above a ceiling must not be told that it never fits.
    let is_own_doing = |it: &Obstacle| matches!(it.cause, ObstacleCause::AboveCeiling { earlier: 1.., .. });
    let is_misleading = !first.assignment.complete && first.assignment.obstacles.iter().any(is_own_doing);
    let find_if = |is_wanted: bool, room| is_wanted.then(|| combinations.find(room))?;
    let choices = combinations
        .find(Room::Free)
        .or_else(|| find_if(may_preempt && has_candidates(scheduler, head), Room::Preemptible))
        .or_else(|| find_if(is_misleading, Room::Idle));
    choices.map_or(first, |choices| with(&choices))
}
