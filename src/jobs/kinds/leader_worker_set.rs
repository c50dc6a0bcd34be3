//! LeaderWorkerSets, each of whose replicas is a group.

use serde_json::Value;

use crate::api::patch::{JsonPath, annotation_path};
use crate::api::{Meta, Resource, keys};
use crate::jobs::PodSetSource;
use crate::jobs::set::{MOST_GROUPS, PlaceInSet, SetKind, pass_on_queue, replicas};

const LEADER: &str = "/spec/leaderWorkerTemplate/leaderTemplate";
const WORKER: &str = "/spec/leaderWorkerTemplate/workerTemplate";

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

    /// A rolling update may run more groups than the spec asks for.
    fn groups(&self, set: &Value) -> Vec<Option<i32>> {
        let (wanted, surge) =
            (replicas(set), set.at("/spec/rolloutStrategy/rollingUpdateConfiguration/maxSurge"));
        let is_surging =
            !surge.is_null() && *surge != 0 && set.count("/status/updatedReplicas").unwrap_or(0) < wanted;
        let present = set.count("/status/replicas").filter(|_| is_surging).unwrap_or(0);
        (0..wanted.max(present).min(MOST_GROUPS)).map(Some).collect()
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
        set.put(&format!("{path}{}", annotation_path(keys::GROUP_SERVING)), "true");
    }
}
