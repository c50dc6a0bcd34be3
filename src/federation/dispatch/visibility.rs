//! Whether the hub can see a job's run, and the record of why and since when it cannot. `failover` says how
//! long the job then waits.

use std::sync::Arc;
use std::time::Duration;

use super::step::Dispatch;
use crate::api::{
    CheckMessage, CheckState, Event, Placement, PlacementState, Resource, UnseenReason, Workload, given_up,
};
use crate::federation::copies::host::{VerifiedHost, identify};
use crate::federation::copies::remote_copy::CopyRole;
use crate::jobs::Job;
use crate::store::typed;

/// No watch shows a copy without the hub's origin label, so it is read again this often.
const REREAD_PERIOD: Duration = Duration::from_secs(15);

/// What is known of the worker that a job was placed on.
pub(super) enum Visibility {
    Up(Arc<str>),
    /// The job may be running there.
    Unseen,
    /// Someone has chosen that it may start elsewhere all the same.
    Lost,
}

impl Dispatch<'_> {
    /// Keeps the placement's record in step with what it returns.
    pub(super) fn check_visibility(&mut self, placement: &Placement) -> Visibility {
        let (view, now) = (self.view, self.view.context.now);
        let (visibility, state) = match self.look(placement) {
            _ if view.is_host_out_of_service() => (Visibility::Lost, PlacementState::Lost),
            Ok(Some(host)) => (Visibility::Up(host), PlacementState::Assigned),
            Ok(None) => (Visibility::Unseen, placement.state),
            Err(unseen) => {
                let health = view.host.and_then(|host| view.fleet.get(host)).map(|remote| &remote.health);
                // Time spent waiting for a reason that never runs out must not count towards one that does.
                let is_timed =
                    |unseen| matches!(unseen, UnseenReason::Unreachable | UnseenReason::KindUnserved);
                let since =
                    placement.awaited().filter(|(_, earlier)| is_timed(*earlier) || !is_timed(unseen));
                let since = since.map(|(since, _)| since);
                let since = since.or(health.and_then(|health| health.away_since())).unwrap_or(now);
                match self.fails_over(placement, unseen, since) {
                    true => (Visibility::Lost, PlacementState::Lost),
                    false => (Visibility::Unseen, PlacementState::Unseen(since, unseen)),
                }
            }
        };
        placement.record(state, self.status, now);
        if state == PlacementState::Lost {
            given_up::add(self.status, &placement.cluster, now);
        }
        self.show_visibility(&Placement { state, ..placement.clone() });
        visibility
    }

    /// The worker through which the run can be seen. `None` while that is about to be known.
    pub(super) fn look(&mut self, placement: &Placement) -> Result<Option<Arc<str>>, UnseenReason> {
        let (view, now) = (self.view, self.view.context.now);
        let host = view.host.ok_or(UnseenReason::Unregistered)?;
        let remote = view.fleet.get(host).ok_or(UnseenReason::Unregistered)?;
        if !remote.health.is_connected() {
            return remote.health.away_since().map_or(Ok(None), |_| Err(UnseenReason::Unreachable));
        }
        if !view.is_same_cluster(self.state.verified_host.as_ref()) {
            return Err(UnseenReason::OtherCluster);
        }
        if view.why_unserved(host).is_some() {
            return Err(UnseenReason::KindUnserved);
        }
        let targets = view.copy_targets(host);
        let mut held = targets.iter().filter_map(|target| remote.store.find(target.resource, &target.key));
        if held.any(|copy| typed::<Job>(copy).is_none() && typed::<Workload>(copy).is_none()) {
            return Err(UnseenReason::Unreadable);
        }
        // A new slice has no copy of its own at first.
        let own = view.copy::<Workload>(host, CopyRole::Placed);
        if let Some(copy) = own.or_else(|| view.current_slice(host).filter(|copy| copy.status.has_quota())) {
            identify(&remote.store, copy).record(self.status, now);
        }
        self.state.verified_host =
            remote.health.up_since().map(|up_since| VerifiedHost { worker: host.clone(), up_since });

        let mut is_unlabelled = false;
        for target in targets.iter().filter(|target| !view.holds(target)) {
            if let Some(read_at) = self.state.replies.unlabelled_at(target) {
                is_unlabelled = true;
                if self.plan.has_elapsed(read_at, REREAD_PERIOD, now) {
                    self.state.replies.read_again(target, self.plan);
                }
            }
        }
        if is_unlabelled {
            return Err(UnseenReason::OtherOrigin);
        }
        // A hub that has just started has not read them yet.
        let was_unlabelled = placement.awaited().is_some_and(|(_, why)| why == UnseenReason::OtherOrigin);
        Ok((!was_unlabelled || self.are_all_read(&targets)).then(|| host.clone()))
    }

    pub(super) fn show_visibility(&mut self, placement: &Placement) {
        let (view, cluster, awaited) = (self.view, placement.cluster.as_str(), placement.awaited());
        if let Some((since, why)) = awaited
            && view.placement.as_ref().and_then(Placement::awaited).is_none()
        {
            let (reason, message) =
                ("WaitingForWorker", CheckMessage::Unseen(cluster, since, why).to_string());
            self.events.push(match view.job() {
                Some(job) => job.warning(reason, message),
                None => Event::warning(Resource::WORKLOAD, &view.workload.metadata, reason, message),
            });
        }
        let Some(check) = view.check_mut(self.status) else { return };
        let message = match (check.state, awaited) {
            (CheckState::Ready, None) => CheckMessage::AdmittedOn(cluster),
            (CheckState::Ready, Some((since, why))) => CheckMessage::AdmittedUnseen(cluster, since, why),
            (CheckState::Pending, Some((since, why))) => CheckMessage::StoppingUnseen(cluster, since, why),
            _ => return,
        };
        check.message = message.to_string();
    }
}
