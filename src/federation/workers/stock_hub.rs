//! Beside stock Kueue: noticing that its own hub still runs.
//!
//! That hub rewrites the `Active` message of a MultiKueue check as soon as anyone changes it. So
//! mkhub signs the message, and takes a signature that vanishes as proof.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::api::{AdmissionCheck, AdmissionCheckStatus, Event, Plan, Resource, Time, keys};

const SIGNATURE: &str = " (mkhub)";
const WHY: &str = "Stock Kueue's MultiKueue controllers still write to this check, so mkhub dispatches nothing. \
                   Set featureGates.MultiKueue to false in Kueue's configuration";
/// How long after a signature has vanished mkhub signs again.
const PROBE_GAP: Duration = Duration::from_secs(15);
/// How long that signature must stand.
const PROOF_PERIOD: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct StockHubDetector {
    /// The UIDs of the checks that were last seen signed.
    signed: BTreeSet<String>,
    seen_at: Option<Time>,
    signed_again_at: Option<Time>,
}

impl StockHubDetector {
    pub fn is_present(&self) -> bool {
        self.seen_at.is_some()
    }

    /// For every version of a check, even one that a newer has overtaken.
    pub fn observe(&mut self, check: &AdmissionCheck) {
        if is_signed(&check.status) {
            self.signed.insert(check.metadata.uid.clone());
        }
    }

    /// The status to store in place of `wanted`.
    pub fn reconcile(
        &mut self,
        check: &AdmissionCheck,
        mut wanted: AdmissionCheckStatus,
        now: Time,
        plan: &mut Plan,
    ) -> AdmissionCheckStatus {
        let meta = &check.metadata;
        self.observe(check);
        if is_signed(&check.status) {
            let since = *self.signed_again_at.get_or_insert(now);
            self.seen_at.take_if(|_| plan.has_elapsed(since, PROOF_PERIOD, now));
        } else if self.signed.remove(&meta.uid) {
            (self.seen_at, self.signed_again_at) = (Some(now), None);
            plan.events.push(Event::warning(Resource::CHECK, meta, "StockHubRunning", WHY));
        }
        if !is_signed(&check.status)
            && self.seen_at.is_some_and(|seen| !plan.has_elapsed(seen, PROBE_GAP, now))
        {
            (wanted, self.signed_again_at) = (check.status.clone(), None);
        } else if let Some(active) = wanted.conditions.0.iter_mut().find(|held| held.type_ == keys::ACTIVE) {
            active.message += SIGNATURE;
        }
        match self.seen_at {
            Some(_) => {
                wanted.conditions.set(keys::DISPATCHING, false, "StockHubRunning", WHY, meta.generation, now)
            }
            None => wanted.conditions.remove(keys::DISPATCHING),
        }
        wanted
    }
}

fn is_signed(status: &AdmissionCheckStatus) -> bool {
    status.conditions.get(keys::ACTIVE).is_some_and(|active| active.message.ends_with(SIGNATURE))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stores what mkhub decides at that second, which stock Kueue may answer. Returns whether it wrote.
    fn step(
        detector: &mut StockHubDetector,
        check: &mut AdmissionCheck,
        second: i64,
        is_answered: bool,
    ) -> bool {
        let (now, before) = (Time::from_millis(second * 1000), check.status.clone());
        let unsigned = |check: &AdmissionCheck| {
            let mut status = check.status.clone();
            status.conditions.set(keys::ACTIVE, true, "Active", "The admission check is active", 0, now);
            status
        };
        check.status = detector.reconcile(check, unsigned(check), now, &mut Plan::default());
        detector.observe(check);
        let has_written = check.status != before;
        if is_answered {
            check.status = unsigned(check);
        }
        has_written
    }

    #[test]
    fn a_stock_hub_is_noticed_and_its_going_too() {
        let (mut detector, mut check) = (StockHubDetector::default(), AdmissionCheck::default());
        step(&mut detector, &mut check, 0, true);
        assert!(!detector.is_present(), "a message that stock left behind proves nothing");
        let writes = (1..100).filter(|second| {
            let has_written = step(&mut detector, &mut check, *second, true);
            assert!(detector.is_present() && check.status.conditions.is_false(keys::DISPATCHING));
            has_written
        });
        assert!(writes.count() <= 8);
        for second in 100..125 {
            step(&mut detector, &mut check, second, false);
        }
        assert!(!detector.is_present() && check.status.conditions.get(keys::DISPATCHING).is_none());
        assert!(!step(&mut detector, &mut check, 1000, false));
    }
}
