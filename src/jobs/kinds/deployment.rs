//! Deployments, which only pass their queue on to their Pods.

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation_path, label_path};
use crate::api::{Resource, keys};
use crate::jobs::shapes::PodOwner;
use crate::jobs::{Job, JobKind, PodSetSource, Progress, Shape, set};

const REPLICA_SET: Resource = Resource::new("apps/v1", "ReplicaSet", "replicasets");
const TEMPLATE: &str = "/spec/template";

pub struct Deployment;

impl Job {
    pub fn is_of_deployment(&self) -> bool {
        self.metadata.annotation(keys::SUSPENDING_PARENT) == Some(Deployment.framework())
    }
}

impl JobKind for Deployment {
    fn framework(&self) -> &'static str {
        "deployment"
    }

    fn resource(&self) -> Resource {
        Resource::new("apps/v1", "Deployment", "deployments")
    }

    fn shape(&self) -> &'static dyn Shape {
        &PodOwner
    }

    fn intermediate_owners(&self) -> &'static [Resource] {
        &[REPLICA_SET]
    }

    fn is_suspended(&self, job: &Value) -> bool {
        set::has_no_ready_pod(job)
    }

    fn hold(&self, job: &mut Value) {
        set::mark_template(job, TEMPLATE, self.framework());
        set::pass_on_queue(job, TEMPLATE);
        job.put(&format!("{TEMPLATE}{}", label_path(keys::MANAGED)), "true");
        for path in [keys::FAILOVER, keys::CLUSTER_SELECTOR, keys::CLUSTER_PREFERENCE].map(annotation_path) {
            if let Some(choice) = job.pointer(&path).cloned() {
                job.put(&format!("{TEMPLATE}{path}"), choice);
            }
        }
    }

    /// The webhook decides this for each Pod when it is created.
    fn set_federated(&self, _job: &mut Value, _is_federated: bool) {}

    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        vec![PodSetSource::at(job, "main", TEMPLATE.into(), set::replicas(job))]
    }

    fn progress(&self, _job: &Value) -> Progress {
        Progress::default()
    }
}
