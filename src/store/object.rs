//! Turning what an API server sent into the type that decisions read.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::api::patch::JsonPath;
use crate::api::{self, Document, Meta, Node, PodState, Resource};
use crate::jobs::{self, Job, JobKind, KINDS};
use crate::topology::NodePod;

pub trait Object: Any + Send + Sync {
    fn meta(&self) -> &Meta;
}

/// An object type that belongs to exactly one resource.
pub trait Kind: Object {
    const RESOURCE: Resource;
}

pub struct Decoded {
    pub object: Arc<dyn Object>,
    /// Set if only the metadata could be read. Decisions leave such an object alone.
    pub error: Option<String>,
}

#[cfg(test)]
pub fn decode(resource: Resource, json: &mut Value) -> Result<Decoded, String> {
    decode_as(resource, None, json)
}

/// Fails only if not even a name can be read. `kind` is needed for external kinds alone.
pub fn decode_as(
    resource: Resource,
    kind: Option<&'static dyn JobKind>,
    json: &mut Value,
) -> Result<Decoded, String> {
    json.put("/metadata/managedFields", Value::Null);
    let decoded = match kind {
        Some(kind) => decode_job(kind, json),
        None => decode_whole(resource, json),
    };
    match decoded {
        Ok(object) => Ok(Decoded { object, error: None }),
        Err(error) => {
            // The parser's message quotes values.
            let error =
                if resource == Resource::SECRET { "malformed data".to_owned() } else { error.to_string() };
            salvage(json.at("/metadata"), error)
        }
    }
}

pub fn decode_text(
    resource: Resource,
    kind: Option<&'static dyn JobKind>,
    text: &str,
) -> Result<Decoded, String> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        metadata: BTreeMap<String, &'a RawValue>,
    }
    match api::wire::parse_object(text.as_bytes()) {
        Ok(mut json) => decode_as(resource, kind, &mut json),
        // Skipping has no limit on nesting, so an object that is too deep still has a name.
        Err(error) => {
            let outline: Outline = serde_json::from_str(text).map_err(|error| error.to_string())?;
            let parse = |field: &RawValue| serde_json::from_str::<Value>(field.get()).unwrap_or_default();
            let metadata = outline.metadata.into_iter().map(|(name, field)| (name, parse(field)));
            salvage(&Value::from_iter(metadata), error.to_string())
        }
    }
}

/// The built-in kinds that may stand between a job and its pods.
pub fn owner_kinds() -> impl Iterator<Item = Resource> {
    KINDS.iter().map(|kind| kind.resource()).chain(jobs::intermediate_owners())
}

/// Reads whichever fields, labels, annotations and owners of `metadata` make sense.
fn salvage(metadata: &Value, error: String) -> Result<Decoded, String> {
    let text = |path| metadata.text(path).unwrap_or_default().to_owned();
    let time = |path| text(path).parse().ok();
    let strings = |path| {
        let all = metadata.at(path).as_object().into_iter().flatten();
        all.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
    };
    let meta = Meta {
        name: text("/name"),
        namespace: text("/namespace"),
        uid: text("/uid"),
        resource_version: text("/resourceVersion"),
        generation: metadata.at("/generation").as_i64().unwrap_or_default(),
        creation_timestamp: time("/creationTimestamp"),
        deletion_timestamp: time("/deletionTimestamp"),
        labels: strings("/labels"),
        annotations: strings("/annotations"),
        owner_references: metadata
            .items("/ownerReferences")
            .iter()
            .flat_map(Deserialize::deserialize)
            .collect(),
        finalizers: metadata.items("/finalizers").iter().flat_map(Deserialize::deserialize).collect(),
    };
    if meta.name.is_empty() { Err(error) } else { Ok(Decoded { object: Arc::new(meta), error: Some(error) }) }
}

fn decode_job(kind: &'static dyn JobKind, json: &Value) -> serde_json::Result<Arc<dyn Object>> {
    Ok(Arc::new(Job::decode(kind, json)?))
}

impl Object for Document {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Object for Meta {
    fn meta(&self) -> &Meta {
        self
    }
}

impl Object for PodState {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Object for Node {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Object for NodePod {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Object for Job {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

macro_rules! kinds {
    ($($type:ident: $resource:ident,)*) => {
        $(
            impl Object for api::$type {
                fn meta(&self) -> &Meta {
                    &self.metadata
                }
            }

            impl Kind for api::$type {
                const RESOURCE: Resource = Resource::$resource;
            }
        )*

        fn decode_whole(resource: Resource, json: &Value) -> serde_json::Result<Arc<dyn Object>> {
            Ok(match resource {
                $(Resource::$resource => Arc::new(api::$type::deserialize(json)?),)*
                Resource::REMOTE_POD => Arc::new(PodState::decode(json)?),
                Resource::NODE => Arc::new(Node::decode(json)?),
                Resource::NODE_POD => Arc::new(NodePod::decode(json)?),
                Resource::ELASTIC_POD => decode_job(&jobs::Pod, json)?,
                _ if resource == Resource::SCHEDULING_WORKLOAD || jobs::RUNTIMES.contains(&resource) => {
                    Arc::new(Document::deserialize(json)?)
                }
                _ => match KINDS.iter().find(|kind| kind.resource() == resource) {
                    Some(kind) => decode_job(*kind, json)?,
                    None => Arc::new(Meta::deserialize(json.at("/metadata"))?),
                },
            })
        }
    };
}

kinds! {
    Workload: WORKLOAD,
    ClusterQueue: CLUSTER_QUEUE,
    LocalQueue: LOCAL_QUEUE,
    Cohort: COHORT,
    ResourceFlavor: FLAVOR,
    Topology: TOPOLOGY,
    AdmissionCheck: CHECK,
    MultiKueueCluster: WORKER,
    MultiKueueConfig: WORKER_LIST,
    ProvisioningRequestConfig: PROVISIONING_CONFIG,
    ProvisioningRequest: PROVISIONING_REQUEST,
    WorkloadPriorityClass: WORKLOAD_PRIORITY,
    Namespace: NAMESPACE,
    Secret: SECRET,
    ClusterProfile: CLUSTER_PROFILE,
    PriorityClass: POD_PRIORITY,
    LimitRange: LIMIT_RANGE,
    RuntimeClass: RUNTIME_CLASS,
    DeviceClass: DEVICE_CLASS,
    ResourceClaimTemplate: CLAIM_TEMPLATE,
    PodGroup: POD_GROUP,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn odd_metadata_costs_only_the_odd_part() {
        let too_deep = "[".repeat(1000) + &"]".repeat(1000);
        for odd in ["7", r#""soon""#, r#"{"a": []}"#, "[7]", &too_deep] {
            let text = format!(
                r#"{{"metadata": {{"name": "a", "namespace": "n", "uid": "u", "resourceVersion": "3",
                "labels": {{"good": "yes", "bad": 1}}, "finalizers": ["f", null],
                "annotations": {odd}, "creationTimestamp": {odd}, "ownerReferences": {odd}}}}}"#
            );
            let Decoded { object, error } = decode_text(Resource::WORKLOAD, None, &text).unwrap();
            let expected = Meta {
                name: "a".into(),
                namespace: "n".into(),
                uid: "u".into(),
                resource_version: "3".into(),
                labels: [("good".into(), "yes".into())].into_iter().collect(),
                finalizers: vec!["f".into()],
                ..Meta::default()
            };
            assert_eq!((object.meta(), error.is_some()), (&expected, true));
        }
    }
}
