//! Tells each pending Workload why it waits. Every new message is a write to the API server, so
//! messages change as rarely as they truthfully can.

use std::sync::Arc;

use super::{PendingId, PendingQueue};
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
    /// Why the head's class does not fit. An explanation is kept while it names every obstacle, or it would
    /// change with each Workload that starts or ends. The rest of the class is told again only after a change
    /// of configuration, or of whether only preemption gates hold it up.
    pub fn explain(
        &mut self,
        head: &PendingId,
        obstacles: Vec<Obstacle>,
        is_gated: bool,
    ) -> Arc<PendingReason> {
        let Some(class) = self.classes.get_mut(&head.class) else {
            return PendingReason::NoFit(Shortage::new(&obstacles)).into();
        };
        let is_current = |old: &ClassExplanation| old.epoch == self.epoch && old.is_gated == is_gated;
        if let Some(old) = &class.explanation
            && is_current(old)
            && obstacles.iter().all(|obstacle| old.obstacles.contains(obstacle))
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

    /// Tells a head that was just parked, and under BestEffortFIFO its class too.
    pub fn tell_parked(
        &mut self,
        head: &PendingId,
        reason: &Arc<PendingReason>,
        verdicts: &mut Vec<Verdict>,
    ) {
        if self.strict {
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
    pub fn tell_the_rest(&mut self, verdicts: &mut Vec<Verdict>) {
        if self.unexplained.is_empty() {
            return;
        }
        let behind =
            Arc::from(if self.strict { PendingReason::BehindStrictHead } else { PendingReason::BehindHead });
        for pending_id in std::mem::take(&mut self.unexplained) {
            match self.parked_reason(&pending_id) {
                Some(reason) => self.tell(&pending_id, &reason, verdicts),
                None => self.tell_apart_from_class(&pending_id, &behind, verdicts),
            }
        }
    }

    fn parked_reason(&self, pending_id: &PendingId) -> Option<Arc<PendingReason>> {
        let class = self.classes.get(&pending_id.class)?;
        let explanation = class.explanation.as_ref()?;
        (!self.strict && self.parked.contains(class.first()?)).then(|| explanation.reason.clone())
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
        let Some(class) = self.classes.get_mut(&pending_id.class) else { return };
        class.to_notify.remove(pending_id);
        if let Some(told) = class.members.get_mut(pending_id).filter(|told| told.as_ref() != Some(reason)) {
            *told = Some(reason.clone());
            verdicts
                .push(Verdict::Wait { key: pending_id.rank.workload.key.clone(), reason: reason.clone() });
        }
    }
}
