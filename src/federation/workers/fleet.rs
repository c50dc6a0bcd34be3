//! All that the hub knows of its workers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::health::Health;
use super::quota::QuotaTracker;
use crate::store::Store;

/// By the name of the MultiKueueCluster.
pub type Fleet = BTreeMap<Arc<str>, WorkerCluster>;

/// A worker: its connection's health, its queues and this hub's copies on it.
#[derive(Default)]
pub struct WorkerCluster {
    pub health: Health,
    pub store: Store,
    pub quota: QuotaTracker,
    /// Its jobs have been looked at since the grace period of its drain ran out.
    pub is_grace_over: bool,
}
