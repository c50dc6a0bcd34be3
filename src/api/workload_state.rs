//! Questions that both controller sets ask of a Workload.

use std::collections::BTreeSet;

use super::keys::{self, ADMITTED, EVICTED, FINISHED, QUOTA_RESERVED};
use super::patch::JsonPath;
use super::{
    AdmissionCheckState, CheckState, Condition, FinishReason, Key, Meta, PodSet, PodSetAssignment,
    PreemptionGatePosition, Resource, Time, Workload, WorkloadStatus,
};

/// The longest text taken from another program into a message.
const QUOTE_LIMIT: usize = 1000;

impl Workload {
    pub fn local_queue(&self) -> Key {
        Key::new(&self.metadata.namespace, self.spec.queue_name.as_deref().unwrap_or_default())
    }

    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    pub fn pod_count(&self) -> i32 {
        self.spec.pod_sets.iter().map(|pod_set| pod_set.count).fold(0, i32::saturating_add)
    }

    pub fn has_templates_of(&self, pod_sets: &[PodSet]) -> bool {
        self.spec.pod_sets.iter().map(|it| &it.template).eq(pod_sets.iter().map(|it| &it.template))
    }

    /// How many pods of the pod set are done and no longer charged.
    pub fn reclaimable(&self, pod_set: &str) -> i32 {
        self.status
            .reclaimable_pods
            .iter()
            .find(|pods| pods.name == pod_set)
            .map_or(0, |pods| pods.count.max(0))
    }

    /// The count that takes an elastic job's pod set towards `wanted`. The reclaimable pods are taken off
    /// that until another write has lowered them too, so they stay included meanwhile.
    pub fn lowered_count(&self, pod_set: &PodSet, wanted: i32) -> i32 {
        wanted.saturating_add(self.reclaimable(&pod_set.name)).min(pod_set.count)
    }

    pub fn assignment(&self, pod_set: &str) -> Option<&PodSetAssignment> {
        self.status.admission.as_ref()?.pod_set_assignments.iter().find(|given| given.name == pod_set)
    }

    /// A gate that the status does not mention is closed.
    pub fn has_closed_gate(&self) -> bool {
        let open = || {
            self.status.preemption_gates.iter().filter(|gate| gate.position == PreemptionGatePosition::Open)
        };
        self.spec.preemption_gates.iter().any(|gate| open().all(|state| state.name != gate.name))
    }

    /// The slice of an elastic job that this one is to take over from.
    pub fn replaces(&self) -> Option<Key> {
        let meta = &self.metadata;
        let (namespace, name) = meta.annotation(keys::REPLACEMENT_FOR)?.split_once('/')?;
        (meta.is_marked(keys::ELASTIC_JOB) && namespace == meta.namespace && name != meta.name)
            .then(|| Key::new(namespace, name))
    }

    /// What its pods call it: an elastic job's name the first slice.
    pub fn key_for_pods(&self) -> Key {
        let meta = &self.metadata;
        Key::new(&meta.namespace, meta.annotation(keys::SLICE_NAME).unwrap_or(&meta.name))
    }

    /// The PodGroups and claim templates that its pods name.
    pub fn scheduling_objects(&self) -> BTreeSet<(Resource, Key)> {
        let mut found = BTreeSet::new();
        let templates = self.spec.pod_sets.iter().map(|pod_set| &pod_set.template);
        for template in templates
            .filter(|template| template.mentions("podGroupName") || template.mentions("resourceClaims"))
        {
            let template = template.to_value();
            let group =
                template.text("/spec/schedulingGroup/podGroupName").map(|name| (Resource::POD_GROUP, name));
            let claims = template.items("/spec/resourceClaims").iter();
            let claims = claims.filter_map(|claim| {
                Some((Resource::CLAIM_TEMPLATE, claim.text("/resourceClaimTemplateName")?))
            });
            found.extend(
                claims
                    .chain(group)
                    .map(|(resource, name)| (resource, Key::new(&self.metadata.namespace, name))),
            );
        }
        found
    }
}

impl WorkloadStatus {
    pub fn has_quota(&self) -> bool {
        self.admission.is_some() && self.conditions.is_true(QUOTA_RESERVED)
    }

    /// Whether its queue is charged for it, which outlasts the job's end if pods do.
    pub fn is_charged(&self) -> bool {
        self.has_quota() && (!self.is_finished() || self.conditions.is_true(keys::PODS_LEFT))
    }

    pub fn is_admitted(&self) -> bool {
        self.has_quota() && self.conditions.is_true(ADMITTED)
    }

    pub fn is_evicted(&self) -> bool {
        self.conditions.is_true(EVICTED)
    }

    pub fn is_finished(&self) -> bool {
        self.conditions.is_true(FINISHED)
    }

    /// Finished only in that a larger slice of the same job has taken over.
    pub fn is_replaced(&self) -> bool {
        self.finish_reason() == Some(FinishReason::SliceReplaced)
    }

    /// The condition, if it is true.
    pub fn holding(&self, type_: &str) -> Option<&Condition> {
        self.conditions.get(type_).filter(|_| self.conditions.is_true(type_))
    }

    pub fn cluster_queue(&self) -> Option<&str> {
        self.admission.as_ref()?.cluster_queue.as_deref()
    }

    /// Counts evictions, and so tells one run of a job from the next.
    pub fn attempt(&self) -> i64 {
        self.scheduling_stats
            .iter()
            .flat_map(|stats| &stats.evictions)
            .map(|entry| i64::from(entry.count))
            .sum()
    }

    /// How often its pods have failed to become ready.
    pub fn requeue_count(&self) -> i32 {
        self.requeue_state.as_ref().and_then(|state| state.count).unwrap_or(0)
    }

    pub fn check(&self, name: &str) -> Option<&AdmissionCheckState> {
        self.admission_checks.iter().find(|check| check.name == name)
    }

    pub fn check_mut(&mut self, name: &str) -> Option<&mut AdmissionCheckState> {
        self.admission_checks.iter_mut().find(|check| check.name == name)
    }

    pub fn checks_in(&self, state: CheckState) -> impl Iterator<Item = &AdmissionCheckState> {
        self.admission_checks.iter().filter(move |check| check.state == state)
    }
}

impl AdmissionCheckState {
    pub fn set(&mut self, state: CheckState, message: impl Into<String>, now: Time) {
        if self.state != state {
            self.last_transition_time = now.whole_seconds();
        }
        // As in Kueue, a check that is reset still shows the delay. It must not apply to the next retry.
        self.requeue_after_seconds.take_if(|_| state != self.state && state != CheckState::Pending);
        self.state = state;
        self.message = message.into();
    }
}

/// Cuts another program's text so that many such fit one message.
pub fn quoted(text: &str) -> &str {
    text.get(..text.floor_char_boundary(QUOTE_LIMIT)).unwrap_or_default()
}

impl Meta {
    /// The API version, kind and name of the set that a Workload's annotations name as its job.
    pub fn annotated_owner(&self) -> Option<(&str, &str, &str)> {
        let (api_version, kind) = self.annotation(keys::OWNER_KIND)?.split_once(", Kind=")?;
        Some((api_version, kind, self.annotation(keys::OWNER_NAME)?))
    }
}
