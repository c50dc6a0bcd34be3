//! Who holds how much for how long, and how much of that evictions waste.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use crate::api::{Key, Placement, Quantity, Stamp, Time, Workload, keys};
use crate::metrics::{Series, own};
use crate::quota;

/// A counter is kept this long after its last use, so that Prometheus sees its end even if its queue is gone.
const KEPT_FOR: Duration = Duration::from_secs(3600);

/// Namespace, ClusterQueue, flavor, resource and worker.
type Account = Arc<[String; 5]>;

#[derive(Default)]
pub struct UsageMeter {
    runs: HashMap<Key, Run>,
    /// With the reason of the evictions, for what they have wasted.
    counters: HashMap<(Account, Option<String>), Counter>,
    pruned_at: Time,
    scrapes: Scrapes,
}

#[derive(Default)]
enum Scrapes {
    #[default]
    None,
    /// It showed only zeros.
    First,
    Latest(Time),
}

/// One admission of a Workload.
struct Run {
    uid: String,
    admitted_at: Time,
    cluster: Option<String>,
    /// The reason, once it has been evicted.
    eviction: Option<String>,
    counted_until: Time,
    holdings: Vec<Holding>,
}

struct Holding {
    account: Account,
    amount: f64,
    /// Resource-seconds since the admission.
    spent: f64,
}

#[derive(Default)]
struct Counter {
    value: f64,
    used_at: Time,
    was_scraped: bool,
}

impl UsageMeter {
    /// For a new leader, which counts what was held after the last leader's last scrape at `since`.
    pub fn resume<'a>(workloads: impl Iterator<Item = &'a Workload>, since: Time) -> Self {
        let mut meter = Self::default();
        for workload in workloads {
            let Some(admitted_at) = admitted_at(workload) else { continue };
            let mut run = Run::of(workload, admitted_at, since.max(admitted_at));
            if workload.status.is_charged() {
                meter.runs.insert(workload.metadata.key(), run);
            } else if let Some(end) = workload.status.holding(keys::FINISHED)
                && end.last_transition_time > since
            {
                run.count(&mut meter.counters, end.last_transition_time);
            }
        }
        meter
    }

    /// The time up to which a scrape has shown what this meter counted.
    pub fn scraped_at(&self) -> Option<Time> {
        if let Scrapes::Latest(time) = self.scrapes { Some(time) } else { None }
    }

    /// Takes in a Workload's latest version, or its deletion.
    pub fn observe(&mut self, key: &Key, workload: Option<&Workload>, now: Time) {
        let admitted_at = workload.filter(|it| it.status.is_charged()).and_then(admitted_at);
        let mut run = self.runs.remove(key);
        if let Some(run) = &mut run {
            run.count(&mut self.counters, now);
            let same = workload.filter(|workload| workload.metadata.uid == run.uid);
            run.note_eviction(same);
            if same.is_none() || admitted_at != Some(run.admitted_at) {
                self.count_loss(run, now);
                run.holdings.clear();
            }
        }
        if let Some((workload, admitted_at)) = workload.zip(admitted_at) {
            let run = match run.filter(|run| !run.holdings.is_empty()) {
                Some(run) => run.resized(workload),
                None => Run::of(workload, admitted_at, now),
            };
            self.runs.insert(key.clone(), run);
        }
        if now.since(self.pruned_at) > KEPT_FOR {
            self.prune(now);
        }
    }

    /// A counter is 0 in its first scrape, because `increase` does not count what a series begins with.
    pub fn measure(&mut self, series: &mut Series, now: Time) {
        self.prune(now);
        self.scrapes = match self.scrapes {
            Scrapes::None => Scrapes::First,
            _ => Scrapes::Latest(now),
        };
        for ((account, reason), counter) in &mut self.counters {
            let labels = Vec::from_iter(account.iter().chain(reason).map(String::as_str));
            let metric = if reason.is_some() { &own::USAGE_LOST } else { &own::USAGE };
            let is_known = std::mem::replace(&mut counter.was_scraped, true);
            series.add(metric, &labels, if is_known { counter.value } else { 0.0 });
        }
    }

    fn count_loss(&mut self, run: &Run, now: Time) {
        for holding in run.holdings.iter().filter(|_| run.eviction.is_some()) {
            let counter = self.counters.entry((holding.account.clone(), run.eviction.clone())).or_default();
            counter.add(holding.spent, now);
        }
    }

    fn prune(&mut self, now: Time) {
        self.runs.values_mut().for_each(|run| run.count(&mut self.counters, now));
        self.counters.retain(|_, counter| now.since(counter.used_at) <= KEPT_FOR);
        self.pruned_at = now;
    }
}

impl Run {
    /// The time before `now` was another leader's to count, but an eviction wastes that too.
    fn of(workload: &Workload, admitted_at: Time, now: Time) -> Self {
        let uid = workload.metadata.uid.clone();
        let run =
            Self { uid, admitted_at, cluster: None, eviction: None, counted_until: now, holdings: vec![] };
        let (mut run, earlier) = (run.resized(workload), now.since(admitted_at).as_secs() as f64);
        run.holdings.iter_mut().for_each(|holding| holding.spent = holding.amount * earlier);
        run.note_eviction(Some(workload));
        run
    }

    fn resized(mut self, workload: &Workload) -> Self {
        let status = &workload.status;
        // An eviction may erase the worker's name before the pods have stopped there.
        self.cluster = Placement::cluster_of(status).or(self.cluster);
        self.holdings.iter_mut().for_each(|holding| holding.amount = 0.0);
        let (queue, cluster) = (status.cluster_queue().unwrap_or_default(), self.cluster.as_deref());
        for (flavor, resource, amount) in quota::usage(workload).iter() {
            let labels = [&workload.metadata.namespace, queue, flavor, resource, cluster.unwrap_or_default()];
            let amount = Quantity::from_amount(resource, amount).as_f64();
            match self.holdings.iter_mut().find(|holding| *holding.account == labels) {
                Some(holding) => holding.amount = amount,
                None => {
                    let account = Arc::new(labels.map(str::to_owned));
                    self.holdings.push(Holding { account, amount, spent: 0.0 });
                }
            }
        }
        self
    }

    /// A job that ends while it is being evicted has lost nothing.
    fn note_eviction(&mut self, workload: Option<&Workload>) {
        let Some(status) = workload.map(|workload| &workload.status) else { return };
        if status.is_finished() {
            self.eviction = None;
        } else if let Some(eviction) = status.holding(keys::EVICTED) {
            self.eviction.get_or_insert_with(|| eviction.reason.clone());
        }
    }

    fn count(&mut self, counters: &mut HashMap<(Account, Option<String>), Counter>, now: Time) {
        let seconds = now.since(self.counted_until).as_secs_f64();
        self.counted_until = self.counted_until.max(now);
        for holding in self.holdings.iter_mut().filter(|holding| holding.amount > 0.0) {
            holding.spent += holding.amount * seconds;
            counters.entry((holding.account.clone(), None)).or_default().add(holding.amount * seconds, now);
        }
    }
}

impl Counter {
    fn add(&mut self, value: f64, now: Time) {
        self.value += value;
        self.used_at = now;
    }
}

/// A copy that another mkhub has sent is that one's to count.
fn admitted_at(workload: &Workload) -> Option<Time> {
    let is_counted = workload.status.has_quota() && Stamp::of(&workload.metadata).is_none();
    Some(workload.status.holding(keys::ADMITTED).filter(|_| is_counted)?.last_transition_time)
}
