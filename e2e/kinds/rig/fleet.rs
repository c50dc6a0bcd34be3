//! Starts a manager and two workers that serve the job kinds.

use std::path::Path;

use multikueue_hub::sandbox::{Extras, Programs, Sandbox};

use super::crds;
use super::prelude::*;
use crate::harness::{MKHUB, shared_by_queues};
use crate::kinds::{external, samples};

pub const POD_GROUP: Resource = Resource::new("scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups");
pub const SCHEDULING_WORKLOAD: Resource =
    Resource::new("scheduling.k8s.io/v1alpha2", "Workload", "workloads");
const PRIORITY_CLASS: Resource =
    Resource::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses").cluster_scoped();

/// An API server serves CRDs in `scheduling.k8s.io` only without its own kind in that group, PriorityClass.
const WITHOUT_PRIORITY_CLASSES: &[&str] =
    &["--runtime-config=scheduling.k8s.io/v1=false", "--disable-admission-plugins=Priority"];
/// What Kueue's examples of device claims ask for.
const DEVICE_CLASS: &str = "gpu.example.com";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fleet {
    /// Every cluster serves every kind that has a sample, and the external kind Widget.
    AllKinds,
    /// Every cluster serves JobSets, and at first only the manager serves PodGroups.
    Mixed,
}

impl Fleet {
    pub(super) const ALL: [Self; 2] = [Self::AllKinds, Self::Mixed];

    /// Starts the control planes, with their CRDs.
    pub(super) async fn start_clusters(self) -> Result<Sandbox> {
        let (mut crds, mut api_server_flags) = (Vec::new(), &[][..]);
        match self {
            Self::AllKinds => {
                for kind in samples::all().into_iter().chain([external::widget()]) {
                    crds.extend(crds::of(&kind)?);
                }
            }
            Self::Mixed => {
                crds.extend(crds::of(&samples::of("JobSet"))?);
                crds.push(crds::minimal(PRIORITY_CLASS));
                api_server_flags = WITHOUT_PRIORITY_CLASSES;
            }
        }
        let extras = Extras { crds: &crds, api_server_flags };
        Sandbox::start_with(&Programs::locate().await?, Path::new(MKHUB), 2, extras).await
    }

    /// Starts a hub on each cluster, and registers the workers.
    pub(super) async fn start_hubs(self, sandbox: &Sandbox) -> Result<()> {
        match self {
            Self::AllKinds => {
                for cluster in sandbox.clusters() {
                    allow_widgets(cluster).await?;
                }
                for worker in &sandbox.workers {
                    worker
                        .api
                        .create(&objects::object("DeviceClass", "", DEVICE_CLASS, json!({"spec": {}})))
                        .await?;
                }
            }
            Self::Mixed => install_pod_group_api(&sandbox.manager).await?,
        }
        sandbox.start_hubs(&self.config()).await?;
        // Or tests that run side by side would race to create them.
        for cluster in sandbox.clusters() {
            for object in shared_by_queues() {
                cluster.api.apply(&object).await?;
            }
        }
        sandbox.connect().await
    }

    /// What is merged into each hub's configuration.
    pub(super) fn config(self) -> Value {
        match self {
            Self::AllKinds => json!({
                "integrations": {"frameworks": samples::frameworks()},
                // Setting the timeout turns failover on.
                "multiKueue": {"workerLostTimeout": "10s", "externalFrameworks": [{"name": external::FRAMEWORK}]},
                // The queues have only CPUs, and Kueue's examples request memory and devices too.
                "resources": {
                    "quotaCheckStrategy": "IgnoreUndeclared",
                    "deviceClassMappings": [{"name": "example.com/gpu", "deviceClassNames": [DEVICE_CLASS]}],
                },
            }),
            Self::Mixed => json!({"integrations": {"frameworks": ["jobset.x-k8s.io/jobset"]}}),
        }
    }
}

/// Installs CRDs that stand in for Kubernetes' alpha API for gang scheduling.
pub async fn install_pod_group_api(cluster: &Cluster) -> Result<()> {
    for resource in [POD_GROUP, SCHEDULING_WORKLOAD] {
        cluster.api.create(&crds::minimal(resource)).await?;
        cluster.api.await_true(Resource::CRD.kind, "", &resource.crd_name(), "Established").await?;
    }
    Ok(())
}

/// Grants what the manual asks for an external kind. For all other kinds, the hubs have only the manifests' roles.
async fn allow_widgets(cluster: &Cluster) -> Result<()> {
    let on_its_own_cluster =
        json!({"resources": ["widgets", "widgets/status"], "verbs": ["get", "list", "watch", "patch"]});
    let on_a_worker =
        json!({"resources": ["widgets"], "verbs": ["get", "list", "watch", "patch", "create", "delete"]});
    for (account, rule) in [("mkhub", on_its_own_cluster), ("mkhub-hub", on_a_worker)] {
        let role = format!("{account}-widgets");
        let rules = json!({"rules": [merged(rule, &json!({"apiGroups": ["example.com"]}))]});
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": objects::SYSTEM_NAMESPACE, "name": account}]});
        cluster.api.create(&objects::object("ClusterRole", "", &role, rules)).await?;
        cluster.api.create(&objects::object("ClusterRoleBinding", "", &role, binding)).await?;
    }
    Ok(())
}
