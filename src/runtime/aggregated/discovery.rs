//! The documents by which the API server and its clients learn what is served.

use serde_json::{Value, json};

use crate::api::{PENDING_WORKLOADS, Resource};

/// `group` is one resource of the group.
pub fn resources(group: Resource) -> Value {
    let served: &[(Resource, bool, &[&str])] = match group {
        Resource::FLEET_WORKLOAD => &[(Resource::FLEET_WORKLOAD, true, &["events", "log", "pods"])],
        _ => &[
            (Resource::VISIBLE_CLUSTER_QUEUE, false, &[PENDING_WORKLOADS]),
            (Resource::VISIBLE_LOCAL_QUEUE, true, &[PENDING_WORKLOADS]),
        ],
    };
    let mut entries = Vec::new();
    for (Resource { kind, plural, .. }, is_namespaced, subresources) in served {
        let entry = |name: &str, singular: &str, verbs: &[&str]| json!({"name": name, "singularName": singular, "namespaced": is_namespaced, "kind": kind, "verbs": verbs});
        // Having no verbs keeps `kubectl get`, the garbage collector and namespace deletion away.
        entries.push(entry(plural, plural.trim_end_matches('s'), &[]));
        entries.extend(subresources.iter().map(|name| entry(&format!("{plural}/{name}"), "", &["get"])));
    }
    json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": group.api_version, "resources": entries})
}

/// Empty, as it is merged into the cluster's own. Without any, the API server would ask again for ever.
pub fn open_api() -> Value {
    json!({"swagger": "2.0", "info": {"title": "mkhub", "version": env!("CARGO_PKG_VERSION")}, "paths": {}})
}
