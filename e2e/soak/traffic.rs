//! A steady number of jobs in flight. Finished ones are deleted, so the hub has no reason to grow.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use multikueue_hub::sandbox::RUN_SECONDS_ANNOTATION;
use tokio::time::{Instant, sleep};

use crate::harness::prelude::*;

/// More than the manager has quota for, so that some always wait.
const IN_FLIGHT: usize = 20;

#[derive(Default)]
pub struct Tally {
    in_flight: BTreeSet<String>,
    /// For each finished job, the evictions counted on its Workload.
    evictions: BTreeMap<String, u64>,
    submitted: usize,
    refused: usize,
}

/// Submits jobs until `end`, and returns once all have finished.
pub async fn flow(t: &Case<'_>, mut random: Rng, end: Instant) -> Result<Tally> {
    let mut tally = Tally::default();
    while Instant::now() < end {
        for _ in tally.in_flight.len()..IN_FLIGHT {
            // A few last long enough to be running when their worker is given up.
            let seconds = if random.u8(..8) == 0 { random.u32(20..40) } else { random.u32(0..6) };
            tally.submit(t, seconds).await?;
        }
        sleep(Duration::from_millis(500)).await;
        tally.collect(t).await?;
    }
    while let Some(name) = tally.in_flight.first() {
        t.await_complete(name).await?;
        t.await_condition(name, "Finished", true, "Succeeded").await?;
        tally.collect(t).await?;
    }
    Ok(tally)
}

impl Tally {
    async fn submit(&mut self, t: &Case<'_>, seconds: u32) -> Result<()> {
        let name = format!("job-{}", self.submitted);
        self.submitted += 1;
        let pod = json!({"metadata": {"annotations": {RUN_SECONDS_ANNOTATION: seconds.to_string()}}});
        match t.submit_with(&name, 1, json!({"spec": {"template": pod}})).await {
            Ok(_) => drop(self.in_flight.insert(name)),
            // The replica was killed while it was answering, and the webhook failed closed as it must.
            Err(error) if error.to_string().contains("failed calling webhook") => self.refused += 1,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn collect(&mut self, t: &Case<'_>) -> Result<()> {
        for workload in t.manager.api.list("Workload", &t.namespace).await? {
            let name = objects::owner(&workload);
            if !is_true(&workload, "Finished") || !self.in_flight.remove(name) {
                continue;
            }
            let finished = condition(&workload, "Finished");
            ensure!(finished["reason"] == "Succeeded", "{name} ended with {finished}");
            t.await_complete(name).await?;
            let evictions = items(&workload, "/status/schedulingStats/evictions");
            self.evictions
                .insert(name.to_owned(), evictions.iter().map(|entry| count(entry, "/count")).sum());
            t.manager.api.delete("Job", &t.namespace, name).await?;
        }
        Ok(())
    }

    pub fn verify(&self, t: &Case<'_>) -> Result<()> {
        let restarts: usize = self.evictions.keys().map(|name| t.pod_starts(name).saturating_sub(1)).sum();
        let (finished, evictions) = (self.evictions.len(), self.evictions.values().sum::<u64>());
        println!("  jobs: {finished} finished, {} refused at submission", self.refused);
        println!("  failovers: {evictions} evictions, {restarts} second starts");
        ensure!(finished > self.refused, "too few jobs got through");
        for (name, evictions) in &self.evictions {
            let starts = t.pod_starts(name) as u64;
            ensure!(
                (1..=1 + evictions).contains(&starts),
                "{name} started {starts} times, on {:?}, after {evictions} evictions",
                t.runs(name)
            );
        }
        Ok(())
    }
}
