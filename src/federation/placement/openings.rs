//! What the scheduler is told of the workers: the ways in which they could run one waiting Workload.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::selectors::ClusterSelectors;
use crate::api::{ChoiceReason, ClusterQueue};
use crate::config::TieBreak;
use crate::federation::workers::check::list_of;
use crate::federation::workers::fleet::{Fleet, WorkerCluster};
use crate::federation::workers::maintenance::why_drained;
use crate::federation::workers::quota::{Estimate, Estimator, RequestedQuota};
use crate::quota::{Applicant, Bound, Fit, Opening, Reach, Standing};
use crate::store::{Context, Store};

/// In the order of the workers' list. If `is_one_enough`, it ends at an opening that no other could better.
pub fn openings(context: Context, fleet: &Fleet, applicant: &Applicant, is_one_enough: bool) -> Vec<Opening> {
    let store = context.store;
    let (Some(queue), Some(reach)) =
        (store.named::<ClusterQueue>(applicant.cluster_queue), applicant.demand.reach.as_deref())
    else {
        return Vec::new();
    };
    let selectors = ClusterSelectors::of_waiting(context, reach, queue);
    let names: Vec<&str> = match &reach.bound {
        Bound::No => {
            let listed =
                list_of(store, queue).and_then(Result::ok).into_iter().flat_map(|it| &it.spec.clusters);
            listed.map(String::as_str).filter(|name| selectors.why_barred(name).is_none()).collect()
        }
        Bound::Beside(worker) if why_drained(context, worker).is_none() => vec![worker],
        Bound::Running(worker) => vec![worker],
        Bound::Beside(_) | Bound::Held => Vec::new(),
    };
    let requested = RequestedQuota::waiting(applicant, applicant.demand, reach.local_queue.clone(), queue);
    let by_load = context.config.multi_kueue.best_fit.tie_break == TieBreak::Emptiest;
    let mut openings = Vec::new();
    for (worker, remote) in names.into_iter().filter_map(|name| fleet.get_key_value(name)) {
        let candidate = Candidate { context, applicant, reach, worker, remote };
        // A run has to be charged whatever state its worker is in.
        if !candidate.is_running() && !candidate.is_eligible() {
            continue;
        }
        let (tier, is_preferred) = selectors.tier(worker);
        let (is_up, is_slow) =
            (remote.health.is_up() || candidate.is_running(), context.now < remote.quota.doubted_until);
        for way in candidate.ways(&Estimator::new(store, worker, remote, &requested)) {
            let Way { estimate: Estimate { fit, load, share, .. }, flavors, reason } = way;
            let is_kept = share.as_ref().is_some_and(|share| remote.quota.is_kept(share));
            let is_unheard = candidate.is_unheard(fit);
            let has_declined =
                share.as_ref().is_some_and(|it| it.places.is_some()) && candidate.has_answered();
            let (worker, load) = (worker.clone(), if by_load { load } else { 0 });
            openings.push(Opening {
                worker,
                fit,
                flavors,
                share,
                tier,
                is_preferred,
                is_up,
                is_unheard,
                has_declined,
                is_kept,
                is_slow,
                load,
                reason,
            });
        }
        let is_unbeatable = |it: &Opening| it.fit == Fit::Free && it.tier == 0 && it.is_up && !it.is_slow;
        if is_one_enough && !by_load && openings.last().is_some_and(is_unbeatable) {
            break;
        }
    }
    openings
}

/// Whether the manager's ClusterQueue of this name leads to one of `workers`.
pub fn lists_any(manager: &Store, cluster_queue: &str, workers: &BTreeSet<Arc<str>>) -> bool {
    let list = manager.named(cluster_queue).and_then(|queue| list_of(manager, queue)?.ok());
    list.is_some_and(|list| list.spec.clusters.iter().any(|name| workers.contains(name.as_str())))
}

struct Candidate<'a> {
    context: Context<'a>,
    applicant: &'a Applicant<'a>,
    reach: &'a Reach,
    worker: &'a Arc<str>,
    remote: &'a WorkerCluster,
}

struct Way<'a> {
    estimate: Estimate<'a>,
    /// The manager's.
    flavors: Vec<Vec<String>>,
    reason: ChoiceReason,
}

impl Candidate<'_> {
    fn standing(&self) -> Option<&Standing> {
        self.reach.standings.iter().find(|(worker, _)| worker == self.worker).map(|(_, standing)| standing)
    }

    fn is_running(&self) -> bool {
        matches!(self.reach.bound, Bound::Running(_))
    }

    /// A worker that may be back in a moment counts, so that the jobs which wait for it keep their place.
    fn is_eligible(&self) -> bool {
        let WorkerCluster { health, store, .. } = self.remote;
        (health.is_steady() || health.is_new())
            && self.reach.kinds.iter().all(|kind| store.why_unserved(*kind).is_none())
            && self.standing() != Some(&Standing::Barred)
    }

    fn is_unheard(&self, fit: Fit) -> bool {
        let WorkerCluster { health, quota, .. } = self.remote;
        (health.is_new() && !self.is_running())
            || (fit == Fit::Unknown
                && health.is_up()
                && self.context.now >= quota.doubted_until
                && !self.has_answered())
    }

    fn has_answered(&self) -> bool {
        let Applicant { cluster_queue, demand, priority, .. } = *self.applicant;
        self.remote.quota.refusals.has_answered(cluster_queue, demand, priority)
    }

    fn ways<'e>(&self, estimator: &Estimator<'e>) -> Vec<Way<'e>> {
        let mut ways = Vec::new();
        if let Some(Standing::Reserved(given)) = self.standing() {
            ways.extend(self.as_reserved(estimator, given));
            if self.is_running() || self.remote.quota.ignores_flavors {
                return ways;
            }
        }
        for mut estimate in estimator.variants().into_iter().filter(|it| it.fit < Fit::Closed) {
            estimate.fit = self.corrected(estimate.fit);
            let reason = reason_for(estimate.fit);
            ways.extend(estimator.flavors.ours(&estimate.flavors).map(|flavors| Way {
                estimate,
                flavors,
                reason,
            }));
        }
        ways
    }

    /// The worker's word counts, unless the room has since been promised to a job that comes first.
    fn as_reserved<'e>(&self, estimator: &Estimator<'e>, given: &[Vec<(String, String)>]) -> Option<Way<'e>> {
        let (quota, is_running) = (&self.remote.quota, self.is_running());
        // A run has to be charged, even if no flavor stands for its own.
        let any = || estimator.flavors.ours::<&str>(&[]).filter(|_| is_running);
        let flavors = estimator.flavors.ours(given).or_else(any)?;
        let estimate = estimator.estimate();
        let reason =
            if estimate.fit.has_room() { reason_for(estimate.fit) } else { ChoiceReason::FirstToAdmit };
        let estimate = Estimate { fit: Fit::Free, share: None, ..estimate };
        (is_running || !quota.is_outbid(self.applicant.key)).then_some(Way { estimate, flavors, reason })
    }

    /// By what the worker has made of this Workload, or of one like it.
    fn corrected(&self, fit: Fit) -> Fit {
        let Applicant { cluster_queue, demand, priority, .. } = *self.applicant;
        match self.standing() {
            Some(Standing::Gated) => fit.min(Fit::Preempting),
            Some(Standing::Doubted) => fit.max(Fit::Contended),
            _ if fit <= Fit::Preempting
                && self.remote.quota.refusals.disputes(cluster_queue, demand, priority) =>
            {
                Fit::Contended
            }
            _ => fit,
        }
    }
}

fn reason_for(fit: Fit) -> ChoiceReason {
    match fit {
        Fit::Free => ChoiceReason::FreeQuota,
        Fit::Borrowing => ChoiceReason::Borrowing,
        Fit::Preempting => ChoiceReason::WorkerPreemption,
        _ => ChoiceReason::FirstToAdmit,
    }
}
