//! Removing copies.

use super::memory::Memory;
use super::view::{Fleet, Held, Standing, held};
use crate::api::{Operation, Plan, Request, Resource, Target};
use crate::jobs::Job;
use crate::store::Scene;

/// For copies whose Workload the manager does not have. Those of a Workload that this hub saw being
/// deleted go at once, others after `gcInterval`.
pub fn collect_orphans(scene: Scene, fleet: &Fleet, copies: &[Target], memory: &mut Memory, plan: &mut Plan) {
    if memory.has_seen_workload || copies.is_empty() {
        *memory = Memory::of_seen_workload();
    }
    let since = *memory.orphaned_at.get_or_insert(scene.now);
    let interval = scene.config.multi_kueue.gc_interval;
    if memory.has_seen_workload
        || interval.is_some_and(|interval| plan.has_elapsed(since, interval, scene.now))
    {
        remove(&held(fleet, copies), |_| true, plan);
    }
}

pub fn remove(copies: &[Held], is_unwanted: impl Fn(&Held) -> bool, plan: &mut Plan) {
    for copy in copies
        .iter()
        .filter(|copy| copy.is_reachable && copy.standing != Standing::Shared && is_unwanted(copy))
    {
        plan.requests.extend(removal(copy, copies).map(|request| request.on_worker(copy.worker)));
    }
}

fn removal(copy: &Held, copies: &[Held]) -> Option<Request> {
    let meta = copy.meta();
    if let Some(job) = copy.job() {
        // In the foreground the job stays until its pods are gone, which is how the hub knows.
        // The version keeps a result from being deleted before it has been seen.
        let is_running = !job.is_finished();
        let version =
            (is_running && copy.standing == Standing::Placed).then(|| meta.resource_version.clone());
        let foreground = is_running && job.pod.is_none();
        let deletion = Operation::Delete { uid: meta.uid.clone(), version, foreground };
        return (!meta.is_deleting()).then(|| Request::new(copy.resource, meta.key(), deletion));
    }
    // The worker's quota stays held for as long as the job may have pods.
    let is_its_job = |other: &&Held| other.worker == copy.worker && other.standing != Standing::Shared;
    if copies.iter().filter(is_its_job).any(|other| other.job().is_some_and(Job::may_have_pods)) {
        None
    } else if meta.is_deleting() {
        Request::set_in_use(Resource::WORKLOAD, meta, false)
    } else {
        Some(Request::delete(Resource::WORKLOAD, meta))
    }
}
