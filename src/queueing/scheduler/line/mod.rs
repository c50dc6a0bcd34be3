//! One queue's pending Workloads.
//!
//! Workloads of equal demand and priority form a class. If the first of a class cannot be admitted,
//! neither can the rest, so classes are parked and woken whole, and a freed slot costs one attempt
//! per class rather than one per Workload.

mod floors;
mod notices;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use self::floors::Floors;
use self::notices::Explanation;
use super::agenda::Change;
use super::holder::Identity;
use super::nomination::Nomination;
use crate::api::Time;
use crate::quota::Demand;

/// The least goes first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub priority: Reverse<i32>,
    pub timestamp: Time,
    pub who: Arc<Identity>,
}

/// Finds one Workload in its line.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket {
    pub rank: Rank,
    class: u64,
}

/// The last message that a Workload was given.
pub type Told = Option<Arc<str>>;

struct Class {
    demand: Demand,
    members: BTreeMap<Ticket, Told>,
    /// The members to be given the explanation when the class is next parked.
    untold: BTreeSet<Ticket>,
    explanation: Option<Explanation>,
}

impl Class {
    fn first(&self) -> Option<&Ticket> {
        self.members.keys().next()
    }
}

/// A head that has evicted others and waits for their quota.
pub struct Preemptor {
    ticket: Ticket,
    /// Dropped when the configuration that it was made under changes.
    pub nomination: Option<Nomination>,
}

#[derive(Default)]
pub struct Line {
    strict: bool,
    class_ids: HashMap<(Demand, Reverse<i32>), u64>,
    classes: HashMap<u64, Class>,
    classes_created: u64,
    pub floors: Floors,
    /// The first member of each class is in one of these three.
    untried: BTreeSet<Ticket>,
    /// Parked until quota was freed.
    retries: BTreeSet<Ticket>,
    parked: BTreeSet<Ticket>,
    preemptor: Option<Preemptor>,
    /// The head that was last told why it holds up the line.
    blocker: Option<Ticket>,
    /// Workloads that need a message even if no round gets to them.
    unexplained: BTreeSet<Ticket>,
    /// Counts configuration changes, which make explanations stale.
    epoch: u64,
}

impl Line {
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty()
    }

    pub fn demand(&self, ticket: &Ticket) -> Option<&Demand> {
        self.classes.get(&ticket.class).map(|class| &class.demand)
    }

    /// The Workload to try next, if any is worth trying.
    pub fn head(&self) -> Option<&Ticket> {
        let first_awake = self.untried.first().into_iter().chain(self.retries.first()).min();
        if self.strict {
            first_awake.filter(|&first| self.parked.first().is_none_or(|parked| first < parked))
        } else {
            self.preemptor.as_ref().map(|preemptor| &preemptor.ticket).or(first_awake)
        }
    }

    pub fn retries(&self) -> usize {
        self.retries.len()
    }

    pub fn first_retry(&self) -> Option<&Ticket> {
        self.retries.first()
    }

    pub fn insert(&mut self, rank: Rank, demand: Demand, told: Told) -> Ticket {
        let class_id = *self.class_ids.entry((demand.clone(), rank.priority)).or_insert_with(|| {
            self.floors.add(&demand);
            self.classes_created += 1;
            self.classes_created
        });
        let class = self.classes.entry(class_id).or_insert_with(|| Class {
            demand,
            members: BTreeMap::new(),
            untold: BTreeSet::new(),
            explanation: None,
        });
        let ticket = Ticket { rank, class: class_id };
        if class.first().is_none_or(|first| ticket < *first) {
            if let Some(first) = class.first() {
                self.untried.remove(first);
                self.retries.remove(first);
                self.parked.remove(first);
            }
            self.untried.insert(ticket.clone());
        }
        class.members.insert(ticket.clone(), told);

        self.unexplained.insert(ticket.clone());
        ticket
    }

    pub fn remove(&mut self, ticket: &Ticket) -> Told {
        self.unexplained.remove(ticket);
        self.preemptor.take_if(|preemptor| preemptor.ticket == *ticket);
        self.blocker.take_if(|blocker| blocker == ticket);
        let class = self.classes.get_mut(&ticket.class)?;
        let told = class.members.remove(ticket).flatten();
        class.untold.remove(ticket);
        if self.untried.remove(ticket) || self.retries.remove(ticket) || self.parked.remove(ticket) {
            self.untried.extend(class.first().cloned());
        }
        if class.members.is_empty() {
            self.floors.remove(&class.demand);
            self.class_ids.remove(&(class.demand.clone(), ticket.rank.priority));
            self.classes.remove(&ticket.class);
        }
        told
    }

    /// Sets the head's class aside until [`Line::wake`]. Under StrictFIFO the line waits with it.
    pub fn park(&mut self, head: &Ticket) {
        self.preemptor = None;
        if self.strict {
            // A head that this one overtook must be tried, and told, afresh when its turn comes back.
            move_all(&mut self.parked, &mut self.untried);
        }
        let first = self.classes.get(&head.class).and_then(Class::first);
        self.parked
            .extend(first.and_then(|first| self.untried.take(first).or_else(|| self.retries.take(first))));
    }

    pub fn park_retries(&mut self) {
        move_all(&mut self.retries, &mut self.parked);
    }

    pub fn wake(&mut self, change: Change) {
        move_all(&mut self.parked, &mut self.retries);
        if change == Change::Reconfigured {
            move_all(&mut self.retries, &mut self.untried);
            self.epoch += 1;
            if let Some(preemptor) = &mut self.preemptor {
                preemptor.nomination = None;
            }
        }
    }

    /// Keeps first place for a head that awaits its victims.
    pub fn await_victims(&mut self, head: &Ticket, nomination: Nomination) {
        self.preemptor = Some(Preemptor { ticket: head.clone(), nomination: Some(nomination) });
    }

    pub fn preemptor(&self, head: &Ticket) -> Option<&Preemptor> {
        self.preemptor.as_ref().filter(|preemptor| preemptor.ticket == *head)
    }

    pub fn set_strict(&mut self, strict: bool) {
        if std::mem::replace(&mut self.strict, strict) != strict {
            for class in self.classes.values() {
                self.unexplained.extend(class.members.keys().cloned());
            }
        }
    }
}

/// Costs only as much as the smaller set.
fn move_all(from: &mut BTreeSet<Ticket>, to: &mut BTreeSet<Ticket>) {
    if from.len() > to.len() {
        std::mem::swap(from, to);
    }
    to.extend(std::mem::take(from));
}
