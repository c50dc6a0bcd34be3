//! What a MultiKueueCluster or a ClusterQueue says about its health.

use serde::Serialize;

use super::amounts::{Gauge, Gauges};
use crate::api::{Conditions, DrainDeadline, MultiKueueCluster, Time, WorkerQuota, keys, quoted};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HealthSummary {
    /// Absent until a hub has judged it.
    pub active: Option<bool>,
    pub since: Option<Time>,
    pub reason: Option<String>,
    pub message: Option<String>,
    /// The reasons that were given.
    pub cordon: Option<String>,
    pub drain: Option<String>,
    pub out_of_service: Option<String>,
    /// The end of a drain's grace period.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_after: Option<Time>,
    /// Why a drain moves no job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub drain_fault: Option<String>,
}

impl HealthSummary {
    pub fn of(conditions: &Conditions) -> Self {
        let active = conditions.get(keys::ACTIVE);
        Self {
            active: active.map(|_| conditions.is_true(keys::ACTIVE)),
            since: active.map(|active| active.last_transition_time),
            reason: active.map(|active| active.reason.clone()),
            message: active.map(|active| active.message.clone()),
            cordon: None,
            drain: None,
            out_of_service: None,
            drain_after: None,
            drain_fault: None,
        }
    }

    pub fn of_worker(cluster: &MultiKueueCluster) -> Self {
        let mark = |name| cluster.metadata.annotation(name).map(str::to_owned);
        Self {
            cordon: mark(keys::CORDON),
            drain: mark(keys::DRAIN),
            out_of_service: mark(keys::OUT_OF_SERVICE),
            drain_after: DrainDeadline::of(&cluster.metadata).and_then(DrainDeadline::time),
            drain_fault: drain_fault(cluster).map(|(fault, fix)| format!("{fault}; {fix}")),
            ..Self::of(&cluster.status.conditions)
        }
    }

    /// What follows its name in a sentence, if it is not Active.
    pub fn fault(&self) -> Option<String> {
        match (self.active, self.since, &self.message) {
            (Some(true), ..) => None,
            (_, Some(since), Some(message)) => Some(format!("has been inactive since {since}: {message}")),
            _ => Some("has no status; is mkhub running?".into()),
        }
    }

    pub fn remarks(&self) -> impl Iterator<Item = String> {
        self.fault().into_iter().chain(self.maintenance()).chain(self.drain_fault.clone())
    }

    /// The remarks on what someone has done on purpose.
    pub fn maintenance(&self) -> impl Iterator<Item = String> {
        let marks = [
            ("cordoned", &self.cordon),
            ("marked for draining", &self.drain),
            ("out of service", &self.out_of_service),
        ];
        let marks = marks.into_iter().filter_map(|(mark, why)| {
            why.as_ref()
                .map(|why| if why.is_empty() { format!("is {mark}") } else { format!("is {mark}: {why}") })
        });
        let grace = self.drain_after.map(|deadline| format!("lets running jobs stay until {deadline}"));
        marks.chain(grace)
    }
}

/// What follows the worker's name in a sentence if its drain has an unreadable deadline, and the fix.
pub fn drain_fault(cluster: &MultiKueueCluster) -> Option<(String, String)> {
    let (meta, mark) = (&cluster.metadata, keys::DRAIN_AFTER);
    let text =
        meta.annotation(mark).filter(|_| DrainDeadline::of(meta) == Some(DrainDeadline::Unreadable))?;
    Some((
        format!(
            "keeps its running jobs, since {mark} is {:?} and not a time such as 2030-01-31T18:00:00Z",
            quoted(text)
        ),
        format!("set it anew with: mkhub drain {} --grace DURATION", meta.name),
    ))
}

/// Empty where the hub cannot read the worker's queues.
pub fn worker_gauges(cluster: &MultiKueueCluster) -> Gauges {
    let gauge =
        |WorkerQuota { resource, used, nominal }| (resource.to_owned(), Gauge::new(resource, used, nominal));
    WorkerQuota::of(cluster).map(gauge).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_entry_hides_no_other() {
        let mut cluster = MultiKueueCluster::default();
        let message = "cpu=500m/8, junk, a=b/c, nvidia.com/gpu=2/16";
        cluster.status.conditions.set(keys::WORKER_QUOTA, true, "Observed", message, 0, Time::default());
        let rooms =
            Vec::from_iter(worker_gauges(&cluster).iter().map(|(name, gauge)| gauge.describe_room(name)));
        assert_eq!(rooms, ["cpu 7.5 of 8", "nvidia.com/gpu 14 of 16"]);
    }
}
