//! Turning what an API server sent into the type that decisions read.

use std::any::Any;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{self, Document, Meta, Resource};
use crate::jobs::{self, Job, JobKind, KINDS};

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

/// Fails only if not even the metadata can be read. `kind` is needed for external kinds alone.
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
            let meta = Meta::deserialize(json.at("/metadata")).map_err(|error| error.to_string())?;
            Ok(Decoded { object: Arc::new(meta), error: Some(error) })
        }
    }
}

pub fn decode_text(
    resource: Resource,
    kind: Option<&'static dyn JobKind>,
    text: &str,
) -> Result<Decoded, String> {
    #[derive(Deserialize)]
    struct Outline {
        metadata: Meta,
    }
    match api::wire::parse_object(text.as_bytes()) {
        Ok(mut json) => decode_as(resource, kind, &mut json),
        // Skipping has no limit on nesting, so an object that is too deep still has a name.
        Err(error) => serde_json::from_str::<Outline>(text)
            .map(|outline| Decoded { object: Arc::new(outline.metadata), error: Some(error.to_string()) })
            .map_err(|error| error.to_string()),
    }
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
