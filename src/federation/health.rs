//! Whether a worker can be reached, when it counts as lost, and what its `Active` condition says.

use std::time::Duration;

use crate::api::{Condition, MultiKueueCluster, Note, Plan, Request, Resource, Time, backoff, keys, quoted};
use crate::store::Link;

/// However long the stored condition has been false, a hub sees the worker fail for this long itself.
const WITNESS_PERIOD: Duration = Duration::from_secs(10);
const FIRST_REPORT_GAP: Duration = Duration::from_millis(250);
const LONGEST_REPORT_GAP: Duration = Duration::from_secs(60);
/// After this long without a change, a worker no longer counts as flapping.
const CALM_PERIOD: Duration = Duration::from_secs(180);

#[derive(Default)]
pub struct Health {
    link: Link,
    down_since: Option<Time>,
    /// Since when this hub has seen failures while it could reach its own cluster.
    witness_since: Option<Time>,
    has_been_up: bool,
    is_lost: bool,
    /// These credentials turned out to lead back to the manager.
    is_manager: bool,
    recent_reports: u32,
    reported_at: Time,
}

impl Health {
    /// Whether it can take jobs.
    pub fn is_up(&self) -> bool {
        self.is_connected() && !self.is_manager
    }

    /// Whether copies can be removed from it.
    pub fn is_connected(&self) -> bool {
        self.link == Link::Up
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    pub fn recognise_manager(&mut self) {
        self.is_manager = true;
    }

    pub fn observe(&mut self, link: Link, now: Time) {
        self.is_manager &= matches!(link, Link::Up | Link::Failed { .. });
        match link {
            Link::Up => {
                (self.down_since, self.witness_since, self.has_been_up, self.is_lost) =
                    (None, None, true, false)
            }
            Link::Connecting => (self.recent_reports, self.witness_since, self.is_lost) = (0, None, false),
            Link::Failed { .. } | Link::Unusable { .. } => {
                self.down_since.get_or_insert(now);
                self.witness_since.get_or_insert(now);
            }
        }
        self.link = link;
    }

    /// Failures seen while the hub was itself cut off say nothing about the worker.
    pub fn distrust_failures(&mut self) {
        (self.witness_since, self.is_lost) = (None, false);
    }

    /// Decides whether the worker is lost, and updates its condition.
    pub fn review(&mut self, cluster: &MultiKueueCluster, timeout: Duration, now: Time, plan: &mut Plan) {
        let stored = cluster.status.conditions.get(keys::ACTIVE);
        let was_down =
            stored.filter(|_| !self.has_been_up && cluster.status.conditions.is_false(keys::ACTIVE));
        if let (Some(since), Some(condition)) = (&mut self.down_since, was_down) {
            // The stored time was cut to whole seconds.
            *since = (*since).min(condition.last_transition_time + Duration::from_secs(1));
        }
        let has_tried = match &self.link {
            Link::Failed { tried_at, .. } => {
                self.witness_since.is_some_and(|since| *tried_at >= since + WITNESS_PERIOD.min(timeout / 2))
            }
            Link::Unusable { .. } => true,
            Link::Up | Link::Connecting => false,
        };
        self.is_lost =
            self.down_since.is_some_and(|since| plan.has_elapsed(since, timeout, now)) && has_tried;
        self.report(cluster, stored, now, plan);
    }

    /// Counts a stored change of the condition, each of which delays the next a little more.
    pub fn count_report(&mut self, now: Time) {
        let is_calm = now.since(self.reported_at) > CALM_PERIOD;
        (self.recent_reports, self.reported_at) =
            (if is_calm { 1 } else { self.recent_reports.saturating_add(1) }, now);
    }

    fn report(&self, cluster: &MultiKueueCluster, stored: Option<&Condition>, now: Time, plan: &mut Plan) {
        let (reason, message) = match &self.link {
            Link::Connecting => return,
            _ if self.is_manager => {
                ("DuplicateCluster", "its kubeconfig leads to the manager's own API server")
            }
            Link::Up => ("Active", "Connected"),
            Link::Failed { message, .. } => ("ClientConnectionFailed", quoted(message)),
            Link::Unusable { reason, message } => (*reason, quoted(message)),
        };
        // One outage shows as many different socket errors.
        let gist = |text: &'_ str| match self.link {
            Link::Failed { .. } => text.split(':').next().unwrap_or_default().to_owned(),
            _ => text.to_owned(),
        };
        let meta = &cluster.metadata;
        let is_shown = stored.is_some_and(|stored| {
            stored.reason == reason
                && gist(&stored.message) == gist(message)
                && stored.observed_generation == Some(meta.generation)
        });
        let gap = self
            .recent_reports
            .checked_sub(1)
            .map(|earlier| backoff(FIRST_REPORT_GAP, LONGEST_REPORT_GAP, earlier));
        if is_shown || gap.is_some_and(|gap| !plan.has_elapsed(self.reported_at, gap, now)) {
            return;
        }
        let mut status = cluster.status.clone();
        status.conditions.set(keys::ACTIVE, self.is_up(), reason, message, meta.generation, now);
        let note =
            Note { is_warning: !self.is_up(), ..Note::normal(Resource::WORKER, meta, reason, message) };
        plan.requests.extend(
            Request::set_status(Resource::WORKER, meta, &cluster.status, &status)
                .map(|request| request.noting([note])),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(900);

    fn at(seconds: i64) -> Time {
        Time::from_millis(seconds * 1000)
    }

    /// Reports the link, and stores whatever condition results. Returns whether one did.
    fn step(health: &mut Health, cluster: &mut MultiKueueCluster, is_up: bool, now: Time) -> bool {
        health.observe(
            if is_up {
                Link::Up
            } else {
                Link::Failed { message: format!("cannot connect: {now}"), tried_at: now }
            },
            now,
        );
        let mut plan = Plan::default();
        health.review(cluster, TIMEOUT, now, &mut plan);
        for note in plan.requests.iter().flat_map(|request| &request.notes) {
            cluster.status.conditions.set(
                keys::ACTIVE,
                is_up,
                &note.reason,
                &note.message,
                cluster.metadata.generation,
                now,
            );
            health.count_report(now);
        }
        !plan.requests.is_empty()
    }

    fn registered() -> MultiKueueCluster {
        let mut cluster = MultiKueueCluster::default();
        cluster.metadata.generation = 1;
        cluster
    }

    #[test]
    fn the_loss_timer_survives_a_restart_but_the_new_hub_tries_first() {
        let mut cluster = registered();
        step(&mut Health::default(), &mut cluster, false, at(0));
        let mut restarted = Health::default();
        assert!(
            !step(&mut restarted, &mut cluster, false, at(5000)),
            "the same outage is not reported again"
        );
        assert!(!restarted.is_lost());
        step(&mut restarted, &mut cluster, false, at(5010));
        assert!(restarted.is_lost());
        restarted.distrust_failures();
        step(&mut restarted, &mut cluster, false, at(5011));
        assert!(!restarted.is_lost());
    }

    #[test]
    fn a_flapping_worker_causes_about_one_write_a_minute_and_is_never_lost() {
        let (mut health, mut cluster, mut writes) = (Health::default(), registered(), 0);
        for second in 0..3600 {
            writes += u32::from(step(&mut health, &mut cluster, second % 2 == 0, at(second)));
            assert!(!health.is_lost());
        }
        assert!((2..=70).contains(&writes), "{writes} writes");
    }
}
