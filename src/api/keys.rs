//! Names of labels, annotations, controllers and conditions that other programs rely on.

pub const QUEUE_NAME: &str = "kueue.x-k8s.io/queue-name";
pub const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
pub const MAX_EXEC_TIME: &str = "kueue.x-k8s.io/max-exec-time-seconds";
pub const PREBUILT_WORKLOAD: &str = "kueue.x-k8s.io/prebuilt-workload-name";
pub const JOB_UID: &str = "kueue.x-k8s.io/job-uid";
pub const STOPPING: &str = "kueue.x-k8s.io/stopping";
pub const GATED_BY: &str = "kueue.x-k8s.io/admission-gated-by";
pub const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";
pub const COMPLETIONS_EQUAL_PARALLELISM: &str = "kueue.x-k8s.io/job-completions-equal-parallelism";
pub const ELASTIC_JOB: &str = "kueue.x-k8s.io/elastic-job";
pub const IN_USE: &str = "kueue.x-k8s.io/resource-in-use";
pub const ORIGIN: &str = "kueue.x-k8s.io/multikueue-origin";
pub const MANAGED: &str = "kueue.x-k8s.io/managed";
pub const PROVISIONING_PREFIX: &str = "provreq.kueue.x-k8s.io/";

pub const ORIGIN_UID: &str = "kueue.x-k8s.io/multikueue-origin-uid";
pub const OWNER_KIND: &str = "kueue.x-k8s.io/job-owner-gvk";
pub const OWNER_NAME: &str = "kueue.x-k8s.io/job-owner-name";
pub const COMPONENT_INDEX: &str = "kueue.x-k8s.io/component-workload-index";

pub const SLICE_NAME: &str = "kueue.x-k8s.io/workload-slice-name";
pub const REPLACEMENT_FOR: &str = "kueue.x-k8s.io/workload-slice-replacement-for";

pub const GROUP_NAME: &str = "kueue.x-k8s.io/pod-group-name";
pub const GROUP_SIZE: &str = "kueue.x-k8s.io/pod-group-total-count";
pub const GROUP_FAST_ADMISSION: &str = "kueue.x-k8s.io/pod-group-fast-admission";
pub const GROUP_SERVING: &str = "kueue.x-k8s.io/pod-group-serving";
pub const GROUP_RETRIABLE: &str = "kueue.x-k8s.io/retriable-in-group";
pub const GROUP_WORKLOAD: &str = "kueue.x-k8s.io/is-group-workload";
pub const ROLE: &str = "kueue.x-k8s.io/role-hash";
pub const SUSPENDING_PARENT: &str = "kueue.x-k8s.io/pod-suspending-parent";

pub const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";
pub const TOPOLOGY_GATE: &str = "kueue.x-k8s.io/topology";
pub const REQUIRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-required-topology";
pub const PREFERRED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-preferred-topology";
pub const UNCONSTRAINED_TOPOLOGY: &str = "kueue.x-k8s.io/podset-unconstrained-topology";
pub const SLICE_TOPOLOGY: &str = "kueue.x-k8s.io/podset-slice-required-topology";
pub const SLICE_SIZE: &str = "kueue.x-k8s.io/podset-slice-size";
pub const SLICE_LAYERS: &str = "kueue.x-k8s.io/podset-slice-required-topology-constraints";
pub const POD_SET_GROUP: &str = "kueue.x-k8s.io/podset-group-name";
pub const INDEX_OFFSET: &str = "kueue.x-k8s.io/pod-index-offset";
pub const GROUP_POD_INDEX: &str = "kueue.x-k8s.io/pod-group-pod-index";
pub const GROUP_POD_INDEX_LABEL: &str = "kueue.x-k8s.io/pod-group-pod-index-label";
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// Holds pods on a manager where something else would start them.
pub const FEDERATED_GATE: &str = "mkhub.dev/federated";
/// On a pod of an elastic job, so that only these are watched.
pub const ELASTIC_POD: &str = "mkhub.dev/elastic";

pub const POD_SET: &str = "kueue.x-k8s.io/podset";
pub const POD_LOCAL_QUEUE: &str = "kueue.x-k8s.io/local-queue-name";
pub const POD_CLUSTER_QUEUE: &str = "kueue.x-k8s.io/cluster-queue-name";
pub const POD_WORKLOAD: &str = "kueue.x-k8s.io/workload";
pub const CONSUMED_REQUEST: &str = "autoscaling.x-k8s.io/consume-provisioning-request";
pub const CONSUMED_CLASS: &str = "autoscaling.x-k8s.io/provisioning-class-name";
pub const POD_ON_WORKER: &str = "kueue.x-k8s.io/multikueue-worker-workload-pod";

/// Both the AdmissionCheck controller name and the jobs' `managedBy` value.
pub const MULTIKUEUE: &str = "kueue.x-k8s.io/multikueue";
pub const PROVISIONING: &str = "kueue.x-k8s.io/provisioning-request";
pub const DEFAULT_QUEUE: &str = "default";

/// On a job, ClusterQueue or ResourceFlavor: a label selector over MultiKueueClusters.
pub const CLUSTER_SELECTOR: &str = "mkhub.dev/cluster-selector";
/// On a job or ClusterQueue: such selectors with `;` between them, the best first.
pub const CLUSTER_PREFERENCE: &str = "mkhub.dev/cluster-preference";
/// For those selectors every MultiKueueCluster has this label, with its name, as every Namespace does.
pub const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// On a MultiKueueCluster: the worker's ClusterQueue, to which the hub may add namespaces and LocalQueues.
pub const CLUSTER_QUEUE: &str = "mkhub.dev/cluster-queue";
/// On a job or ClusterQueue: `always` or `never`.
pub const FAILOVER: &str = "mkhub.dev/failover";
/// On a job: `true` stops it and keeps it out of line. On its Workload: that is why it is inactive.
pub const PAUSED: &str = "mkhub.dev/paused";
/// On a manager's job: the stamps of its runs that were given up.
pub const LOST_RUNS: &str = "mkhub.dev/lost-runs";
/// On a job whose templates were edited after its admission: what a stop restores them to.
pub const EDITED_TEMPLATES: &str = "mkhub.dev/edited-templates";
/// On a running Job whose `podReplacementPolicy` mkhub has set, so that it may set it back.
pub const REPLACEMENT_DELAYED: &str = "mkhub.dev/replacement-delayed";
/// On a started job's templates: the requests up to which a pod is known to be charged.
pub const CHARGED_REQUESTS: &str = "mkhub.dev/charged-requests";
/// On a Workload: what its pods were found to request beyond their templates.
pub const ADDED_REQUESTS: &str = "mkhub.dev/added-requests";
/// On a Workload: the pods that were just allowed, and that a list may not show yet.
pub const NEW_PODS: &str = "mkhub.dev/new-pods";
/// On a manager's set: how many groups a rollout of its copy runs beyond the replicas.
pub const SURGE: &str = "mkhub.dev/surge";
/// On a MultiKueueCluster, with the reason as their value.
pub const CORDON: &str = "mkhub.dev/cordon";
pub const DRAIN: &str = "mkhub.dev/drain";
pub const OUT_OF_SERVICE: &str = "mkhub.dev/out-of-service";
/// On the Lease: the time up to which a scrape has shown the usage counters.
pub const USAGE_SCRAPED_AT: &str = "mkhub.dev/usage-scraped-at";
/// On a MultiKueueCluster that is marked for draining: the time until which its running jobs may stay.
pub const DRAIN_AFTER: &str = "mkhub.dev/drain-after";
/// On a MultiKueueCluster: the UIDs of unaccounted copies that are to be removed, with commas between.
pub const DISCARD: &str = "mkhub.dev/discard";

/// On a Workload: its WorkloadPriorityClass's value when last applied.
pub const CLASS_VALUE: &str = "mkhub.dev/priority-class-value";
/// On a copy: the UID of the manager's namespace `kube-system`.
pub const STAMP_MANAGER: &str = "mkhub.dev/manager";
/// On a copy: the UID of the manager's Workload.
pub const STAMP_UID: &str = "mkhub.dev/origin-uid";
/// On a copy or a ProvisioningRequest: how many evictions its Workload had seen.
pub const STAMP_ATTEMPT: &str = "mkhub.dev/attempt";
/// On a copy: the MultiKueueCluster it was sent to.
pub const STAMP_CLUSTER: &str = "mkhub.dev/cluster";
/// On a Workload copy: its added requests, as far as the manager has charged them too.
pub const STAMP_ADDED: &str = "mkhub.dev/accepted-requests";
/// On a Workload copy: the flavors that it is to be given.
pub const FLAVORS: &str = "mkhub.dev/flavors";
/// On a Workload copy that only asks whether the worker's queue would admit it.
pub const PROBE: &str = "mkhub.dev/probe";
/// On a Workload copy: the generation of the Workload that it was made from.
pub const STAMP_GENERATION: &str = "mkhub.dev/generation";
/// On a Workload copy: the priority last forwarded.
pub const STAMP_PRIORITY: &str = "mkhub.dev/priority";
/// On a job copy: the UID of the only Workload copy that it may adopt.
pub const STAMP_WORKLOAD_COPY: &str = "mkhub.dev/workload-copy-uid";
/// On a job copy: fingerprints of what was last sent, by which later edits are found.
pub const STAMP_SENT: &str = "mkhub.dev/sent";

/// A finalizer of a Workload copy, which must outlive its job until the manager has the result.
pub const KEEP_RESULT: &str = "mkhub.dev/keep-result";
/// A finalizer of a manager's Workload, where mkhub does not decide when Kueue's own goes.
pub const STOP_COPIES: &str = "mkhub.dev/stop-copies";

/// On a namespace, and on each object in it that may follow the jobs which use it.
pub const PROPAGATE: &str = "mkhub.dev/propagate";

pub const DEFAULT_CONTAINER: &str = "kubectl.kubernetes.io/default-container";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// Its value on the namespaces and LocalQueues that the hub makes on a worker.
pub const MADE_BY_HUB: &str = "mkhub-hub";
/// Its value on the APIServices that mkhub registers.
pub const MADE_BY_MKHUB: &str = "mkhub";
/// On a list of pending Workloads: how many wait in the whole ClusterQueue.
pub const QUEUE_LENGTH: &str = "mkhub.dev/cluster-queue-length";
/// On what `mkhub join` makes for a worker: the worker's name.
pub const JOIN_WORKER: &str = "mkhub.dev/worker";
/// On a MultiKueueCluster that `mkhub join` has made: the address of the worker's API server.
pub const JOIN_SERVER: &str = "mkhub.dev/server";

/// False on a MultiKueue AdmissionCheck while stock Kueue's own hub runs beside mkhub.
pub const DISPATCHING: &str = "mkhub.dev/Dispatching";
pub const PLACED: &str = "mkhub.dev/Placed";
pub const CHOSEN: &str = "mkhub.dev/Chosen";
pub const WORKER_IDENTITY: &str = "mkhub.dev/WorkerIdentity";
pub const GIVEN_UP: &str = "mkhub.dev/GivenUp";
pub const EARLIER_RUN: &str = "mkhub.dev/EarlierRun";
/// On a Workload whose job has stopped or ended, for as long as pods of it keep it charged.
pub const PODS_LEFT: &str = "mkhub.dev/PodsLeft";
/// On a manager's Workload: what ails its pods on the worker, or has made them fail.
pub const POD_TROUBLE: &str = "mkhub.dev/PodTrouble";
pub const UNACCOUNTED: &str = "mkhub.dev/Unaccounted";
pub const ACTIVE: &str = "Active";
pub const QUOTA_RESERVED: &str = "QuotaReserved";
pub const ADMITTED: &str = "Admitted";
pub const EVICTED: &str = "Evicted";
pub const PREEMPTED: &str = "Preempted";
pub const REQUEUED: &str = "Requeued";
pub const PODS_READY: &str = "PodsReady";
pub const DEACTIVATION_TARGET: &str = "DeactivationTarget";
pub const FINISHED: &str = "Finished";
pub const BLOCKED_ON_GATES: &str = "BlockedOnPreemptionGates";
pub const QUOTA_AUTOMATION: &str = "MultiKueueManagerQuotaAutomation";
pub const WORKER_QUOTA: &str = "mkhub.dev/Quota";
pub const WORKER_CAPACITY: &str = "mkhub.dev/Capacity";
pub const FREE_DOMAINS: &str = "mkhub.dev/FreeDomains";
pub const HELD_DOMAINS: &str = "mkhub.dev/HeldDomains";

// Reasons of a Workload's conditions.
pub const PENDING: &str = "Pending";
/// The reason of an Event.
pub const UPDATED_CHECK: &str = "UpdatedAdmissionCheck";
/// The reason of the Events that go with [`POD_TROUBLE`].
pub const TROUBLE_EVENT: &str = "PodTrouble";
/// The reason of the Events that tell of an admission on a worker, and of its loss.
pub const DISPATCH_EVENT: &str = "MultiKueue";
/// Goes before an eviction's reason, in that of its Event.
pub const EVICTION_EVENT: &str = "EvictedDueTo";
/// Of a false `Admitted`, while the pods of a Workload with quota find no place.
pub const AWAITS_PLACEMENT: &str = "PendingDelayedTopologyRequests";
pub const ADMISSION_GATED: &str = "AdmissionGated";
pub const INADMISSIBLE: &str = "Inadmissible";
pub const STARTING: &str = "WaitForStart";
pub const RECOVERED: &str = "Recovered";
pub const RECOVERING: &str = "WaitForRecovery";
pub const TERMINATING: &str = "Terminating";
pub const RUNNING: &str = "Running";
