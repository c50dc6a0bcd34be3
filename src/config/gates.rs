//! Kueue v0.19.2's `featureGates`, and what changing each one does in mkhub.

use std::collections::HashMap;

use self::Change::{Honoured, Locked, NoEffect, Refused, Warned};
use super::field::{Field, FieldError};

/// The gates that change mkhub's behaviour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gates {
    pub multi_kueue: bool,
    pub cluster_profile: bool,
    pub elastic_jobs: bool,
    pub orchestrated_preemption: bool,
    pub partial_admission: bool,
    pub reclaimable_pods: bool,
    pub admission_gated_by: bool,
    pub short_workload_names: bool,
    pub kubeconfig_path_validation: bool,
    pub workload_identifier_annotations: bool,
    pub assign_queue_labels_for_pods: bool,
    pub local_queue_metrics: bool,
    pub cohort_metrics: bool,
    pub creation_latency_metric: bool,
    pub visibility: bool,
    pub topology: bool,
}

impl Default for Gates {
    fn default() -> Self {
        GateValues::default().honoured()
    }
}

pub(super) struct GateValues(HashMap<&'static str, bool>);

impl Default for GateValues {
    fn default() -> Self {
        Self(GATES.iter().map(|&(name, default, _)| (name, default)).collect())
    }
}

impl GateValues {
    pub(super) fn is_on(&self, name: &str) -> bool {
        self.0.get(name) == Some(&true)
    }

    pub(super) fn honoured(&self) -> Gates {
        Gates {
            multi_kueue: self.is_on("MultiKueue"),
            cluster_profile: self.is_on("MultiKueueClusterProfile"),
            elastic_jobs: self.is_on("ElasticJobsViaWorkloadSlices"),
            orchestrated_preemption: self.is_on("MultiKueueOrchestratedPreemption"),
            partial_admission: self.is_on("PartialAdmission"),
            reclaimable_pods: self.is_on("ReclaimablePods"),
            admission_gated_by: self.is_on("AdmissionGatedBy"),
            short_workload_names: self.is_on("ShortWorkloadNames"),
            kubeconfig_path_validation: self.is_on("MultiKueueKubeConfigPathValidation"),
            workload_identifier_annotations: self.is_on("WorkloadIdentifierAnnotations"),
            assign_queue_labels_for_pods: self.is_on("AssignQueueLabelsForPods"),
            local_queue_metrics: self.is_on("LocalQueueMetrics"),
            cohort_metrics: self.is_on("MetricsForCohorts"),
            topology: self.is_on("TopologyAwareScheduling"),
            visibility: self.is_on("VisibilityOnDemand"),
            creation_latency_metric: self.is_on("MetricForWorkloadCreationLatency"),
        }
    }
}

pub(super) fn read(section: &Field, warnings: &mut Vec<String>) -> Result<GateValues, FieldError> {
    let mut values = GateValues::default();
    for (key, field) in section.entries()? {
        let &(name, default, change) = GATES
            .iter()
            .find(|(name, ..)| *name == key)
            .ok_or_else(|| field.error("unknown feature gate"))?;
        let value = field.boolean()?.ok_or_else(|| field.error("must be true or false"))?;
        values.0.insert(name, value);
        match change {
            _ if value == default => {}
            Honoured | NoEffect => {}
            Warned => warnings.push(format!("{}: not implemented yet; the gate stays off", field.path())),
            Refused if value => return Err(field.error("refused, because mkhub does not have this feature")),
            Refused => return Err(field.error("refused, because mkhub cannot turn this behaviour off")),
            Locked => return Err(field.error(format!("is locked to {default}, as in Kueue"))),
        }
    }
    Ok(values)
}

/// What happens when a gate is set against its default.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Change {
    Honoured,
    /// It adjusts Kueue's internals, or a feature that mkhub does not have.
    NoEffect,
    Warned,
    /// Ignoring it would treat jobs differently from what the administrator asked for.
    Refused,
    Locked,
}

const ON: bool = true;
const OFF: bool = false;

const GATES: &[(&str, bool, Change)] = &[
    ("AdmissionFairSharing", ON, NoEffect),
    ("AdmissionGatedBy", ON, Honoured),
    ("AssignQueueLabelsForPods", ON, Honoured),
    ("CleanupProvisioningRequestsOnEviction", ON, Refused),
    ("ConcurrentAdmission", OFF, Warned),
    ("CustomMetricLabels", OFF, Warned),
    ("DeferRayServiceFinalizationForRedisCleanup", ON, NoEffect),
    ("DisableWaitForPodsReady", OFF, Honoured),
    ("ElasticJobsViaWorkloadSlices", ON, Honoured),
    ("ElasticJobsViaWorkloadSlicesWithTAS", OFF, NoEffect),
    ("FailureRecoveryPolicy", OFF, Refused),
    ("FairSharingPreemptWithinNominal", ON, Refused),
    ("FairSharingPrioritizeNonBorrowing", ON, Refused),
    ("FastQuotaReleaseInPodIntegration", OFF, NoEffect),
    ("FinishOrphanedWorkloads", ON, Refused),
    ("FlavorFungibility", ON, Refused),
    ("FlavorFungibilityPreserveScanProgress", ON, NoEffect),
    ("HierarchicalCohorts", ON, Locked),
    ("KueueDRAIntegration", ON, Refused),
    ("KueueDRAIntegrationConsumableCapacity", OFF, Refused),
    ("KueueDRAIntegrationExtendedResource", ON, Refused),
    ("KueueDRAIntegrationPartitionableDevices", ON, NoEffect),
    ("KueueDRARejectWorkloadsWhenDRADisabled", ON, NoEffect),
    ("LWSImmutableGroupSize", ON, NoEffect),
    ("LocalQueueMetrics", ON, Honoured),
    ("ManagedJobsNamespaceSelectorAlwaysRespected", ON, Locked),
    ("MetricForWorkloadCreationLatency", ON, Honoured),
    ("MetricsForCohorts", ON, Honoured),
    ("MultiKueue", ON, Honoured),
    ("MultiKueueAdaptersForCustomJobs", ON, NoEffect),
    ("MultiKueueAllowInsecureKubeconfigs", OFF, Locked),
    ("MultiKueueClusterProfile", OFF, Honoured),
    ("MultiKueueIncrementalDispatcherConfig", ON, Refused),
    ("MultiKueueIncrementalDispatcherRespectConfigOrder", ON, Refused),
    ("MultiKueueKubeConfigPathValidation", OFF, Honoured),
    ("MultiKueueManagerQuotaAutomation", OFF, NoEffect),
    ("MultiKueueOrchestratedPreemption", OFF, Honoured),
    ("MultiKueueRedoAdmissionOnEvictionInWorker", ON, Locked),
    ("MultiKueueRemoteSpecSync", ON, NoEffect),
    ("MultiKueueWaitForWorkloadAdmitted", ON, Locked),
    ("ObjectRetentionPolicies", ON, Locked),
    ("PartialAdmission", ON, Honoured),
    ("PodIntegrationValidateGroupOwner", ON, NoEffect),
    ("PrioritizePreemptorWorkloads", OFF, Refused),
    ("PriorityBoost", OFF, Refused),
    ("PrioritySortingWithinCohort", ON, Refused),
    ("PropagateBatchJobLabelsToWorkload", ON, Locked),
    ("QuotaCheckStrategy", ON, Refused),
    ("ReclaimablePods", ON, Honoured),
    ("RecomputeAssignmentUponPreemptionTargetsOverlap", OFF, Refused),
    ("RejectUpdatesToCQWithInvalidOnFlavors", OFF, Refused),
    ("RemoveFinalizersWithStrictPatch", ON, NoEffect),
    ("SchedulerLibraryIntegration", OFF, Warned),
    ("SchedulerLongRequeueInterval", OFF, NoEffect),
    ("SchedulerTimestampPreemptionBuffer", OFF, Refused),
    ("SchedulingEquivalenceHashing", ON, NoEffect),
    ("ShortWorkloadNames", OFF, Honoured),
    ("SkipAncestorCheckForDeletedWorkloads", ON, NoEffect),
    ("SkipFinalizersForPodsSuspendedByParent", ON, Locked),
    ("SkipReassignmentForPodOwnedWorkloads", ON, Refused),
    ("SparkApplicationIntegration", OFF, Warned),
    ("TASAssignmentsEncodingByHostnamePrefix", ON, NoEffect),
    ("TASBalancedPlacement", OFF, Warned),
    ("TASCacheNodeMatchResults", ON, NoEffect),
    ("TASCacheTopologyTree", OFF, NoEffect),
    ("TASCachingRemainingResources", ON, NoEffect),
    ("TASFailedNodeReplacement", ON, Refused),
    ("TASFailedNodeReplacementFailFast", ON, Refused),
    ("TASHandleOverlappingFlavors", ON, Refused),
    ("TASMultiLayerTopology", ON, Refused),
    ("TASProfileMixed", ON, Refused),
    ("TASRecomputeAssignmentWithinSchedulingCycle", ON, NoEffect),
    ("TASReplaceNodeDueToNotReadyOverFixedTime", OFF, Warned),
    ("TASReplaceNodeOnNodeTaints", ON, Refused),
    ("TASReplaceNodeOnPodTermination", ON, Refused),
    ("TASRespectNodeAffinityPreferred", OFF, Warned),
    ("TASValidateWorkloadSliceSize", ON, Refused),
    ("TLSOptions", ON, Refused),
    ("TopologyAwareScheduling", ON, Honoured),
    ("UnadmittedWorkloadsExplicitStatus", OFF, Warned),
    ("UnadmittedWorkloadsObservability", OFF, Warned),
    ("ValidateRayAndSparkJobUpdates", ON, NoEffect),
    ("VectorizedResourceRequests", ON, NoEffect),
    ("VisibilityOnDemand", ON, Honoured),
    ("WorkloadIdentifierAnnotations", ON, Honoured),
    ("WorkloadPriorityClassDefaulting", OFF, Refused),
    ("WorkloadRequestUseMergePatch", OFF, NoEffect),
    ("WorkloadValidateResourcesAreNonNegative", ON, Refused),
    ("WorkloadValidationForPodSetMetadata", ON, Refused),
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::tests::parse;

    #[test]
    fn each_gate_is_accepted_at_its_default_and_otherwise_does_what_its_class_says() {
        let settings = |config: &crate::config::Config| (config.gates, config.wait_for_pods_ready.is_some());
        let defaults = settings(&Default::default());
        for &(name, default, change) in GATES {
            let with = |value: bool| parse(&format!("featureGates: {{{name}: {value}}}"));
            let unchanged = with(default).unwrap();
            assert_eq!((settings(&unchanged), unchanged.warnings.len()), (defaults, 0), "{name}");

            let path = format!("featureGates.{name}: ");
            match with(!default) {
                Ok(config) => {
                    assert!(matches!(change, Honoured | NoEffect | Warned), "{name}");
                    assert_eq!(settings(&config) != defaults, change == Honoured, "{name}");
                    assert_eq!(config.warnings.concat().starts_with(&path), change == Warned, "{name}");
                }
                Err(error) => {
                    assert!(matches!(change, Refused | Locked) && error.starts_with(&path), "{error}")
                }
            }
        }
    }

    #[test]
    fn the_reference_page_lists_every_gate_with_its_default_and_class() {
        let page = include_str!("../../docs/configuration.md");
        for &(name, default, change) in GATES {
            let class = if change == NoEffect { "No effect".to_owned() } else { format!("{change:?}") };
            let row = format!("| {class} | {} |", if default { "on" } else { "off" });
            let is_listed = |line: &str| line.starts_with(&row) && line.contains(&format!("`{name}`"));
            assert!(page.lines().any(is_listed), "{name} belongs in the row {row}");
        }
    }
}
