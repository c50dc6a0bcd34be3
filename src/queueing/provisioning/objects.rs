//! Creating and deleting a Workload's ProvisioningRequests and PodTemplates.

use std::time::Duration;

use serde_json::{Value, json};

use super::OwnedObjects;
use super::desired::DesiredRequest;
use crate::api::patch::JsonPath;
use crate::api::{
    Event, Key, Meta, OwnerReference, Plan, ProvisioningRequest, Request, Resource, Target, Workload, keys,
};
use crate::store::Context;

/// Nothing wakes a Workload when another owner's object frees a name that it needs, so it polls.
const NAME_CLASH_RECHECK: Duration = Duration::from_secs(2);

pub struct ObjectWriter<'a> {
    pub context: Context<'a>,
    pub workload: &'a Workload,
    pub existing: &'a OwnedObjects<'a>,
    pub plan: &'a mut Plan,
    /// What [`Self::sweep`] spares.
    pub kept: Vec<Target>,
}

impl<'a> ObjectWriter<'a> {
    /// The stored request that matches `desired`, if it has been made.
    pub fn find(&mut self, desired: &DesiredRequest) -> Option<&'a ProvisioningRequest> {
        let target = self.target(Resource::PROVISIONING_REQUEST, &desired.name);
        let request = self.context.store.get::<ProvisioningRequest>(&target.key)?;
        (self.is_current(&request.metadata) && desired.is_met_by(&request.spec)).then(|| {
            self.kept.push(target);
            request
        })
    }

    /// Takes the next step towards creating the objects of `desired`. Fails with what stands in the way.
    ///
    /// The autoscaler fails a request whose template is missing, so templates come first. The Workload
    /// owns them until there is a request to do so.
    pub fn place(
        &mut self,
        desired: &DesiredRequest,
        request: Option<&ProvisioningRequest>,
    ) -> Result<(), String> {
        let mut templates = Vec::new();
        for merged in &desired.merged_pod_sets {
            let target = self.target(Resource::POD_TEMPLATE, &merged.template_name);
            match (self.held(&target), request) {
                (Some(held), Some(request)) if is_controlled_by(held, &request.metadata) => {}
                (Some(held), _) if self.is_current(held) => {
                    if let Some(request) = request {
                        self.hand_over(held, request);
                    }
                    self.kept.push(target);
                }
                _ => templates.push((target, json!({"template": merged.template}))),
            }
        }
        if self.workload.status.is_admitted() {
            Ok(())
        } else if !templates.is_empty() || request.is_some() {
            let outcomes = templates.into_iter().map(|(target, body)| self.create(target, body));
            outcomes.collect::<Vec<_>>().into_iter().collect()
        } else {
            self.create(
                self.target(Resource::PROVISIONING_REQUEST, &desired.name),
                json!({"spec": desired.spec()}),
            )
        }
    }

    /// Deletes whatever the Workload owns and no check has asked for.
    pub fn sweep(mut self) {
        for target in self.existing.owned {
            let is_unwanted =
                |held: &&Meta| is_controlled_by(held, &self.workload.metadata) && !self.kept.contains(target);
            let Some(held) = self.held(target).filter(is_unwanted) else { continue };
            self.delete(target.resource, held);
            // The garbage collector would do this too, but the next request may need the names at once.
            let request = self.context.store.get::<ProvisioningRequest>(&target.key);
            for pods in request.iter().flat_map(|request| &request.spec.pod_sets) {
                let template = self.held(&self.target(Resource::POD_TEMPLATE, &pods.pod_template_ref.name));
                if let Some(template) = template.filter(|template| is_controlled_by(template, held)) {
                    self.delete(Resource::POD_TEMPLATE, template);
                }
            }
        }
    }

    fn create(&mut self, target: Target, mut body: Value) -> Result<(), String> {
        if self.held(&target).is_some() {
            self.plan.wake_at(self.context.now + NAME_CLASH_RECHECK);
            return Err(format!("Waiting for another {target} to be deleted"));
        }
        let owner = &self.workload.metadata;
        let metadata = json!({
            "labels": {keys::MANAGED: "true"},
            "annotations": {keys::STAMP_ATTEMPT: self.workload.status.attempt().to_string()},
            "ownerReferences": [controller(Resource::WORKLOAD, owner)],
        });
        body.put("/metadata", metadata);
        let event = (target.resource == Resource::PROVISIONING_REQUEST).then(|| {
            let message = format!("Created ProvisioningRequest: {:?}", target.key.name);
            Event::normal(Resource::WORKLOAD, owner, "ProvisioningRequestCreated", message)
        });
        self.plan.send(Request::create(target.resource, target.key.clone(), body).with_events(event));
        match self.existing.refusals.and_then(|refusals| refusals.get(&target)) {
            Some(why) => Err(format!("Error creating {} {:?}: {why}", target.resource.kind, target.key.name)),
            None => Ok(()),
        }
    }

    fn hand_over(&mut self, template: &Meta, request: &ProvisioningRequest) {
        let mut owners = template.owner_references.clone();
        owners.retain(|owner| !owner.controller);
        owners.push(controller(Resource::PROVISIONING_REQUEST, &request.metadata));
        let patch = json!({"metadata": {"ownerReferences": owners}});
        self.plan.send(Request::patch(Resource::POD_TEMPLATE, template, patch));
    }

    fn delete(&mut self, resource: Resource, meta: &Meta) {
        if !meta.is_deleting() {
            self.plan.send(Request::delete(resource, meta));
        }
    }

    /// Whether the object was made for this reservation. Names repeat after a preemption, and an earlier
    /// answer must not admit this one. Stock Kueue's objects have no attempt annotation.
    fn is_current(&self, meta: &Meta) -> bool {
        let attempt = self.workload.status.attempt().to_string();
        is_controlled_by(meta, &self.workload.metadata)
            && !meta.is_deleting()
            && meta.annotation(keys::STAMP_ATTEMPT).is_none_or(|stamp| stamp == attempt)
    }

    fn held(&self, target: &Target) -> Option<&'a Meta> {
        self.context.store.find(target.resource, &target.key).map(|object| object.meta())
    }

    fn target(&self, resource: Resource, name: &str) -> Target {
        Target::local(resource, Key::new(&self.workload.metadata.namespace, name))
    }
}

fn is_controlled_by(object: &Meta, owner: &Meta) -> bool {
    object.controller().is_some_and(|controller| controller.uid == owner.uid)
}

/// Does not block the owner's deletion, which would take a further permission.
fn controller(resource: Resource, owner: &Meta) -> OwnerReference {
    OwnerReference {
        api_version: resource.api_version.into(),
        kind: resource.kind.into(),
        name: owner.name.clone(),
        uid: owner.uid.clone(),
        controller: true,
        block_owner_deletion: false,
    }
}
