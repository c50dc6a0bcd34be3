//! Making queues.

use super::prelude::*;

/// The LocalQueue that jobs go to unless a test says otherwise.
pub const QUEUE: &str = "queue";

/// A LocalQueue with a ClusterQueue of its own.
pub struct Queue {
    name: String,
    cpus: u32,
    flavor: String,
    checks: Vec<String>,
    spec: Value,
}

impl Queue {
    pub fn of(cpus: u32) -> Self {
        let (name, flavor) = (QUEUE.to_owned(), objects::FLAVOR.to_owned());
        Self { name, cpus, flavor, checks: Vec::new(), spec: json!({}) }
    }

    /// A manager's queue, whose jobs go to the workers.
    pub fn federated(cpus: u32) -> Self {
        Self::of(cpus).check(objects::FEDERATION)
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.to_owned(), ..self }
    }

    pub fn check(mut self, name: &str) -> Self {
        self.checks.push(name.to_owned());
        self
    }

    /// Puts its CPUs into another flavor than the shared one.
    pub fn flavor(self, name: &str) -> Self {
        Self { flavor: name.to_owned(), ..self }
    }

    /// Fields to merge into the ClusterQueue's spec.
    pub fn spec(self, spec: Value) -> Self {
        Self { spec, ..self }
    }
}

/// The cluster-wide objects that come with every queue.
pub fn shared_by_queues() -> [Value; 3] {
    [
        objects::flavor(),
        objects::object("WorkloadPriorityClass", "", "low", json!({"value": 1})),
        objects::object("WorkloadPriorityClass", "", "high", json!({"value": 100})),
    ]
}

impl Case<'_> {
    /// The usual set-up: `manager` as given, and plain queues with so many CPUs on the workers.
    pub async fn queues(&self, manager: Queue, a: u32, b: u32) -> Result<()> {
        let (a, b) = (Queue::of(a).named(&manager.name), Queue::of(b).named(&manager.name));
        tokio::try_join!(self.queue(self.manager, manager), self.queue(self.a, a), self.queue(self.b, b))
            .map(drop)
    }

    /// Creates or changes a queue, and waits until it is active.
    pub async fn queue(&self, cluster: &Cluster, queue: Queue) -> Result<()> {
        let name = queue.name.clone();
        self.apply_queue(cluster, queue).await?;
        cluster.api.await_true("LocalQueue", &self.namespace, &name, "Active").await.map(drop)
    }

    pub async fn apply_queue(&self, cluster: &Cluster, queue: Queue) -> Result<()> {
        let (name, checks) = (self.own(&queue.name), Vec::from_iter(queue.checks.iter().map(String::as_str)));
        let mut cluster_queue = objects::cluster_queue(&name, &[("cpu", queue.cpus.to_string())], &checks);
        cluster_queue["spec"]["resourceGroups"][0]["flavors"][0]["name"] = json!(queue.flavor);
        cluster.open_namespace(&self.namespace).await?;
        let own = [
            merged(cluster_queue, &json!({"spec": queue.spec})),
            objects::local_queue(&self.namespace, &queue.name, &name),
        ];
        for object in shared_by_queues().into_iter().chain(own) {
            cluster.api.apply(&object).await?;
        }
        Ok(())
    }

    /// Sets the `stopPolicy` of the manager's `ClusterQueue` or `LocalQueue`, and waits until it shows.
    pub async fn set_stop_policy(&self, kind: &str, policy: &str) -> Result<()> {
        let (namespace, name) =
            if kind == "LocalQueue" { (&*self.namespace, QUEUE) } else { ("", &*self.own(QUEUE)) };
        let queue = self.manager.api.get(kind, namespace, name).await?;
        self.manager.api.patch(kind, &queue, &json!({"spec": {"stopPolicy": policy}})).await?;
        let (active, reason) = if policy == "None" { (true, "Ready") } else { (false, "Stopped") };
        self.await_active(kind, name, active, reason).await.map(drop)
    }
}
