//! Requests under way, at most one for each object, and the pause after one that did not succeed.

use std::time::Duration;

use foldhash::HashMap;
use serde_json::Value;

use super::work_queue::Task;
use crate::api::{Event, Intent, Operation, Plan, Request, Resource, Site, Target, Time, backoff};
use crate::queueing::FailedWrites;

/// More than this many requests to the local cluster would only wait in memory and grow stale.
const SATURATION: usize = 128;
/// This many keep an API server at work, and a new job's request still finds a short line.
const BUSY: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a run of failures is remembered after its last pause.
const SETBACK_MEMORY: Duration = Duration::from_secs(120);
/// This many setbacks in a row take three seconds, and are no accident.
const PERSISTENT: u32 = 5;
/// After this many, a worker is taken to refuse the request.
const HOPELESS: u32 = 6;

#[derive(Default)]
pub struct InFlight {
    under_way: HashMap<Target, PendingRequest>,
    local_count: usize,
    setbacks: HashMap<Target, Setback>,
    /// Status patches that changed nothing, as when a worker's status has fields that the manager's
    /// CRD lacks. They name a version, so the same patch would change nothing again.
    futile: HashMap<Target, Value>,
    expired_at: Time,
}

pub struct PendingRequest {
    /// The task that sent it, then those that wanted the object meanwhile.
    pub tasks: Vec<Task>,
    pub intent: Intent,
    pub verb: &'static str,
    pub sent_at: Time,
    /// The UID and version that the store held when the request was decided.
    pub decided_on: Option<(String, String)>,
    pub events: Vec<Event>,
    /// Kept for a status patch of a custom job kind.
    pub patch: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum SetbackCause {
    /// The request was based on old news, or changed nothing.
    Stale,
    Refusal,
    /// It may have happened.
    Doubt,
}

#[derive(Clone, Copy)]
pub struct Setback {
    pub until: Time,
    count: u32,
    pub cause: SetbackCause,
    intent: Intent,
}

impl Setback {
    pub fn is_hopeless(&self) -> bool {
        self.count >= HOPELESS
    }

    /// Whether it is the one that shows the object to be unwritable.
    pub fn shows_unwritable(&self) -> bool {
        self.count == PERSISTENT
    }
}

impl InFlight {
    pub fn is_saturated(&self) -> bool {
        self.local_count >= SATURATION
    }

    pub fn is_busy(&self) -> bool {
        self.local_count >= BUSY
    }

    /// The pause that the object is in, if any.
    pub fn pause(&self, target: &Target, now: Time) -> Option<Setback> {
        self.setbacks.get(target).filter(|setback| now < setback.until).copied()
    }

    pub fn failed_writes(&self, target: &Target, now: Time) -> FailedWrites {
        let was_refused =
            self.pause(target, now).is_some_and(|setback| setback.cause == SetbackCause::Refusal);
        FailedWrites { unwritable_until: self.unwritable_until(target, now), was_refused }
    }

    /// Whether what the store holds of the object is current, since no request may still change it.
    pub fn is_settled(&self, target: &Target, now: Time, plan: &mut Plan) -> bool {
        let doubt = self.pause(target, now).filter(|setback| setback.cause == SetbackCause::Doubt);
        doubt.iter().for_each(|setback| plan.wake_at(setback.until));
        doubt.is_none() && !self.under_way.contains_key(target)
    }

    /// If requests for the object keep failing, when that will be forgotten unless another fails.
    fn unwritable_until(&self, target: &Target, now: Time) -> Option<Time> {
        let setback = self.setbacks.get(target)?;
        Some(setback.until + SETBACK_MEMORY)
            .filter(|end| setback.count >= PERSISTENT && setback.cause != SetbackCause::Stale && now < *end)
    }

    /// Records the request as under way. If it must wait, fails with the time to try again; without
    /// one, the task is among those that [`InFlight::end`] returns.
    pub fn start(
        &mut self,
        task: &Task,
        request: &mut Request,
        decided_on: Option<(String, String)>,
        now: Time,
    ) -> Result<(), Option<Time>> {
        let intent = request.operation.intent();
        if let Some(pending) = self.under_way.get_mut(&request.target) {
            if !pending.tasks.contains(task) {
                pending.tasks.push(task.clone());
            }
            return Err(None);
        }
        if let Some(setback) = self.pause(&request.target, now).filter(|setback| setback.intent == intent) {
            return Err(Some(setback.until));
        }
        let patch = match &request.operation {
            Operation::PatchStatus(patch) if is_custom_job(request.target.resource) => Some(patch.clone()),
            _ => None,
        };
        if patch.is_some() && patch.as_ref() == self.futile.get(&request.target) {
            return Err(None);
        }
        self.local_count += usize::from(request.target.site == Site::Local);
        let (verb, events) = (request.operation.verb(), std::mem::take(&mut request.events));
        self.under_way.insert(
            request.target.clone(),
            PendingRequest {
                tasks: vec![task.clone()],
                intent,
                verb,
                sent_at: now,
                decided_on,
                events,
                patch,
            },
        );
        Ok(())
    }

    pub fn end(&mut self, target: &Target) -> Option<PendingRequest> {
        let pending = self.under_way.remove(target)?;
        self.local_count -= usize::from(target.site == Site::Local);
        Some(pending)
    }

    pub fn succeed(&mut self, target: &Target, intent: Intent) {
        if intent != Intent::Read {
            self.setbacks.remove(target);
        }
    }

    pub fn fail(&mut self, target: &Target, intent: Intent, cause: SetbackCause, now: Time) -> Setback {
        let count = self.setbacks.get(target).map_or(0, |earlier| earlier.count.saturating_add(1));
        let setback =
            Setback { until: now + backoff(FIRST_PAUSE, LONGEST_PAUSE, count), count, cause, intent };
        self.setbacks.insert(target.clone(), setback);
        setback
    }

    pub fn give_up(&mut self, target: &Target, patch: Value) {
        self.futile.insert(target.clone(), patch);
    }

    /// A new version of the object makes a request worth trying again, unless the server is in trouble.
    pub fn saw_change(&mut self, target: &Target) {
        self.futile.remove(target);
        if let Some(setback) =
            self.setbacks.get_mut(target).filter(|setback| setback.cause != SetbackCause::Doubt)
        {
            setback.until = setback.until.min(self.expired_at);
        }
    }

    pub fn expire(&mut self, now: Time) {
        if now.since(self.expired_at) > SETBACK_MEMORY {
            self.setbacks.retain(|_, setback| now.since(setback.until) < SETBACK_MEMORY);
            self.expired_at = now;
        }
    }
}

fn is_custom_job(resource: Resource) -> bool {
    resource.group().contains('.') && resource.group() != Resource::WORKLOAD.group()
}
