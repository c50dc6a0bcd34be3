//! What a worker has made of a Workload, and why it has not taken it.

use std::fmt;

use crate::api::{Key, PendingReason, TeamObstacle, Workload, keys, quoted};

/// What the copy of a Workload shows on a worker that was offered it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum WorkerAnswer {
    /// The copy is not there yet.
    Unsent,
    /// The copy is there, and the worker has not considered it.
    Silent,
    No,
    /// It would have to preempt, and the copy's preemption gate is closed.
    Gated,
    Preempting,
    Reserved,
}

impl WorkerAnswer {
    pub fn of(copy: &Workload) -> Self {
        let status = &copy.status;
        match PendingReason::of(status) {
            None if status.has_quota() => Self::Reserved,
            None => Self::Silent,
            Some(PendingReason::Preempting(_)) => Self::Preempting,
            // Both are needed: stock Kueue leaves the condition true when the victims have gone.
            Some(PendingReason::PreemptionGated(_)) if status.conditions.is_true(keys::BLOCKED_ON_GATES) => {
                Self::Gated
            }
            Some(_) => Self::No,
        }
    }

    pub fn is_awaited(self) -> bool {
        matches!(self, Self::Unsent | Self::Silent)
    }
}

/// Why a worker has not taken a Workload, or has lost it. The text follows the worker's name in a
/// sentence. `why` is in the words of a person, the worker or its API server.
#[derive(Clone, Debug, PartialEq)]
pub enum WorkerReason {
    // The hub does not ask it.
    /// `carrier` is the job, ClusterQueue or ResourceFlavor that has the selector.
    SelectorMismatch {
        carrier: String,
    },
    PreferenceUnsupported {
        carrier: String,
    },
    MalformedSelector {
        carrier: String,
        why: String,
    },
    Cordoned {
        why: String,
    },
    Draining {
        why: String,
    },
    OutOfService {
        why: String,
    },
    Unregistered,
    /// With the reason of its `Active` condition.
    Inactive(String),
    KindUnserved {
        why: String,
    },
    HoldsEarlierJob,
    NotNominated,
    SecondName,
    /// It would run the job in this flavor, for which none of the manager's stands.
    FlavorUnmatched {
        flavor: String,
    },
    /// It has room, in flavors whose quota on the manager is in use.
    QuotaInUseOnManager,
    /// It is offered other Workloads of the queue, which come first.
    OthersFirst,

    // It has been asked, and has not admitted the copy.
    OfferUntaken,
    Unconsidered,
    OwnGateClosed,
    PreemptionNotBegun,
    AwaitsTurn,
    Preempting,
    NoRoom {
        even_when_idle: bool,
        why: String,
    },
    AwaitsCheck {
        name: String,
        why: String,
    },

    // It has failed this Workload, and is passed over for a while.
    Deactivated {
        why: String,
    },
    Ended {
        reason: String,
        why: String,
    },
    Evicted {
        why: String,
    },
    /// `what` is a kind, perhaps with a name.
    Refused {
        what: String,
        why: String,
    },
    NameTaken {
        kind: &'static str,
        key: Key,
    },
    /// It has given the copy a flavor that the manager cannot charge.
    OtherFlavor,
    NotAdopted {
        kind: &'static str,
    },
    NoTeam(TeamObstacle),
    /// The job's ConfigMaps and Secrets cannot be read, or are too many.
    NoDependencies {
        why: String,
    },
    /// Its queue would not admit the job even with room.
    Inadmissible {
        why: String,
    },
}

impl fmt::Display for WorkerReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut marked = |state: &str, why: &str| match why {
            "" => f.write_str(state),
            _ => write!(f, "{state}: {}", quoted(why)),
        };
        match self {
            Self::Cordoned { why } => marked("is cordoned", why),
            Self::Draining { why } => marked("is being drained", why),
            Self::OutOfService { why } => marked("is out of service", why),
            Self::SelectorMismatch { carrier } => {
                write!(f, "does not match the cluster-selector of {carrier}")
            }
            Self::MalformedSelector { carrier, why } => {
                write!(f, "is ruled out by {carrier}, which has a malformed {}", quoted(why))
            }
            Self::PreferenceUnsupported { carrier } => {
                write!(
                    f,
                    "is ruled out by {carrier}, whose {} an external dispatcher cannot follow",
                    keys::CLUSTER_PREFERENCE
                )
            }
            Self::Unregistered => f.write_str("has no MultiKueueCluster"),
            Self::Inactive(reason) => write!(f, "is inactive ({reason})"),
            Self::KindUnserved { why } => write!(f, "does not serve this kind of job: {}", quoted(why)),
            Self::HoldsEarlierJob => f.write_str("still holds an earlier job of this name"),
            Self::NotNominated => f.write_str("is not nominated"),
            Self::SecondName => f.write_str("is a second name for another worker"),
            Self::FlavorUnmatched { flavor } => {
                write!(
                    f,
                    "would use its flavor {}, for which no flavor of the manager stands",
                    quoted(flavor)
                )
            }
            Self::QuotaInUseOnManager => {
                f.write_str("has room only in flavors for which the manager lacks quota")
            }
            Self::OthersFirst => f.write_str("is asked about the jobs ahead of it first"),
            Self::OtherFlavor => f.write_str("chose a flavor for which the manager lacks quota"),
            Self::OfferUntaken => f.write_str("has not taken the offer yet"),
            Self::Unconsidered => f.write_str("has not considered it yet"),
            Self::OwnGateClosed => f.write_str("would preempt, which the Workload's own gate forbids"),
            Self::PreemptionNotBegun => f.write_str("would preempt, and has not begun to"),
            Self::AwaitsTurn => f.write_str("would preempt, and waits while another worker does"),
            Self::Preempting => f.write_str("is preempting other workloads for it"),
            Self::NoRoom { even_when_idle, why } => {
                let extent = if *even_when_idle { ", even when idle" } else { "" };
                write!(f, "has no room{extent}: {}", quoted(why))
            }
            Self::AwaitsCheck { name, why } => {
                write!(f, "waits for its admission check {:?}: {}", quoted(name), quoted(why))
            }
            Self::Deactivated { why } => write!(f, "deactivated the Workload: {}", quoted(why)),
            Self::Ended { reason, why } => write!(f, "ended the Workload as {reason}: {}", quoted(why)),
            Self::Evicted { why } => write!(f, "evicted the Workload: {}", quoted(why)),
            Self::Refused { what, why } => write!(f, "refused the {what}: {}", quoted(why)),
            Self::NameTaken { kind, key } => write!(f, "has a {kind} named {key} that is not this hub's"),
            Self::NoTeam(why) => why.fmt(f),
            Self::NoDependencies { why } => {
                write!(f, "cannot be sent what the job refers to: {}", quoted(why))
            }
            Self::Inadmissible { why } => write!(f, "would not admit it even with room: {}", quoted(why)),
            Self::NotAdopted { kind } => {
                write!(f, "has not taken up the {kind}; its Kueue may not queue this kind")
            }
        }
    }
}
