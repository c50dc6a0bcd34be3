//! Going through the many Workloads that one change concerns, without holding up any other job.

use std::time::Duration;

use super::Hub;
use super::agenda::Task;
use crate::api::Time;

/// Reviews between two looks at new input.
const BATCH: usize = 256;
/// However busy the local cluster is with other jobs, a sweep may send something this often.
const LEAST_PACE: Duration = Duration::from_millis(50);

impl Hub {
    pub(super) fn reconcile_dispatched(&mut self) {
        self.concerns.all().for_each(|key| self.agenda.soon(Task::workload(key)));
        self.reconcile_scheduling_objects();
    }

    pub(super) fn reconcile_dispatched_to(&mut self, worker: &str) {
        self.concerns.of_worker(worker).for_each(|key| self.agenda.soon(Task::workload(key)));
        self.reconcile_scheduling_objects();
    }

    fn reconcile_scheduling_objects(&mut self) {
        self.families.scheduling_objects().for_each(|task| self.agenda.soon(task.clone()));
    }

    /// What follows from a swept task is urgent again, so each job is seen through before many begin.
    pub(super) fn sweep(&mut self, now: Time) {
        for _ in 0..BATCH {
            if self.flights.is_busy() && now.since(self.swept_at) < LEAST_PACE {
                break;
            }
            let Some(task) = self.agenda.next_of_sweep() else { break };
            let sent = self.output.requests.len();
            self.reconcile(&task, now);
            if self.output.requests.len() > sent {
                self.swept_at = now;
            }
        }
    }

    /// While the local cluster is busy, its replies bring the next turn.
    pub(super) fn can_sweep_on(&self) -> bool {
        self.agenda.is_sweeping() && !self.flights.is_busy()
    }
}
