//! Why a pod set gets no flavor, in Kueue's words.

use std::fmt;
use std::sync::Arc;

use super::no_place::{NODES_IN_USE, NoPlace};
use crate::api::{Quantity, Taint};

const NO_FLAVORS: &str = "couldn't assign flavors to pod set";
const NO_TOPOLOGY_FLAVOR: &str = "failed to assign flavors to pod set";
pub(super) const QUOTA_IN_USE: &str = "insufficient unused quota";
pub(super) const ABOVE_CAPACITY: &str = "> maximum capacity";
pub(super) const UNCOVERED: &str = "unavailable in ClusterQueue";
pub(super) const LACKS_LEVEL: &str = "does not contain the requested level";
pub(super) const LACKS_TOPOLOGY: &str = "does not support TopologyAwareScheduling";
const MORE_NEEDED: &str = " more needed";

/// All that keeps a Workload's pod sets from getting flavors.
#[derive(Clone, Debug, Default)]
pub struct Shortage {
    text: Arc<str>,
    /// Some flavor would do if other Workloads gave their quota, or their nodes, back.
    pub is_quota_in_use: bool,
    /// Some flavor would be too small even if the queue were idle.
    pub is_above_capacity: bool,
    /// The queue does not cover a resource.
    pub lacks_resource: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub pod_set: Arc<str>,
    pub cause: ObstacleCause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ObstacleCause {
    Uncovered {
        resource: Arc<str>,
    },
    NoPlace(NoPlace),
    /// A pod set that is to be placed needs exactly one flavor with a topology, and has these.
    TopologyFlavors(Vec<Arc<str>>),
    Unsuitable {
        flavor: Arc<str>,
        mismatch: FlavorMismatch,
    },
    AboveCeiling {
        flavor: Arc<str>,
        resource: Arc<str>,
        earlier: i128,
        request: i128,
        ceiling: i128,
    },
    InUse {
        flavor: Arc<str>,
        resource: Arc<str>,
        missing: i128,
    },
    /// The manager has the quota, and preempts to make room on this worker.
    WorkerFull {
        worker: Arc<str>,
    },
}

/// What rules a flavor out, whatever its quota.
#[derive(Clone, Debug, PartialEq)]
pub enum FlavorMismatch {
    Missing,
    Taint(Taint),
    Affinity,
    /// With the flavor that the elastic job runs on.
    NotKept(Arc<str>),
    /// The worker in question would not run the job in it.
    OutOfReach,
    /// The manager has charged this copy for another.
    NotCharged,
    /// Its nodes have been tried already.
    NoPlace,
    LacksLevel,
    LacksTopology,
    OnlyTopology,
}

impl Obstacle {
    /// Whether they differ at most in how much is missing.
    pub fn is_like(&self, other: &Self) -> bool {
        use ObstacleCause::InUse;
        match (&self.cause, &other.cause) {
            (InUse { flavor, resource, .. }, InUse { flavor: its_flavor, resource: its_resource, .. }) => {
                (&self.pod_set, flavor, resource) == (&other.pod_set, its_flavor, its_resource)
            }
            _ => self == other,
        }
    }
}

impl fmt::Display for ObstacleCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ObstacleCause::Uncovered { resource } => {
                write!(f, "resource {resource} {UNCOVERED}")
            }
            ObstacleCause::WorkerFull { worker } => write!(f, "worker cluster {worker:?} has no room"),
            ObstacleCause::NoPlace(why) => why.fmt(f),
            ObstacleCause::TopologyFlavors(flavors) => match &flavors[..] {
                [] => f.write_str("no TAS flavor assigned"),
                _ => write!(f, "more than one TAS flavor assigned: {}", flavors.join(", ")),
            },
            ObstacleCause::Unsuitable { flavor, mismatch } => mismatch.describe(flavor, f),
            ObstacleCause::AboveCeiling { flavor, resource, earlier, request, ceiling } => write!(
                f,
                "insufficient quota for {resource} in flavor {flavor}, previously considered podsets \
                 requests ({}) + current podset request ({}) {ABOVE_CAPACITY} ({})",
                quantity(resource, *earlier),
                quantity(resource, *request),
                quantity(resource, *ceiling),
            ),
            ObstacleCause::InUse { flavor, resource, missing } => write!(
                f,
                "{QUOTA_IN_USE} for {resource} in flavor {flavor}, {}{MORE_NEEDED}",
                quantity(resource, *missing),
            ),
        }
    }
}

impl FlavorMismatch {
    fn describe(&self, flavor: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            FlavorMismatch::Missing => write!(f, "flavor {flavor} not found"),
            FlavorMismatch::Taint(taint) => write!(f, "untolerated taint {taint} in flavor {flavor}"),
            FlavorMismatch::NotKept(kept) => {
                write!(f, "could not assign {flavor} flavor since the original workload is assigned: {kept}")
            }
            FlavorMismatch::Affinity => write!(f, "flavor {flavor} doesn't match node affinity"),
            FlavorMismatch::OutOfReach => {
                write!(f, "flavor {flavor} is not one that the worker would use")
            }
            FlavorMismatch::NotCharged => write!(f, "flavor {flavor} is not charged on the manager"),
            FlavorMismatch::NoPlace => write!(f, "flavor {flavor} has no room on its nodes"),
            FlavorMismatch::LacksLevel => write!(f, "Flavor {flavor:?} {LACKS_LEVEL}"),
            FlavorMismatch::LacksTopology => {
                write!(f, "Flavor {flavor:?} {LACKS_TOPOLOGY}")
            }
            FlavorMismatch::OnlyTopology => {
                write!(f, "Flavor {flavor:?} supports only TopologyAwareScheduling")
            }
        }
    }
}

fn quantity(resource: &str, amount: i128) -> Quantity {
    Quantity::from_amount(resource, i64::try_from(amount).unwrap_or(i64::MAX))
}

impl Shortage {
    pub fn new(obstacles: &[Obstacle]) -> Self {
        let of_pod_set = |obstacles: &[Obstacle]| {
            let mut causes = Vec::from_iter(obstacles.iter().map(|obstacle| obstacle.cause.to_string()));
            causes.sort();
            let is_late = obstacles.iter().any(|it| matches!(it.cause, ObstacleCause::TopologyFlavors(_)));
            let start = if is_late { NO_TOPOLOGY_FLAVOR } else { NO_FLAVORS };
            Some(format!("{start} {}: {}", obstacles.first()?.pod_set, causes.join(", ")))
        };
        let pod_sets = obstacles.chunk_by(|a, b| a.pod_set == b.pod_set).filter_map(of_pod_set);
        let causes = || obstacles.iter().map(|obstacle| &obstacle.cause);
        Self {
            text: Vec::from_iter(pod_sets).join("; ").into(),
            is_quota_in_use: causes().any(|cause| match cause {
                ObstacleCause::NoPlace(why) => why.fits_when_idle(),
                _ => matches!(cause, ObstacleCause::InUse { .. }),
            }),
            is_above_capacity: causes().any(|cause| matches!(cause, ObstacleCause::AboveCeiling { .. })),
            lacks_resource: causes().any(|cause| matches!(cause, ObstacleCause::Uncovered { .. })),
        }
    }

    /// `None` for a message about something else.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let is_quota_in_use = text.contains(QUOTA_IN_USE) || text.contains(NODES_IN_USE);
        let is_above_capacity = text.contains(ABOVE_CAPACITY);
        let has_start = [NO_FLAVORS, NO_TOPOLOGY_FLAVOR].iter().any(|start| text.starts_with(start));
        (is_quota_in_use || is_above_capacity || has_start).then(|| Self {
            text: text.into(),
            is_quota_in_use,
            is_above_capacity,
            lacks_resource: text.contains(UNCOVERED),
        })
    }

    /// Whether a stored message, or one that it quotes, speaks of a lack of quota.
    pub fn is_mentioned_in(message: &str) -> bool {
        message.contains("insufficient")
    }

    /// Leaves out of a stored message what is the same for every job with one pod set.
    pub fn shorten(message: &str) -> String {
        message.replace(&format!("{NO_FLAVORS} main: "), "")
    }
}

/// How much is missing does not count. It changes with every other job, and each new message is a write.
impl PartialEq for Shortage {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|shortage| {
            let parts = shortage.text.split_inclusive(MORE_NEEDED);
            parts.map(|part| {
                part.strip_suffix(MORE_NEEDED).and_then(|it| it.rsplit_once(' ')).map_or(part, |it| it.0)
            })
        });
        self.text == other.text || ours.eq(theirs)
    }
}

impl fmt::Display for Shortage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

#[cfg(test)]
impl Shortage {
    pub(super) fn of(cause: ObstacleCause) -> Self {
        Self::new(&[Obstacle { pod_set: "main".into(), cause }])
    }

    pub(super) fn in_use() -> Self {
        Self::of(ObstacleCause::InUse { flavor: "a100".into(), resource: "gpu".into(), missing: 2 })
    }

    pub(super) fn above_capacity() -> Self {
        let (flavor, resource) = ("a100".into(), "gpu".into());
        Self::of(ObstacleCause::AboveCeiling { flavor, resource, earlier: 0, request: 9, ceiling: 8 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shortage_reads_back_as_itself() {
        let uncovered = Shortage::of(ObstacleCause::Uncovered { resource: "gpu".into() });
        for (shortage, is_of_quota) in
            [(Shortage::in_use(), true), (Shortage::above_capacity(), true), (uncovered, false)]
        {
            let text = shortage.to_string();
            assert_eq!(Shortage::parse(&text), Some(shortage));
            assert_eq!(Shortage::is_mentioned_in(&text), is_of_quota);
            assert!(!Shortage::shorten(&text).contains("pod set main"));
        }
    }
}
