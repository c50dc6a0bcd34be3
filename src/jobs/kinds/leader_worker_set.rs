//! LeaderWorkerSets, each of whose replicas is a group.

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation, annotation_path};
use crate::api::{Meta, Resource, keys};
use crate::jobs::set::{MOST_GROUPS, PlaceInSet, SetKind, pass_on_queue, replicas};
use crate::jobs::status::holding;
use crate::jobs::{PodSetSource, Progress, topology};

const LEADER: &str = "/spec/leaderWorkerTemplate/leaderTemplate";
const WORKER: &str = "/spec/leaderWorkerTemplate/workerTemplate";
/// The operator writes this as soon as it sees a set, and the hub never does.
const SELECTOR: &str = "/hpaPodSelector";
const EXCLUSIVE: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";

pub struct LeaderWorkerSet;

impl SetKind for LeaderWorkerSet {
    fn framework_name(&self) -> &'static str {
        "leaderworkerset.x-k8s.io/leaderworkerset"
    }

    fn set_resource(&self) -> Resource {
        Resource::new("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", "leaderworkersets")
    }

    fn set_short_name(&self) -> Option<&'static str> {
        Some("lws")
    }

    fn group_pod_sets(&self, set: &Value) -> Vec<PodSetSource> {
        let size = set.count("/spec/leaderWorkerTemplate/size").unwrap_or(1);
        let workers = |name, count| {
            PodSetSource::at(set, name, WORKER.into(), count)
                .indexed_by("leaderworkerset.sigs.k8s.io/worker-index")
        };
        match set.at(LEADER).is_object() {
            true => {
                vec![
                    PodSetSource::at(set, "leader", LEADER.into(), 1),
                    workers("worker", size.saturating_sub(1)),
                ]
            }
            false => vec![workers("main", size)],
        }
    }

    fn groups(&self, set: &Value, surge: i32) -> Vec<Option<i32>> {
        (0..replicas(set).saturating_add(surge).min(MOST_GROUPS)).map(Some).collect()
    }

    fn size_field(&self) -> &'static str {
        "spec.leaderWorkerTemplate.size"
    }

    fn pod_name(&self, set: &Value, group: i32, place: i32) -> String {
        let name = set.text("/metadata/name").unwrap_or_default();
        if place == 0 { format!("{name}-{group}") } else { format!("{name}-{group}-{place}") }
    }

    /// The operator counts a group as updated once its Pods exist, but needs the extra ones until all are
    /// ready. Outside a rollout, extra groups are only on their way out.
    fn set_progress(&self, set: &Value) -> Progress {
        let (status, wanted) = (set.at("/status"), replicas(set).max(0));
        let [present, updated] =
            ["/replicas", "/updatedReplicas"].map(|path| status.count(path).unwrap_or(0));
        let most = set.at("/spec/rolloutStrategy/rollingUpdateConfiguration/maxSurge");
        let is_surging = !(most.is_null() || *most == 0 || *most == "0%")
            && (updated < present || holding(status, "UpdateInProgress").is_some());
        Progress {
            surge: if is_surging { present.saturating_sub(wanted).clamp(0, wanted) } else { 0 },
            needs_status_of_copy: status.at(SELECTOR).is_null()
                || !set.at(&annotation_path(EXCLUSIVE)).is_null(),
            ..Progress::default()
        }
    }

    fn shown_fields(&self) -> &'static [&'static str] {
        &["/replicas", "/readyReplicas", "/updatedReplicas", "/conditions"]
    }

    /// The operator then makes a group's workers only once its leader has a node, which on a manager is never.
    fn misleading_annotation(&self) -> Option<&'static str> {
        Some(EXCLUSIVE)
    }

    fn place_of<'a>(&self, pod: &'a Meta) -> Option<PlaceInSet<'a>> {
        Some(PlaceInSet {
            set: pod.label("leaderworkerset.sigs.k8s.io/name")?,
            group: Some(pod.label("leaderworkerset.sigs.k8s.io/group-index")?.parse().ok()?),
            is_leader: pod.annotation("leaderworkerset.sigs.k8s.io/leader-name").is_none(),
        })
    }

    fn prepare_template(&self, set: &mut Value, path: &str) {
        pass_on_queue(set, path);
        // Only then, as a new annotation would roll out a running set at its next edit.
        let has_request = topology::REQUESTS.iter().any(|key| annotation(set.at(path), key).is_some());
        if path == WORKER && set.at(LEADER).is_object() && has_request {
            topology::offset_indexes(set, WORKER);
        }
        set.put(&format!("{path}{}", annotation_path(keys::GROUP_SERVING)), "true");
    }
}
