//! StatefulSets, all of whose Pods are one group.

use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{Meta, Resource};
use crate::jobs::PodSetSource;
use crate::jobs::set::{PlaceInSet, SetKind, replicas};

pub struct StatefulSet;

impl SetKind for StatefulSet {
    fn framework_name(&self) -> &'static str {
        "statefulset"
    }

    fn set_resource(&self) -> Resource {
        Resource::new("apps/v1", "StatefulSet", "statefulsets")
    }

    fn set_short_name(&self) -> Option<&'static str> {
        Some("sts")
    }

    fn group_pod_sets(&self, set: &Value) -> Vec<PodSetSource> {
        let source = PodSetSource::at(set, "main", "/spec/template".into(), replicas(set));
        vec![source.indexed_by("apps.kubernetes.io/pod-index").without_metadata()]
    }

    fn groups(&self, set: &Value, _surge: i32) -> Vec<Option<i32>> {
        Vec::from_iter((replicas(set) > 0).then_some(None))
    }

    fn size_field(&self) -> &'static str {
        "spec.replicas"
    }

    fn pod_name(&self, set: &Value, _group: i32, place: i32) -> String {
        let ordinal = place.saturating_add(set.count("/spec/ordinals/start").unwrap_or(0));
        format!("{}-{ordinal}", set.text("/metadata/name").unwrap_or_default())
    }

    fn place_of<'a>(&self, pod: &'a Meta) -> Option<PlaceInSet<'a>> {
        Some(PlaceInSet { set: &pod.controller()?.name, group: None, is_leader: false })
    }
}
