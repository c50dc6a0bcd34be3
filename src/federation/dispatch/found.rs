//! A found run: one of this very Workload that the manager has no record of, as after a restore from backup.

use super::step::Dispatch;
use crate::api::{Placement, PlacementState, Stamp, Workload, keys};
use crate::federation::copies::host::identify;
use crate::federation::copies::remote_copy::{CopyRole, RemoteCopy, is_admitted};
use crate::federation::copies::view::WorkloadView;

impl WorkloadView<'_> {
    /// An unaccounted run of this very Workload, which the record can be made to lead to.
    pub(super) fn found(&self) -> Option<Placement> {
        let is_open = self.workload.status.cluster_name.is_none() && self.job().is_some();
        self.copies.iter().find_map(|copy| self.found_by(copy)).filter(|_| is_open)
    }

    fn found_by(&self, copy: &RemoteCopy) -> Option<Placement> {
        if copy.role != CopyRole::Unaccounted || !self.is_up(copy.worker) {
            return None;
        }
        let Stamp { uid, attempt, cluster } =
            Stamp::of(copy.meta()).unwrap_or(self.stamp(copy.worker, self.workload.status.attempt()));
        (uid == self.workload.metadata.uid).then(|| Placement {
            cluster: cluster.to_owned(),
            attempt,
            state: PlacementState::Found,
        })
    }

    /// Only once the run is on record, which is then what leads to its pods.
    pub(super) fn must_stop_found(&self, placement: &Placement) -> bool {
        let workload = self.workload;
        let is_unwanted =
            !workload.spec.active || workload.metadata.is_deleting() || workload.status.is_finished();
        self.placement.as_ref() == Some(placement) && (is_unwanted || self.is_host_out_of_service())
    }
}

impl Dispatch<'_> {
    /// Follows it until the Workload has quota for it, and makes it the winner then.
    pub(super) fn take_up(&mut self, placement: &Placement) {
        let (view, workload, now) = (self.view, self.view.workload, self.view.context.now);
        if view.placement.as_ref() != Some(placement) {
            return self.record_find(placement);
        }
        self.remove_all_but(&[CopyRole::Placed, CopyRole::Aliased]);
        self.show_stopped();
        let host = match self.look(placement) {
            Ok(Some(host)) => host,
            Ok(None) => return,
            Err(unseen) => {
                let state =
                    PlacementState::FoundUnseen(placement.awaited().map_or(now, |(since, _)| since), unseen);
                placement.record(state, self.status, now);
                return self.show_visibility(&Placement { state, ..placement.clone() });
            }
        };
        if placement.awaited().is_some() {
            return placement.record(PlacementState::Found, self.status, now);
        }
        let copy = view.copy::<Workload>(&host, CopyRole::Placed);
        if !copy.is_some_and(|copy| is_admitted(copy) && !copy.status.is_finished()) {
            placement.record(PlacementState::Assigned, self.status, now);
        } else if view.awaits_winner(&workload.status) {
            self.assign_again(placement);
        }
    }

    /// The worker's identity goes out in the same write, as the copies may be gone before the next.
    fn record_find(&mut self, placement: &Placement) {
        let (view, now) = (self.view, self.view.context.now);
        self.status.conditions.remove(keys::WORKER_IDENTITY);
        placement.record(PlacementState::Found, self.status, now);
        let mut copies = view.copies.iter().filter(|copy| view.found_by(copy).as_ref() == Some(placement));
        if let Some((remote, copy)) = copies.find_map(|copy| view.fleet.get(copy.worker).zip(copy.workload()))
        {
            identify(&remote.store, copy).record(self.status, now);
        }
    }
}
