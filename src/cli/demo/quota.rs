//! Quota under which every job fits a worker, but not all of them at once.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::api::Quantity;
use crate::sandbox::objects::items;

/// Resource names and amounts, in the units of [`Quantity::amount`].
type Amounts = BTreeMap<String, i64>;

pub struct Quota {
    per_worker: Amounts,
    workers: i64,
}

impl Quota {
    /// Each worker gets room for the largest job, and for about a third of them all.
    pub fn covering(jobs: &[Value], workers: usize) -> Result<Self> {
        let workers = i64::try_from(workers)?;
        // One CPU at least, since a ClusterQueue must cover something.
        let (mut per_worker, mut total) = (Amounts::from([("cpu".to_owned(), 1000)]), Amounts::new());
        for job in jobs {
            for (resource, amount) in demand(job)? {
                add(&mut total, &resource, amount);
                let share = total.get(&resource).map_or(0, |total| total / (workers + 1));
                let quota = per_worker.entry(resource).or_default();
                *quota = amount.max(share).max(*quota);
            }
        }
        Ok(Self { per_worker, workers })
    }

    pub fn of_a_worker(&self) -> Vec<(&str, String)> {
        self.times(1)
    }

    pub fn of_the_manager(&self) -> Vec<(&str, String)> {
        self.times(self.workers)
    }

    fn times(&self, factor: i64) -> Vec<(&str, String)> {
        let quantity = |resource, amount: i64| Quantity::from_amount(resource, amount.saturating_mul(factor));
        self.per_worker
            .iter()
            .map(|(name, &amount)| (name.as_str(), quantity(name, amount).to_string()))
            .collect()
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let amounts: Vec<_> =
            self.of_a_worker().iter().map(|(name, amount)| format!("{amount} {name}")).collect();
        formatter.write_str(&amounts.join(", "))
    }
}

/// At least what the job will be charged: init containers are counted as if they ran beside the others.
pub fn demand(job: &Value) -> Result<Amounts> {
    let (spec, pod) = (&job["spec"], &job["spec"]["template"]["spec"]);
    let pods =
        spec["parallelism"].as_i64().unwrap_or(1).min(spec["completions"].as_i64().unwrap_or(i64::MAX));
    let mut demand = Amounts::new();
    for holder in items(pod, "/containers").iter().chain(items(pod, "/initContainers")).chain([pod]) {
        let mut needs = amounts(&holder["resources"]["limits"])?;
        needs.extend(amounts(&holder["resources"]["requests"])?);
        for (resource, amount) in needs.into_iter().chain(amounts(&holder["overhead"])?) {
            add(&mut demand, &resource, amount.saturating_mul(pods.max(0)));
        }
    }
    Ok(demand)
}

fn amounts(resources: &Value) -> Result<Amounts> {
    let amount = |(resource, value): (&String, &Value)| {
        let quantity = Quantity::deserialize(value).with_context(|| format!("the amount of {resource}"))?;
        ensure!(!quantity.is_negative(), "the amount of {resource} is negative");
        Ok((resource.clone(), quantity.amount(resource)))
    };
    resources.as_object().into_iter().flatten().map(amount).collect()
}

fn add(amounts: &mut Amounts, resource: &str, amount: i64) {
    let sum = amounts.entry(resource.to_owned()).or_default();
    *sum = sum.saturating_add(amount);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn job(pods: u32, resources: Value) -> Value {
        json!({"spec": {"parallelism": pods, "template": {"spec": {"containers": [{"resources": resources}]}}}})
    }

    #[test]
    fn the_largest_job_fits_a_worker_and_limits_stand_in_for_requests() {
        let gpus = job(3, json!({"requests": {"cpu": "500m"}, "limits": {"cpu": 8, "nvidia.com/gpu": 2}}));
        let quota = Quota::covering(&[gpus, job(1, json!({}))], 2).unwrap();
        assert_eq!(quota.to_string(), "1500m cpu, 6 nvidia.com/gpu");
        assert_eq!(quota.of_the_manager(), [("cpu", "3".to_owned()), ("nvidia.com/gpu", "12".to_owned())]);
    }

    #[test]
    fn many_small_jobs_do_not_run_one_by_one() {
        let jobs = vec![job(1, json!({"requests": {"cpu": 1}})); 30];
        assert_eq!(Quota::covering(&jobs, 2).unwrap().to_string(), "10 cpu");
    }
}
