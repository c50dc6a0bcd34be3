//! The kinds of object that mkhub reads or writes.

use std::fmt;
use std::hash::{Hash, Hasher};

/// Enough about a kind to address it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub kind: &'static str,
    pub api_version: &'static str,
    pub plural: &'static str,
}

impl Resource {
    pub const WORKLOAD: Self = Self::kueue("Workload", "workloads");
    pub const CLUSTER_QUEUE: Self = Self::kueue("ClusterQueue", "clusterqueues");
    pub const LOCAL_QUEUE: Self = Self::kueue("LocalQueue", "localqueues");
    pub const COHORT: Self = Self::kueue("Cohort", "cohorts");
    pub const FLAVOR: Self = Self::kueue("ResourceFlavor", "resourceflavors");
    pub const TOPOLOGY: Self = Self::kueue("Topology", "topologies");
    pub const CHECK: Self = Self::kueue("AdmissionCheck", "admissionchecks");
    pub const WORKER: Self = Self::kueue("MultiKueueCluster", "multikueueclusters");
    pub const WORKER_LIST: Self = Self::kueue("MultiKueueConfig", "multikueueconfigs");
    pub const PROVISIONING_CONFIG: Self =
        Self::kueue("ProvisioningRequestConfig", "provisioningrequestconfigs");
    pub const WORKLOAD_PRIORITY: Self = Self::kueue("WorkloadPriorityClass", "workloadpriorityclasses");

    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces");
    pub const NODE: Self = Self::new("v1", "Node", "nodes");
    pub const POD: Self = Self::new("v1", "Pod", "pods");
    /// Every pod that has not ended, for the room that it takes or is to be given on a node.
    pub const NODE_POD: Self = Self::new("v1", "node's Pod", "pods");
    /// The pods of elastic jobs, which have a watch and a table of their own.
    pub const ELASTIC_POD: Self = Self::new("v1", "elastic Pod", "pods");
    /// Not served by any API: the Pods that share a group name, taken as one job.
    pub const GROUPED_PODS: Self = Self::new("v1", "pod group", "pods");
    /// The pods of jobs that have stopped, which are only ever counted.
    pub const LISTED_PODS: Self = Self::new("v1", "listed Pod", "pods");
    /// The pods of jobs that were sent to a worker, of which only a [`super::PodState`] is kept.
    pub const REMOTE_POD: Self = Self::new("v1", "remote Pod", "pods");
    /// The Events of one namespace that are [`super::PodWarning`]s.
    pub const POD_WARNINGS: Self = Self::new("v1", "warning Event", "events");
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    pub const EVENT: Self = Self::new("v1", "Event", "events");
    pub const LIMIT_RANGE: Self = Self::new("v1", "LimitRange", "limitranges");
    pub const POD_TEMPLATE: Self = Self::new("v1", "PodTemplate", "podtemplates");
    pub const PROVISIONING_REQUEST: Self =
        Self::new("autoscaling.x-k8s.io/v1", "ProvisioningRequest", "provisioningrequests");
    pub const LEASE: Self = Self::new("coordination.k8s.io/v1", "Lease", "leases");
    pub const POD_PRIORITY: Self = Self::new("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses");
    pub const POD_GROUP: Self = Self::new("scheduling.k8s.io/v1alpha2", "PodGroup", "podgroups");
    pub const SCHEDULING_WORKLOAD: Self = Self::new("scheduling.k8s.io/v1alpha2", "Workload", "workloads");
    pub const RUNTIME_CLASS: Self = Self::new("node.k8s.io/v1", "RuntimeClass", "runtimeclasses");
    pub const DEVICE_CLASS: Self = Self::new("resource.k8s.io/v1", "DeviceClass", "deviceclasses");
    pub const CLAIM_TEMPLATE: Self =
        Self::new("resource.k8s.io/v1", "ResourceClaimTemplate", "resourceclaimtemplates");
    pub const CLUSTER_PROFILE: Self =
        Self::new("multicluster.x-k8s.io/v1alpha1", "ClusterProfile", "clusterprofiles");
    pub const API_SERVICE: Self = Self::new("apiregistration.k8s.io/v1", "APIService", "apiservices");
    pub const SERVICE: Self = Self::new("v1", "Service", "services");

    // The aggregated API serves only subresources of these.
    pub const VISIBLE_CLUSTER_QUEUE: Self = Self::visibility("clusterqueues");
    pub const VISIBLE_LOCAL_QUEUE: Self = Self::visibility("localqueues");
    pub const FLEET_WORKLOAD: Self = Self::new("fleet.mkhub.dev/v1alpha1", "RemoteObjects", "workloads");

    pub const fn new(api_version: &'static str, kind: &'static str, plural: &'static str) -> Self {
        Self { kind, api_version, plural }
    }

    const fn kueue(kind: &'static str, plural: &'static str) -> Self {
        Self::new("kueue.x-k8s.io/v1beta2", kind, plural)
    }

    const fn visibility(plural: &'static str) -> Self {
        Self::new("visibility.kueue.x-k8s.io/v1beta2", "PendingWorkloadsSummary", plural)
    }

    /// The name of the APIService for its group and version.
    pub fn api_service(&self) -> String {
        format!("{}.{}", self.version(), self.group())
    }

    pub fn group(&self) -> &'static str {
        group_of(self.api_version)
    }

    pub fn is_named_by(&self, api_version: &str, kind: &str) -> bool {
        self.kind == kind && self.group() == group_of(api_version)
    }

    pub fn version(&self) -> &'static str {
        self.api_version.split_once('/').map_or(self.api_version, |(_, version)| version)
    }
}

/// The group of an `apiVersion`; empty for the core group.
pub fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Nearly every lookup hashes one, and the kind alone tells almost all of them apart.
impl Hash for Resource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.kind.as_bytes());
    }
}

impl fmt::Debug for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind)
    }
}
