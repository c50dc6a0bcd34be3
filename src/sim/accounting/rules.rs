//! What must hold: the pods that may run never exceed what is charged, and a healthy job is never timed
//! out or left waiting beside free quota.

use std::rc::Rc;

use super::controllers::{is_bound, is_gated, is_running};
use super::fleet::{QUOTAS, has_ended};
use super::operators::{Role, roles};
use super::steps::{OWN_FIELDS, URGENT};
use super::{Course, cpus};
use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Resource, keys};
use crate::sim::objects::{JOB, key};
use crate::sim::rules::holds;
use crate::sim::server::Stored;

/// Worked out from the stored Workload as Kueue's API defines it.
fn charge(workload: &Stored) -> i64 {
    let json = &workload.json;
    let given = json.items("/status/admission/podSetAssignments").iter().zip(json.items("/spec/podSets"));
    let of_pod_set = |(given, pod_set): (&serde_json::Value, &serde_json::Value)| {
        let idle = json.items("/status/reclaimablePods").iter().find(|it| it["name"] == pod_set["name"]);
        let needed = pod_set["count"].as_i64().unwrap() - idle.map_or(0, |it| it["count"].as_i64().unwrap());
        let (count, usage) =
            (given["count"].as_i64().unwrap(), given.text("/resourceUsage/cpu").unwrap_or("0"));
        usage.parse::<i64>().unwrap() / count.max(1) * needed.clamp(0, count)
    };
    if holds(json, keys::FINISHED) && !holds(json, keys::PODS_LEFT) { 0 } else { given.map(of_pod_set).sum() }
}

fn with_sidecar(pod: &Stored) -> i64 {
    cpus(&pod.json) + pod.json.at("/spec/containers/1/resources/requests/cpu").as_i64().unwrap_or(0)
}

impl Course {
    /// Those that may run, each with its cluster.
    pub(super) fn pods(&self) -> Vec<(usize, Rc<Stored>)> {
        let on = |server| self.fleet.all(server, Resource::POD).into_iter().map(move |pod| (server, pod));
        (0..self.fleet.servers.len())
            .flat_map(on)
            .filter(|(_, pod)| !is_gated(pod) && !has_ended(pod))
            // The API server binds no pod that is being deleted.
            .filter(|(_, pod)| is_bound(pod) || !pod.meta().is_deleting())
            .collect()
    }

    /// What runs on a cluster's quota, and what that cluster charges. A manager's runs on the workers.
    fn balance(&self, server: usize) -> (i64, i64) {
        let is_its = |(on, pod): &(usize, Rc<Stored>)| {
            *on == server || (server == 0 && pod.meta().label(keys::POD_ON_WORKER).is_some())
        };
        let running = self.pods().into_iter().filter(is_its).map(|(_, pod)| with_sidecar(&pod)).sum();
        (running, self.fleet.servers[server].all(Resource::WORKLOAD).map(|it| charge(it)).sum())
    }

    pub(super) fn check_always(&self) {
        for (server, quota) in QUOTAS.into_iter().enumerate().take(self.fleet.servers.len()) {
            let (running, charged) = self.balance(server);
            assert!(
                running <= charged,
                "[{server}] pods of {running} CPUs may run, and {charged} are charged"
            );
            assert!(running <= quota, "[{server}] pods of {running} CPUs may run on a quota of {quota}");
            for workload in self.fleet.servers[server].all(Resource::WORKLOAD) {
                let evictions = workload.json.items("/status/schedulingStats/evictions");
                assert!(
                    evictions.iter().all(|it| it["reason"] != "PodsReadyTimeout"),
                    "[{server}] a healthy job timed out"
                );
                assert!(
                    self.fleet.adds_sidecars || evictions.iter().all(|it| it["reason"] != "ChargeExceeded"),
                    "[{server}] a job was evicted for pods that it does not need"
                );
            }
        }
        for (server, pod) in self.pods() {
            assert!(server > 0 || !self.is_federated(), "{} runs on the manager", pod.meta().name);
            assert!(
                pod.json.at("/spec/nodeSelector/pool") == "worker",
                "{} is not held to its flavor",
                pod.meta().name
            );
        }
    }

    pub(super) fn check_at_rest(&self) {
        let (kind, file, servers) =
            (self.sample.kind.resource().kind, &self.sample.file, 0..self.fleet.servers.len());
        if self.is_deleted {
            return servers.for_each(|server| {
                assert_eq!(self.balance(server), (0, 0), "[{server}] after the deletion")
            });
        }
        if let Some(job) = self.job(0).filter(|_| !self.sample.template.is_empty()).map(|it| it.to_value()) {
            for path in OWN_FIELDS.map(|field| format!("{}{field}", self.sample.template)) {
                assert_eq!(job.at(&path), file.at(&path), "an edit of {path} is lost");
            }
        }
        let has_rival = self.fleet.servers.iter().any(|server| server.get(JOB, &key(URGENT)).is_some());
        let is_partial = file.text(&annotation_path(keys::MIN_PARALLELISM)).is_some();
        let all = roles(kind, file);
        let cost = |role: &Role| {
            role.parallelism.min(role.pods.len()) as i64
                * (cpus(&role.template) + i64::from(self.fleet.adds_sidecars))
        };
        let whole: i64 = all.iter().map(cost).sum();
        let surge = all.first().filter(|_| kind == "LeaderWorkerSet").map_or(0, cost);
        let is_over = self.job(0).is_some_and(|job| job.is_finished());
        if has_rival
            || is_over
            || whole == 0
            || (whole + surge > *QUOTAS.iter().min().unwrap() && !is_partial)
        {
            return;
        }
        assert!(self.is_content, "a job of {whole} CPUs waits beside free quota");
        let running = self
            .pods()
            .iter()
            .filter(|(_, pod)| is_running(pod))
            .map(|(_, pod)| with_sidecar(pod))
            .sum::<i64>();
        let has_stages = all.iter().any(|role| role.is_later_stage);
        if !has_stages && !self.has_shrunk_a_pod {
            assert!(running == whole || matches!(kind, "Job" | "Pod"), "{running} CPUs run of {whole}");
            for server in servers {
                let (running, charged) = self.balance(server);
                assert_eq!(running, charged, "[{server}] more is charged than runs");
            }
        }
    }
}
