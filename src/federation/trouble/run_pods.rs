//! The pods on one worker that name one Workload, as far as they have not succeeded.

use std::collections::{BTreeMap, VecDeque};

use crate::api::{PodStage, PodState, Time, TroubleCourse};

/// Many operators delete a pod as soon as it fails, so the last few are remembered.
const MOST_GONE: usize = 16;

#[derive(Default)]
pub struct RunPods {
    by_name: BTreeMap<String, PodState>,
    gone: VecDeque<PodState>,
    /// By the worker's clock: when the newest pod was made, and the newest that has run.
    pub(super) last_made: Option<Time>,
    pub(super) last_made_to_run: Option<Time>,
}

impl RunPods {
    /// Returns whether that may be news.
    pub fn update(&mut self, mut pod: PodState) -> bool {
        if pod.metadata.is_deleting() && pod.trouble.is_none() {
            self.remove(&pod.metadata.name);
            return true;
        }
        (pod.metadata.resource_version, pod.workload) = Default::default();
        let made_at = pod.metadata.creation_timestamp;
        self.last_made = self.last_made.max(made_at);
        self.last_made_to_run = self.last_made_to_run.max(made_at.filter(|_| pod.stage == PodStage::Running));
        let earlier = self.by_name.get(&pod.metadata.name);
        if let Some((new, old)) = pod.trouble.as_mut().zip(earlier.and_then(|it| it.trouble.as_ref())) {
            new.carry_on_from(old);
        }
        let is_news = earlier != Some(&pod);
        self.by_name.insert(pod.metadata.name.clone(), pod);
        is_news
    }

    pub fn remove(&mut self, name: &str) {
        let Some(mut pod) = self.by_name.remove(name) else { return };
        let Some(trouble) = &mut pod.trouble else { return };
        match (trouble.course, &trouble.exit) {
            (TroubleCourse::Ended(_), _) => {}
            (_, Some(exit)) => trouble.course = TroubleCourse::Ended(exit.at),
            (_, None) => return,
        }
        pod.stage = PodStage::Ended;
        self.gone.truncate(MOST_GONE - 1);
        self.gone.push_front(pod);
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.by_name.keys()
    }

    pub fn is_empty(&self) -> bool {
        self.by_name.is_empty()
    }

    pub(super) fn get(&self, name: &str) -> Option<&PodState> {
        self.by_name.get(name)
    }

    pub(super) fn troubled(&self) -> impl Iterator<Item = &PodState> {
        self.by_name.values().chain(&self.gone).filter(|pod| pod.trouble.is_some())
    }

    pub(super) fn unended(&self) -> usize {
        self.by_name.values().filter(|pod| pod.stage != PodStage::Ended).count()
    }

    pub(super) fn is_any_setting_up(&self) -> bool {
        self.by_name.values().any(|pod| pod.stage == PodStage::SettingUp && pod.trouble.is_none())
    }
}
