//! What the queueing side remembers of one Workload: the scheduler's verdicts, until they are stored.

use std::sync::Arc;
use std::time::Duration;

use super::eligibility::{InadmissibleReason, as_pending, reservation};
use super::lifecycle::{NewPlaces, UnstoredVerdict};
use super::queues::ClusterQueueState;
use super::scheduler::{Pending, Reserved};
use crate::api::{
    AddedRequests, Admission, PendingReason, Placement, Shortage, Time, Workload, earlier_run, keys,
};
use crate::config::Config;
use crate::jobs::Job;
use crate::quota::Usage;
use crate::store::{Context, Owner};
use crate::topology::{Footprint, PlacedPods};

/// By this long after it was sent, a write has been stored or the API server has given up on it.
const LATEST_LANDING: Duration = Duration::from_secs(30);
/// The most reservations in one scheduler call, so that the caller can look at its backlog in between.
const RESERVATION_BATCH: usize = 1024;

#[derive(Default)]
pub struct QueueingState {
    /// A reservation or a reason to wait, used while the Workload has no stored quota.
    verdict: Option<UnstoredVerdict>,
    /// A preemption, used once the Workload has stored quota.
    preemption: Option<UnstoredVerdict>,
    inadmissible: Option<InadmissibleReason>,
    /// The `resourceVersion` that a reservation was made for. Until it changes, the write may land.
    reserved_on: String,
    /// A reservation that was given up may land until then, so its quota is nobody else's yet.
    in_doubt_until: Time,
    due_at: Option<Time>,
    /// A larger charge that is being written, and the `resourceVersion` that it was decided on.
    growth: Option<(Usage, String)>,
    /// Places that are being written, and the `resourceVersion` that they were decided on.
    places: Option<(NewPlaces, String)>,
    why_unplaced: Option<Shortage>,
    /// What was added to the pods of an earlier copy of this Workload.
    pub recalled: AddedRequests,
    /// Its reclaimable pods have been seen to agree with the run.
    pub has_followed_run: bool,
}

/// How the last writes to a Workload have gone.
pub struct FailedWrites {
    /// They keep failing, and this is when that will be forgotten.
    pub unwritable_until: Option<Time>,
    /// The last was refused, and the pause after that is not over.
    pub was_refused: bool,
}

/// What the scheduler is to be told of a Workload.
pub enum SchedulerUpdate {
    /// Nothing, as a reservation that it has made may still be stored.
    Keep,
    Reserved {
        reserved: Reserved,
        is_starting: bool,
    },
    Pending(Pending),
    Remove,
}

/// How many Workloads may be given quota now. `is_any_starting` if one that has quota is not ready yet.
pub fn reservation_limit(config: &Config, is_any_starting: bool) -> usize {
    match config.wait_for_pods_ready.as_ref().is_some_and(|settings| settings.block_admission) {
        true => usize::from(!is_any_starting),
        false => RESERVATION_BATCH,
    }
}

impl QueueingState {
    pub fn take_verdict(&mut self, verdict: UnstoredVerdict, workload: &Workload) {
        match verdict {
            UnstoredVerdict::Preempt { .. } => self.preemption = Some(verdict),
            UnstoredVerdict::Wait(_) => self.verdict = Some(verdict),
            UnstoredVerdict::Reserve(..) => {
                (self.verdict, self.reserved_on) = (Some(verdict), workload.metadata.resource_version.clone())
            }
        }
    }

    /// Keeps the quota for a larger charge from others, until the Workload's write has landed or cannot.
    pub fn hold_growth(&mut self, usage: Usage, workload: &Workload) {
        self.growth = Some((usage, workload.metadata.resource_version.clone()));
    }

    /// Keeps the room from others, until the Workload's write has landed or cannot.
    pub fn hold_places(&mut self, places: NewPlaces, workload: &Workload) {
        self.places = Some((places, workload.metadata.resource_version.clone()));
    }

    /// For the verdict on a delayed placement.
    pub fn take_places(&mut self, places: Result<Vec<PlacedPods>, Shortage>, workload: &Workload) {
        match places {
            Ok(parts) => self.hold_places(NewPlaces::Added(parts), workload),
            Err(why) => self.why_unplaced = Some(why),
        }
    }

    pub fn places(&self) -> Option<&NewPlaces> {
        self.places.as_ref().map(|(places, _)| places)
    }

    pub fn why_unplaced(&self) -> Option<&Shortage> {
        self.why_unplaced.as_ref()
    }

    /// Follows a change to the stored Workload, or to anything that decides whether it may be queued.
    /// `has_successor` if a larger slice of its elastic job holds quota that covers this one's pods too.
    pub fn update<'a>(
        &mut self,
        context: Context,
        (workload, owner): (&Workload, Owner),
        has_successor: bool,
        writes: &FailedWrites,
        queue_state: impl Fn(&str) -> Option<&'a ClusterQueueState>,
    ) -> SchedulerUpdate {
        self.due_at = None;
        self.growth.take_if(|(_, version)| *version != workload.metadata.resource_version);
        self.places.take_if(|(_, version)| *version != workload.metadata.resource_version);
        if has_successor {
            return SchedulerUpdate::Remove;
        }
        // Stored quota stays charged while the job could use it. Once the job is over, a Workload that cannot
        // be written to is no longer charged.
        let is_over = matches!(owner, Owner::Gone) || owner.job().is_some_and(Job::is_finished);
        if let Some(reserved) =
            reservation(context, workload).filter(|_| !is_over || writes.unwritable_until.is_none())
        {
            return self.hold_quota(reserved, workload);
        }
        // A Workload whose writes fail must not sit on quota that others could use.
        self.due_at = writes.unwritable_until;
        let write_obstacle = match writes.unwritable_until {
            // Writing this reason tests whether writes work again. If so, the Workload is requeued.
            Some(_) => Some(PendingReason::Unwritable.into()),
            None => writes.was_refused.then_some(InadmissibleReason::NotWaiting),
        };
        let may_land = self.reserved_on == workload.metadata.resource_version;
        if matches!(self.verdict, Some(UnstoredVerdict::Reserve(..))) {
            if may_land && write_obstacle.is_none() {
                return SchedulerUpdate::Keep;
            }
            self.verdict = None;
            if may_land && !writes.was_refused {
                self.in_doubt_until = context.now + LATEST_LANDING;
            }
        }
        if may_land && context.now < self.in_doubt_until {
            (self.inadmissible, self.due_at) = (write_obstacle, Some(self.in_doubt_until));
            return SchedulerUpdate::Keep;
        }
        (self.preemption, self.why_unplaced) = (None, None);
        match as_pending(context, (workload, owner), &self.recalled, queue_state)
            .and_then(|pending| write_obstacle.map_or(Ok(pending), Err))
        {
            Ok(pending) => {
                self.inadmissible = None;
                SchedulerUpdate::Pending(pending)
            }
            Err(reason) => {
                (self.verdict, self.inadmissible) = (None, Some(reason));
                SchedulerUpdate::Remove
            }
        }
    }

    fn hold_quota(&mut self, mut reserved: Reserved, workload: &Workload) -> SchedulerUpdate {
        let status = &workload.status;
        if let Some(places) = self.places() {
            let stored = reserved.footprint.map(|it| it.parts.clone()).unwrap_or_default();
            let footprint = Footprint { owner: workload.key_for_pods(), parts: places.over(stored) };
            (reserved.footprint, reserved.unplaced) = (Some(Arc::new(footprint)), Vec::new());
        }
        self.why_unplaced.take_if(|_| reserved.unplaced.is_empty());
        (self.verdict, self.inadmissible) = (None, None);
        if let Some((usage, _)) = &self.growth {
            reserved.usage = usage.clone();
        }
        self.preemption.take_if(|_| reserved.evicted);
        reserved.evicted |= self.preemption.is_some();
        // No timeout ends the wait for a worker or an earlier run, so it must not block the admission of others.
        let is_waiting =
            Placement::of(status).is_some_and(|it| it.awaited().is_some()) || earlier_run::exists(status);
        SchedulerUpdate::Reserved {
            reserved,
            is_starting: !is_waiting && !status.is_finished() && !status.conditions.is_true(keys::PODS_READY),
        }
    }

    /// The verdict that the Workload's next write is to store.
    pub fn verdict(&self, workload: &Workload) -> Option<&UnstoredVerdict> {
        if workload.status.has_quota() { self.preemption.as_ref() } else { self.verdict.as_ref() }
    }

    /// A reservation that is not stored yet, with its worker.
    pub fn chosen(&self) -> Option<(&str, &Admission)> {
        match &self.verdict {
            Some(UnstoredVerdict::Reserve(admission, Some(choice))) => Some((&choice.worker, admission)),
            _ => None,
        }
    }

    pub fn inadmissible(&self) -> Option<&InadmissibleReason> {
        self.inadmissible.as_ref()
    }

    /// Whether the scheduler has tried it and told it to wait.
    pub fn is_told_to_wait(&self) -> bool {
        matches!(self.verdict, Some(UnstoredVerdict::Wait(_)))
    }

    /// Whether it is queued and lacks only quota. If stock Kueue queues it, only its status can tell.
    pub fn waits_for_quota(&self, config: &Config, workload: &Workload) -> bool {
        match config.is_queueing {
            true => self.is_told_to_wait(),
            false => {
                workload.spec.active
                    && workload.status.conditions.reason(keys::QUOTA_RESERVED) == Some(keys::PENDING)
            }
        }
    }

    /// When [`Self::update`] is due even if nothing changes.
    pub fn due_at(&self) -> Option<Time> {
        self.due_at
    }
}
