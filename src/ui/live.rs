//! Keeping a snapshot current, for as long as some page asks for it.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::runtime::Builder;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::AbortOnDropHandle;

use super::snapshot::{Snapshot, Unwatched};
use crate::api::{Resource, Time};
use crate::cluster::{Client, now};
use crate::overview::{ROUTING_KINDS, SubmittedJob};
use crate::store::{Store, Watch};
use crate::user::reading::{LiveStore, within};
use crate::user::{events, job_kinds, positions};

/// With no request for this long, only the watches go on.
const REST_AFTER: Duration = Duration::from_secs(60);
/// What is not watched is read again after a change, and after this long without one: other namespaces' jobs
/// move a job in its queue too.
const REFRESH: Duration = Duration::from_secs(5);
/// Between two such readings lies so many times what the last one took, within these bounds.
const PAUSE_FACTOR: u32 = 5;
const SHORTEST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A job's first changes come this close together.
const GATHERING: Duration = Duration::from_millis(100);
/// A snapshot is freed this long after the next, so that the time which that takes falls on no request.
const RETIREMENT: Duration = Duration::from_millis(200);

pub struct Live {
    state: watch::Receiver<State>,
    asked_at: watch::Sender<Instant>,
    _keeping: AbortOnDropHandle<Result<()>>,
}

#[derive(Clone)]
pub struct State {
    pub snapshot: Arc<Snapshot>,
    pub outage: Option<Outage>,
    /// The snapshot is behind the watches, since nobody has asked for it.
    is_resting: bool,
}

#[derive(Clone, PartialEq)]
pub struct Outage {
    pub since: Time,
    pub cause: String,
}

impl Live {
    pub async fn open(config: kube::Config, namespace: Option<&str>) -> Result<Self> {
        let live = LiveStore::open(&Client::new(config.clone())?, watches(namespace))
            .await
            .context("cannot watch the manager")?;
        let first = Arc::new(Unwatched { kinds: job_kinds::built_in(), ..Unwatched::default() });
        let snapshot = Arc::new(Snapshot::of(live.store.clone(), first.clone()));
        let (publisher, state) = watch::channel(State { snapshot, outage: None, is_resting: false });
        let ((asked_at, asked), (reader, unwatched)) =
            (watch::channel(Instant::now()), watch::channel(first));
        let _keeping =
            AbortOnDropHandle::new(tokio::spawn(keep_current(live, unwatched, asked.clone(), publisher)));
        // A long queue takes a while to parse, during which its thread can serve no request.
        let reading =
            keep_reading(Client::new(config)?, namespace.map(str::to_owned), state.clone(), asked, reader);
        thread::Builder::new()
            .spawn(move || Builder::new_current_thread().enable_all().build()?.block_on(reading))?;
        Ok(Self { state, asked_at, _keeping })
    }

    pub async fn current(&self) -> State {
        self.asked_at.send_replace(Instant::now());
        let mut state = self.state.clone();
        let has_ended =
            state.wait_for(|state| !state.is_resting).await.is_err() || state.has_changed().is_err();
        let ending = has_ended.then(|| Outage { since: now(), cause: "start `mkhub ui` again".into() });
        let last = self.last();
        State { outage: ending.or(last.outage), ..last }
    }

    pub fn last(&self) -> State {
        self.state.borrow().clone()
    }
}

impl State {
    pub fn unless_out_of_date(self) -> Option<Arc<Snapshot>> {
        self.outage.is_none().then_some(self.snapshot)
    }
}

/// Only Workloads are required. The page does without whatever else the user may not read.
fn watches(namespace: Option<&str>) -> Vec<Watch> {
    let global =
        [Resource::WORKER, Resource::CLUSTER_QUEUE, Resource::COHORT].into_iter().chain(ROUTING_KINDS);
    let local_queues = Watch { is_optional: true, ..within(Resource::LOCAL_QUEUE, namespace) };
    let jobs = job_kinds::built_in().into_iter().map(|kind| job_kinds::watch(kind, namespace));
    let own = [within(Resource::WORKLOAD, namespace), local_queues];
    own.into_iter().chain(global.map(Watch::optional)).chain(jobs).collect()
}

async fn keep_current(
    mut live: LiveStore,
    mut unwatched: watch::Receiver<Arc<Unwatched>>,
    mut asked: watch::Receiver<Instant>,
    state: watch::Sender<State>,
) -> Result<()> {
    let (mut is_resting, mut shown) = (false, live.revision);
    loop {
        tokio::select! {
            changed = live.step() => drop(changed?),
            changed = unwatched.changed() => changed?,
            changed = asked.changed(), if is_resting => changed?,
        }
        sleep(GATHERING).await;
        live.catch_up();
        let since = state.borrow().outage.as_ref().map_or_else(now, |outage| outage.since);
        let outage = live.outage.clone().map(|cause| Outage { since, cause });
        let (mut snapshot, unwatched) =
            (state.borrow().snapshot.clone(), unwatched.borrow_and_update().clone());
        let is_behind = shown != live.revision || !Arc::ptr_eq(&snapshot.unwatched, &unwatched);
        is_resting = is_behind && asked.borrow_and_update().elapsed() > REST_AFTER;
        if is_behind && !is_resting {
            let store = live.store.clone();
            (snapshot, shown) =
                (Arc::new(spawn_blocking(|| Snapshot::of(store, unwatched)).await?), live.revision);
        } else if !is_behind && state.borrow().outage == outage {
            continue;
        }
        let retired = state.send_replace(State { snapshot, outage, is_resting });
        spawn_blocking(|| {
            thread::sleep(RETIREMENT);
            drop(retired);
        });
    }
}

async fn keep_reading(
    client: Client,
    namespace: Option<String>,
    mut state: watch::Receiver<State>,
    mut asked: watch::Receiver<Instant>,
    unwatched: watch::Sender<Arc<Unwatched>>,
) -> Result<()> {
    loop {
        asked.wait_for(|asked_at| asked_at.elapsed() <= REST_AFTER).await?;
        let store = state.wait_for(|it| it.outage.is_none() && !it.is_resting).await?.snapshot.store.clone();
        let (began, last, mut outages) = (Instant::now(), unwatched.borrow().clone(), state.clone());
        let read = tokio::select! {
            read = read_unwatched(&client, namespace.as_deref(), &store, &last) => read,
            outage = async { outages.wait_for(|it| it.outage.is_some()).await.map(drop) } => {
                outage?;
                continue;
            }
        };
        drop(store);
        if !read.is_like(&last) {
            unwatched.send_replace(Arc::new(read));
        }
        sleep((began.elapsed() * PAUSE_FACTOR).clamp(SHORTEST_PAUSE, LONGEST_PAUSE)).await;
        timeout(REFRESH, state.changed()).await.unwrap_or(Ok(()))?;
    }
}

async fn read_unwatched(
    client: &Client,
    namespace: Option<&str>,
    store: &Store,
    last: &Unwatched,
) -> Unwatched {
    let jobs = SubmittedJob::all(store);
    let (positions, why_no_positions) = positions::read(client, &jobs).await;
    let refusals = events::refusals(client, namespace, &jobs).await.unwrap_or_else(|_| last.refusals.clone());
    let kinds = [&last.kinds[..], &job_kinds::discover(client, store, &last.kinds).await].concat();
    Unwatched { positions, why_no_positions, refusals, kinds }
}
