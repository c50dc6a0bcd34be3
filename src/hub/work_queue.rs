//! Which objects are due for a decision, now or at a set time.

use std::collections::{BTreeSet, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use crate::api::{Key, Resource, Target, Time};
use crate::store::Store;

/// However busy the local cluster is with other jobs, a sweep may send something this often.
const LEAST_SWEEP_PACE: Duration = Duration::from_millis(50);

/// The decision about one object of the local cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub resource: Resource,
    pub key: Key,
}

#[derive(Default)]
pub struct WorkQueue {
    line: VecDeque<Task>,
    in_line: HashSet<Task>,
    /// Tasks that are due too, but give way to those in line. One change may concern thousands of
    /// Workloads, and sweeping through them must hold up no other job.
    sweep: VecDeque<Task>,
    /// Those of them that have not joined the line since.
    in_sweep: HashSet<Task>,
    /// When a task of the sweep last sent a request.
    swept_at: Time,
    /// Workloads whose change the scheduler must hear of before they are decided about.
    outdated: BTreeSet<Key>,
    timers: BTreeSet<(Time, Task)>,
    timer_of: HashMap<Task, Time>,
}

impl Task {
    pub fn new(resource: Resource, key: &Key) -> Self {
        Self { resource, key: key.clone() }
    }

    pub fn workload(key: &Key) -> Self {
        Self::new(Resource::WORKLOAD, key)
    }

    pub fn worker(name: &str) -> Self {
        Self::new(Resource::WORKER, &Key::global(name))
    }

    pub fn target(&self) -> Target {
        Target::local(self.resource, self.key.clone())
    }
}

impl WorkQueue {
    pub fn now(&mut self, task: Task) {
        if self.in_line.insert(task.clone()) {
            self.in_sweep.remove(&task);
            self.line.push_back(task);
        }
    }

    pub fn workloads<'a>(&mut self, keys: impl IntoIterator<Item = &'a Key>) {
        keys.into_iter().for_each(|key| self.now(Task::workload(key)));
    }

    /// Every stored object of the kind; without a namespace, in all of them.
    pub fn all(&mut self, store: &Store, resource: Resource, namespace: Option<&str>) {
        store.keys(resource, namespace).into_iter().for_each(|key| self.now(Task { resource, key }));
    }

    /// For Workloads whose place in their queue may have changed.
    pub fn outdate(&mut self, workloads: impl IntoIterator<Item = Key>) {
        self.outdated.extend(workloads);
    }

    pub fn take_outdated(&mut self) -> BTreeSet<Key> {
        std::mem::take(&mut self.outdated)
    }

    pub fn soon(&mut self, task: Task) {
        if !self.in_line.contains(&task) && self.in_sweep.insert(task.clone()) {
            self.sweep.push_back(task);
        }
    }

    /// An earlier timer for the task stays.
    pub fn at(&mut self, task: Task, time: Time) {
        if self.timer_of.get(&task).is_none_or(|set| time < *set) {
            self.cancel_timer(&task);
            self.timer_of.insert(task.clone(), time);
            self.timers.insert((time, task));
        }
    }

    /// Lines up the tasks whose time has come.
    pub fn release(&mut self, now: Time) {
        while let Some((_, task)) = self.timers.first().filter(|(time, _)| *time <= now).cloned() {
            self.cancel_timer(&task);
            self.outdated.extend((task.resource == Resource::WORKLOAD).then(|| task.key.clone()));
            self.now(task);
        }
    }

    /// The decision sets the task's timer afresh.
    pub fn next(&mut self) -> Option<Task> {
        let task = self.line.pop_front()?;
        self.in_line.remove(&task);
        self.cancel_timer(&task);
        Some(task)
    }

    /// `is_busy` if the local cluster has enough requests to answer already.
    pub fn next_of_sweep(&mut self, is_busy: bool, now: Time) -> Option<Task> {
        if is_busy && now.since(self.swept_at) < LEAST_SWEEP_PACE {
            return None;
        }
        let task = std::iter::from_fn(|| self.sweep.pop_front()).find(|task| self.in_sweep.remove(task))?;
        self.cancel_timer(&task);
        Some(task)
    }

    pub fn sweep_has_sent(&mut self, now: Time) {
        self.swept_at = now;
    }

    pub fn is_sweeping(&self) -> bool {
        !self.in_sweep.is_empty()
    }

    pub fn deadline(&self) -> Option<Time> {
        self.timers.first().map(|(time, _)| *time)
    }

    fn cancel_timer(&mut self, task: &Task) {
        if let Some(time) = self.timer_of.remove(task) {
            self.timers.remove(&(time, task.clone()));
        }
    }
}
