//! A Workload that holds quota, as preemption sees it.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::api::{Key, Time};
use crate::quota::{Charge, NodeId};

/// Orders by UID, the last tie-break everywhere.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadId {
    pub uid: String,
    pub key: Key,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub order: VictimOrder,
    pub queue: NodeId,
    pub timestamp: Time,
    pub charge: Charge,
    pub is_placed: bool,
    /// Set while an eviction that this scheduler asked for is under way.
    pub preempted_by: Option<Arc<WorkloadId>>,
}

/// The order in which one queue's Workloads are preempted: the least goes first. The order of these fields
/// is the policy, since `Ord` is derived.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VictimOrder {
    /// One that is leaving already goes first, since waiting for it costs nobody anything.
    pub is_unevicted: bool,
    pub priority: i32,
    pub reserved_at: Reverse<Time>,
    pub workload: Arc<WorkloadId>,
}
