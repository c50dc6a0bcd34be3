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
    pub fn are_left(self, now: Time) -> bool {
        match self {
            Self::Alive => true,
            Self::Ending(deadline) => now < deadline + OVERDUE,
            Self::Gone | Self::Unknown => false,
        }
    }
}

/// The pods of a namespace that have not ended, by the name of their Workload or first slice.
pub struct PodList(BTreeMap<String, Span>);

/// Of several pods, the state of the one that goes first and of the one that goes last.
#[derive(Clone, Copy)]
struct Span {
    first: Pods,
    last: Pods,
}

pub struct PodSearch {
    names: Vec<String>,
    /// A list that was sent earlier may lack pods that were made since.
    since: Time,
    answer: Option<(Span, Time)>,
}

impl Span {
    fn of(pods: Pods) -> Self {
        Self { first: pods, last: pods }
    }

    fn join(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }
}

impl PodList {
    pub fn of(list: &Value) -> Self {
        let (mut found, paths) =
            (BTreeMap::new(), [keys::POD_WORKLOAD, keys::SLICE_NAME].map(annotation_path));
        for pod in list.items("/items") {
            let deadline = pod.text("/metadata/deletionTimestamp").and_then(|time| time.parse().ok());
            let span = Span::of(deadline.map_or(Pods::Alive, Pods::Ending));
            for name in paths.iter().filter_map(|path| pod.text(path)) {
                let known = found.entry(name.to_owned()).or_insert(span);
                *known = span.join(*known);
            }
        }
        Self(found)
    }

    pub fn of_workload(&self, name: &str) -> Pods {
        self.0.get(name).map_or(Pods::Gone, |span| span.last)
    }
}

impl PodSearch {
    pub fn new<'a>(workloads: impl IntoIterator<Item = &'a str>, now: Time) -> Self {
        Self { names: workloads.into_iter().map(str::to_owned).collect(), since: now, answer: None }
    }

    pub fn of_workload(workload: &Meta, now: Time) -> Self {
        Self::new(workload.annotation(keys::SLICE_NAME).into_iter().chain([workload.name.as_str()]), now)
    }

    /// `list` is `None` if the cluster refused.
    pub fn observe(&mut self, sent_at: Time, list: Option<&PodList>, now: Time) {
        if sent_at >= self.since {
            let of_names = |list: &PodList| {
                let spans = self.names.iter().filter_map(|name| list.0.get(name)).copied();
                spans.reduce(Span::join).unwrap_or(Span::of(Pods::Gone))
            };
            self.answer = Some((list.map_or(Span::of(Pods::Unknown), of_names), now));
        }
    }

    /// The last answer, if any. Keeps asking for as long as there are pods.
    pub fn ask(&self, site: Site, namespace: &str, now: Time, plan: &mut Plan) -> Option<Pods> {
        let is_due = match self.answer.map(|(span, at)| (span.last, at)) {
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
        self.answer.map(|(span, _)| span.last)
    }

    /// For a search that began as a pod in this cluster was deleted: whether waiting for it is in vain, as
    /// one is overdue or none can be found. Most end in time, so it asks only once one could be overdue.
    pub fn is_in_vain(&self, namespace: &str, now: Time, plan: &mut Plan) -> bool {
        if plan.has_elapsed(self.since, OVERDUE, now) {
            self.ask(Site::Local, namespace, now, plan);
        }
        self.answer.is_some_and(|(span, at)| !span.first.are_left(at))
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
