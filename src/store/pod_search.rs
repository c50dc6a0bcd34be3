//! Asking a cluster whether a Workload still has pods. An operator may remove its job, or report it as
//! stopped, long before they end. Pods are listed and not watched, so they cost no memory.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Key, Meta, Operation, Plan, Request, Resource, Site, Time, keys};

const UNENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pods {
    Gone,
    /// All are being deleted, and the last grace period ends at this time.
    Ending(Time),
    Alive,
    /// The cluster does not let mkhub list pods.
    Unknown,
}

/// The pods of a namespace that have not ended, by the name of their Workload or first slice.
pub struct PodList(BTreeMap<String, Pods>);

pub struct PodSearch {
    names: Vec<String>,
    /// A list that was sent earlier may lack pods that were made since.
    since: Time,
    answer: Option<(Pods, Time)>,
}

impl PodList {
    pub fn of(list: &Value) -> Self {
        let (mut found, paths) =
            (BTreeMap::new(), [keys::POD_WORKLOAD, keys::SLICE_NAME].map(annotation_path));
        for pod in list.items("/items") {
            let deadline = pod.text("/metadata/deletionTimestamp").and_then(|time| time.parse().ok());
            let state = deadline.map_or(Pods::Alive, Pods::Ending);
            for name in paths.iter().filter_map(|path| pod.text(path)) {
                let known = found.entry(name.to_owned()).or_insert(state);
                *known = state.max(*known);
            }
        }
        Self(found)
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
            let of_names =
                |list: &PodList| self.names.iter().filter_map(|name| list.0.get(name)).max().copied();
            self.answer =
                Some((list.map_or(Pods::Unknown, |list| of_names(list).unwrap_or(Pods::Gone)), now));
        }
    }

    /// The last answer, if any. Keeps asking for as long as there are pods.
    pub fn ask(&self, site: Site, namespace: &str, now: Time, plan: &mut Plan) -> Option<Pods> {
        let is_due = match self.answer {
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
        self.answer.map(|(pods, _)| pods)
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
