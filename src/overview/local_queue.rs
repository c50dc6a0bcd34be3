//! A LocalQueue at a glance, which is all that some may see of the queues.

use super::amounts::describe;
use super::health::HealthSummary;
use crate::api::{Key, LocalQueue, ResourceList};

pub struct LocalQueueSummary {
    pub key: Key,
    pub cluster_queue: Option<String>,
    pub health: HealthSummary,
    /// Each flavor of which it holds some, and how much.
    pub reserved: Vec<(String, String)>,
}

impl LocalQueueSummary {
    pub fn of(queue: &LocalQueue) -> Self {
        let reserved = queue.status.flavors_reservation.iter().filter_map(|flavor| {
            let amounts = flavor.resources.iter().filter_map(|it| Some((it.name.clone(), it.total?)));
            let amounts = ResourceList::from_iter(amounts.filter(|(_, amount)| !amount.is_zero()));
            (!amounts.is_empty()).then(|| (flavor.name.clone(), describe(&amounts)))
        });
        Self {
            key: queue.metadata.key(),
            cluster_queue: queue.spec.cluster_queue.clone(),
            health: HealthSummary::of(&queue.status.conditions),
            reserved: reserved.collect(),
        }
    }
}
