//! The pods of the jobs on the workers, by run, and the Workloads that are told of their trouble.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::index::Index;
use super::work_queue::{Task, WorkQueue};
use crate::api::{Event, Key, Plan, PodState, PodWarning, Resource, Time, WorkloadStatus};
use crate::federation::{self, RunPlace, RunPods, TroubleState, WorkloadView};
use crate::jobs::Progress;
use crate::store::{Change, Context, Object, typed};

/// A run's pods change in bursts, and their trouble is on no job's path.
const COALESCING: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Troubles {
    runs: HashMap<RunPlace, RunPods>,
    /// The workers that let the hub watch their pods.
    served: BTreeSet<Arc<str>>,
    followers: Index<RunPlace, Key>,
    states: HashMap<Key, (RunPlace, Box<TroubleState>)>,
}

impl Troubles {
    pub fn observe(&mut self, context: Context, worker: &Arc<str>, change: Change, work: &mut WorkQueue) {
        let changed = match change {
            Change::Updated(pod) => Vec::from_iter(self.update(context, worker, &pod)),
            Change::Deleted(pod) => {
                let Some(place) = typed(&pod).map(|pod| place_of(worker, pod)) else { return };
                self.runs.get_mut(&place).into_iter().for_each(|run| run.remove(&pod.meta().name));
                vec![place]
            }
            Change::Listed { objects, .. } => {
                self.served.insert(worker.clone());
                let mut changed = self.keep_only(worker, &objects);
                changed.extend(objects.iter().filter_map(|pod| self.update(context, worker, pod)));
                changed.extend(self.followers.keys().filter(|(name, _)| name == worker).cloned());
                changed
            }
            Change::Unserved(_) => return self.forget_worker(worker),
            Change::Listing | Change::Interrupted | Change::Resumed => return,
        };
        for place in changed {
            self.followers.get(&place).for_each(|key| work.at(Task::workload(key), context.now + COALESCING));
            self.drop_if_unused(&place);
        }
    }

    pub fn forget_worker(&mut self, worker: &str) {
        self.served.remove(worker);
        self.runs.retain(|(name, _), _| **name != *worker);
    }

    pub fn saw_warnings(&mut self, workload: &Key, warnings: Option<Arc<[PodWarning]>>, now: Time) {
        if let Some((_, state)) = self.states.get_mut(workload) {
            state.saw_warnings(warnings, now);
        }
    }

    /// Edits the Workload's next status, and returns the Events that go with it.
    pub fn report(
        &mut self,
        view: &WorkloadView,
        progress: Option<&Progress>,
        status: &mut WorkloadStatus,
        plan: &mut Plan,
    ) -> Vec<Event> {
        let (key, place) = (view.workload.metadata.key(), view.run_place(status));
        if self.states.get(&key).is_some_and(|(followed, _)| Some(followed) != place.as_ref()) {
            self.unfollow(&key);
        }
        let Some(place) = place else {
            federation::end_trouble(status, view.context.now);
            return Vec::new();
        };
        self.followers.relink(&key, None, Some(place.clone()));
        let pods = self.runs.entry(place.clone()).or_default();
        let (place, state) = self.states.entry(key).or_insert_with(|| (place, Box::default()));
        match self.served.contains(&place.0) {
            true => {
                federation::report_trouble(&view.trouble_facts(place, pods, progress), state, status, plan)
            }
            false => Vec::new(),
        }
    }

    pub fn unfollow(&mut self, workload: &Key) {
        if let Some((place, _)) = self.states.remove(workload) {
            self.followers.relink(workload, Some(place.clone()), None);
            self.drop_if_unused(&place);
        }
    }

    /// Returns the pod's run, if that has changed. Other managers' pods have the same label, and are left out.
    fn update(&mut self, context: Context, worker: &Arc<str>, pod: &Arc<dyn Object>) -> Option<RunPlace> {
        let (pod, store) = (typed::<PodState>(pod)?, context.store);
        let place = place_of(worker, pod);
        // An elastic job outlives the slice that its pods name.
        let may_be_ours = pod.is_elastic
            || !store.is_listed(Resource::WORKLOAD)
            || store.find(Resource::WORKLOAD, &place.1).is_some();
        (may_be_ours && self.runs.entry(place.clone()).or_default().update(pod.clone())).then_some(place)
    }

    /// Removes the worker's pods that are not in `listed`, and returns all its runs.
    fn keep_only(&mut self, worker: &Arc<str>, listed: &[Arc<dyn Object>]) -> Vec<RunPlace> {
        let pods = listed.iter().filter_map(typed::<PodState>);
        let listed: HashSet<_> =
            pods.map(|it| (&*it.metadata.namespace, &*it.workload, &*it.metadata.name)).collect();
        let mut places = Vec::new();
        for (place @ (_, key), run) in self.runs.iter_mut().filter(|((name, _), _)| name == worker) {
            let is_gone = |name: &&String| !listed.contains(&(&*key.namespace, &*key.name, name.as_str()));
            Vec::from_iter(run.names().filter(is_gone).cloned()).iter().for_each(|name| run.remove(name));
            places.push(place.clone());
        }
        places
    }

    fn drop_if_unused(&mut self, place: &RunPlace) {
        if self.runs.get(place).is_some_and(RunPods::is_empty) && self.followers.get(place).next().is_none() {
            self.runs.remove(place);
        }
    }
}

fn place_of(worker: &Arc<str>, pod: &PodState) -> RunPlace {
    (worker.clone(), Key::new(&pod.metadata.namespace, &pod.workload))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::keys;
    use crate::config::Config;
    use crate::store::{Store, decode};

    #[test]
    fn nothing_is_kept_of_other_managers_pods_or_of_pods_that_have_gone() {
        let (mut store, config) = (Store::default(), Config::default());
        let mut workload = json!({"metadata": {"namespace": "team", "name": "ours"}});
        let objects = vec![decode(Resource::WORKLOAD, &mut workload).unwrap().object];
        store.table(Resource::WORKLOAD).observe(Change::Listed { objects, version: "1".into() });
        let context = Context { store: &store, config: &config, kinds: &[], now: Time::default() };
        let pod = |workload: &str, deleted_at: Option<Time>| {
            let mut pod = json!({"metadata": {"namespace": "team", "name": workload, "deletionTimestamp": deleted_at,
                "annotations": {keys::POD_WORKLOAD: workload}}});
            decode(Resource::REMOTE_POD, &mut pod).unwrap().object
        };
        let (mut troubles, deleted) = (Troubles::default(), Some(Time::default()));
        for (change, runs) in [
            (
                Change::Listed { objects: vec![pod("ours", None), pod("theirs", None)], version: "1".into() },
                1,
            ),
            (Change::Updated(pod("ours", deleted)), 0),
            (Change::Updated(pod("ours", deleted)), 0),
            (Change::Deleted(pod("ours", deleted)), 0),
            (Change::Updated(pod("ours", None)), 1),
            (Change::Listed { objects: Vec::new(), version: "2".into() }, 0),
        ] {
            troubles.observe(context, &"a".into(), change, &mut WorkQueue::default());
            assert_eq!(troubles.runs.len(), runs);
        }
    }
}
