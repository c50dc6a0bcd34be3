//! Which objects are due for a decision, now or at a set time.

use std::collections::{BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};

use crate::api::{Key, Resource, Target, Time};

/// The decision about one object of the local cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    pub resource: Resource,
    pub key: Key,
}

#[derive(Default)]
pub struct Agenda {
    line: VecDeque<Task>,
    in_line: HashSet<Task>,
    /// Tasks that are due too, but give way to those in line.
    sweep: VecDeque<Task>,
    /// Those of them that have not joined the line since.
    in_sweep: HashSet<Task>,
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

    pub fn target(&self) -> Target {
        Target::local(self.resource, self.key.clone())
    }
}

impl Agenda {
    pub fn now(&mut self, task: Task) {
        if self.in_line.insert(task.clone()) {
            self.in_sweep.remove(&task);
            self.line.push_back(task);
        }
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

    /// Lines up the tasks whose time has come, and returns them.
    pub fn release(&mut self, now: Time) -> Vec<Task> {
        let due: Vec<_> =
            self.timers.iter().take_while(|(time, _)| *time <= now).map(|(_, task)| task.clone()).collect();
        for task in &due {
            self.cancel_timer(task);
            self.now(task.clone());
        }
        due
    }

    /// The decision sets the task's timer afresh.
    pub fn next(&mut self) -> Option<Task> {
        let task = self.line.pop_front()?;
        self.in_line.remove(&task);
        self.cancel_timer(&task);
        Some(task)
    }

    pub fn next_of_sweep(&mut self) -> Option<Task> {
        let task = std::iter::from_fn(|| self.sweep.pop_front()).find(|task| self.in_sweep.remove(task))?;
        self.cancel_timer(&task);
        Some(task)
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
