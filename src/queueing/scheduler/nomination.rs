//! Finds flavors and preemption victims for a queue's head, as if no other queue competed with it.

use super::Scheduler;
use super::assignment::{Assigner, Assignment, Choice, Combinations, Room};
use super::fleet::choice;
use super::pending_queue::WorkerWait;
use super::places::on_nodes;
use super::preemption::{Victim, find_victims, has_candidates, without};
use super::round::Head;
use super::workloads::WorkloadLocation;
use crate::api::{Key, Obstacle, ObstacleCause};
use crate::quota::{Fit, Opening, PodSetDemand, VICTIMS_PERIOD};

pub struct Nomination {
    pub assignment: Assignment,
    pub victims: Vec<Victim>,
    pub worker: WorkerOutcome,
}

#[derive(Clone)]
pub enum WorkerOutcome {
    /// It needs none, or is to find one once it has quota.
    Any,
    Chosen(Box<Opening>),
    /// The manager's quota would let it in, but no worker does.
    Awaited(WorkerWait),
}

impl Nomination {
    /// Whether it can have quota at once.
    pub fn fits(&self) -> bool {
        self.assignment.fits() && self.victims.is_empty() && !self.awaits_worker()
    }

    pub fn is_viable(&self) -> bool {
        self.fits() || !self.victims.is_empty()
    }

    pub fn opening(&self) -> Option<&Opening> {
        match &self.worker {
            WorkerOutcome::Chosen(opening) => Some(opening),
            WorkerOutcome::Any | WorkerOutcome::Awaited(_) => None,
        }
    }

    fn awaits_worker(&self) -> bool {
        matches!(self.worker, WorkerOutcome::Awaited(_))
    }
}

/// If the head cannot be admitted, the assignment's obstacles say why.
pub fn nominate(scheduler: &Scheduler, head: &Head) -> Nomination {
    let assigner = Assigner {
        scheduler,
        head,
        view: &scheduler.tree.view(),
        may_preempt: true,
        flavors: None,
        passed_over: &[],
    };
    let is_bound = head.awaited.is_some_and(|awaited| awaited.opening().is_some())
        && head.preempted_at.is_some_and(|since| head.now.since(since) < VICTIMS_PERIOD);
    if is_bound && let Some(awaited) = still_awaited(&assigner) {
        return awaited;
    }
    let found = search(&assigner);
    if found.is_viable() && !found.victims.iter().any(Victim::is_staying) {
        return found;
    }
    // Shares and borrowing shift as victims leave, so a new search may point at somebody else.
    // Nobody more is evicted while those who are already leaving will do.
    still_awaited(&assigner).unwrap_or(found)
}

/// The head's earlier nomination, if its remaining victims are still enough, or it needs none any more.
fn still_awaited(assigner: &Assigner) -> Option<Nomination> {
    let Assigner { scheduler, head, .. } = *assigner;
    let awaited = head.awaited?;
    let still_leaving = |victim: &Victim| match scheduler.locations.get(victim.key())? {
        WorkloadLocation::Holding(reservation) if !reservation.order.is_unevicted => {
            Some(Victim { reservation: reservation.clone(), ..*victim })
        }
        _ => None,
    };
    let victims: Vec<Victim> = awaited.victims.iter().filter_map(still_leaving).collect();
    let view = without(scheduler.tree.view(), &victims);
    let mut assignment = awaited.assignment.clone();
    if victims.is_empty() {
        assignment.contested.clear();
        assignment.lacks_nodes = false;
    }
    let has_worker = awaited.opening().is_none_or(|opening| is_still_open(assigner, awaited, opening));
    let has_nodes = || scheduler.places.still_fits(head.key(), &assignment, &victims, &[]);
    (has_worker && has_nodes() && view.fits(head.queue, &assignment.charge)).then(|| Nomination {
        assignment,
        victims,
        worker: awaited.worker.clone(),
    })
}

/// Whether the worker is still eligible, and will have room once the victims have left it.
fn is_still_open(assigner: &Assigner, awaited: &Nomination, chosen: &Opening) -> bool {
    let head = assigner.head;
    let Some(mut room) = head.room_on(&chosen.worker) else {
        return false;
    };
    // A victim that has finished meanwhile may hold the worker's quota a moment longer than the manager's.
    let is_back = |key: &Key| matches!(assigner.scheduler.locations.get(key), Some(WorkloadLocation::Holding(it)) if it.order.is_unevicted);
    awaited.victims.iter().map(Victim::key).filter(|key| !is_back(key)).for_each(|key| room.release(key));
    choice::openings(assigner, &|pod_set| awaited.assignment.count_of(pod_set), false).iter().any(|opening| {
        let will_have_room = opening.fit <= Fit::Preempting
            || opening.fit == Fit::Unknown
            || opening.share.as_ref().is_some_and(|share| room.fits(share));
        (&opening.worker, &opening.flavors) == (&chosen.worker, &chosen.flavors) && will_have_room
    })
}

/// Tries the full counts, then bisects for the smallest cut that lets the Workload in. Each pod
/// set gives up the same fraction of the pods that it can spare.
fn search(assigner: &Assigner) -> Nomination {
    let mut best = attempt(assigner, &|pod_set| pod_set.count);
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
        let reduced = attempt(assigner, &count_of);
        if reduced.is_viable() {
            (best, high) = (reduced, cut - 1);
        } else {
            // Fewer pods may get past the manager's quota, and then wait for a worker.
            if reduced.awaits_worker() && !best.is_viable() && !best.awaits_worker() {
                best = reduced;
            }
            low = cut + 1;
        }
    }
    best
}

pub fn attempt(assigner: &Assigner, count_of: &dyn Fn(&PodSetDemand) -> i32) -> Nomination {
    if !assigner.head.policy.mode.federated {
        return on_nodes(assigner, count_of);
    }
    let whole = by_quota(assigner, count_of);
    match &assigner.head.demand.reach {
        Some(reach) if whole.is_viable() => choice::choose(assigner, reach, count_of, whole),
        _ => whole,
    }
}

/// By this cluster's quota alone.
pub fn by_quota(assigner: &Assigner, count_of: &dyn Fn(&PodSetDemand) -> i32) -> Nomination {
    let Assigner { scheduler, head, may_preempt, .. } = *assigner;
    let with = |choices: &[Choice]| {
        let assignment = assigner.assign(count_of, choices);
        let victims = if assignment.complete && !assignment.fits() {
            find_victims(scheduler, head, &assignment.charge, &assignment.contested)
        } else {
            Vec::new()
        };
        Nomination { assignment, victims, worker: WorkerOutcome::Any }
    };
    let first = with(&[]);
    if first.is_viable() {
        return first;
    }
    let Some(combinations) = Combinations::new(assigner, count_of) else { return first };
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
