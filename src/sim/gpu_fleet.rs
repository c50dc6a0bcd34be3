//! A calm fleet whose workers have GPUs of two flavors.

use serde_json::{Value, json};

use super::calm;
use super::objects::QUEUE;
use super::world::World;
use crate::api::patch::JsonPath;
use crate::api::{Key, Request, Resource};
use crate::config::Config;

/// In the order in which every queue tries them: the cheaper first.
pub const FLAVORS: [&str; 2] = ["a100", "h100"];
const GPU: &str = "nvidia.com/gpu";
const LABEL: &str = "accelerator";
/// The same for jobs and for quota, so that a job's CPUs fit whenever its GPUs do.
const CPUS_PER_GPU: i64 = 8;

/// How many GPUs a cluster has of each of `FLAVORS`.
pub type Gpus = [i64; FLAVORS.len()];

pub fn total(workers: &[Gpus]) -> Gpus {
    std::array::from_fn(|flavor| workers.iter().map(|gpus| gpus[flavor]).sum())
}

pub fn job(gpus: i64, flavor: Option<&str>, class: Option<&str>, run_time: u64) -> Value {
    let mut job = calm::job(gpus * CPUS_PER_GPU, class, run_time);
    let resources = &mut job["spec"]["template"]["spec"]["containers"][0]["resources"];
    resources["requests"][GPU] = gpus.into();
    resources["limits"] = json!({GPU: gpus});
    job.put("/spec/template/spec/nodeSelector", flavor.map(|flavor| json!({LABEL: flavor})));
    job
}

impl World {
    /// The manager's quota of each flavor is the workers' sum.
    pub fn with_gpus(seed: u64, workers: &[Gpus], config: Config) -> Self {
        let cpus = Vec::from_iter(workers.iter().map(|gpus| gpus.iter().sum::<i64>() * CPUS_PER_GPU));
        Self::calm(seed, &cpus, config, |world| {
            for (server, gpus) in [total(workers)].iter().chain(workers).enumerate() {
                world.set_gpus(server, *gpus);
            }
        })
    }

    fn set_gpus(&mut self, server: usize, gpus: Gpus) {
        let mut flavors = Vec::new();
        for (name, count) in FLAVORS.into_iter().zip(gpus).filter(|(_, count)| *count > 0) {
            let flavor = json!({"spec": {"nodeLabels": {LABEL: name}}});
            self.by_hand(server, Request::create(Resource::FLAVOR, Key::global(name), flavor)).unwrap();
            let quotas = [("cpu", count * CPUS_PER_GPU), (GPU, count)];
            let resources = quotas.map(|(name, quota)| json!({"name": name, "nominalQuota": quota}));
            flavors.push(json!({"name": name, "resources": resources}));
        }
        let groups = json!([{"coveredResources": ["cpu", GPU], "flavors": flavors}]);
        self.edit(server, Resource::CLUSTER_QUEUE, QUEUE, json!({"spec": {"resourceGroups": groups}}));
    }
}
