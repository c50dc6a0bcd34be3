//! Leads from PodGroups and claim templates to the Workloads that name them, and to their copies.

use crate::api::{Key, Plan, PodGroup, Resource, Site, Target, Workload};
use crate::federation::{Fleet, scheduling_objects};
use crate::hub::index::Index;
use crate::hub::work_queue::{Task, WorkQueue};
use crate::store::{Context, Delta, Store, typed};

#[derive(Default)]
pub struct SchedulingObjectIndex {
    /// From an object, here or on a worker, to the Workloads there that name it. Of the manager's,
    /// only those that may be dispatched.
    users: Index<Target, Key>,
    /// From an object to the workers that hold a copy.
    copies: Index<Task, Site>,
}

impl SchedulingObjectIndex {
    pub fn users(&self, object: &Target) -> impl Iterator<Item = &Key> + use<'_> {
        self.users.get(object)
    }

    pub fn with_copies(&self) -> impl Iterator<Item = &Task> {
        self.copies.keys()
    }

    /// For a Workload here or on a worker.
    pub fn absorb_workload(&mut self, site: &Site, delta: &Delta, work: &mut WorkQueue) {
        let is_user =
            |workload: &&Workload| *site != Site::Local || scheduling_objects::may_be_dispatched(workload);
        let [were, are] = delta
            .both()
            .map(|workload| workload.filter(is_user).map(Workload::scheduling_objects).unwrap_or_default());
        for named @ (resource, key) in were.union(&are) {
            let object = Target { site: site.clone(), resource: *resource, key: key.clone() };
            self.users.relink(&delta.key, Some(object.clone()), are.contains(named).then_some(object));
            work.now(Task::new(*resource, key));
        }
    }

    /// For an object here or on a worker. Returns the manager's Workloads that use it.
    pub fn absorb(
        &mut self,
        manager: &Store,
        target: &Target,
        delta: &Delta,
        work: &mut WorkQueue,
    ) -> Vec<Key> {
        let task = Task::new(target.resource, &target.key);
        if target.site != Site::Local {
            self.copies.relink(&target.site, Some(task.clone()), delta.new.as_ref().map(|_| task.clone()));
        }
        let names_it = |group: &&PodGroup| {
            group.scheduling_objects().any(|named| named == (task.resource, task.key.clone()))
        };
        let groups = manager
            .within(&task.key.namespace)
            .filter(|_| task.resource != Resource::POD_GROUP)
            .filter(names_it);
        let named = groups
            .map(|group| Target::local(Resource::POD_GROUP, group.metadata.key()))
            .chain([task.target()]);
        let users = Vec::from_iter(named.flat_map(|named| self.users.get(&named)).cloned());
        work.workloads(&users);
        queue_named_by(delta.old.as_ref().and_then(typed), work);
        work.now(task);
        users
    }

    pub fn reconcile(
        &self,
        context: Context,
        fleet: &Fleet,
        task: &Task,
        plan: &mut Plan,
        work: &mut WorkQueue,
    ) {
        scheduling_objects::collect(
            context,
            fleet,
            (task.resource, &task.key),
            |named| self.users.get(&named),
            plan,
        );
        queue_named_by(context.store.get(&task.key).filter(|_| task.resource == Resource::POD_GROUP), work);
    }
}

fn queue_named_by(group: Option<&PodGroup>, work: &mut WorkQueue) {
    group
        .into_iter()
        .flat_map(PodGroup::scheduling_objects)
        .for_each(|(resource, key)| work.now(Task { resource, key }));
}
