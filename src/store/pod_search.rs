//! Asking a cluster whether a Workload still has pods. An operator may remove its job, or report it as
//! stopped, long before they end. Pods are listed and not watched, so they cost no memory.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation_path, label_path};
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
pub struct PodList(BTreeMap<String, Vec<ListedPod>>);

struct ListedPod {
    state: Pods,
    pod_set: String,
}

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
    /// What the answer holds for: see [`Self::hold_for`].
    occasion: i64,
    answer: Option<(Last, Time)>,
    /// The pods of the first name that were not overdue, by pod set.
    counts: BTreeMap<String, i32>,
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
        let mut found = BTreeMap::<_, Vec<_>>::new();
        let (paths, label) =
            ([keys::POD_WORKLOAD, keys::SLICE_NAME].map(annotation_path), label_path(keys::POD_SET));
        for pod in list.items("/items") {
            let (state, pod_set) = (Pods::of(pod), pod.text(&label).unwrap_or_default());
            for name in BTreeSet::from_iter(paths.iter().filter_map(|path| pod.text(path))) {
                found
                    .entry(name.to_owned())
                    .or_default()
                    .push(ListedPod { state, pod_set: pod_set.to_owned() });
            }
        }
        Self(found)
    }

    pub fn of_workload(&self, name: &str) -> Pods {
        self.pods_of(name).map(|pod| pod.state).max().unwrap_or(Pods::Gone)
    }

    fn pods_of(&self, name: &str) -> impl Iterator<Item = &ListedPod> {
        self.0.get(name).into_iter().flatten()
    }
}

impl PodSearch {
    pub fn new<'a>(workloads: impl IntoIterator<Item = &'a str>, now: Time) -> Self {
        let names = workloads.into_iter().map(str::to_owned).collect();
        Self { names, since: now, asked_from: now, occasion: 0, answer: None, counts: BTreeMap::new() }
    }

    pub fn of_workload(workload: &Meta, now: Time) -> Self {
        Self::new(workload.annotation(keys::SLICE_NAME).into_iter().chain([workload.name.as_str()]), now)
    }

    /// `list` is `None` if the cluster refused.
    pub fn observe(&mut self, sent_at: Time, list: Option<&PodList>, now: Time) {
        if sent_at >= self.asked_from {
            let of_names = |list: &PodList| {
                let each =
                    self.names.iter().flat_map(|name| list.pods_of(name)).map(|pod| Last::of(pod.state));
                each.reduce(Last::join).unwrap_or(Last::of(Pods::Gone))
            };
            self.answer = Some((list.map_or(Last::of(Pods::Unknown), of_names), now));
            self.counts.clear();
            let pods = list.zip(self.names.first()).into_iter().flat_map(|(list, name)| list.pods_of(name));
            for pod in pods.filter(|pod| pod.state.are_left(now)) {
                *self.counts.entry(pod.pod_set.clone()).or_default() += 1;
            }
        }
    }

    /// How many pods of the pod set were left, by the last answer.
    pub fn count(&self, pod_set: &str) -> i32 {
        self.counts.get(pod_set).copied().unwrap_or(0)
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

    /// Forgets an answer that was asked for on another `occasion`, such as an earlier generation of the job.
    pub fn hold_for(&mut self, occasion: i64, now: Time) {
        if occasion != self.occasion {
            (self.occasion, self.asked_from, self.answer) = (occasion, now, None);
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
