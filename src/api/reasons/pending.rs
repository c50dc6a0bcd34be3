//! Why a Workload has no quota, as its false `QuotaReserved` condition says.

use std::fmt;

use crate::api::{Shortage, WorkloadStatus, keys};

pub(super) const AWAITS_VICTIMS: &str = "Pending the preemption";
const GATED_BY: &str = "Admission is gated by: ";
const MISSING: &str = " doesn't exist";
const INACTIVE: &str = " is inactive";
const NO_CHECK: &str =
    " has no MultiKueue admission check, but the job is managed by kueue.x-k8s.io/multikueue";
const AWAITS_SLICE: [&str; 2] = ["waiting for the slice ", " to be admitted"];

#[derive(Clone, Debug, PartialEq)]
pub enum PendingReason {
    NoFit(Shortage),
    /// It would fit by preempting, which a closed preemption gate forbids.
    PreemptionGated(Shortage),
    /// It has preempted others, and they have yet to stop.
    Preempting(Shortage),
    /// The manager has quota for it, but no worker has room. Its MultiKueue check says why.
    AwaitsWorker,
    BehindHead,
    BehindStrictHead,
    /// An earlier Workload of the same round took what this one counted on.
    NoLongerFits,
    OverlappingVictims,
    NamespaceMismatch,
    /// An earlier slice of the same elastic job, by name, has to be admitted first.
    AwaitsSlice(String),
    Unwritable,
    /// `waitForPodsReady.blockAdmission`.
    OthersStarting,
    /// With the names of the gates.
    AdmissionGated(String),
    QueueMissing(QueueKind, String),
    QueueInactive(QueueKind, String),
    /// The job is to run on a worker, and this ClusterQueue leads to none.
    NoMultiKueueCheck(String),
    /// No queue could admit it as it is, as when its devices cannot be charged.
    Inadmissible(String),
    /// Its requests are above its limits, or outside a LimitRange.
    InvalidRequests(String),
    /// Any other, such as the message of its last eviction.
    Other(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum QueueKind {
    LocalQueue,
    ClusterQueue,
}

impl PendingReason {
    /// The message of a true `BlockedOnPreemptionGates` condition.
    pub const GATED: &str = "Workload requires preemption, but it's gated";
    /// How the messages about invalid requests begin.
    pub const ABOVE_LIMIT: &str = "resources validation failed";
    pub const OUTSIDE_LIMIT_RANGE: &str = "resources didn't satisfy LimitRange constraints";

    const PLAIN: [Self; 8] = [
        Self::AwaitsWorker,
        Self::BehindHead,
        Self::BehindStrictHead,
        Self::NoLongerFits,
        Self::OverlappingVictims,
        Self::NamespaceMismatch,
        Self::Unwritable,
        Self::OthersStarting,
    ];

    /// `None` while the Workload has quota, or has not been considered.
    pub fn of(status: &WorkloadStatus) -> Option<Self> {
        let condition = status.conditions.get(keys::QUOTA_RESERVED).filter(|_| !status.has_quota())?;
        let text = condition.message.as_str();
        let shortage = |text: &str| Shortage::parse(text.trim_end_matches(". ")).unwrap_or_default();
        Some(if let Some((before, _)) = text.split_once(AWAITS_VICTIMS) {
            Self::Preempting(shortage(before))
        } else if let Some(before) = text.strip_suffix(Self::GATED) {
            Self::PreemptionGated(shortage(before))
        } else if condition.reason == keys::INADMISSIBLE {
            Self::about_a_queue(text).unwrap_or_else(|| Self::Inadmissible(text.into()))
        } else if condition.reason == keys::ADMISSION_GATED {
            Self::AdmissionGated(text.trim_start_matches(GATED_BY).into())
        } else if let Some(shortage) = Shortage::parse(text) {
            Self::NoFit(shortage)
        } else if let Some(slice) =
            text.strip_prefix(AWAITS_SLICE[0]).and_then(|it| it.strip_suffix(AWAITS_SLICE[1]))
        {
            Self::AwaitsSlice(slice.into())
        } else if [Self::ABOVE_LIMIT, Self::OUTSIDE_LIMIT_RANGE].iter().any(|it| text.starts_with(it)) {
            Self::InvalidRequests(text.into())
        } else {
            Self::PLAIN
                .into_iter()
                .find(|plain| plain.to_string() == text)
                .unwrap_or_else(|| Self::Other(text.into()))
        })
    }

    fn about_a_queue(text: &str) -> Option<Self> {
        let (kind, rest) = text.split_once(' ')?;
        let kind = [QueueKind::LocalQueue, QueueKind::ClusterQueue]
            .into_iter()
            .find(|it| format!("{it:?}") == kind)?;
        let name_before = |end| rest.strip_suffix(end).map(str::to_owned);
        (name_before(MISSING).map(|name| Self::QueueMissing(kind, name)))
            .or_else(|| name_before(INACTIVE).map(|name| Self::QueueInactive(kind, name)))
            .or_else(|| name_before(NO_CHECK).map(Self::NoMultiKueueCheck))
    }

    /// The condition's `reason`. Its message is what `Display` gives.
    pub fn reason(&self) -> &'static str {
        match self {
            _ if self.is_inadmissible() => keys::INADMISSIBLE,
            Self::AdmissionGated(_) => keys::ADMISSION_GATED,
            Self::OthersStarting => "Waiting",
            _ => keys::PENDING,
        }
    }

    /// Whether no amount of free quota would help.
    pub fn is_inadmissible(&self) -> bool {
        matches!(
            self,
            Self::QueueMissing(..)
                | Self::QueueInactive(..)
                | Self::NoMultiKueueCheck(_)
                | Self::Inadmissible(_)
        )
    }

    /// Whether it is known to hold even if the queue had room. Stock Kueue has passing reasons among the others.
    pub fn holds_with_room(&self) -> bool {
        match self {
            Self::NoFit(shortage) => !shortage.is_quota_in_use,
            Self::NamespaceMismatch | Self::InvalidRequests(_) => true,
            _ => self.is_inadmissible(),
        }
    }

    pub fn shortage(&self) -> Option<&Shortage> {
        match self {
            Self::NoFit(shortage) | Self::PreemptionGated(shortage) | Self::Preempting(shortage) => {
                Some(shortage)
            }
            _ => None,
        }
    }
}

impl WorkloadStatus {
    /// Goes back to the stored message if the same request now merely lacks another amount, as after a restart.
    pub fn keep_shortage_of(&mut self, stored: &Self) {
        let Some(old) = stored.conditions.get(keys::QUOTA_RESERVED) else { return };
        if self.conditions.get(keys::QUOTA_RESERVED).is_some_and(|new| new.message != old.message)
            && self.resource_requests == stored.resource_requests
            && PendingReason::of(self).is_some_and(|new| Some(new) == PendingReason::of(stored))
        {
            self.conditions
                .0
                .iter_mut()
                .filter(|new| new.type_ == old.type_)
                .for_each(|new| new.clone_from(old));
        }
    }
}

impl QueueKind {
    /// For the Workloads that its `stopPolicy` evicts.
    pub fn stopped_message(self) -> String {
        format!("The {self:?} is stopped")
    }
}

impl WorkloadStatus {
    pub fn awaits_worker(&self) -> bool {
        PendingReason::of(self) == Some(PendingReason::AwaitsWorker)
    }
}

impl fmt::Display for PendingReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFit(shortage) => write!(f, "{shortage}"),
            Self::PreemptionGated(shortage) => write!(f, "{shortage}. {}", Self::GATED),
            Self::Preempting(shortage) => write!(f, "{shortage}. {AWAITS_VICTIMS} of other workload(s)"),
            Self::AwaitsWorker => f.write_str("Waiting for a worker cluster that can run it"),
            Self::BehindHead => f.write_str(
                "Waiting behind the first Workload of this ClusterQueue, which is next to get quota",
            ),
            Self::BehindStrictHead => f.write_str(
                "Waiting behind the first Workload of this StrictFIFO ClusterQueue, which cannot be \
                 admitted yet",
            ),
            Self::NoLongerFits => f.write_str("Workload no longer fits after processing another workload"),
            Self::OverlappingVictims => {
                f.write_str("Workload has overlapping preemption targets with another workload")
            }
            Self::NamespaceMismatch => f.write_str("workload namespace doesn't match ClusterQueue selector"),
            Self::AwaitsSlice(name) => f.write_str(&AWAITS_SLICE.join(name)),
            Self::Unwritable => {
                f.write_str("Writes to this Workload keep failing, so it gets no quota until they succeed")
            }
            Self::OthersStarting => {
                f.write_str("waiting for all admitted workloads to be in PodsReady condition")
            }
            Self::AdmissionGated(gates) => write!(f, "{GATED_BY}{gates}"),
            Self::QueueMissing(kind, name) => write!(f, "{kind:?} {name}{MISSING}"),
            Self::QueueInactive(kind, name) => write!(f, "{kind:?} {name}{INACTIVE}"),
            Self::NoMultiKueueCheck(name) => write!(f, "ClusterQueue {name}{NO_CHECK}"),
            Self::Inadmissible(text) | Self::InvalidRequests(text) | Self::Other(text) => f.write_str(text),
        }
    }
}

/// The warning on a Pod whose group has no Workload yet.
pub fn incomplete_group(name: &str) -> String {
    format!("'{name}' group has fewer runnable pods than expected")
}

#[cfg(test)]
mod tests {
    use super::PendingReason::*;
    use super::*;
    use crate::api::Time;

    fn read(reason: &str, message: &str) -> PendingReason {
        let mut status = WorkloadStatus::default();
        status.conditions.set(keys::QUOTA_RESERVED, false, reason, message, 0, Time::default());
        PendingReason::of(&status).unwrap()
    }

    #[test]
    fn each_reason_reads_back_as_itself() {
        let of_quota = [NoFit, PreemptionGated, Preempting].map(|with| with(Shortage::in_use()));
        let named = [AwaitsSlice, AdmissionGated, NoMultiKueueCheck, Inadmissible, Other]
            .map(|with| with("x".into()));
        let of_queues = [
            QueueMissing(QueueKind::LocalQueue, "a".into()),
            QueueInactive(QueueKind::ClusterQueue, "b".into()),
        ];
        let invalid = [PendingReason::ABOVE_LIMIT, PendingReason::OUTSIDE_LIMIT_RANGE]
            .map(|it| InvalidRequests(it.into()));
        let with_detail = of_quota.into_iter().chain(named).chain(of_queues).chain(invalid);
        for reason in with_detail.chain(PendingReason::PLAIN) {
            assert_eq!(read(reason.reason(), &reason.to_string()), reason);
        }
    }

    #[test]
    fn only_what_room_would_not_mend_holds_with_room() {
        for (message, holds) in [
            (
                "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor f, 2 more needed",
                false,
            ),
            ("Bypassed scheduling evaluation because an equivalent workload recently failed", false),
            ("couldn't assign flavors to pod set main: resource gpu unavailable in ClusterQueue", true),
            ("workload namespace doesn't match ClusterQueue selector", true),
            ("resources didn't satisfy LimitRange constraints: spec.podSets[0]", true),
        ] {
            assert_eq!(read("Pending", message).holds_with_room(), holds, "{message}");
        }
    }

    #[test]
    fn stock_kueues_messages_are_read() {
        let lacking = "couldn't assign flavors to pod set main: insufficient unused quota for cpu in flavor f, 2 more needed";
        assert!(matches!(read("Pending", lacking), NoFit(shortage) if shortage.is_quota_in_use));
        assert!(matches!(
            read("Pending", &format!("{lacking}. Pending the preemption of 2 workload(s)")),
            Preempting(_)
        ));
        assert!(matches!(
            read("Pending", "Workload requires preemption, but it's gated"),
            PreemptionGated(_)
        ));
        assert_eq!(
            read("Inadmissible", "ClusterQueue cq is inactive"),
            QueueInactive(QueueKind::ClusterQueue, "cq".into())
        );
    }
}
