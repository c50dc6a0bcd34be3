//! One job preempts in one cluster at a time.
//!
//! Every copy has a closed gate, and only the worker whose turn it is has its gate opened. A worker
//! that is not known to heed gates gets no copy that would preempt until it has the turn.

use std::sync::Arc;
use std::time::Duration;

use serde_json::json;

use super::backoff::WorkerBackoffs;
use super::best_fit::may_have_room;
use super::offers::Offers;
use crate::api::{
    Plan, PreemptionGatePosition, PreemptionGateState, Request, Resource, WorkerAnswer, Workload, keys,
};
use crate::config::Dispatcher;
use crate::federation::copies::build::gates_preemption;
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::copies::view::WorkloadView;
use crate::federation::workers::quota::RequestedQuota;

/// How long a worker's victims may take to leave before another worker may preempt too.
const TURN: Duration = Duration::from_secs(300);

impl WorkloadView<'_> {
    fn is_gate_open(&self, worker: &str) -> bool {
        self.copy::<Workload>(worker, CopyRole::Candidate).is_some_and(|copy| !copy.has_closed_gate())
    }
}

/// One decision about whose turn it is.
pub struct Turns<'a> {
    pub view: &'a WorkloadView<'a>,
    pub offers: &'a mut Offers,
    pub backoffs: &'a WorkerBackoffs,
    pub plan: &'a mut Plan,
}

impl Turns<'_> {
    /// Returns the workers that must not be sent a copy yet.
    pub fn advance<'w>(&mut self, offered: &[&'w Arc<str>]) -> Vec<&'w Arc<str>> {
        let view = self.view;
        if !gates_preemption(view.context.config) {
            return Vec::new();
        }
        let requested = view.requested(&view.workload.status);
        let usable = offered.iter().filter(|worker| view.is_usable(self.backoffs, worker));
        let answers: Vec<_> =
            usable.map(|worker| (*worker, view.answer(self.offers, &requested, worker))).collect();
        let is_entitled = view.workload.status.has_quota();
        if is_entitled && !self.is_turn_taken(&answers) && self.is_preemption_due(&requested, &answers) {
            let gated = answers
                .iter()
                .filter(|(worker, answer)| *answer == WorkerAnswer::Gated && !view.is_gate_open(worker));
            let next = gated.min_by_key(|(worker, _)| {
                (self.offers.spent.contains(*worker), view.fit(&requested, worker))
            });
            if let Some((worker, _)) = next {
                self.offers.spent.remove(*worker);
                self.offers.turn = Some(((*worker).clone(), view.context.now));
                self.plan.wake_at(view.context.now + TURN);
            }
        }
        let mut held_back = Vec::new();
        for (worker, answer) in answers {
            let has_turn = self.offers.has_turn(worker);
            match (view.copy::<Workload>(worker, CopyRole::Candidate), answer) {
                (None, WorkerAnswer::Gated) if !has_turn => held_back.push(worker),
                (Some(copy), WorkerAnswer::Gated) if has_turn && copy.has_closed_gate() => {
                    self.move_gate(worker, copy, PreemptionGatePosition::Open)
                }
                (Some(copy), WorkerAnswer::No)
                    if (self.offers.turn.is_some() || !is_entitled) && !copy.has_closed_gate() =>
                {
                    self.move_gate(worker, copy, PreemptionGatePosition::Closed)
                }
                _ => {}
            }
        }
        if !held_back.is_empty() {
            // Without a copy there, no event tells this Workload that the worker has room again.
            self.plan.wake_at(view.context.now + view.context.config.multi_kueue.best_fit.patience);
        }
        held_back
    }

    /// Ends a turn that is over. A hub that has just started tells from the copies whose turn it is.
    fn is_turn_taken(&mut self, answers: &[(&Arc<str>, WorkerAnswer)]) -> bool {
        let (view, offers, now) = (self.view, &mut *self.offers, self.view.context.now);
        if let Some((holder, since)) = offers.turn.take() {
            match answers.iter().find(|(worker, _)| **worker == holder).map(|(_, answer)| *answer) {
                None | Some(WorkerAnswer::No) => {}
                Some(answer) => {
                    let is_silent = answer.is_awaited()
                        && self.plan.has_elapsed(
                            since,
                            view.context.config.multi_kueue.best_fit.patience,
                            now,
                        )
                        && view.is_overdue(offers, &holder, self.plan);
                    if !is_silent && !self.plan.has_elapsed(since, TURN, now) {
                        offers.turn = Some((holder, since));
                        return true;
                    }
                    offers.spent.insert(holder);
                }
            }
        }
        let is_at_work = |(worker, answer): &&(&Arc<str>, WorkerAnswer)| match answer {
            WorkerAnswer::Preempting | WorkerAnswer::Reserved => !offers.spent.contains(*worker),
            WorkerAnswer::Gated => !offers.spent.contains(*worker) && view.is_gate_open(worker),
            _ => false,
        };
        offers.turn = answers.iter().find(is_at_work).map(|(worker, _)| ((*worker).clone(), now));
        offers.turn.iter().for_each(|_| self.plan.wake_at(now + TURN));
        offers.turn.is_some()
    }

    /// Not while any worker may yet take the Workload in peace, nor against its owner's own gate.
    fn is_preemption_due(
        &mut self,
        requested: &RequestedQuota,
        answers: &[(&Arc<str>, WorkerAnswer)],
    ) -> bool {
        let (view, stored) = (self.view, &self.view.workload.status);
        if view.workload.has_closed_gate() || answers.iter().all(|(_, answer)| *answer != WorkerAnswer::Gated)
        {
            return false;
        }
        // After a restart, the worker that has the turn may be the last to connect.
        let is_untried =
            |name: &String| view.fleet.get(name.as_str()).is_some_and(|it| it.health.is_untried());
        if stored.nominated_cluster_names.iter().any(is_untried) {
            self.plan.wake_at(view.context.now + view.context.config.multi_kueue.best_fit.patience);
            return false;
        }
        let has_answered = |(worker, answer): &(&Arc<str>, WorkerAnswer)| match answer {
            WorkerAnswer::Gated => !view.is_about_to_have_room(self.offers, requested, worker, self.plan),
            _ => !answer.is_awaited() || view.is_overdue(self.offers, worker, self.plan),
        };
        let will_widen = || {
            let mut unasked = view.usable(self.backoffs, stored);
            unasked.retain(|name| !stored.nominated_cluster_names.contains(name));
            view.context.config.multi_kueue.dispatcher == Dispatcher::BestFit
                && may_have_room(view, requested, &unasked)
        };
        !will_widen() && answers.iter().all(has_answered)
    }

    fn move_gate(&mut self, worker: &Arc<str>, copy: &Workload, position: PreemptionGatePosition) {
        let last_transition_time = self.view.context.now;
        let state =
            |name: &String| PreemptionGateState { name: name.clone(), position, last_transition_time };
        let gates: Vec<_> = copy.spec.preemption_gates.iter().map(|gate| state(&gate.name)).collect();
        if gates.iter().any(|gate| gate.name == keys::MULTIKUEUE) {
            let patch = json!({"preemptionGates": gates});
            self.plan
                .send(Request::patch_status(Resource::WORKLOAD, &copy.metadata, patch).on_worker(worker));
        }
    }
}
