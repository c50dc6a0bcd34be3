//! Jobs of every kind behind one trait, [`JobKind`].
//!
//! Each file in `kinds/` says where one kind keeps its pod templates, counts and results, and
//! `kinds/mod.rs` says how to add another. The rest of this folder is shared by all kinds.

mod charge;
pub mod edited_templates;
mod job;
mod kind;
mod kinds;
mod pod_sets;
mod progress;
mod shapes;
mod status;
pub mod template;
pub mod topology;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use serde_json::Value;

pub use self::charge::ChargeDigest;
pub use self::job::Job;
pub use self::kind::JobKind;
pub use self::kinds::{External, KINDS, Pod, PodFacts, glimpsed_status};
pub use self::pod_sets::{WorkloadMatch, exceeds, follow_delegate, has_same_counts, workload_of_pods};
pub use self::progress::{IdlePods, JobResult, Leeway, PodCounts, Progress, Replacement};
pub use self::shapes::{Shape, Workloads, set};
pub use self::template::Injection;
use crate::api::patch::JsonPath;
use crate::api::{OwnerReference, Resource};

/// How many owners are followed upwards, to find the job that an object is part of.
pub const LONGEST_ANCESTRY: usize = 10;

/// The [`JobKind::runtime_resources`] of all kinds.
pub static RUNTIMES: LazyLock<BTreeSet<Resource>> =
    LazyLock::new(|| KINDS.iter().flat_map(|kind| kind.runtime_resources()).copied().collect());

/// The names that a configuration may list in `integrations.frameworks`.
pub fn frameworks() -> Vec<&'static str> {
    KINDS.iter().map(|kind| kind.framework()).collect()
}

/// The kinds that `frameworks` names, with their delegates, and Pods if any is queued through its Pods.
pub fn enabled(frameworks: &[String]) -> Vec<&'static dyn JobKind> {
    let named = || KINDS.iter().filter(|kind| frameworks.iter().any(|name| name == kind.framework()));
    let is_needed = |kind: &&dyn JobKind| {
        named().any(|other| {
            other.resource() == kind.resource()
                || other.delegate() == Some(kind.resource())
                || (other.shape().is_gated() && kind.shape().is_pod())
        })
    };
    KINDS.iter().copied().filter(is_needed).collect()
}

/// The [`JobKind::intermediate_owners`] of all kinds.
pub fn intermediate_owners() -> impl Iterator<Item = Resource> {
    KINDS.iter().flat_map(|kind| kind.intermediate_owners()).copied()
}

/// The kind in lower case, such as `statefulset`, whose [`JobKind::short_name`] this is.
pub fn expand_short_name(short_name: &str) -> Option<String> {
    let kind = KINDS.iter().find(|kind| kind.short_name() == Some(short_name))?;
    Some(kind.resource().kind.to_lowercase())
}

/// Which of `kinds` an owner reference points at.
pub fn kind_of(kinds: &[&'static dyn JobKind], owner: &OwnerReference) -> Option<&'static dyn JobKind> {
    kinds.iter().copied().find(|kind| kind.resource().is_named_by(&owner.api_version, &owner.kind))
}

/// One group of identical pods in a job, from which a pod set of its Workload is made.
#[derive(Default)]
pub struct PodSetSource {
    /// The name of the pod set. If a job has it twice, the API server refuses the Workload, and the job gets
    /// an Event that says so.
    pub name: String,
    /// The pod template, as the Workload holds it.
    pub template: Value,
    /// An object with the pods' `metadata`, for their topology annotations, if `template` leaves it out.
    pub annotated: Option<Value>,
    /// JSON pointer to where the job takes what admission adds: usually, the pod template.
    pub path: String,
    pub count: i32,
    /// The fewest pods that partial admission may leave, if the job allows it.
    pub min_count: Option<i32>,
    /// The label with which the operator numbers these pods.
    pub index_label: Option<String>,
    /// The label that numbers the replicas which the pods come in, and how many there are.
    pub sub_groups: Option<(String, i32)>,
}

impl PodSetSource {
    /// `count` pods of the template at the JSON pointer `path` of `job`. Most kinds need only this.
    fn at(job: &Value, name: &str, path: String, count: i32) -> Self {
        Self { name: name.to_lowercase(), template: job.at(&path).clone(), path, count, ..Self::default() }
    }

    fn indexed_by(self, label: &str) -> Self {
        Self { index_label: Some(label.into()), ..self }
    }

    /// Kueue leaves the metadata of Pods out of their Workload.
    fn without_metadata(self) -> Self {
        let [spec, metadata] =
            ["spec", "metadata"].map(|part| serde_json::json!({part: self.template.get(part)}));
        Self { template: spec, annotated: Some(metadata), ..self }
    }
}
