//! Why a Workload lost its quota. Its `Evicted` and `Requeued` conditions share these reasons.

use std::fmt;

use crate::api::{Condition, Meta, WorkloadStatus, keys};

const DEACTIVATED: &str = "Deactivated";
const DUE_TO: &str = "DueTo";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EvictionReason<'a> {
    Preempted,
    PodsReadyTimeout,
    /// An admission check has asked for a retry.
    AdmissionCheck,
    ClusterQueueStopped,
    LocalQueueStopped,
    /// Its pods need more than it was admitted with, and than it can be given while they run.
    ChargeExceeded,
    /// Assigned nodes have failed, and there is no room to replace them.
    NodeFailures,
    /// Without a cause if a person has set `spec.active` to false.
    Deactivated(Option<DeactivationCause<'a>>),
}

/// The reason of a `DeactivationTarget` condition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DeactivationCause<'a> {
    /// An admission check has rejected the Workload.
    AdmissionCheck,
    MaximumExecutionTime,
    RequeuingLimit,
    /// Another controller's own.
    Other(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(clippy::enum_variant_names, reason = "these are Kueue's names")]
pub enum PreemptionReason {
    InClusterQueue,
    InCohortReclamation,
    InCohortReclaimWhileBorrowing,
    InCohortFairSharing,
}

impl<'a> EvictionReason<'a> {
    pub const DEACTIVATED_MESSAGE: &'static str = "The workload is deactivated";
    pub const PAUSED_MESSAGE: &'static str = "The job is paused";

    const PLAIN: [Self; 7] = [
        Self::Preempted,
        Self::PodsReadyTimeout,
        Self::AdmissionCheck,
        Self::ClusterQueueStopped,
        Self::LocalQueueStopped,
        Self::ChargeExceeded,
        Self::NodeFailures,
    ];

    pub fn of(condition: &'a Condition) -> Option<Self> {
        Self::named(&condition.reason)
    }

    /// From its name as a condition has it.
    pub fn named(name: &'a str) -> Option<Self> {
        match name.strip_prefix(DEACTIVATED) {
            Some("") => Some(Self::Deactivated(None)),
            Some(rest) => Some(Self::Deactivated(Some(DeactivationCause::named(
                rest.strip_prefix(DUE_TO).unwrap_or(rest),
            )))),
            None => Self::PLAIN.into_iter().find(|reason| reason.name() == name),
        }
    }

    /// As `schedulingStats` has it, without the cause.
    pub fn name(self) -> &'static str {
        match self {
            Self::Preempted => "Preempted",
            Self::PodsReadyTimeout => "PodsReadyTimeout",
            Self::AdmissionCheck => "AdmissionCheck",
            Self::ClusterQueueStopped => "ClusterQueueStopped",
            Self::LocalQueueStopped => "LocalQueueStopped",
            Self::ChargeExceeded => "ChargeExceeded",
            Self::NodeFailures => "NodeFailures",
            Self::Deactivated(_) => DEACTIVATED,
        }
    }
}

/// As a condition has it.
impl fmt::Display for EvictionReason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deactivated(Some(cause)) => write!(f, "{DEACTIVATED}{DUE_TO}{}", cause.name()),
            _ => f.write_str(self.name()),
        }
    }
}

impl<'a> DeactivationCause<'a> {
    const KNOWN: [Self; 3] = [Self::AdmissionCheck, Self::MaximumExecutionTime, Self::RequeuingLimit];

    pub fn named(name: &'a str) -> Self {
        Self::KNOWN.into_iter().find(|cause| cause.name() == name).unwrap_or(Self::Other(name))
    }

    pub fn name(self) -> &'a str {
        match self {
            Self::AdmissionCheck => "AdmissionCheck",
            Self::MaximumExecutionTime => "MaximumExecutionTimeExceeded",
            Self::RequeuingLimit => "RequeuingLimitExceeded",
            Self::Other(name) => name,
        }
    }
}

impl PreemptionReason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::InClusterQueue => "InClusterQueue",
            Self::InCohortReclamation => "InCohortReclamation",
            Self::InCohortReclaimWhileBorrowing => "InCohortReclaimWhileBorrowing",
            Self::InCohortFairSharing => "InCohortFairSharing",
        }
    }

    /// What the victim is told. `paths` lead to the preemptor's ClusterQueue and to its own.
    pub fn message(self, preemptor: Option<&Meta>, paths: [Option<String>; 2]) -> String {
        let cause = match self {
            Self::InClusterQueue => "prioritization in the ClusterQueue",
            Self::InCohortReclamation => "reclamation within the cohort",
            Self::InCohortReclaimWhileBorrowing => "reclamation within the cohort while borrowing",
            Self::InCohortFairSharing => "Fair Sharing within the cohort",
        };
        let uid = preemptor.map_or("UNKNOWN", |meta| &meta.uid);
        let job_uid = preemptor.and_then(|meta| meta.label(keys::JOB_UID)).unwrap_or("UNKNOWN");
        let [theirs, own] = paths.map(|path| path.unwrap_or("UNKNOWN".into()));
        format!(
            "Preempted to accommodate a workload (UID: {uid}, JobUID: {job_uid}) due to {cause}; \
             preemptor path: {theirs}; preemptee path: {own}"
        )
    }
}

impl WorkloadStatus {
    pub fn eviction_reason(&self) -> Option<EvictionReason<'_>> {
        EvictionReason::of(self.holding(keys::EVICTED)?)
    }

    /// The eviction that still keeps the Workload out of its queue.
    pub fn why_not_requeued(&self) -> Option<EvictionReason<'_>> {
        EvictionReason::of(
            self.conditions.get(keys::REQUEUED).filter(|_| self.conditions.is_false(keys::REQUEUED))?,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Time;

    #[test]
    fn each_reason_reads_back_as_itself() {
        let causes =
            DeactivationCause::KNOWN.into_iter().chain([DeactivationCause::Other("Theirs")]).map(Some);
        for reason in causes.chain([None]).map(EvictionReason::Deactivated).chain(EvictionReason::PLAIN) {
            let mut status = WorkloadStatus::default();
            status.conditions.set(keys::EVICTED, true, &reason.to_string(), "", 0, Time::default());
            assert_eq!(status.eviction_reason(), Some(reason));
        }
    }
}
