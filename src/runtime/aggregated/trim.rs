//! What users are shown of a worker's objects. A pod's spec may hold what the worker's admission has added, such
//! as credentials, so only the fields named here leave the hub.

use serde_json::{Value, json};

use crate::api::keys;
use crate::api::patch::{JsonPath, annotation_path, label_path};

const POD_FIELDS: [&str; 13] = [
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/uid",
    "/metadata/creationTimestamp",
    "/metadata/deletionTimestamp",
    "/spec/nodeName",
    "/spec/restartPolicy",
    "/status/phase",
    "/status/reason",
    "/status/message",
    "/status/conditions",
    "/status/initContainerStatuses",
    "/status/containerStatuses",
];
const EVENT_FIELDS: [&str; 14] = [
    "/metadata/name",
    "/metadata/namespace",
    "/metadata/creationTimestamp",
    "/involvedObject",
    "/type",
    "/reason",
    "/message",
    "/count",
    "/series",
    "/source/component",
    "/reportingComponent",
    "/firstTimestamp",
    "/lastTimestamp",
    "/eventTime",
];

pub fn pod(whole: &Value) -> Value {
    let annotations = [keys::DEFAULT_CONTAINER, keys::GROUP_NAME].map(annotation_path);
    let labels = [keys::POD_SET, keys::GROUP_NAME].map(label_path);
    let mut pod =
        only(whole, POD_FIELDS.into_iter().chain(annotations.iter().chain(&labels).map(String::as_str)));
    for list in ["/spec/initContainers", "/spec/containers"] {
        whole.items(list).iter().for_each(|container| pod.push(list, only(container, ["/name", "/image"])));
    }
    pod
}

pub fn event(whole: &Value) -> Value {
    only(whole, EVENT_FIELDS)
}

fn only<'a>(whole: &Value, fields: impl IntoIterator<Item = &'a str>) -> Value {
    let mut part = json!({});
    fields.into_iter().for_each(|field| part.put(field, whole.at(field).clone()));
    part
}
