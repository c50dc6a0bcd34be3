//! Asking a worker whether a Workload still has pods. An operator may remove its job, or report it
//! as stopped, long before they end. Pods are never watched, so they cost no memory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Key, Operation, Plan, Request, Resource, Time, Workload, keys};

/// All Workloads ask again at the same moments, so that those of a namespace share one request.
const POLL_MILLIS: i64 = 2000;
const UNENDED: &str = "status.phase!=Succeeded,status.phase!=Failed";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pods {
    Gone,
    /// All are being deleted.
    Ending,
    Alive,
    /// The worker does not let the hub list pods.
    Unknown,
}

/// The pods of a namespace that have not ended, by the name of their Workload or first slice.
pub struct PodList(BTreeMap<String, Pods>);

/// At most one for each worker.
#[derive(Default)]
pub struct PodSearches(BTreeMap<Arc<str>, PodSearch>);

struct PodSearch {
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
            let state =
                if pod.at("/metadata/deletionTimestamp").is_null() { Pods::Alive } else { Pods::Ending };
            for name in paths.iter().filter_map(|path| pod.text(path)) {
                let known = found.entry(name.to_owned()).or_insert(state);
                *known = state.max(*known);
            }
        }
        Self(found)
    }
}

impl PodSearches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|worker, _| is_wanted(worker));
    }

    pub fn observe(&mut self, worker: &str, sent_at: Time, list: Option<&PodList>, now: Time) {
        if let Some(search) = self.0.get_mut(worker).filter(|search| sent_at >= search.since) {
            let of_names =
                |list: &PodList| search.names.iter().filter_map(|name| list.0.get(name)).max().copied();
            search.answer =
                Some((list.map_or(Pods::Unknown, |list| of_names(list).unwrap_or(Pods::Gone)), now));
        }
    }

    pub fn of_workload(
        &mut self,
        worker: &Arc<str>,
        workload: &Workload,
        now: Time,
        plan: &mut Plan,
    ) -> Option<Pods> {
        let meta = &workload.metadata;
        let names = [Some(meta.name.as_str()), meta.annotation(keys::SLICE_NAME)];
        self.ask((worker, &meta.namespace), &names, now, plan)
    }

    /// The last answer, if any. Keeps asking for as long as there are pods.
    pub fn ask(
        &mut self,
        (worker, namespace): (&Arc<str>, &str),
        names: &[Option<&str>],
        now: Time,
        plan: &mut Plan,
    ) -> Option<Pods> {
        let names = names.iter().flatten().map(|name| (*name).to_owned()).collect();
        let search = PodSearch { names, since: now, answer: None };
        let answer = self.0.entry(worker.clone()).or_insert(search).answer;
        let is_due = match answer {
            None => true,
            Some((Pods::Gone | Pods::Unknown, _)) => false,
            Some((Pods::Ending | Pods::Alive, at)) => {
                let to_tick = POLL_MILLIS - at.as_millis().rem_euclid(POLL_MILLIS);
                plan.has_elapsed(at, Duration::from_millis(to_tick.unsigned_abs()), now)
            }
        };
        if is_due {
            let list = Operation::List { labels: keys::POD_ON_WORKER, fields: UNENDED };
            plan.send(Request::new(Resource::WORKER_PODS, Key::new(namespace, ""), list).on_worker(worker));
        }
        answer.map(|(pods, _)| pods)
    }
}
