//! Asking a cluster whether a Workload still has pods. An operator may remove its job, or report it as
//! stopped, long before they end. Pods are listed and not watched, so they cost no memory.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Key, Meta, Operation, Plan, Request, Resource, Site, Time, keys};

/// A field selector for pods.
pub const UNENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";
/// A pod that is still there this long after its grace period is on a node that has failed. It counts as
/// gone, or its quota would never come back.
pub const OVERDUE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pods {
    Gone,
    /// All are being deleted, and the last grace period ends at this time.
    Ending(Time),
    Alive,
    /// The cluster does not let mkhub list pods.
    Unknown,
}

impl Pods {
    /// For one listed pod.
    pub fn of(pod: &Value) -> Self {
        let deadline = pod.text("/metadata/deletionTimestamp").and_then(|time| time.parse().ok());
        deadline.map_or(Self::Alive, Self::Ending)
    }

    pub fn are_left(self, now: Time) -> bool {
        match self {
            Self::Alive => true,
            Self::Ending(deadline) => now < deadline + OVERDUE,
            Self::Gone | Self::Unknown => false,
        }
    }
}

/// The pods of a namespace that have not ended, by the name of their Workload or first slice.
pub struct PodList(BTreeMap<String, Last>);

/// The state of the pod that goes last, among all of several and among those being deleted.
#[derive(Clone, Copy)]
struct Last {
    of_all: Pods,
    of_deleted: Option<Pods>,
}

pub struct PodSearch {
    names: Vec<String>,
    since: Time,
    /// A list that was sent earlier may lack pods that were made or deleted since.
    asked_from: Time,
    /// How many terminating pods their job then waited for.
    terminating: i32,
    answer: Option<(Last, Time)>,
}

impl Last {
    fn of(pods: Pods) -> Self {
        Self { of_all: pods, of_deleted: Some(pods).filter(|pods| *pods != Pods::Alive) }
    }

    fn join(self, other: Self) -> Self {
        Self { of_all: self.of_all.max(other.of_all), of_deleted: self.of_deleted.max(other.of_deleted) }
    }
}

impl PodList {
    pub fn of(list: &Value) -> Self {
        let (mut found, paths) =
            (BTreeMap::new(), [keys::POD_WORKLOAD, keys::SLICE_NAME].map(annotation_path));
        for pod in list.items("/items") {
            let last = Last::of(Pods::of(pod));
            for name in paths.iter().filter_map(|path| pod.text(path)) {
                let known = found.entry(name.to_owned()).or_insert(last);
                *known = last.join(*known);
            }
        }
        Self(found)
    }

    pub fn of_workload(&self, name: &str) -> Pods {
        self.0.get(name).map_or(Pods::Gone, |last| last.of_all)
    }
}

impl PodSearch {
    pub fn new<'a>(workloads: impl IntoIterator<Item = &'a str>, now: Time) -> Self {
        let names = workloads.into_iter().map(str::to_owned).collect();
        Self { names, since: now, asked_from: now, terminating: 0, answer: None }
    }

    pub fn of_workload(workload: &Meta, now: Time) -> Self {
        Self::new(workload.annotation(keys::SLICE_NAME).into_iter().chain([workload.name.as_str()]), now)
    }

    /// `list` is `None` if the cluster refused.
    pub fn observe(&mut self, sent_at: Time, list: Option<&PodList>, now: Time) {
        if sent_at >= self.asked_from {
            let of_names = |list: &PodList| {
                let each = self.names.iter().filter_map(|name| list.0.get(name)).copied();
                each.reduce(Last::join).unwrap_or(Last::of(Pods::Gone))
            };
            self.answer = Some((list.map_or(Last::of(Pods::Unknown), of_names), now));
        }
    }

    /// The last answer, if any. Keeps asking for as long as there are pods.
    pub fn ask(&self, site: Site, namespace: &str, now: Time, plan: &mut Plan) -> Option<Pods> {
        let is_due = match self.answer.map(|(last, at)| (last.of_all, at)) {
            None => true,
            Some((Pods::Gone | Pods::Unknown, _)) => false,
            Some((Pods::Ending(_) | Pods::Alive, at)) => plan.has_elapsed(at, self.pause_after(at), now),
        };
        if is_due {
            let labels = if site == Site::Local { keys::POD_SET } else { keys::POD_ON_WORKER };
            let list = Operation::List { labels, fields: UNENDED };
            let mut request = Request::new(Resource::LISTED_PODS, Key::new(namespace, ""), list);
            request.target.site = site;
            plan.send(request);
        }
        self.answer.map(|(last, _)| last.of_all)
    }

    /// Forgets the answer if the job waits for another number of terminating pods than it did.
    pub fn expect_terminating(&mut self, count: i32, now: Time) {
        if count != self.terminating {
            (self.terminating, self.asked_from, self.answer) = (count, now, None);
        }
    }

    /// For a search that began as a pod in this cluster was deleted: whether waiting is in vain, as all that
    /// terminate are overdue or none can be found. Most end in time, so it asks only once one could be overdue.
    pub fn is_in_vain(&self, namespace: &str, now: Time, plan: &mut Plan) -> bool {
        if plan.has_elapsed(self.since, OVERDUE, now) {
            self.ask(Site::Local, namespace, now, plan);
        }
        self.answer.is_some_and(|(last, at)| last.of_deleted.is_some_and(|pods| !pods.are_left(at)))
    }

    /// Most pods end soon, and the rest may take days, so the period grows from 125 ms to 2 s within
    /// seconds and to 16 s within minutes. All searches keep to one grid, so that those of a namespace
    /// share a request.
    fn pause_after(&self, answered_at: Time) -> Duration {
        let age = answered_at.as_millis().saturating_sub(self.since.as_millis());
        let longest = (age / 2).min(2000).max(age / 16);
        let period = (0..8).map(|doublings| 125 << doublings).rfind(|it| *it <= longest).unwrap_or(125);
        Duration::from_millis((period - answered_at.as_millis().rem_euclid(period)).unsigned_abs())
    }
}
