//! Tells each pending Workload why it waits. Every new message is a write to the API server, so
//! messages change as rarely as they truthfully can.

use std::sync::Arc;

use super::{PendingId, PendingQueue, WorkerWait, move_all};
use crate::api::{Obstacle, PendingReason, Shortage};
use crate::queueing::scheduler::Verdict;

/// Why a class, the Workloads of equal demand and priority, does not fit.
pub struct ClassExplanation {
    obstacles: Vec<Obstacle>,
    reason: Arc<PendingReason>,
    epoch: u64,
    is_gated: bool,
}

impl PendingQueue {
    /// Why the head's class does not fit. An explanation is kept when some of its obstacles go, or it would
    /// change with each Workload that starts or ends. The rest of the class is told again only after a change
    /// of configuration, or of whether only preemption gates hold it up.
    pub fn explain(
        &mut self,
        head: &PendingId,
        obstacles: Vec<Obstacle>,
        is_gated: bool,
    ) -> Arc<PendingReason> {
        self.withdraw_offers(head);
        let Some(class) = self.classes.get_mut(&head.class) else {
            return PendingReason::NoFit(Shortage::new(&obstacles)).into();
        };
        let is_current = |old: &ClassExplanation| old.epoch == self.epoch && old.is_gated == is_gated;
        if let Some(old) = &class.explanation
            && is_current(old)
            && (obstacles == old.obstacles
                || (obstacles.len() < old.obstacles.len()
                    && obstacles.iter().all(|it| old.obstacles.iter().any(|old| old.is_like(it)))))
        {
            return old.reason.clone();
        }
        let with_shortage = if is_gated { PendingReason::PreemptionGated } else { PendingReason::NoFit };
        let reason = Arc::new(with_shortage(Shortage::new(&obstacles)));
        if class.explanation.as_ref().is_some_and(|old| !is_current(old) && old.reason != reason) {
            class.to_notify.extend(class.members.keys().cloned());
        }
        class.explanation =
            Some(ClassExplanation { obstacles, reason: reason.clone(), epoch: self.epoch, is_gated });
        reason
    }

    /// For a head that lacks only a worker. Returns the reason.
    pub fn await_worker(&mut self, head: &PendingId, wait: WorkerWait) -> Arc<PendingReason> {
        self.preemptor.take_if(|preemptor| preemptor.pending_id == *head);
        if self.strict && !wait.has_no_worker {
            self.window.leave_all_but(head.class);
        }
        self.window.enter(head, wait);
        let reason = Arc::new(PendingReason::AwaitsWorker);
        let Some(class) = self.classes.get_mut(&head.class) else { return reason };
        let old = class.explanation.take();
        if old.is_some_and(|old| old.epoch != self.epoch && old.reason != reason) {
            class.to_notify.extend(class.members.keys().cloned());
        }
        class.explanation = Some(ClassExplanation {
            obstacles: Vec::new(),
            reason: reason.clone(),
            epoch: self.epoch,
            is_gated: false,
        });
        reason
    }

    /// Tells a head that was just parked, and under BestEffortFIFO its class too.
    pub fn tell_parked(
        &mut self,
        head: &PendingId,
        reason: &Arc<PendingReason>,
        verdicts: &mut Vec<Verdict>,
    ) {
        if !self.is_parked(head) {
            return self.tell_blocker(head, reason, verdicts);
        }
        self.tell(head, reason, verdicts);
        let to_notify = self.classes.get_mut(&head.class).map(|class| std::mem::take(&mut class.to_notify));
        for pending_id in to_notify.into_iter().flatten() {
            self.tell(&pending_id, reason, verdicts);
        }
    }

    /// Tells a head that keeps its place, and so holds up the queue.
    pub fn tell_blocker(
        &mut self,
        head: &PendingId,
        reason: &Arc<PendingReason>,
        verdicts: &mut Vec<Verdict>,
    ) {
        let overtaken = self.blocker.replace(head.clone());
        self.unexplained.extend(overtaken);
        self.tell_apart_from_class(head, reason, verdicts);
    }

    /// Tells those whom no round reached. Call it once rounds have nothing more to decide.
    pub fn tell_the_rest(&mut self, is_blocked: bool, verdicts: &mut Vec<Verdict>) {
        if !is_blocked {
            move_all(&mut self.told_blocked, &mut self.unexplained);
        }
        if self.unexplained.is_empty() {
            return;
        }
        let behind = Arc::from(match (is_blocked, self.strict) {
            (true, _) => PendingReason::OthersStarting,
            (false, true) => PendingReason::BehindStrictHead,
            (false, false) => PendingReason::BehindHead,
        });
        for pending_id in std::mem::take(&mut self.unexplained) {
            if let Some(reason) = self.parked_reason(&pending_id) {
                self.tell(&pending_id, &reason, verdicts);
            } else {
                self.tell_apart_from_class(&pending_id, &behind, verdicts);
                self.told_blocked.extend(is_blocked.then_some(pending_id));
            }
        }
    }

    fn parked_reason(&self, pending_id: &PendingId) -> Option<Arc<PendingReason>> {
        let explanation = self.classes.get(&pending_id.class)?.explanation.as_ref()?;
        self.is_parked(pending_id).then(|| explanation.reason.clone())
    }

    fn tell_apart_from_class(
        &mut self,
        pending_id: &PendingId,
        reason: &Arc<PendingReason>,
        verdicts: &mut Vec<Verdict>,
    ) {
        self.tell(pending_id, reason, verdicts);
        if let Some(class) = self.classes.get_mut(&pending_id.class) {
            class.to_notify.insert(pending_id.clone());
        }
    }

    fn tell(&mut self, pending_id: &PendingId, reason: &Arc<PendingReason>, verdicts: &mut Vec<Verdict>) {
        self.unexplained.remove(pending_id);
        self.told_blocked.remove(pending_id);
        let Some(class) = self.classes.get_mut(&pending_id.class) else { return };
        class.to_notify.remove(pending_id);
        if let Some(told) = class.members.get_mut(pending_id).filter(|told| told.as_ref() != Some(reason)) {
            *told = Some(reason.clone());
            verdicts
                .push(Verdict::Wait { key: pending_id.rank.workload.key.clone(), reason: reason.clone() });
        }
    }
}
