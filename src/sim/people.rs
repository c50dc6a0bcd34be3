//! The operator who looks at the fleet long after the faults have ended, and does what only a person can.

use serde_json::json;

use super::objects;
use super::world::{MANAGER, Verdict, World};
use crate::api::Placement;
use crate::api::{Key, Resource, Workload, keys};

/// When the operator looks. By the first time, every fault has ended and every backoff has run out.
const ROUNDS: [u64; 3] = [300_000, 700_000, 1_100_000];

impl World {
    pub fn plan_rounds(&mut self) {
        ROUNDS.into_iter().for_each(|time| self.at(time, World::release_waiting_jobs));
    }

    pub fn annotate_worker(&mut self, name: &str, annotation: &str, value: Option<&str>) -> Verdict {
        let patch = json!({"metadata": {"annotations": {annotation: value}}});
        self.patch(MANAGER, Resource::WORKER, Key::global(name), patch)
    }

    pub fn discard_unaccounted_copies(&mut self) -> Verdict {
        for worker in Vec::from_iter(self.servers[MANAGER].all(Resource::WORKER).cloned()) {
            let uids = Vec::from_iter(objects::unaccounted(&worker).listed.into_iter().map(|copy| copy.uid));
            if !uids.is_empty() {
                self.referee.count("discard");
                self.annotate_worker(&worker.meta().name, keys::DISCARD, Some(&uids.join(",")))?;
            }
        }
        Ok(())
    }

    fn release_waiting_jobs(&mut self) -> Verdict {
        for manager in Vec::from_iter((0..self.servers.len()).filter(|it| self.servers[*it].is_manager)) {
            for stored in Vec::from_iter(self.servers[manager].all(Resource::WORKLOAD).cloned()) {
                self.release(manager, stored.typed())?;
            }
        }
        Ok(())
    }

    fn release(&mut self, manager: usize, workload: &Workload) -> Verdict {
        let awaited = Placement::of(&workload.status).filter(|placement| placement.awaited().is_some());
        let Some(Placement { cluster, .. }) = awaited else { return Ok(()) };
        let server = self.nodes[manager].server_of(&cluster);
        // The hub tells one worker from another only by its ClusterQueues, so without them it must wait.
        let is_recorded =
            workload.status.conditions.get(keys::WORKER_IDENTITY).is_some_and(|it| it.reason == "Recorded");
        let is_nameless = self.servers[server].hidden.contains(&Resource::CLUSTER_QUEUE)
            || (self.servers[server].has_hidden_its_queues && !is_recorded);
        if !is_nameless && !self.referee.is_placed_beyond(workload, server) {
            return Err(format!("G4: a job still waits for {cluster}, which answers"));
        }
        self.referee.count("wait for a person");
        let mark = move |world: &mut Self, reason: Option<&str>| {
            let patch = json!({"metadata": {"annotations": {keys::OUT_OF_SERVICE: reason}}});
            world.patch(manager, Resource::WORKER, Key::global(&cluster), patch)
        };
        mark(self, Some("gone"))?;
        self.after(30_000..30_001, move |world| mark(world, None));
        Ok(())
    }
}
