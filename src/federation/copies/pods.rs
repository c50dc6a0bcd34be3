//! Asking workers whether a Workload still has pods there.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::api::{Plan, Site, Time, Workload};
use crate::jobs::Job;
use crate::store::{PodList, PodSearch, Pods};

/// At most one for each worker.
#[derive(Default)]
pub struct PodSearches(BTreeMap<Arc<str>, PodSearch>);

impl PodSearches {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn retain(&mut self, is_wanted: impl Fn(&str) -> bool) {
        self.0.retain(|worker, _| is_wanted(worker));
    }

    pub fn observe(&mut self, worker: &str, sent_at: Time, list: Option<&PodList>, now: Time) {
        self.0.get_mut(worker).into_iter().for_each(|search| search.observe(sent_at, list, now));
    }

    pub fn of_workload(
        &mut self,
        worker: &Arc<str>,
        workload: &Workload,
        now: Time,
        plan: &mut Plan,
    ) -> Option<Pods> {
        let meta = &workload.metadata;
        let search = self.0.entry(worker.clone()).or_insert_with(|| PodSearch::of_workload(meta, now));
        search.ask(Site::Worker(worker.clone()), &meta.namespace, now, plan)
    }

    pub fn of_copy(&mut self, worker: &Arc<str>, copy: &Job, now: Time, plan: &mut Plan) -> Option<Pods> {
        let new = || PodSearch::new(copy.prebuilt_workload(), now);
        let search = self.0.entry(worker.clone()).or_insert_with(new);
        search.ask(Site::Worker(worker.clone()), &copy.metadata.namespace, now, plan)
    }
}
