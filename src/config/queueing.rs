//! The queueing policies: `waitForPodsReady`, `fairSharing` and `objectRetentionPolicies`.

use std::time::Duration;

use super::field::{Field, FieldError};
use crate::api::{Time, WorkloadStatus, keys};

#[derive(Clone, Debug, PartialEq)]
pub struct WaitForPodsReady {
    pub timeout: Duration,
    /// `None` lets a job that was once ready take as long as it needs to recover.
    pub recovery_timeout: Option<Duration>,
    pub block_admission: bool,
    /// Whether a timed-out Workload keeps its place in the queue, rather than going to the back.
    pub requeue_by_creation: bool,
    pub backoff_limit_count: Option<i32>,
    pub backoff_base: Duration,
    pub backoff_max: Duration,
}

impl WaitForPodsReady {
    /// The timer that runs for a Workload, if any: what it waits for, since when, and for how long.
    pub fn timer(&self, status: &WorkloadStatus) -> Option<(&'static str, Time, Duration)> {
        let (cause, since, timeout) = match status.conditions.get(keys::PODS_READY) {
            _ if status.conditions.is_true(keys::PODS_READY) => return None,
            Some(held) if held.reason == keys::RECOVERING => (keys::RECOVERING, held, self.recovery_timeout?),
            _ => (keys::STARTING, status.holding(keys::ADMITTED)?, self.timeout),
        };
        Some((cause, since.last_transition_time, timeout))
    }
}

impl Default for WaitForPodsReady {
    fn default() -> Self {
        let timeout = Duration::from_mins(30);
        Self {
            timeout,
            recovery_timeout: Some(timeout),
            block_admission: false,
            requeue_by_creation: false,
            backoff_limit_count: None,
            backoff_base: Duration::from_mins(1),
            backoff_max: Duration::from_hours(1),
        }
    }
}

impl WaitForPodsReady {
    pub(super) fn read(section: &Field) -> Result<Self, FieldError> {
        let [timeout, recovery_timeout, block_admission, strategy] =
            section.members(["timeout", "recoveryTimeout", "blockAdmission", "requeuingStrategy"])?;
        let [timestamp, limit, base, max] = strategy.members([
            "timestamp",
            "backoffLimitCount",
            "backoffBaseSeconds",
            "backoffMaxSeconds",
        ])?;
        let seconds = |field: Field| field.integer(0..=i32::MAX as u64).map(|n| n.map(Duration::from_secs));
        let default = Self::default();
        let timeout = timeout.duration()?.filter(|time| !time.is_zero()).unwrap_or(default.timeout);
        Ok(Self {
            timeout,
            recovery_timeout: recovery_timeout.duration()?.or(Some(timeout)).filter(|time| !time.is_zero()),
            block_admission: block_admission.boolean()? == Some(true),
            requeue_by_creation: timestamp.choice(&[("Eviction", false), ("Creation", true)])? == Some(true),
            backoff_limit_count: limit.integer(0..=i32::MAX)?,
            backoff_base: seconds(base)?.unwrap_or(default.backoff_base),
            backoff_max: seconds(max)?.unwrap_or(default.backoff_max),
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FairSharing {
    /// Tried in order; never empty.
    pub strategies: Vec<PreemptionStrategy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PreemptionStrategy {
    LessThanOrEqualToFinalShare,
    LessThanInitialShare,
}

impl FairSharing {
    pub(super) fn read(section: &Field) -> Result<Option<Self>, FieldError> {
        use PreemptionStrategy::{LessThanInitialShare, LessThanOrEqualToFinalShare};

        let [list] = section.members(["preemptionStrategies"])?;
        if !section.is_set() {
            return Ok(None);
        }
        let names = list.texts()?;
        let strategies = match names.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["LessThanOrEqualToFinalShare"] => vec![LessThanOrEqualToFinalShare],
            ["LessThanInitialShare"] => vec![LessThanInitialShare],
            ["LessThanOrEqualToFinalShare", "LessThanInitialShare"] => {
                vec![LessThanOrEqualToFinalShare, LessThanInitialShare]
            }
            _ => {
                let cause =
                    "must list LessThanOrEqualToFinalShare, LessThanInitialShare, or both in that order";
                return Err(list.error(cause));
            }
        };
        Ok(Some(Self { strategies }))
    }
}

/// How long Workloads are kept once they are over. `None` keeps them for ever.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Retention {
    pub after_finished: Option<Duration>,
    pub after_deactivated: Option<Duration>,
}

impl Retention {
    pub(super) fn read(section: &Field) -> Result<Self, FieldError> {
        let [workloads] = section.members(["workloads"])?;
        let [finished, deactivated] = workloads.members(["afterFinished", "afterDeactivatedByKueue"])?;
        Ok(Self { after_finished: finished.duration()?, after_deactivated: deactivated.duration()? })
    }
}
