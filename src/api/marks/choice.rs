//! `mkhub.dev/Chosen` on a manager's Workload: the worker that was chosen for it, and why.

use crate::api::{Time, WorkloadStatus, keys};

const PREFERENCE: &str = " as preference ";

#[derive(Clone, Debug, PartialEq)]
pub struct WorkerChoice {
    pub worker: String,
    pub reason: ChoiceReason,
    /// Which selector of the job's cluster preference the worker matches, counted from 1.
    pub preference: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChoiceReason {
    /// The job fitted the unused nominal quota there.
    FreeQuota,
    Borrowing,
    /// The manager has evicted jobs for it, and the least work was lost with this worker.
    ManagerPreemption,
    /// No worker had room, and this one would preempt for it.
    WorkerPreemption,
    /// The fleet had room for the job, but no one worker. This one was kept from smaller jobs until it had.
    KeptRoom,
    /// No other worker could run the job, and no other job was waiting.
    OnlyWorker,
    /// The hub had asked several workers, or could not tell that this one had room.
    FirstToAdmit,
}

impl ChoiceReason {
    const ALL: [Self; 7] = [
        Self::FreeQuota,
        Self::Borrowing,
        Self::ManagerPreemption,
        Self::WorkerPreemption,
        Self::KeptRoom,
        Self::OnlyWorker,
        Self::FirstToAdmit,
    ];
}

impl WorkerChoice {
    /// It outlasts an eviction, so it describes the job only while that holds quota.
    pub fn of(status: &WorkloadStatus) -> Option<Self> {
        let condition = status.conditions.get(keys::CHOSEN)?;
        let reason = ChoiceReason::ALL.into_iter().find(|it| format!("{it:?}") == condition.reason)?;
        let (worker, rest) = condition.message.strip_prefix('"')?.split_once('"')?;
        let preference = rest.strip_prefix(PREFERENCE).and_then(|number| number.parse().ok());
        Some(Self { worker: worker.into(), reason, preference })
    }

    pub fn record(&self, status: &mut WorkloadStatus, now: Time) {
        let preference = self.preference.map(|number| format!("{PREFERENCE}{number}")).unwrap_or_default();
        let message = format!("{:?}{preference}", self.worker);
        status.conditions.set(keys::CHOSEN, true, &format!("{:?}", self.reason), &message, 0, now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let reasons = [
            "FreeQuota",
            "Borrowing",
            "ManagerPreemption",
            "WorkerPreemption",
            "KeptRoom",
            "OnlyWorker",
            "FirstToAdmit",
        ];
        for (reason, stored) in ChoiceReason::ALL.into_iter().zip(reasons) {
            for (preference, message) in [(None, r#""a""#), (Some(2), r#""a" as preference 2"#)] {
                let (choice, mut status) =
                    (WorkerChoice { worker: "a".into(), reason, preference }, WorkloadStatus::default());
                choice.record(&mut status, Time::default());
                let condition = status.conditions.get("mkhub.dev/Chosen").unwrap();
                assert_eq!((&*condition.reason, &*condition.message), (stored, message));
                assert_eq!(WorkerChoice::of(&status), Some(choice));
            }
        }
    }
}
