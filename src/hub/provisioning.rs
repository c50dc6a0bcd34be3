//! Leads from ProvisioningRequests and PodTemplates back to the Workload that they are for.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::in_flight::PendingRequest;
use super::index::Index;
use super::reader::Reply;
use super::work_queue::WorkQueue;
use crate::api::{
    Event, Intent, Key, Meta, Outcome, Plan, Resource, Site, Target, Workload, WorkloadStatus, keys,
};
use crate::queueing::provisioning;
use crate::queueing::provisioning::OwnedObjects;
use crate::store::{Context, Delta, Store, Watch};

#[derive(Default)]
pub struct Provisions {
    /// From a Workload to the objects that name it as their controller.
    owned: Index<Key, Target>,
    refusals: HashMap<Key, BTreeMap<Target, String>>,
}

pub fn watches() -> [Watch; 3] {
    provisioning::RESOURCES.map(|resource| match resource {
        Resource::PROVISIONING_CONFIG => Watch::optional(resource),
        _ => Watch::optional(resource).labelled(keys::MANAGED, "true"),
    })
}

impl Provisions {
    pub fn advance(
        &self,
        context: Context,
        workload: &Workload,
        key: &Key,
        status: &mut WorkloadStatus,
        plan: &mut Plan,
    ) -> Vec<Event> {
        let owned: Vec<_> = self.owned.get(key).cloned().collect();
        let existing = OwnedObjects { owned: &owned, refusals: self.refusals.get(key) };
        provisioning::provision(context, workload, &existing, status, plan)
    }

    /// Keeps why a creation failed, for the check's message.
    pub fn record(&mut self, target: &Target, pending: &PendingRequest, outcome: &Outcome<Reply>) {
        let is_ours = target.site == Site::Local
            && pending.intent == Intent::Create
            && provisioning::RESOURCES.contains(&target.resource);
        let Some(task) = pending.tasks.first().filter(|_| is_ours) else { return };
        let why = match outcome {
            Outcome::Refused(why) => why.clone(),
            Outcome::Conflict => "the name is taken".to_owned(),
            Outcome::Stored(_) => {
                self.refusals.get_mut(&task.key).map(|refusals| refusals.remove(target));
                return;
            }
            Outcome::Gone | Outcome::Failed(_) => return,
        };
        self.refusals.entry(task.key.clone()).or_default().insert(target.clone(), why);
    }

    /// For a ProvisioningRequest or a PodTemplate.
    pub fn absorb(&mut self, store: &Store, resource: Resource, delta: &Delta, work: &mut WorkQueue) {
        let [old, new] =
            [&delta.old, &delta.new].map(|object| controller(object.as_ref()?.meta(), Resource::WORKLOAD));
        self.owned.relink(&Target::local(resource, delta.key.clone()), old.clone(), new.clone());
        let through_request = delta.old.as_ref().and_then(|template| {
            let key = controller(template.meta(), Resource::PROVISIONING_REQUEST)?;
            controller(store.find(Resource::PROVISIONING_REQUEST, &key)?.meta(), Resource::WORKLOAD)
        });
        work.workloads([old, new, through_request].iter().flatten());
    }

    pub fn forget(&mut self, workload: &Key) {
        self.refusals.remove(workload);
    }
}

fn controller(meta: &Meta, resource: Resource) -> Option<Key> {
    let owner = meta.controller().filter(|owner| owner.kind == resource.kind)?;
    Some(Key::new(&meta.namespace, &owner.name))
}
