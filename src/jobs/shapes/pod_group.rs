//! The Pods that share a group name, taken as one job.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::{Shape, Workloads};
use crate::api::{Key, Meta, Resource, Workload, keys};
use crate::jobs::{ChargeDigest, IdlePods, Job, JobKind, JobResult, Pod, PodSetSource, Progress};

/// Both the kind and the shape of a group.
struct Group;

impl Shape for Group {
    fn has_members(&self) -> bool {
        true
    }

    fn is_gated(&self) -> bool {
        true
    }

    fn workloads(&self, _group: &Job) -> Workloads {
        Workloads::OneForAllMembers
    }

    /// The Workload copy has an owner as soon as any member is there.
    fn has_reached_worker(&self, member: &Job, _workload_copy: &Workload) -> bool {
        member.pod.as_ref().is_some_and(|pod| pod.shows_a_run)
    }

    /// Stock Kueue takes the exit of a group's Pods for its result, even if the hub has deleted them.
    fn ends_with_workload_copy(&self, was_stopped: bool) -> bool {
        !was_stopped
    }

    fn is_covered(&self, member: &Job, _: &[PodSetSource], workload: &Workload, _may_shrink: bool) -> bool {
        let role = member.role();
        workload.spec.pod_sets.iter().find(|pod_set| pod_set.name == role).is_some_and(|pod_set| {
            member.prebuilt_workload().is_some()
                || member.is_charged(ChargeDigest::of(&pod_set.template.to_value()))
        })
    }

    fn keeps_progress_on_a_move(&self) -> bool {
        true
    }
}

impl JobKind for Group {
    fn framework(&self) -> &'static str {
        Pod.framework()
    }

    fn resource(&self) -> Resource {
        Resource::GROUPED_PODS
    }

    fn shape(&self) -> &'static dyn Shape {
        &Group
    }

    /// A group's JSON is that of one member.
    fn pod_set_sources(&self, member: &Value, runtime: &Value) -> Vec<PodSetSource> {
        Pod.pod_set_sources(member, runtime)
    }

    fn progress(&self, member: &Value) -> Progress {
        Pod.progress(member)
    }

    fn ends_with_its_pods(&self) -> bool {
        true
    }
}

impl Job {
    /// The group has the labels and annotations of its oldest member that still counts.
    pub fn group(key: &Key, mut members: Vec<Arc<Self>>) -> Option<Self> {
        members.sort_by_key(|member| (!member.fills_a_place(), member.metadata.creation_timestamp));
        let first = members.first()?;
        let is_deleting = members.iter().all(|member| member.metadata.is_deleting());
        let mut group = Self {
            kind: &Group,
            metadata: Meta {
                name: key.name.to_string(),
                uid: String::new(),
                deletion_timestamp: first.metadata.deletion_timestamp.filter(|_| is_deleting),
                ..first.metadata.clone()
            },
            is_suspended: members.iter().all(|member| member.is_suspended),
            is_federated: members.iter().all(|member| member.is_federated),
            progress: Progress::default(),
            pod: None,
            json: first.json.clone(),
            members,
        };
        group.progress = progress(&group);
        Some(group)
    }

    /// How many Pods a group is to have.
    pub fn group_size(&self) -> Option<usize> {
        self.metadata.annotation(keys::GROUP_SIZE)?.parse().ok().filter(|size| *size > 0)
    }

    pub fn has_succeeded(&self) -> bool {
        self.progress.result.as_ref().is_some_and(|result| result.succeeded)
    }

    /// Its last pods may have yet to end.
    pub fn will_succeed(&self) -> bool {
        self.has_succeeded() || self.progress.decided_outcome == Some(true)
    }

    /// Whether a member of a group needs no replacement.
    pub fn fills_a_place(&self) -> bool {
        self.has_succeeded() || !(self.is_finished() || self.metadata.is_deleting())
    }
}

fn progress(group: &Job) -> Progress {
    let (members, size) = (&group.members, group.group_size().unwrap_or(usize::MAX));
    let ends = !group.metadata.is_marked(keys::GROUP_SERVING);
    let mut idle = BTreeMap::<String, i32>::new();
    for member in members.iter().filter(|member| ends && member.has_succeeded()) {
        *idle.entry(member.role()).or_default() += 1;
    }
    let count = |test: fn(&Job) -> bool| members.iter().filter(|member| test(member)).count();
    let succeeded = count(Job::has_succeeded);
    let is_retriable =
        count(|member| member.metadata.annotation(keys::GROUP_RETRIABLE) == Some("false")) == 0;
    let is_past_retrying = !is_retriable && count(Job::is_finished) == members.len();
    let done = if is_retriable { succeeded } else { count(Job::is_finished) };
    let result =
        JobResult { succeeded: succeeded >= size, message: format!("Pods succeeded: {succeeded}/{size}.") };
    Progress {
        result: Some(result).filter(|result| ends && (result.succeeded || is_past_retrying)),
        has_active_pods: count(|member| member.progress.has_active_pods) > 0,
        has_all_pods_ready: count(|member| member.progress.has_all_pods_ready && !member.is_finished())
            + done
            >= size,
        reclaimable: idle.into_iter().map(|(name, count)| (name, IdlePods::Exactly(count))).collect(),
        ..Progress::default()
    }
}
