//! The synchronous core: takes in what watches and replies say, runs the decisions that this
//! affects, and hands back requests. It has no clock and no client, so the simulator runs it as is.

mod accounting;
mod agenda;
mod changes;
mod concerns;
#[cfg(test)]
mod engine_tests;
mod families;
mod flights;
mod index;
mod leftovers;
mod metrics;
mod provisioning;
mod queues;
mod reader;
mod reconcile;
mod replies;
mod rooms;
mod sweep;
mod watches;

use std::collections::BTreeSet;
use std::sync::Arc;

use dashmap::DashMap;
use foldhash::HashMap;

use self::accounting::Account;
use self::agenda::{Agenda, Task};
use self::concerns::Concerns;
use self::families::Families;
use self::flights::Flights;
use self::index::Index;
use self::leftovers::LeftoverIndex;
use self::metrics::Meter;
use self::provisioning::Provisions;
use self::queues::Queues;
pub use self::reader::Reply;
use crate::api::{Event, Key, Request, Resource, Target, Time};
use crate::config::Config;
use crate::federation::{DispatchState, Fleet, StockHubDetector};
use crate::jobs::JobKind;
use crate::queueing::scheduler::Scheduler;
use crate::store::{Context, Store, Watch};

/// For the webhook: whether each LocalQueue leads to a MultiKueue check, if that is known yet.
pub type Routes = Arc<DashMap<Key, Option<bool>>>;

pub struct Hub {
    basis: Basis,
    fleet: Fleet,
    scheduler: Scheduler,
    queues: Queues,
    provisions: Provisions,
    families: Families,
    rival: StockHubDetector,
    agenda: Agenda,
    flights: Flights,
    /// Boxed, as up to half of a map's slots are empty.
    accounts: HashMap<Key, Box<Account>>,
    /// Workloads whose account may be out of date.
    unaccounted: BTreeSet<Key>,
    memories: HashMap<Key, Box<DispatchState>>,
    concerns: Concerns,
    /// When a sweep last sent a request.
    swept_at: Time,
    /// Workloads that hold quota although every worker turns them away.
    stranded: BTreeSet<Key>,
    /// The workers on which each Workload has claimed room.
    claims: HashMap<Key, Vec<Arc<str>>>,
    /// ClusterQueues whose quota follows the workers'.
    automated: BTreeSet<Key>,
    /// Workloads that hold quota and whose pods are not ready.
    starting: BTreeSet<Key>,
    /// From a job to the Workloads that it owns.
    owned: Index<Task, Key>,
    /// From a Workload to the jobs that name it as prebuilt.
    adopters: Index<Key, Task>,
    /// From a Workload to its copies.
    copies: Index<Key, Target>,
    leftovers: LeftoverIndex,
    is_leading: bool,
    is_cut_off: bool,
    meter: Meter,
    output: Output,
}

/// What a [`Context`] borrows, apart so that the rest can change meanwhile.
struct Basis {
    config: Arc<Config>,
    kinds: Vec<&'static dyn JobKind>,
    watches: Vec<Watch>,
    store: Store,
}

#[derive(Default)]
pub struct Output {
    /// Each must be answered through [`Hub::finish`].
    pub requests: Vec<Request>,
    pub events: Vec<Event>,
}

impl Hub {
    #[cfg(test)]
    pub fn new(config: Arc<Config>, routes: Routes) -> Self {
        let kinds = crate::jobs::enabled(&config.frameworks);
        Self::with_kinds(config, kinds, routes)
    }

    pub fn with_kinds(config: Arc<Config>, mut kinds: Vec<&'static dyn JobKind>, routes: Routes) -> Self {
        kinds.retain(|kind| kind.shape().is_watched());
        Self {
            scheduler: Scheduler::new(&config),
            basis: Basis { watches: watches::local(&config, &kinds), config, kinds, store: Store::default() },
            fleet: Fleet::default(),
            queues: Queues::new(routes),
            provisions: Provisions::default(),
            families: Families::default(),
            rival: StockHubDetector::default(),
            agenda: Agenda::default(),
            flights: Flights::default(),
            accounts: HashMap::default(),
            unaccounted: BTreeSet::new(),
            memories: HashMap::default(),
            concerns: Concerns::default(),
            swept_at: Time::default(),
            stranded: BTreeSet::new(),
            claims: HashMap::default(),
            automated: BTreeSet::new(),
            starting: BTreeSet::new(),
            owned: Index::default(),
            adopters: Index::default(),
            copies: Index::default(),
            leftovers: LeftoverIndex::default(),
            is_leading: false,
            is_cut_off: false,
            meter: Meter::default(),
            output: Output::default(),
        }
    }

    pub fn store(&self) -> &Store {
        &self.basis.store
    }

    pub fn local_watches(&self) -> &[Watch] {
        &self.basis.watches
    }

    pub fn worker_watches(&self) -> Vec<Watch> {
        watches::on_worker(&self.basis.config, &self.basis.kinds)
    }

    pub fn is_synced(&self) -> bool {
        self.basis.watches.iter().all(|watch| self.basis.store.is_listed(watch.resource))
    }

    /// Starts deciding. A standby's watches may be behind the last leader's writes, so nothing is
    /// decided until each of `relisted` has been listed again.
    pub fn lead(&mut self, relisted: &[Resource]) {
        self.is_leading = true;
        for resource in relisted {
            self.basis.store.table(*resource).expect_list();
        }
        for resource in self.basis.watches.iter().map(|watch| watch.resource).chain([Resource::GROUPED_PODS])
        {
            for key in self.basis.store.keys(resource, None) {
                self.agenda.now(Task { resource, key });
            }
        }
        self.copies.keys().for_each(|key| self.agenda.now(Task::workload(key)));
    }

    /// Decides all that is due. Call it after every batch of input, and at [`Hub::deadline`].
    pub fn poll(&mut self, now: Time) -> Output {
        if self.is_synced() && !self.is_cut_off {
            self.flights.expire(now);
            for task in
                self.agenda.release(now).into_iter().filter(|task| task.resource == Resource::WORKLOAD)
            {
                self.unaccounted.insert(task.key);
            }
            self.regroup();
            self.refresh_queues(now);
            self.account(now);
            if self.is_leading {
                self.decide(now);
            } else {
                self.agenda = Agenda::default();
            }
        }
        std::mem::take(&mut self.output)
    }

    pub fn deadline(&self) -> Option<Time> {
        let at_once = self.can_sweep_on().then(Time::default);
        at_once.or(self.agenda.deadline()).filter(|_| self.is_synced() && !self.is_cut_off)
    }

    fn decide(&mut self, now: Time) {
        self.sweep(now);
        // Scheduling first lets a new Workload's first write be its reservation.
        while !self.flights.is_saturated() {
            let has_ruled = self.schedule(now);
            let mut has_reviewed = false;
            while !self.flights.is_saturated()
                && let Some(task) = self.agenda.next()
            {
                self.reconcile(&task, now);
                has_reviewed = true;
            }
            if !has_ruled && !has_reviewed {
                break;
            }
        }
    }
}

impl Basis {
    fn context(&self, now: Time) -> Context<'_> {
        Context { store: &self.store, config: &self.config, kinds: &self.kinds, now }
    }

    fn kind_at(&self, resource: Resource) -> Option<&'static dyn JobKind> {
        self.kinds.iter().copied().find(|kind| kind.resource() == resource)
    }
}
