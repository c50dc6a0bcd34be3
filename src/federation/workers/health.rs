//! Whether a worker can be reached, when it counts as lost, and what its conditions say.

use std::time::Duration;

use super::capacity::show_capacity;
use super::quota_sums::show_quota;
use crate::api::{
    Condition, Event, MultiKueueCluster, Plan, Request, Resource, Time, Unaccounted, backoff, keys, quoted,
};
use crate::store::{Link, Store};

/// However long the stored condition has been false, a hub sees the worker fail for this long itself.
const OWN_EVIDENCE: Duration = Duration::from_secs(10);
/// A shorter outage is told to no job, so that it costs no write for each.
const BRIEF_OUTAGE: Duration = Duration::from_secs(15);
const FIRST_REPORT_GAP: Duration = Duration::from_millis(250);
const LONGEST_REPORT_GAP: Duration = Duration::from_secs(60);
/// After this long without a change, a worker no longer counts as flapping.
const CALM_PERIOD: Duration = Duration::from_secs(180);
/// Writes for the sake of a worker's quota or unaccounted copies lie this far apart for each worker of the fleet,
/// within the bounds below. People watch those figures, but a large fleet must not flood the manager with them.
const QUOTA_GAP_PER_WORKER: Duration = Duration::from_millis(100);
const SHORTEST_QUOTA_GAP: Duration = Duration::from_secs(1);
const LONGEST_QUOTA_GAP: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Health {
    link: Link,
    down_since: Option<Time>,
    /// Since when this hub has seen failures while it could reach its own cluster.
    failing_since: Option<Time>,
    /// When the link last came up.
    up_since: Option<Time>,
    /// When these credentials came into use.
    tried_since: Time,
    is_away: bool,
    is_timed_out: bool,
    /// These credentials turned out to lead back to the manager.
    is_manager: bool,
    recent_reports: u32,
    reported_at: Time,
    /// Set by each write of its conditions.
    next_quota_write: Time,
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

    pub fn is_untried(&self) -> bool {
        self.link == Link::Connecting
    }

    /// Whether it has been out of reach for `workerLostTimeout`. Only jobs that may fail over then leave it.
    pub fn is_timed_out(&self) -> bool {
        self.is_timed_out
    }

    /// Whether it is being connected to for the first time.
    pub fn is_new(&self) -> bool {
        self.is_untried() && self.up_since.is_none() && self.down_since.is_none()
    }

    /// Whether it is up, or has been until a moment ago.
    pub fn is_steady(&self) -> bool {
        self.up_since.is_some()
            && !self.is_away
            && !self.is_manager
            && !matches!(self.link, Link::Unusable { .. })
    }

    /// When an outage began that is no longer brief.
    pub fn away_since(&self) -> Option<Time> {
        self.down_since.filter(|_| self.is_away)
    }

    pub fn up_since(&self) -> Option<Time> {
        self.up_since
    }

    pub fn tried_since(&self) -> Time {
        self.tried_since
    }

    /// Changes whenever the worker's jobs must be looked at again.
    pub fn summary(&self) -> [bool; 5] {
        [self.is_connected(), self.is_new(), self.is_steady(), self.is_away, self.is_timed_out]
    }

    pub fn recognise_manager(&mut self) {
        self.is_manager = true;
    }

    pub fn observe(&mut self, link: Link, now: Time) {
        self.is_manager &= matches!(link, Link::Up | Link::Failed { .. });
        match link {
            Link::Up => {
                self.up_since = self.up_since.filter(|_| self.is_connected()).or(Some(now));
                (self.down_since, self.failing_since, self.is_away, self.is_timed_out) =
                    (None, None, false, false)
            }
            Link::Connecting => {
                (self.recent_reports, self.failing_since, self.is_timed_out, self.tried_since) =
                    (0, None, false, now)
            }
            Link::Failed { .. } | Link::Unusable { .. } => {
                self.down_since.get_or_insert(now);
                self.failing_since.get_or_insert(now);
            }
        }
        self.link = link;
    }

    /// Failures seen while the hub was itself cut off say nothing about the worker.
    pub fn distrust_failures(&mut self) {
        (self.failing_since, self.is_timed_out) = (None, false);
    }

    /// Decides whether the worker is away or lost, and updates its conditions. `worker` is what it holds.
    pub fn reconcile(
        &mut self,
        cluster: &MultiKueueCluster,
        worker: (&Store, &Unaccounted),
        timeout: Duration,
        now: Time,
        plan: &mut Plan,
    ) {
        let stored = cluster.status.conditions.get(keys::ACTIVE);
        let was_down =
            stored.filter(|_| self.up_since.is_none() && cluster.status.conditions.is_false(keys::ACTIVE));
        if let (Some(since), Some(condition)) = (&mut self.down_since, was_down) {
            // The stored time was cut to whole seconds.
            *since = (*since).min(condition.last_transition_time + Duration::from_secs(1));
        }
        let has_tried = match &self.link {
            Link::Failed { tried_at, .. } => {
                self.failing_since.is_some_and(|since| *tried_at >= since + OWN_EVIDENCE.min(timeout / 2))
            }
            Link::Unusable { .. } => true,
            Link::Up | Link::Connecting => false,
        };
        self.is_away =
            self.down_since.is_some_and(|since| plan.has_elapsed(since, BRIEF_OUTAGE.min(timeout), now));
        self.is_timed_out =
            self.down_since.is_some_and(|since| plan.has_elapsed(since, timeout, now)) && has_tried;
        self.report(cluster, worker, stored, now, plan);
    }

    /// Counts a stored write. Each change of `Active` delays the next a little more.
    pub fn count_report(&mut self, has_changed_active: bool, workers: usize, now: Time) {
        let gap = QUOTA_GAP_PER_WORKER.saturating_mul(workers.try_into().unwrap_or(u32::MAX));
        self.next_quota_write = now + gap.clamp(SHORTEST_QUOTA_GAP, LONGEST_QUOTA_GAP);
        if !has_changed_active {
            return;
        }
        let is_calm = now.since(self.reported_at) > CALM_PERIOD;
        (self.recent_reports, self.reported_at) =
            (if is_calm { 1 } else { self.recent_reports.saturating_add(1) }, now);
    }

    fn report(
        &self,
        cluster: &MultiKueueCluster,
        (worker, unaccounted): (&Store, &Unaccounted),
        stored: Option<&Condition>,
        now: Time,
        plan: &mut Plan,
    ) {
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
        let stable_part = |text: &'_ str| match self.link {
            Link::Failed { .. } => text.split(':').next().unwrap_or_default().to_owned(),
            _ => text.to_owned(),
        };
        let meta = &cluster.metadata;
        let is_shown = stored.is_some_and(|stored| {
            stored.reason == reason
                && stable_part(&stored.message) == stable_part(message)
                && stored.observed_generation == Some(meta.generation)
        });
        let gap = self
            .recent_reports
            .checked_sub(1)
            .map(|earlier| backoff(FIRST_REPORT_GAP, LONGEST_REPORT_GAP, earlier));
        if !is_shown && gap.is_some_and(|gap| !plan.has_elapsed(self.reported_at, gap, now)) {
            return;
        }
        let mut status = cluster.status.clone();
        let event = (!is_shown).then(|| {
            status.conditions.set(keys::ACTIVE, self.is_up(), reason, message, meta.generation, now);
            Event { is_warning: !self.is_up(), ..Event::normal(Resource::WORKER, meta, reason, message) }
        });
        show_quota(worker, self.is_up(), &mut status.conditions, now);
        show_capacity(worker, self.is_up(), &mut status.conditions, now);
        if self.is_up() {
            unaccounted.show(&mut status.conditions, now);
        }
        let Some(request) = Request::set_status(Resource::WORKER, meta, &cluster.status, &status) else {
            return;
        };
        if !is_shown || plan.has_elapsed(self.next_quota_write, Duration::ZERO, now) {
            plan.send(request.with_events(event));
        }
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
        health.reconcile(cluster, (&Store::default(), &Unaccounted::default()), TIMEOUT, now, &mut plan);
        for event in plan.requests.iter().flat_map(|request| &request.events) {
            cluster.status.conditions.set(
                keys::ACTIVE,
                is_up,
                &event.reason,
                &event.message,
                cluster.metadata.generation,
                now,
            );
            health.count_report(true, 1, now);
        }
        plan.requests.iter().any(|request| !request.events.is_empty())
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
        assert!(!restarted.is_timed_out());
        step(&mut restarted, &mut cluster, false, at(5010));
        assert!(restarted.is_timed_out());
        restarted.distrust_failures();
        step(&mut restarted, &mut cluster, false, at(5011));
        assert!(!restarted.is_timed_out());
    }

    #[test]
    fn a_larger_fleet_has_its_quota_written_less_often() {
        let gap = |workers| {
            let mut health = Health::default();
            health.count_report(false, workers, at(0));
            health.next_quota_write.as_millis()
        };
        assert_eq!([1, 10, 25, 100, 200].map(gap), [1000, 1000, 2500, 10_000, 10_000]);
    }

    #[test]
    fn a_flapping_worker_causes_about_one_write_a_minute_and_is_never_lost() {
        let (mut health, mut cluster, mut writes) = (Health::default(), registered(), 0);
        for second in 0..3600 {
            writes += u32::from(step(&mut health, &mut cluster, second % 2 == 0, at(second)));
            assert!(!health.is_timed_out());
        }
        assert!((2..=70).contains(&writes), "{writes} writes");
    }
}
