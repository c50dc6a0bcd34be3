//! Why a pod set gets no flavor, in Kueue's words. No number here varies with what other
//! Workloads use.

use std::fmt;
use std::sync::Arc;

use crate::api::keys::{ABOVE_CAPACITY, QUOTA_IN_USE};
use crate::api::{Quantity, Taint};
use crate::quota::Amount;

#[derive(Clone, Debug, PartialEq)]
pub struct Obstacle {
    pub pod_set: Arc<str>,
    pub cause: Cause,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Cause {
    Uncovered { resource: Arc<str> },
    TopologyUnsupported,
    Unsuitable { flavor: Arc<str>, mismatch: Mismatch },
    AboveCeiling { flavor: Arc<str>, resource: Arc<str>, earlier: Amount, request: Amount, ceiling: Amount },
    InUse { flavor: Arc<str>, resource: Arc<str>, request: Amount },
}

/// What rules a flavor out, whatever its quota.
#[derive(Clone, Debug, PartialEq)]
pub enum Mismatch {
    Missing,
    Taint(Taint),
    Affinity,
    NotKept,
    OutOfReach,
    TopologyUnsupported,
    LacksTopology,
    OnlyTopology,
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Cause::Uncovered { resource } => write!(f, "resource {resource} unavailable in ClusterQueue"),
            Cause::TopologyUnsupported => f.write_str("topology-aware scheduling is unsupported in mkhub"),
            Cause::Unsuitable { flavor, mismatch } => mismatch.describe(flavor, f),
            Cause::AboveCeiling { flavor, resource, earlier, request, ceiling } => write!(
                f,
                "insufficient quota for {resource} in flavor {flavor}, previously considered podsets \
                 requests ({}) + current podset request ({}) {ABOVE_CAPACITY} ({})",
                quantity(resource, *earlier),
                quantity(resource, *request),
                quantity(resource, *ceiling),
            ),
            Cause::InUse { flavor, resource, request } => write!(
                f,
                "{QUOTA_IN_USE} for {resource} in flavor {flavor}, {} requested",
                quantity(resource, *request),
            ),
        }
    }
}

impl Mismatch {
    fn describe(&self, flavor: &str, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Mismatch::Missing => write!(f, "flavor {flavor} not found"),
            Mismatch::Taint(Taint { key, value, effect, .. }) => {
                let value = value.as_ref().map(|value| format!("={value}")).unwrap_or_default();
                write!(f, "untolerated taint {key}{value}:{effect} in flavor {flavor}")
            }
            Mismatch::NotKept => write!(f, "flavor {flavor} is not the one that the job runs on"),
            Mismatch::Affinity => write!(f, "flavor {flavor} doesn't match node affinity"),
            Mismatch::OutOfReach => {
                write!(f, "the cluster-selector of flavor {flavor} leaves the job no worker")
            }
            Mismatch::TopologyUnsupported => {
                write!(f, "flavor {flavor} needs topology-aware scheduling, which is unsupported in mkhub")
            }
            Mismatch::LacksTopology => {
                write!(f, "Flavor {flavor:?} does not support TopologyAwareScheduling")
            }
            Mismatch::OnlyTopology => write!(f, "Flavor {flavor:?} supports only TopologyAwareScheduling"),
        }
    }
}

fn quantity(resource: &str, amount: Amount) -> Quantity {
    Quantity::from_amount(resource, i64::try_from(amount).unwrap_or(i64::MAX))
}

pub fn describe(obstacles: &[Obstacle]) -> String {
    let of_pod_set = |obstacles: &[Obstacle]| {
        let mut causes: Vec<String> = obstacles.iter().map(|obstacle| obstacle.cause.to_string()).collect();
        causes.sort();
        Some(format!(
            "couldn't assign flavors to pod set {}: {}",
            obstacles.first()?.pod_set,
            causes.join(", ")
        ))
    };
    obstacles.chunk_by(|a, b| a.pod_set == b.pod_set).filter_map(of_pod_set).collect::<Vec<_>>().join("; ")
}
