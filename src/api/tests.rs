//! The kinds against their own schemas. `.ci/check_crds.py` holds those schemas to Kueue's.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, from_value, json};

use super::structural::structural_schema;
use super::*;

/// A value with every field of the schema set.
fn fullest(schema: &Value) -> Value {
    if let Some(properties) = schema["properties"].as_object() {
        return properties.iter().map(|(name, field)| (name.clone(), fullest(field))).collect();
    }
    if let Some(last) = schema["enum"].as_array().and_then(|values| values.last()) {
        return last.clone();
    }
    match schema["type"].as_str() {
        Some("array") => json!([fullest(&schema["items"])]),
        Some("object") => json!({"name": fullest(&schema["additionalProperties"])}),
        Some("integer") => json!(0),
        Some("boolean") => json!(false),
        Some("string") if schema["format"] == "date-time" => json!("2030-01-01T00:00:00Z"),
        _ => json!("1500m"),
    }
}

fn assert_nothing_is_lost<T: schemars::JsonSchema + Serialize + DeserializeOwned>() {
    let mut object = fullest(&structural_schema::<T>());
    object.as_object_mut().unwrap().retain(|key, _| key != "apiVersion" && key != "kind");
    assert_eq!(json!(from_value::<T>(object.clone()).unwrap()), object);
}

#[test]
fn every_field_survives_decoding_and_encoding() {
    assert_nothing_is_lost::<AdmissionCheck>();
    assert_nothing_is_lost::<ClusterQueue>();
    assert_nothing_is_lost::<Cohort>();
    assert_nothing_is_lost::<LocalQueue>();
    assert_nothing_is_lost::<MultiKueueCluster>();
    assert_nothing_is_lost::<MultiKueueConfig>();
    assert_nothing_is_lost::<ProvisioningRequestConfig>();
    assert_nothing_is_lost::<ResourceFlavor>();
    assert_nothing_is_lost::<Topology>();
    assert_nothing_is_lost::<Workload>();
    assert_nothing_is_lost::<WorkloadPriorityClass>();
}

#[test]
fn a_workload_spec_keeps_fields_of_a_newer_api() {
    let pod_set = json!({"name": "a", "count": 2, "novel": [1], "template": {"spec": {"novel": 0.5}}});
    let spec = json!({"active": true, "novel": {"a": null}, "podSets": [pod_set]});
    assert_eq!(json!(from_value::<WorkloadSpec>(spec.clone()).unwrap()), spec);
}

#[test]
fn absent_and_null_fields_take_the_defaults() {
    let workload = json!({
        "kind": "Workload",
        "metadata": {"creationTimestamp": null, "labels": null},
        "spec": {"podSets": null},
        "status": {"conditions": null},
    });
    assert_eq!(from_value::<Workload>(workload).unwrap(), Workload::default());
    assert_eq!(json!(Workload::default()), json!({"metadata": {}, "spec": {"active": true}, "status": {}}));
    assert_eq!(from_value::<PodSet>(json!({"template": {}})).unwrap(), PodSet::default());

    let queue = json!({"spec": {"flavorFungibility": {}, "preemption": {}}, "status": null});
    assert_eq!(from_value::<ClusterQueue>(queue).unwrap(), ClusterQueue::default());
}
