//! Running totals for a queue's status, so that no event costs a count of its Workloads.

use std::collections::BTreeMap;

use crate::api::{PendingReason, QueueKind, Workload, WorkloadStatus, keys};
use crate::quota::{self, Usage};

/// What one Workload adds to its queues' totals.
#[derive(Clone, Default, PartialEq)]
pub enum QueueContribution {
    #[default]
    Nothing,
    Pending,
    Reserving {
        cluster_queue: String,
        usage: Usage,
        is_admitted: bool,
    },
}

#[derive(Default)]
pub struct QueueTotals {
    pub pending: i32,
    pub reserving: i32,
    pub admitted: i32,
    /// By flavor and resource: what is reserved, and how much of that is admitted.
    amounts: BTreeMap<(String, String), (i128, i128)>,
}

impl QueueContribution {
    pub fn of(workload: &Workload) -> Self {
        let status = &workload.status;
        match status.cluster_queue().filter(|_| status.has_quota()) {
            _ if status.is_finished() && !status.is_charged() => Self::Nothing,
            Some(name) => Self::Reserving {
                cluster_queue: name.into(),
                usage: quota::usage(workload),
                is_admitted: status.is_admitted(),
            },
            None if workload.spec.active && !is_out_of_line(status) => Self::Pending,
            None => Self::Nothing,
        }
    }

    pub fn cluster_queue(&self) -> Option<&str> {
        match self {
            Self::Reserving { cluster_queue, .. } => Some(cluster_queue),
            _ => None,
        }
    }
}

/// As in Kueue, one that is gated, or whose LocalQueue is stopped, does not count as pending.
fn is_out_of_line(status: &WorkloadStatus) -> bool {
    status.conditions.reason(keys::QUOTA_RESERVED) != Some(keys::PENDING)
        && matches!(
            PendingReason::of(status),
            Some(PendingReason::AdmissionGated(_) | PendingReason::QueueInactive(QueueKind::LocalQueue, _))
        )
}

impl QueueTotals {
    pub const NONE: &Self = &Self { pending: 0, reserving: 0, admitted: 0, amounts: BTreeMap::new() };

    /// Adds the contribution `times` times; -1 takes it out again.
    pub fn add(&mut self, contribution: &QueueContribution, times: i32) {
        match contribution {
            QueueContribution::Nothing => {}
            QueueContribution::Pending => self.pending += times,
            QueueContribution::Reserving { usage, is_admitted, .. } => {
                self.reserving += times;
                self.admitted += times * i32::from(*is_admitted);
                for (flavor, resource, amount) in usage.iter() {
                    let change = i128::from(amount) * i128::from(times);
                    let (reserved, admitted) =
                        self.amounts.entry((flavor.into(), resource.into())).or_default();
                    *reserved += change;
                    *admitted += change * i128::from(*is_admitted);
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.pending == 0 && self.reserving == 0
    }

    pub fn amount(&self, flavor: &str, resource: &str, only_admitted: bool) -> i64 {
        let (reserved, admitted) =
            self.amounts.get(&(flavor.into(), resource.into())).copied().unwrap_or_default();
        i64::try_from(if only_admitted { admitted } else { reserved }).unwrap_or(i64::MAX)
    }
}
