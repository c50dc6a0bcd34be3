//! PodGroups, their scheduling Workloads, and claim templates. A worker reads these to reserve
//! quota, so they go ahead of the Workloads that use them, and are removed after the last.

use std::sync::Arc;

use serde_json::{Value, json};

use super::dispatch::Dispatch;
use super::placement::{Placement, PlacementState};
use super::view::{Fleet, WorkloadView};
use crate::api::patch::to_json;
use crate::api::{
    Key, Meta, Plan, PodGroup, Request, Resource, ResourceClaimTemplate, Site, Target, Workload, keys,
};
use crate::store::Context;

/// In the order in which they are created.
pub const RESOURCES: [Resource; 3] =
    [Resource::CLAIM_TEMPLATE, Resource::SCHEDULING_WORKLOAD, Resource::POD_GROUP];

impl<'a> WorkloadView<'a> {
    /// Those that are to be copied.
    pub(super) fn scheduling_objects(&self) -> impl Iterator<Item = (Resource, Key)> + use<'a, '_> {
        let store = self.context.store;
        let with_its_own = move |(resource, key): &(Resource, Key)| {
            let group = store.get::<PodGroup>(key).filter(|_| *resource == Resource::POD_GROUP);
            group.into_iter().flat_map(PodGroup::scheduling_objects).chain([(*resource, key.clone())])
        };
        self.scheduling_objects.iter().flat_map(with_its_own).filter(move |(resource, key)| match *resource {
            Resource::CLAIM_TEMPLATE => {
                let is_labelled = |meta: &Meta| meta.label(keys::PROPAGATE) == Some("true");
                self.may_propagate()
                    && store.find(*resource, key).is_some_and(|template| is_labelled(template.meta()))
            }
            // Where the manager does not serve the API, whoever made the job sees to them.
            _ => store.why_unserved(*resource).is_none(),
        })
    }

    pub(super) fn missing_scheduling_object(&self) -> Option<String> {
        let (resource, key) = self
            .scheduling_objects()
            .find(|(resource, key)| original(self.context, *resource, key).is_none())?;
        Some(format!("Waiting for the {}.{} {:?} to be created", resource.kind, resource.group(), key.name))
    }
}

impl Dispatch<'_> {
    /// Sends the next that the worker lacks. Returns whether it has them all.
    pub(super) fn send_scheduling_objects(&mut self, worker: &Arc<str>) -> bool {
        let view = self.view;
        for (resource, key) in view.scheduling_objects() {
            let Some((meta, spec)) = original(view.context, resource, &key) else { return false };
            match view
                .fleet
                .get(worker)
                .and_then(|remote| remote.store.find(resource, &key))
                .map(|held| held.meta())
            {
                Some(held) if is_copy_of(held, meta) && !held.is_deleting() => continue,
                Some(_) => return false,
                None => {}
            }
            let (mut labels, mut annotations) = (meta.labels.clone(), meta.annotations.clone());
            labels.insert(keys::ORIGIN.into(), view.context.config.multi_kueue.origin.clone());
            annotations
                .extend(view.context.store.identity().map(|uid| (keys::STAMP_MANAGER.into(), uid.into())));
            annotations.insert(keys::STAMP_UID.into(), meta.uid.clone());
            annotations.insert(keys::STAMP_CLUSTER.into(), worker.to_string());
            let copy = json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec});
            self.create_or_shun(Request::create(resource, key, copy), worker);
            return false;
        }
        true
    }
}

/// Removes the copies of one companion that nothing needs. `users` gives the Workloads at a
/// companion's own site that name it.
pub fn collect<'a, Users: Iterator<Item = &'a Key>>(
    context: Context,
    fleet: &Fleet,
    (resource, key): (Resource, &Key),
    users: impl Fn(Target) -> Users,
    plan: &mut Plan,
) {
    for (worker, remote) in fleet.iter().filter(|(_, remote)| remote.health.is_connected()) {
        let Some(held) = remote.store.find(resource, key).map(|held| held.meta()) else { continue };
        let is_current =
            context.store.find(resource, key).is_some_and(|original| is_copy_of(held, original.meta()));
        let is_needed = |resource, key: Key| {
            let is_coming = |user: &Key| {
                is_current && context.store.get(user).is_some_and(|user| is_bound_for(user, worker))
            };
            users(Target { site: Site::Worker(worker.clone()), resource, key: key.clone() }).next().is_some()
                || users(Target::local(resource, key)).any(is_coming)
        };
        let names_it =
            |group: &&PodGroup| group.scheduling_objects().any(|named| named == (resource, key.clone()));
        let is_kept = is_needed(resource, key.clone())
            || (resource != Resource::POD_GROUP
                && (remote.store.within(&key.namespace).any(|group| names_it(&group))
                    || context
                        .store
                        .within(&key.namespace)
                        .filter(names_it)
                        .any(|group| is_needed(Resource::POD_GROUP, group.metadata.key()))));
        // It may be a second name for the worker that the copy was sent to.
        let is_elsewhere = held
            .annotation(keys::STAMP_CLUSTER)
            .is_some_and(|name| name != &**worker && fleet.contains_key(name));
        if !is_kept && !is_elsewhere && !held.is_deleting() {
            plan.send(Request::delete(resource, held).on_worker(worker));
        }
    }
}

fn original<'a>(context: Context<'a>, resource: Resource, key: &Key) -> Option<(&'a Meta, Value)> {
    match resource {
        Resource::POD_GROUP => {
            context.store.get::<PodGroup>(key).map(|group| (&group.metadata, to_json(&group.spec)))
        }
        Resource::CLAIM_TEMPLATE => context
            .store
            .get::<ResourceClaimTemplate>(key)
            .map(|template| (&template.metadata, template.whole_spec.to_value())),
        _ => context
            .store
            .document(resource, key)
            .map(|document| (&document.metadata, document.spec.to_value())),
    }
}

fn is_copy_of(copy: &Meta, original: &Meta) -> bool {
    copy.annotation(keys::STAMP_UID) == Some(&original.uid)
}

fn is_bound_for(workload: &Workload, worker: &str) -> bool {
    let status = &workload.status;
    let is_placed = Placement::of(status)
        .is_some_and(|placement| placement.cluster == worker && placement.state != PlacementState::Stopped);
    !status.is_finished() && (is_placed || status.nominated_cluster_names.iter().any(|name| name == worker))
}
