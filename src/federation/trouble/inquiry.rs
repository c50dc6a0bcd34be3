//! Asking a worker for its Events, which only a job whose pods are missing or not set up has need of.

use std::sync::Arc;
use std::time::Duration;

use super::{SETTLING, TroubleFacts};
use crate::api::{Key, Operation, Plan, PodWarning, Request, Resource, Time, keys};

/// All inquiries keep to one grid, so that those of a namespace share a request.
const PERIOD_MILLIS: i64 = 10_000;
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Inquiry {
    /// Unset while there is no need.
    due_at: Option<Time>,
    /// The whole namespace's, until a decision has picked out the run's own.
    unsorted: Option<Arc<[PodWarning]>>,
    /// Unset until the worker has answered.
    own: Option<Vec<PodWarning>>,
}

impl Inquiry {
    pub fn observe(&mut self, warnings: Option<Arc<[PodWarning]>>, now: Time) {
        self.due_at = Some(next_tick(if warnings.is_some() { now } else { now + PAUSE_AFTER_REFUSAL }));
        self.unsorted = Some(warnings.unwrap_or_default());
    }

    /// `None` while trouble that is stored may rest on Events that this process has yet to read.
    pub fn warnings(
        &mut self,
        facts: &TroubleFacts,
        lacks_pods: bool,
        plan: &mut Plan,
    ) -> Option<&[PodWarning]> {
        if !lacks_pods && !facts.run.pods.is_any_setting_up() {
            *self = Self::default();
            return Some(&[]);
        }
        if let Some(all) = self.unsorted.take() {
            self.own = Some(facts.run.own_warnings(&all));
        }
        let due_at = *self.due_at.get_or_insert_with(|| next_tick(facts.now + SETTLING));
        if plan.has_elapsed(due_at, Duration::ZERO, facts.now) {
            let (namespace, list) =
                (&facts.workload.metadata.namespace, Operation::List { labels: "", fields: "type=Warning" });
            plan.send(
                Request::new(Resource::POD_WARNINGS, Key::new(namespace, ""), list).on_worker(facts.host),
            );
        }
        let is_in_doubt = self.own.is_none() && facts.workload.status.conditions.is_true(keys::POD_TROUBLE);
        (!is_in_doubt).then(|| self.own.as_deref().unwrap_or_default())
    }
}

fn next_tick(time: Time) -> Time {
    time + Duration::from_millis((PERIOD_MILLIS - time.as_millis().rem_euclid(PERIOD_MILLIS)).unsigned_abs())
}
