//! What one check should ask of the autoscaler for one Workload.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::api::patch::{JsonPath, child};
use crate::api::{
    AdmissionCheckState, PodSet, PodTemplateReference, ProvisioningRequestConfigPodSetMergePolicy as Merge,
    ProvisioningRequestConfigSpec, ProvisioningRequestSpec, RequestedPods, Workload, keys, names,
};
use crate::queueing::job::flavor_injections;
use crate::store::Context;

const LONGEST_PLAIN_NAME: usize = 247;
const CONTAINER_LISTS: [&str; 2] = ["/spec/initContainers", "/spec/containers"];
/// With the containers' requests, all that decides where a pod can run.
const PLACEMENT: [&str; 5] =
    ["/spec/resources", "/spec/nodeSelector", "/spec/tolerations", "/spec/affinity", "/spec/resourceClaims"];

/// The ProvisioningRequest that should exist for one attempt of one check.
pub struct DesiredRequest<'a> {
    pub workload: &'a Workload,
    pub settings: &'a ProvisioningRequestConfigSpec,
    pub name: String,
    /// Counts from 1.
    pub attempt: i32,
    pub merged_pod_sets: Vec<MergedPodSets<'a>>,
}

/// Pods that share one PodTemplate.
pub struct MergedPodSets<'a> {
    pub template_name: String,
    pub template: Value,
    pub pod_sets: Vec<&'a str>,
    count: i32,
}

impl<'a> DesiredRequest<'a> {
    /// Fails if the assigned flavors cannot be applied to the pods.
    pub fn new(
        context: Context,
        workload: &'a Workload,
        check: &AdmissionCheckState,
        settings: &'a ProvisioningRequestConfigSpec,
    ) -> Result<Self, String> {
        let attempt = check.retry_count.unwrap_or(0).max(0).saturating_add(1);
        let name = shortened(format!("{}-{}-{attempt}", workload.metadata.name, check.name));
        let mut desired = Self { workload, settings, name, attempt, merged_pod_sets: Vec::new() };
        for pod_set in &workload.spec.pod_sets {
            desired.add(context, pod_set).map_err(|why| format!("in pod set {}: {why}", pod_set.name))?;
        }
        Ok(desired)
    }

    pub fn spec(&self) -> ProvisioningRequestSpec {
        let mut parameters = self.settings.parameters.clone();
        parameters.extend(self.overrides().map(|(key, value)| (key.to_owned(), value.clone())));
        ProvisioningRequestSpec {
            provisioning_class_name: self.settings.provisioning_class_name.clone(),
            parameters,
            pod_sets: self.requested_pods(),
        }
    }

    /// Editing the job's annotations does not cost it a request that is under way.
    pub fn is_met_by(&self, spec: &ProvisioningRequestSpec) -> bool {
        let configured = |parameters: &BTreeMap<String, String>| {
            let mut parameters = parameters.clone();
            self.overrides().for_each(|(key, _)| drop(parameters.remove(key)));
            parameters
        };
        spec.provisioning_class_name == self.settings.provisioning_class_name
            && configured(&spec.parameters) == configured(&self.settings.parameters)
            && (self.workload.status.is_admitted() || spec.pod_sets == self.requested_pods())
    }

    fn overrides(&self) -> impl Iterator<Item = (&str, &String)> {
        let annotations = self.workload.metadata.annotations.iter();
        annotations.filter_map(|(key, value)| Some((key.strip_prefix(keys::PROVISIONING_PREFIX)?, value)))
    }

    fn requested_pods(&self) -> Vec<RequestedPods> {
        let entry = |merged: &MergedPodSets| RequestedPods {
            pod_template_ref: PodTemplateReference { name: merged.template_name.clone() },
            count: merged.count,
        };
        self.merged_pod_sets.iter().map(entry).collect()
    }

    fn add(&mut self, context: Context, pod_set: &'a PodSet) -> Result<(), String> {
        let mut assignments =
            self.workload.status.admission.iter().flat_map(|admission| &admission.pod_set_assignments);
        let Some(assignment) = assignments.find(|assignment| assignment.name == pod_set.name) else {
            return Ok(());
        };
        let (count, mut template) = (assignment.count.unwrap_or(pod_set.count), pod_set.template.to_value());
        use_limits_as_missing_requests(&mut template);
        if count <= 0 || !self.is_managed(&template) {
            return Ok(());
        }
        // Flavors go in before the comparison, so that pods bound for different nodes never merge.
        for injection in flavor_injections(context, assignment)? {
            injection.apply(&mut template)?;
        }
        let policy = self.settings.pod_set_merge_policy;
        match self.merged_pod_sets.iter_mut().find(|merged| can_merge(policy, &merged.template, &template)) {
            Some(merged) => {
                merged.count = merged.count.saturating_add(count);
                merged.pod_sets.push(&pod_set.name);
            }
            None => self.merged_pod_sets.push(MergedPodSets {
                template_name: shortened(format!("ppt-{}-{}", self.name, pod_set.name)),
                template,
                pod_sets: vec![&pod_set.name],
                count,
            }),
        }
        Ok(())
    }

    fn is_managed(&self, template: &Value) -> bool {
        let managed = &self.settings.managed_resources;
        let mut requests = CONTAINER_LISTS
            .iter()
            .flat_map(|list| requests_in(template, list))
            .chain([template.at("/spec/resources/requests")]);
        managed.is_empty() || requests.any(|requests| managed.iter().any(|name| requests.get(name).is_some()))
    }
}

fn can_merge(policy: Option<Merge>, one: &Value, other: &Value) -> bool {
    match policy {
        None => false,
        Some(Merge::IdenticalPodTemplates) => one == other,
        Some(Merge::IdenticalWorkloadSchedulingRequirements) => {
            PLACEMENT.iter().all(|path| one.at(path) == other.at(path))
                && CONTAINER_LISTS.iter().all(|list| requests_in(one, list).eq(requests_in(other, list)))
        }
    }
}

fn requests_in<'a>(template: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    template.items(list).iter().map(|container| container.at("/resources/requests"))
}

/// The API server does this for a pod, but not for a template.
fn use_limits_as_missing_requests(template: &mut Value) {
    let fill = |holder: &mut Value| {
        for (name, limit) in holder.at("/resources/limits").as_object().cloned().unwrap_or_default() {
            let path = child("/resources/requests", &name);
            if holder.at(&path).is_null() {
                holder.put(&path, limit);
            }
        }
    };
    for list in CONTAINER_LISTS {
        template.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(fill);
    }
    template.get_mut("spec").into_iter().for_each(fill);
}

fn shortened(name: String) -> String {
    if name.len() <= LONGEST_PLAIN_NAME { name } else { names::with_hash(&name, LONGEST_PLAIN_NAME, &name) }
}
