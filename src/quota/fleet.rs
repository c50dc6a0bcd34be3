//! What a manager's scheduler knows of the workers. The federation side works these values out, so that
//! neither side imports the other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::{Amount, Charge, Demand, NodeId, NodeKind, Tree, TreeView};
use crate::api::{ChoiceReason, FlavorDomains, Key, LeafPods, Resource, TopologyRequest};

/// How many of a queue's first Workloads a worker is offered, where only it can tell whether it has room.
/// As many of the smallest may come on top.
pub const WINDOW: usize = 8;

/// How long a Workload keeps to the worker where it has evicted others, if another comes to have room. Leaving
/// at once would make the evictions pointless.
pub const VICTIMS_PERIOD: Duration = Duration::from_secs(60);

/// Fractions of a charge are counted in these units.
pub const WHOLE: Amount = 1 << 20;

/// How well a Workload would fit on a worker, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    Free,
    Borrowing,
    Preempting,
    /// Only by preempting Workloads whose priority the hub cannot see.
    PerhapsPreempting,
    /// The worker's queues cannot be read.
    Unknown,
    /// It has no room, and others could take what comes free before the hub sees it.
    Contended,
    Full,
    /// Its queue lacks one of the resources, which the worker may be set to ignore.
    Uncovered,
    /// Its queue is missing or stopped.
    Closed,
    /// Not even if the worker were idle.
    Never,
}

impl Fit {
    pub fn has_room(self) -> bool {
        self <= Self::Borrowing
    }

    /// Whether only an offer can show that the worker would take the Workload.
    pub fn is_uncertain(self) -> bool {
        matches!(self, Self::PerhapsPreempting | Self::Unknown | Self::Contended | Self::Uncovered)
    }
}

/// All about a waiting Workload, besides its pods, that decides which workers it may use. It leaves out the
/// workers' state, so a change of that moves no Workload to another class.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Reach {
    pub local_queue: Key,
    /// What a worker has to serve.
    pub kinds: Vec<Resource>,
    /// The job's own cluster selector and preference.
    pub annotations: Vec<(&'static str, String)>,
    pub bound: Bound,
    pub waits: Waits,
    /// Its ClusterQueue has no choice of flavors or victims, and no quota that another could miss.
    pub has_plain_queue: bool,
    /// What single workers have made of this very Workload.
    pub standings: Vec<(Arc<str>, Standing)>,
    /// Workers that turn it away whatever room they have. The manager evicts nobody for it to run there.
    pub spared: Vec<Arc<str>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum Bound {
    #[default]
    No,
    /// The rest of its group is on this worker.
    Beside(String),
    /// It runs on this worker already, and only has to be charged.
    Running(Arc<str>),
    /// An earlier run has to stop first, or an object that its pods name has to be created.
    Held,
}

/// How a Workload waits while no worker is known to have room.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Waits {
    /// Without quota. The first in line are offered to the workers all the same.
    #[default]
    InLine,
    /// It can be offered only once it has quota, so it takes that where a worker might have room.
    WithQuotaIfUncertain,
    WithQuota,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Standing {
    /// Its copy holds quota there: for each pod set, resources with their flavors.
    Reserved(Vec<Vec<(String, String)>>),
    /// The worker would preempt for it.
    Gated,
    /// The worker has failed it, or declined it against the estimate. Only an offer can clear that.
    Doubted,
    Barred,
}

/// A waiting Workload, with as many pods as it would be given.
pub struct Applicant<'a> {
    pub key: &'a Key,
    pub cluster_queue: &'a str,
    pub priority: i32,
    pub demand: &'a Demand,
    pub counts: &'a [i32],
}

/// One way in which a worker could run a Workload, now or later.
#[derive(Clone, Debug, PartialEq)]
pub struct Opening {
    pub worker: Arc<str>,
    pub fit: Fit,
    /// For each pod set, the manager's flavors that it may then be charged to.
    pub flavors: Vec<Vec<String>>,
    /// What it would take there, if that is known.
    pub share: Option<CopyUsage>,
    /// The first selector of its preference that the worker matches, or else their number.
    pub tier: usize,
    pub is_preferred: bool,
    /// False in a brief outage, and until the hub has connected.
    pub is_up: bool,
    /// It may well have room, and has not been asked.
    pub is_unheard: bool,
    /// It has said no to such a Workload.
    pub has_declined: bool,
    /// What comes free there is kept for a larger Workload.
    pub is_kept: bool,
    /// It has lately left an offer unanswered.
    pub is_slow: bool,
    /// The lower, the better, among otherwise equal workers.
    pub load: Amount,
    /// What to say if it is taken without an eviction on the manager.
    pub reason: ChoiceReason,
}

/// What one copy takes on a worker, in the terms of that worker's tree.
#[derive(Clone, Debug, PartialEq)]
pub struct CopyUsage {
    pub queue: String,
    pub priority: i32,
    pub charge: Charge,
    /// Only on a worker that reports its domains.
    pub places: Option<Arc<CopyPlaces>>,
}

#[derive(Debug, Default, PartialEq)]
pub struct CopyPlaces {
    /// Until the worker has placed it.
    pub wanted: Vec<DomainNeed>,
    pub held: Vec<HeldLeaves>,
}

/// One pod set in one of a worker's flavors.
#[derive(Clone, Debug, PartialEq)]
pub struct DomainNeed {
    pub flavor: String,
    pub request: TopologyRequest,
    pub count: i64,
    pub per_pod: BTreeMap<String, i64>,
}

#[derive(Debug, PartialEq)]
pub struct HeldLeaves {
    pub flavor: String,
    pub per_pod: BTreeMap<String, i64>,
    /// Each is named by the values of all levels.
    pub leaves: Vec<LeafPods>,
}

/// A worker's quota as it would be without some of the hub's jobs.
#[derive(Clone)]
pub struct WorkerRoom<'a> {
    pub tree: &'a Tree,
    pub view: TreeView<'a>,
    /// What the hub's copies hold, and what they are about to.
    pub shares: [&'a HashMap<Key, CopyUsage>; 2],
    /// The copies whose quota `view` shows as free already.
    pub loose: &'a BTreeSet<Key>,
    /// What the worker has reported of each flavor's nodes.
    pub domains: &'a BTreeMap<String, FlavorDomains>,
    /// The places that copies have taken (1) or left (-1) since.
    pub unreported: &'a [(Arc<CopyPlaces>, i64)],
}

impl<'a> WorkerRoom<'a> {
    pub fn has(&self, workload: &Key) -> bool {
        self.shares.iter().any(|shares| shares.contains_key(workload))
    }

    pub fn release(&mut self, workload: &Key) {
        if let Some((queue, charge)) = self.share_of(workload) {
            self.view.release(queue, charge);
        }
    }

    /// Undoes [`Self::release`].
    pub fn restore(&mut self, workload: &Key) {
        if let Some((queue, charge)) = self.share_of(workload) {
            self.view.charge(queue, charge);
        }
    }

    pub fn fits(&self, share: &CopyUsage) -> bool {
        self.tree
            .find(NodeKind::Queue, &share.queue)
            .is_some_and(|queue| self.view.fits(queue, &share.charge))
    }

    /// How much of `share` would fit, where [`WHOLE`] is all. Negative if more is promised than there is.
    pub fn part_fitting(&self, share: &CopyUsage) -> Option<Amount> {
        let queue = self.tree.find(NodeKind::Queue, &share.queue)?;
        let taken = share.charge.iter().filter(|(_, amount)| *amount > 0);
        taken.map(|(it, amount)| self.view.balance(queue, it).saturating_mul(WHOLE) / amount).min()
    }

    fn share_of(&self, workload: &Key) -> Option<(NodeId, &'a Charge)> {
        let share = self
            .shares
            .iter()
            .find_map(|shares| shares.get(workload))
            .filter(|_| !self.loose.contains(workload))?;
        Some((self.tree.find(NodeKind::Queue, &share.queue)?, &share.charge))
    }
}

/// What the scheduler has in mind for a Workload that waits.
#[derive(Clone, Copy)]
pub struct PlaceInLine<'a> {
    pub demand: &'a Demand,
    /// The workers that are to hold an offer of it meanwhile.
    pub offers: &'a [Arc<str>],
    /// The room that is kept for it.
    pub kept: Option<&'a Opening>,
    /// It has victims, which are evicted once this worker has shown that it would take the job.
    pub trial: Option<&'a Arc<str>>,
}
