//! Reading jobs from the manager: their Workloads, and the objects that were submitted.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures::future::join_all;

use super::terminal::remark;
use crate::api::Resource;
use crate::cluster::{self, Client};
use crate::jobs::JobKind;
use crate::overview::{JobQuery, ListedJob, NoWorkload, SubmittedJob};
use crate::store::{Store, Watch};
use crate::user::{events, job_kinds, reading};

/// A command that follows a submission at once gives the job this many pauses to get its Workload.
const TRIES: u32 = 20;
const PAUSE: Duration = Duration::from_millis(250);

pub struct JobStore {
    pub store: Store,
    /// The built-in kinds, and those that own a Workload.
    pub kinds: Vec<&'static dyn JobKind>,
    /// What has been read. The rest is not served, or not for this caller.
    pub watches: Vec<Watch>,
}

impl JobStore {
    /// Workloads and LocalQueues. It fails if the caller may not read the former.
    pub async fn of_workloads(client: &Client, namespace: Option<&str>) -> Result<Self> {
        let (mut jobs, workloads) = (Self::empty(), reading::within(Resource::WORKLOAD, namespace));
        reading::read(client, &workloads, &mut jobs.store).await?;
        jobs.watches.push(workloads);
        jobs.read_if_allowed(client, reading::within(Resource::LOCAL_QUEUE, namespace)).await?;
        Ok(jobs)
    }

    /// Whatever the caller may read, which may be nothing.
    pub async fn of_all_readable(client: &Client, namespace: &str) -> Result<Self> {
        let mut jobs = Self::empty();
        jobs.read_if_allowed(client, reading::within(Resource::WORKLOAD, Some(namespace))).await?;
        jobs.add_objects(client, Some(namespace)).await;
        Ok(jobs)
    }

    /// Has the job's Workloads, or fails with the reason why there are none.
    pub async fn with_workloads_of(client: &Client, namespace: &str, query: &JobQuery) -> Result<Self> {
        let mut tries = 0;
        loop {
            let mut jobs = Self::of_workloads(client, Some(namespace)).await?;
            if query.find(&jobs.store, namespace)?.is_some() {
                return Ok(jobs);
            }
            jobs.add_objects(client, Some(namespace)).await;
            let missing = || format!("{}; give a job's name, and not its pod's", query.not_found(namespace));
            let job = [SubmittedJob::find(query, &jobs.store)?.with_context(missing)?];
            let why = NoWorkload::of(&job[0], &events::refusals(client, Some(namespace), &job).await?);
            match (why, job[0].result()) {
                (_, Some(_)) => bail!("{} has ended, and has no Workload", job[0].name),
                (NoWorkload::NotCreatedYet, _) if tries < TRIES => tries += 1,
                (why, _) => bail!("{} has no Workload: {}", job[0].name, why.message()),
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    pub fn find(&self, query: &JobQuery, namespace: &str) -> Result<SubmittedJob<'_>> {
        SubmittedJob::find(query, &self.store)?.with_context(|| query.not_found(namespace))
    }

    /// Among the jobs that have a Workload.
    pub fn find_listed(&self, query: &JobQuery, namespace: &str) -> Result<ListedJob<'_>> {
        query.find(&self.store, namespace)?.with_context(|| query.not_found(namespace))
    }

    pub fn has_read(&self, resource: Resource) -> bool {
        self.watches.iter().any(|watch| watch.resource == resource)
    }

    /// One kind that cannot be read does not keep the others back.
    pub async fn add_objects(&mut self, client: &Client, namespace: Option<&str>) {
        self.kinds.extend(job_kinds::discover(client, &self.store, &self.kinds).await);
        let watches = Vec::from_iter(self.kinds.iter().map(|kind| job_kinds::watch(*kind, namespace)));
        let lists = join_all(watches.iter().map(|watch| cluster::list_once(client, watch))).await;
        for (watch, listed) in watches.into_iter().zip(lists) {
            match listed {
                Ok(listed) => {
                    self.store.table(watch.resource).observe(listed);
                    self.watches.push(watch);
                }
                Err(error) if matches!(error.code(), Some(403 | 404)) => {}
                Err(error) => remark(format!("warning: cannot list {}: {error}", watch.resource.plural)),
            }
        }
    }

    fn empty() -> Self {
        Self { store: Store::default(), kinds: job_kinds::built_in(), watches: Vec::new() }
    }

    async fn read_if_allowed(&mut self, client: &Client, watch: Watch) -> Result<()> {
        if reading::read_if_allowed(client, &watch, &mut self.store).await? {
            self.watches.push(watch);
        }
        Ok(())
    }
}
