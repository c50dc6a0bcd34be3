//! Holding an offer back until the worker has the job's namespace and LocalQueue.

use std::sync::Arc;

use super::step::Dispatch;
use crate::api::{WorkerReason, Workload};
use crate::federation::copies::remote_copy::CopyRole;

impl Dispatch<'_> {
    /// Whether the offer can go ahead. One that was sent earlier may be waiting there for its LocalQueue, so
    /// this is asked of it too.
    pub(super) fn prepare_team(&mut self, worker: &Arc<str>) -> bool {
        let Some(team) = self.view.team_on(worker) else { return true };
        let copy = self.view.copy::<Workload>(worker, CopyRole::Candidate);
        if copy.is_some_and(|copy| copy.status.has_quota()) {
            return true;
        }
        self.state.replies.teams.prepare(&team, self.plan).unwrap_or_else(|why| {
            self.back_off(worker, WorkerReason::NoTeam(why));
            false
        })
    }
}
