//! Finds flavors and preemption victims for a queue's head, as if no other queue competed with it.

use super::Scheduler;
use super::assignment::{Assigner, Assignment};
use super::preemption::{Victim, find_victims};
use super::round::Head;
use super::workloads::WorkloadLocation;
use crate::api::FlavorFungibility;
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
    let found = search(scheduler, head);
    if found.is_viable() && !found.victims.iter().any(Victim::is_staying) {
        return found;
    }
    // Shares and borrowing shift as victims leave, so a new search may point at somebody else.
    // Nobody more is evicted while those who are already leaving will do.
    still_awaited(scheduler, head).unwrap_or(found)
}

/// The head's earlier nomination, if its remaining victims are still enough.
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
    let suffices = !victims.is_empty() && view.fits(head.queue, &awaited.assignment.charge);
    suffices.then(|| Nomination { assignment: awaited.assignment.clone(), victims })
}

fn search(scheduler: &Scheduler, head: &Head) -> Nomination {
    let assigner = Assigner { scheduler, head, view: &scheduler.tree.view(), may_preempt: true };
    let first = attempt_down_to_min_counts(&assigner, &[]);
    if first.is_viable() {
        return first;
    }
    // A search that stopped early may have taken what a later pod set needs, or a flavor whose
    // resources can be freed one by one but not together. It goes on from where it stopped.
    let mut start_at = first.assignment.resume_at.clone();
    let flavors = head.policy.groups.iter().map(|group| group.flavors.len()).sum();
    for _ in 1..flavors {
        if start_at.iter().all(|&index| index == 0) {
            break;
        }
        let next = attempt_down_to_min_counts(&assigner, &start_at);
        if next.is_viable() {
            return next;
        }
        start_at = next.assignment.resume_at;
    }
    // The queue may have passed over a flavor that fits by borrowing, for a preemption that then failed.
    if first.assignment.complete && head.policy.fungibility != FlavorFungibility::default() {
        let peaceful = attempt_down_to_min_counts(&Assigner { may_preempt: false, ..assigner }, &[]);
        if peaceful.is_viable() {
            return peaceful;
        }
    }
    first
}

/// Tries the full counts, then bisects for the smallest cut that lets the Workload in. Each pod
/// set gives up the same fraction of the pods that it can spare.
fn attempt_down_to_min_counts(assigner: &Assigner, start_at: &[usize]) -> Nomination {
    let mut best = attempt(assigner, |pod_set| pod_set.count, start_at);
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
        let reduced = attempt(assigner, count_of, start_at);
        if reduced.is_viable() {
            (best, high) = (reduced, cut - 1);
        } else {
            low = cut + 1;
        }
    }
    best
}

fn attempt(assigner: &Assigner, count_of: impl Fn(&PodSetDemand) -> i32, start_at: &[usize]) -> Nomination {
    let assignment = assigner.assign(count_of, start_at);
    let victims = if assignment.complete && !assignment.fits() {
        find_victims(assigner.scheduler, assigner.head, &assignment.charge, &assignment.contested)
    } else {
        Vec::new()
    };
    Nomination { assignment, victims }
}
