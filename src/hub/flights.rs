//! Requests under way, at most one for each object, and the pause after one that did not succeed.

use std::time::Duration;

use foldhash::HashMap;
use serde_json::Value;

use super::agenda::Task;
use crate::api::{Event, Operation, Request, Resource, Site, Target, Time, backoff};

/// More than this many requests to the local cluster would only wait in memory and grow stale.
const SATURATION: usize = 128;
/// This many keep an API server at work, and a new job's request still finds a short line.
const BUSY: usize = 16;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// How long a run of failures is remembered after its last pause.
const GRUDGE: Duration = Duration::from_secs(120);
/// This many setbacks in a row take three seconds, and are no accident.
const PERSISTENT: u32 = 5;

#[derive(Default)]
pub struct Flights {
    under_way: HashMap<Target, Flight>,
    local_count: usize,
    setbacks: HashMap<Target, Setback>,
    /// Status patches that changed nothing, as when a worker's status has fields that the manager's
    /// CRD lacks. They name a version, so the same patch would change nothing again.
    futile: HashMap<Target, Value>,
    swept_at: Time,
}

pub struct Flight {
    /// The task that sent it, then those that wanted the object meanwhile.
    pub tasks: Vec<Task>,
    pub intent: Intent,
    pub verb: &'static str,
    pub sent_at: Time,
    /// The UID and version that the store held when the request was decided.
    pub basis: Option<(String, String)>,
    pub events: Vec<Event>,
    /// Kept for a status patch of a custom job kind.
    pub patch: Option<Value>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    Read,
    Create,
    Change,
    Delete,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// The request was based on old news, or changed nothing.
    Stale,
    Refusal,
    /// It may have happened.
    Doubt,
}

#[derive(Clone, Copy)]
pub struct Setback {
    pub until: Time,
    pub count: u32,
    pub cause: Cause,
    intent: Intent,
}

impl Setback {
    /// Whether it is the one that shows the object to be unwritable.
    pub fn is_last_straw(&self) -> bool {
        self.count == PERSISTENT
    }
}

impl Flights {
    pub fn is_saturated(&self) -> bool {
        self.local_count >= SATURATION
    }

    pub fn is_busy(&self) -> bool {
        self.local_count >= BUSY
    }

    pub fn is_under_way(&self, target: &Target) -> bool {
        self.under_way.contains_key(target)
    }

    /// The pause that the object is in, if any.
    pub fn pause(&self, target: &Target, now: Time) -> Option<Setback> {
        self.setbacks.get(target).filter(|setback| now < setback.until).copied()
    }

    /// If requests for the object keep failing, when that will be forgotten unless another fails.
    pub fn unwritable_until(&self, target: &Target, now: Time) -> Option<Time> {
        let setback = self.setbacks.get(target)?;
        Some(setback.until + GRUDGE)
            .filter(|end| setback.count >= PERSISTENT && setback.cause != Cause::Stale && now < *end)
    }

    /// Records the request as under way. If it must wait, fails with the time to try again; without
    /// one, the task is among those that [`Flights::land`] returns.
    pub fn launch(
        &mut self,
        task: &Task,
        request: &mut Request,
        basis: Option<(String, String)>,
        now: Time,
    ) -> Result<(), Option<Time>> {
        let intent = match request.operation {
            Operation::Read | Operation::List { .. } => Intent::Read,
            Operation::Create(_) => Intent::Create,
            Operation::Delete { .. } => Intent::Delete,
            _ => Intent::Change,
        };
        if let Some(flight) = self.under_way.get_mut(&request.target) {
            if !flight.tasks.contains(task) {
                flight.tasks.push(task.clone());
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
            Flight { tasks: vec![task.clone()], intent, verb, sent_at: now, basis, events, patch },
        );
        Ok(())
    }

    pub fn land(&mut self, target: &Target) -> Option<Flight> {
        let flight = self.under_way.remove(target)?;
        self.local_count -= usize::from(target.site == Site::Local);
        Some(flight)
    }

    pub fn succeed(&mut self, target: &Target, intent: Intent) {
        if intent != Intent::Read {
            self.setbacks.remove(target);
        }
    }

    pub fn fail(&mut self, target: &Target, intent: Intent, cause: Cause, now: Time) -> Setback {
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
        if let Some(setback) = self.setbacks.get_mut(target).filter(|setback| setback.cause != Cause::Doubt) {
            setback.until = setback.until.min(self.swept_at);
        }
    }

    pub fn expire(&mut self, now: Time) {
        if now.since(self.swept_at) > GRUDGE {
            self.setbacks.retain(|_, setback| now.since(setback.until) < GRUDGE);
            self.swept_at = now;
        }
    }
}

fn is_custom_job(resource: Resource) -> bool {
    resource.group().contains('.') && resource.group() != Resource::WORKLOAD.group()
}
