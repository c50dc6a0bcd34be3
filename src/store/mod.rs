//! What is known of one cluster, from its watches and from the replies to mkhub's own requests.

mod context;
mod object;
mod objects;
mod pod_search;
mod table;
mod watch;

use std::any::Any;
use std::sync::Arc;

use foldhash::HashMap;

pub use context::{Context, Owner};
#[cfg(test)]
pub use object::decode;
pub use object::{Kind, Object, decode_as, decode_text, owner_kinds};
pub use pod_search::{OVERDUE, PodList, PodSearch, Pods, UNENDED};
pub use table::{Change, Delta, Table, version_number};
pub use watch::{Link, Watch};

use crate::api::{Document, Key, LocalQueue, Meta, Resource, Workload};
use crate::jobs::Job;

/// A clone shares the objects.
#[derive(Clone, Default)]
pub struct Store {
    tables: HashMap<Resource, Table>,
}

impl Store {
    pub fn table(&mut self, resource: Resource) -> &mut Table {
        self.tables.entry(resource).or_default()
    }

    /// For new credentials. What is held stays until each kind has been listed again.
    pub fn expect_another_cluster(&mut self) {
        self.tables.values_mut().for_each(Table::expect_another_cluster);
    }

    /// Finds objects that could not be decoded too, which must never be taken for absent.
    pub fn find(&self, resource: Resource, key: &Key) -> Option<&Arc<dyn Object>> {
        self.find_in(resource, &key.namespace, &key.name)
    }

    pub fn get<T: Kind>(&self, key: &Key) -> Option<&T> {
        typed(self.find(T::RESOURCE, key)?)
    }

    pub fn named<T: Kind>(&self, name: &str) -> Option<&T> {
        typed(self.find_in(T::RESOURCE, "", name)?)
    }

    /// Whether it is there, and only its metadata could be decoded.
    pub fn is_unreadable(&self, resource: Resource, key: &Key) -> bool {
        self.find(resource, key).is_some_and(|object| typed::<Meta>(object).is_some())
    }

    /// What tells this cluster from all others, and survives a restore of its etcd.
    pub fn identity(&self) -> Option<&str> {
        self.find_in(Resource::NAMESPACE, "", "kube-system").map(|namespace| namespace.meta().uid.as_str())
    }

    pub fn local_queue_of(&self, workload: &Workload) -> Option<&LocalQueue> {
        let name = workload.spec.queue_name.as_deref()?;
        typed(self.find_in(Resource::LOCAL_QUEUE, &workload.metadata.namespace, name)?)
    }

    /// The name of the ClusterQueue in which the Workload holds quota, or else for which it waits.
    pub fn cluster_queue_of<'a>(&'a self, workload: &'a Workload) -> Option<&'a str> {
        let by_local_queue = || self.local_queue_of(workload)?.spec.cluster_queue.as_deref();
        workload.status.cluster_queue().or_else(by_local_queue)
    }

    /// Whether anything of the job's kind has its name, readable or not.
    pub fn has_namesake(&self, job: &Job) -> bool {
        self.find_in(job.resource(), &job.metadata.namespace, &job.metadata.name).is_some()
    }

    pub fn job(&self, resource: Resource, key: &Key) -> Option<&Job> {
        typed(self.find(resource, key)?)
    }

    /// Like [`Self::job`], but shared, so that a Pod group can hold on to its members.
    pub fn shared_job(&self, resource: Resource, key: &Key) -> Option<Arc<Job>> {
        shared(self.find(resource, key)?)
    }

    pub fn document(&self, resource: Resource, key: &Key) -> Option<&Document> {
        typed(self.find(resource, key)?)
    }

    pub fn all<T: Kind>(&self) -> impl Iterator<Item = &T> {
        self.entries(T::RESOURCE, None).filter_map(|(_, object)| typed(object))
    }

    /// Of every kind, in no order.
    pub fn jobs(&self) -> impl Iterator<Item = &Job> {
        self.tables.values().flat_map(|table| table.objects.values()).filter_map(typed)
    }

    /// Those of [`Self::all`] that pass `test`. Only they are sorted.
    pub fn matching<T: Kind>(&self, test: impl Fn(&T) -> bool) -> Vec<&T> {
        let all = self.tables.get(&T::RESOURCE).into_iter().flat_map(|table| table.objects.values());
        let mut found = Vec::from_iter(all.filter_map(typed).filter(|object| test(object)));
        found.sort_by_key(|object| (&object.meta().namespace, &object.meta().name));
        found
    }

    pub fn within<'a, T: Kind>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a T> {
        self.entries(T::RESOURCE, Some(namespace)).filter_map(|(_, object)| typed(object))
    }

    /// The keys in one namespace, or in all.
    pub fn keys(&self, resource: Resource, namespace: Option<&str>) -> Vec<Key> {
        self.entries(resource, namespace).map(|(key, _)| key).collect()
    }

    pub fn is_listed(&self, resource: Resource) -> bool {
        self.tables.get(&resource).is_some_and(Table::is_listed)
    }

    /// Why the cluster does not let mkhub watch this kind, if it does not.
    pub fn why_unserved(&self, resource: Resource) -> Option<&str> {
        self.tables.get(&resource)?.why_unserved()
    }

    pub fn unserved(&self) -> impl Iterator<Item = Resource> {
        self.tables.iter().filter(|(_, table)| table.why_unserved().is_some()).map(|(resource, _)| *resource)
    }

    fn find_in(&self, resource: Resource, namespace: &str, name: &str) -> Option<&Arc<dyn Object>> {
        self.tables.get(&resource)?.objects.get(namespace, name)
    }

    fn entries<'a>(
        &'a self,
        resource: Resource,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (Key, &'a Arc<dyn Object>)> {
        self.tables.get(&resource).into_iter().flat_map(move |table| table.objects.entries(namespace))
    }
}

pub fn shared<T: Any + Send + Sync>(object: &Arc<dyn Object>) -> Option<Arc<T>> {
    (object.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
}

pub fn typed<T: Any>(object: &Arc<dyn Object>) -> Option<&T> {
    (object.as_ref() as &dyn Any).downcast_ref()
}
