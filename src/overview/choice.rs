//! Which worker and flavors a job was given, and why.

use std::collections::BTreeSet;

use serde::Serialize;

use super::job::ListedJob;
use super::state::cluster_of;
use crate::api::{ChoiceReason, WorkerChoice, Workload};

#[derive(Serialize)]
pub struct ChosenWorker {
    pub cluster: String,
    reason: String,
    /// Which selector of the cluster preference it matches, from 1.
    preference: Option<usize>,
    /// Follows "because" in a sentence.
    pub message: String,
}

impl ChosenWorker {
    pub fn of(workload: &Workload) -> Option<Self> {
        let WorkerChoice { worker, reason, preference } =
            WorkerChoice::of(&workload.status).filter(|_| workload.status.has_quota())?;
        // A program that does not know the mark may have sent the job elsewhere since.
        if cluster_of(workload).is_some_and(|host| host != worker) {
            return None;
        }
        let why = match reason {
            ChoiceReason::FreeQuota => "the job fitted the free quota there",
            ChoiceReason::Borrowing => "the job could borrow quota there",
            ChoiceReason::ManagerPreemption => "preempting jobs there lost the least work",
            ChoiceReason::WorkerPreemption => "no worker had room, and it would preempt for the job",
            ChoiceReason::KeptRoom => "no one worker had room, so what came free there was kept for the job",
            ChoiceReason::OnlyWorker => "no other worker could run the job",
            ChoiceReason::FirstToAdmit => "it was the first to admit the job",
        };
        let tier = preference.map(|tier| format!("; it matches selector {tier} of the cluster-preference"));
        let message = format!("{why}{}", tier.unwrap_or_default());
        Some(Self { cluster: worker, reason: format!("{reason:?}"), preference, message })
    }
}

/// The manager's flavors that the job is charged to.
pub fn charged_flavors(job: &ListedJob) -> BTreeSet<String> {
    let admissions = job.parts().filter(|it| it.status.has_quota()).flat_map(|it| &it.status.admission);
    admissions.flat_map(|it| &it.pod_set_assignments).flat_map(|it| it.flavors.values().cloned()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_choice_is_told_only_while_it_describes_the_job() {
        let told = |reserved, host: &str| {
            let conditions = json!([
                {"type": "QuotaReserved", "status": reserved},
                {"type": "mkhub.dev/Chosen", "status": "True", "reason": "Borrowing", "message": "\"a\" as preference 2"},
                {"type": "mkhub.dev/Placed", "status": "True", "reason": "Assigned", "message": format!("Attempt 0 on {host:?}")},
            ]);
            let workload = json!({"status": {"admission": {}, "conditions": conditions}});
            ChosenWorker::of(&serde_json::from_value(workload).unwrap()).map(|it| it.message)
        };
        let expected = "the job could borrow quota there; it matches selector 2 of the cluster-preference";
        assert_eq!(told("True", "a").as_deref(), Some(expected));
        assert_eq!([told("False", "a"), told("True", "b")], [None, None]);
    }
}
