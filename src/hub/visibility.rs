//! Answering Kueue's visibility API from the scheduler's own order.

use std::ops::Range;

use foldhash::HashMap;

use super::Hub;
use crate::api::{
    ClusterQueue, Key, LocalQueue, Meta, OwnerReference, PendingWorkload, PendingWorkloadsSummary, Resource,
    Workload, keys,
};

impl Hub {
    /// `queue` is a LocalQueue if it has a namespace, and `page` counts its own Workloads. `None` if there is
    /// no such queue.
    pub fn pending_workloads(&self, queue: &Key, page: Range<usize>) -> Option<PendingWorkloadsSummary> {
        let (store, is_local) = (self.store(), !queue.namespace.is_empty());
        let cluster_queue = match is_local {
            true => store.get::<LocalQueue>(queue)?.spec.cluster_queue.as_deref().unwrap_or_default(),
            false => &store.get::<ClusterQueue>(queue)?.metadata.name,
        };
        let (line, mut counts) = (self.workloads.scheduler().line(cluster_queue), HashMap::default());
        let places = line.iter().enumerate().filter(|(_, key)| !is_local || key.namespace == queue.namespace);
        let places = places.filter_map(|(place, key)| {
            let workload = store.get::<Workload>(key)?;
            let name =
                workload.spec.queue_name.as_deref().filter(|name| !is_local || *name == &*queue.name)?;
            let count = counts.entry((&key.namespace, name)).or_insert(0);
            Some((workload, place, std::mem::replace(count, *count + 1)))
        });
        let Resource { api_version, kind, .. } = Resource::VISIBLE_LOCAL_QUEUE;
        let annotations = [(keys::QUEUE_LENGTH.to_owned(), line.len().to_string())].into_iter().collect();
        Some(PendingWorkloadsSummary {
            api_version: api_version.into(),
            kind: kind.into(),
            metadata: Meta { annotations, ..Meta::default() },
            items: places.skip(page.start).take(page.len()).map(item).collect(),
        })
    }
}

fn item((workload, in_cluster_queue, in_local_queue): (&Workload, usize, usize)) -> PendingWorkload {
    let meta = &workload.metadata;
    let bare = |owner: &OwnerReference| OwnerReference {
        controller: false,
        block_owner_deletion: false,
        ..owner.clone()
    };
    PendingWorkload {
        metadata: Meta {
            name: meta.name.clone(),
            namespace: meta.namespace.clone(),
            creation_timestamp: meta.creation_timestamp,
            owner_references: meta.owner_references.iter().map(bare).collect(),
            ..Meta::default()
        },
        priority: workload.priority(),
        local_queue_name: workload.spec.queue_name.clone().unwrap_or_default(),
        position_in_cluster_queue: in_cluster_queue,
        position_in_local_queue: in_local_queue,
    }
}
