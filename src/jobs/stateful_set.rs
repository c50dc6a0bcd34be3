//! StatefulSets, all of whose Pods are one group.

use serde_json::Value;

use super::Slot;
use super::set::{Place, SetKind, replicas};
use crate::api::{Meta, Resource};

pub struct StatefulSet;

impl SetKind for StatefulSet {
    fn framework_name(&self) -> &'static str {
        "statefulset"
    }

    fn set_resource(&self) -> Resource {
        Resource::new("apps/v1", "StatefulSet", "statefulsets")
    }

    fn group_slots(&self, set: &Value) -> Vec<Slot> {
        let slot = Slot::at(set, "main", "/spec/template".into(), replicas(set));
        vec![slot.indexed_by("apps.kubernetes.io/pod-index").without_metadata()]
    }

    fn groups(&self, set: &Value) -> Vec<Option<i32>> {
        Vec::from_iter((replicas(set) > 0).then_some(None))
    }

    fn place_of<'a>(&self, pod: &'a Meta) -> Option<Place<'a>> {
        Some(Place { set: &pod.controller()?.name, group: None, is_leader: false })
    }
}
