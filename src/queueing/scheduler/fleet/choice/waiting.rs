//! How a head waits when no worker has room for it, or can be made to have any.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Duration;

use foldhash::fast::FixedState;

use super::{Candidate, Choice, Effort, Way};
use crate::queueing::scheduler::pending_queue::WorkerWait;
use crate::quota::{Amount, Fit, FlavorResource, Reach, WHOLE, WINDOW, Waits};

/// An offer to a worker that is known to be full only saves time, and all but one such offer are wasted. So
/// they are made only for a Workload that has no more workers than this.
const MOST_FULL_WORKERS: usize = 3;
/// How long a Workload waits for a worker before room is kept for it, which leaves quota idle.
const STARVING: Duration = Duration::from_secs(300);

impl<'a> Choice<'a> {
    /// One cluster would start a Workload for which the workers only have room together. Smaller ones would
    /// take every slot before any one worker has enough, so the worker that is nearest to that is kept for it.
    pub(super) fn keep_room(&self) -> Option<Way<'a>> {
        let rank = &self.head.pending_id.rank;
        if self.candidates.len() < 2 || self.head.now.since(rank.timestamp) < STARVING {
            return None;
        }
        let mut by_flavors = BTreeMap::<_, BTreeMap<_, (Amount, &Candidate)>>::new();
        for candidate @ Candidate { opening, assignment } in self.candidates {
            if opening.fit == Fit::Full
                && opening.is_up
                && assignment.fits()
                && let Some(part) = self.part_fitting(opening)
            {
                let best = by_flavors
                    .entry(&opening.flavors)
                    .or_default()
                    .entry(&opening.worker)
                    .or_insert((part, candidate));
                *best = if part > best.0 { (part, candidate) } else { *best };
            }
        }
        // Each worker's part is rounded down.
        let is_enough = |parts: &BTreeMap<_, (Amount, _)>| {
            parts.values().map(|(part, _)| part + 1).sum::<Amount>() >= WHOLE
        };
        let open = by_flavors.into_values().filter(is_enough).flat_map(BTreeMap::into_values);
        let open = open.filter(|(part, it)| *part < WHOLE && !it.opening.is_kept);
        let (_, candidate) = open.min_by_key(|(part, it)| (Reverse(*part), it.opening.tier))?;
        Some(Way { candidate, effort: Effort::KeptRoom, victims: Vec::new() })
    }

    /// A Workload that waits alone for its only worker leaves nothing to decide later.
    pub(super) fn only_way(&self) -> Option<Way<'a>> {
        let [candidate] = self.candidates else { return None };
        let (Candidate { opening, assignment }, queue) =
            (candidate, self.assigner.scheduler.queues.get(&self.head.queue)?);
        let is_alone =
            || queue.pending_queue.has_only_one() && queue.reservations.values().all(|it| it.is_placed);
        let is_open = opening.is_up && opening.fit == Fit::Full && !opening.is_kept && assignment.fits();
        (is_open && self.reach.has_plain_queue && !self.head.policy.strict && is_alone()).then_some(Way {
            candidate,
            effort: Effort::OnlyWay,
            victims: Vec::new(),
        })
    }

    pub(super) fn wait(&self, has_no_worker: bool) -> WorkerWait {
        let is_offered =
            |it: &&Candidate| self.reach.waits == Waits::InLine && it.opening.is_up && it.assignment.fits();
        let offered = || self.candidates.iter().filter(is_offered);
        let mut workers: BTreeMap<Arc<str>, bool> = BTreeMap::new();
        for Candidate { opening, .. } in
            offered().filter(|it| !it.opening.fit.has_room() && !it.opening.is_kept)
        {
            *workers.entry(opening.worker.clone()).or_default() |=
                opening.fit.is_uncertain() || opening.fit == Fit::Preempting;
        }
        if workers.values().filter(|is_uncertain| !**is_uncertain).count() > MOST_FULL_WORKERS {
            workers.retain(|_, is_uncertain| *is_uncertain);
        }
        let (view, queue) = (self.assigner.view, self.head.queue);
        let over_charge = |candidate: &Candidate, measure: &dyn Fn(FlavorResource, Amount) -> Amount| {
            let taken = candidate.assignment.charge.iter().filter(|(_, amount)| *amount > 0);
            Vec::from_iter(taken.map(|(it, amount)| measure(it, amount)))
        };
        let times = |candidate| {
            let times = over_charge(candidate, &|it, amount| view.free(queue, it) / amount).into_iter().min();
            times.and_then(|times| usize::try_from(times).ok()).map_or(WINDOW, |times| times.min(WINDOW))
        };
        let size = |candidate| {
            let fraction = |it, amount: Amount| amount.saturating_mul(WHOLE) / view.ceiling(queue, it).max(1);
            over_charge(candidate, &fraction).into_iter().fold(0, Amount::saturating_add)
        };
        let (pod_sets, Reach { local_queue, annotations, .. }) = (self.head.demand.pod_sets(), self.reach);
        let shape = FixedState::default().hash_one((pod_sets, local_queue, annotations));
        WorkerWait {
            workers: workers.into_iter().collect(),
            at_once: offered().map(times).max().unwrap_or(0),
            shape: (offered().map(size).min().unwrap_or(0), shape),
            has_no_worker,
        }
    }
}
