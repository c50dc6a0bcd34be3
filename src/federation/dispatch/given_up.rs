//! The workers that a job has failed over from, and where its copy may still have to be stopped.

use std::time::Duration;

use super::step::Dispatch;
use crate::api::{Placement, given_up};
use crate::federation::copies::remote_copy::CopyRole;
use crate::federation::workers::maintenance::is_out_of_service;

/// How long the watch of a deleted job may be behind that of its Workload.
const WATCH_LAG: Duration = Duration::from_secs(10);

impl Dispatch<'_> {
    /// Whether the Workload must stay as the record. A job that still exists needs the name for its
    /// next Workload, and has chosen to fail over.
    pub(super) fn may_run_where_given_up(&mut self) -> bool {
        let (view, deleted_at) = (self.view, self.view.workload.metadata.deletion_timestamp);
        given_up::workers(self.status).next().is_some()
            && (view.is_over()
                || !deleted_at.is_some_and(|at| self.plan.has_elapsed(at, WATCH_LAG, view.context.now)))
    }

    /// Takes off the list each worker that needs no record any more.
    pub(super) fn reconcile_given_up(&mut self) {
        if given_up::workers(self.status).next().is_none() {
            return;
        }
        let (view, placement) = (self.view, Placement::of(self.status).filter(Placement::is_live));
        let may_run = |name: &str| {
            let mut copies = view.on(name);
            view.fleet.contains_key(name)
                && !is_out_of_service(view.context.store, name)
                && placement.as_ref().is_none_or(|placement| placement.cluster != name)
                && (!view.is_up(name)
                    || copies.any(|copy| copy.role != CopyRole::Candidate && !copy.has_ended(&view.copies)))
        };
        given_up::retain(self.status, may_run, view.context.now);
    }
}
