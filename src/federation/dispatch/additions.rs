//! Charging the manager for what a worker adds to a job's pods. An mkhub worker holds them back meanwhile.

use std::sync::Arc;

use super::step::Dispatch;
use crate::api::{AddedRequests, Workload};
use crate::quota;

impl Dispatch<'_> {
    /// Returns whether the manager charges all that the worker does for `copy`.
    pub(super) fn charge_additions(&mut self, host: &Arc<str>, copy: &Workload) -> bool {
        let (context, workload) = (self.view.context, self.view.workload);
        let queue = workload.status.cluster_queue().and_then(|name| context.store.named(name));
        let added = queue
            .filter(|_| context.config.is_queueing)
            .map(|queue| quota::added_on_worker(workload, copy, queue, context.config))
            .unwrap_or_default();
        self.plan.requests.extend(match added.is_empty() {
            true => AddedRequests::accept(&copy.metadata).map(|request| request.on_worker(host)),
            false => added.record(&workload.metadata),
        });
        added.is_empty()
    }
}
