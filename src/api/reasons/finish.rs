//! The reasons of a Workload's `Finished` condition.

use crate::api::{Condition, WorkloadStatus, keys};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FinishReason {
    Succeeded,
    Failed,
    OwnerNotFound,
    /// The Workload no longer describes its job.
    OutOfSync,
    /// What admission gave the job could not be applied to it.
    FailedToStart,
    /// A larger slice of the same elastic job has taken over.
    SliceReplaced,
}

impl FinishReason {
    /// The message that goes with [`Self::OwnerNotFound`].
    pub const OWNER_GONE: &str = "The workload's owner no longer exists";

    const ALL: [Self; 6] = [
        Self::Succeeded,
        Self::Failed,
        Self::OwnerNotFound,
        Self::OutOfSync,
        Self::FailedToStart,
        Self::SliceReplaced,
    ];

    /// `None` for a reason of another controller's own.
    pub fn of(finished: &Condition) -> Option<Self> {
        Self::ALL.into_iter().find(|reason| reason.as_str() == finished.reason)
    }

    pub fn of_result(succeeded: bool) -> Self {
        if succeeded { Self::Succeeded } else { Self::Failed }
    }

    /// Whether it is the job's own result. Only that is final; after any other end the job may run again.
    pub fn is_result(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
            Self::OwnerNotFound => "OwnerNotFound",
            Self::OutOfSync => "OutOfSync",
            Self::FailedToStart => "FailedToStart",
            Self::SliceReplaced => "WorkloadSliceReplaced",
        }
    }
}

impl WorkloadStatus {
    pub fn finish_reason(&self) -> Option<FinishReason> {
        FinishReason::of(self.holding(keys::FINISHED)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Time;

    #[test]
    fn each_reason_reads_back_as_itself() {
        for reason in FinishReason::ALL {
            let mut status = WorkloadStatus::default();
            status.conditions.set(keys::FINISHED, true, reason.as_str(), "", 0, Time::default());
            assert_eq!(status.finish_reason(), Some(reason));
        }
    }
}
