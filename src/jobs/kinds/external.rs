//! Kinds from `multiKueue.externalFrameworks`, of which only `spec.managedBy` is known.

use serde_json::{Value, json};

use crate::api::patch::{JsonPath, child, contains};
use crate::api::{PodSet, Resource, Time, keys};
use crate::jobs::shapes::ExternalJob;
use crate::jobs::{JobKind, PodSetSource, Progress, Shape, template};

pub struct External(Resource);

impl External {
    /// Kinds last as long as the process, so this is for start-up only.
    pub fn leak(api_version: String, kind: String, plural: String) -> &'static dyn JobKind {
        Box::leak(Box::new(Self(Resource::new(api_version.leak(), kind.leak(), plural.leak()))))
    }
}

impl JobKind for External {
    fn framework(&self) -> &'static str {
        self.0.kind
    }

    fn resource(&self) -> Resource {
        self.0
    }

    fn shape(&self) -> &'static dyn Shape {
        &ExternalJob
    }

    /// Nothing says that the kind has `spec.suspend`, so it is set only where the job has it already.
    fn set_suspended(&self, job: &mut Value, is_suspended: bool) {
        if job.at(self.suspend_path()).is_boolean() {
            job.put(self.suspend_path(), is_suspended);
        }
    }

    /// Whatever looks like a pod template.
    fn pod_set_sources(&self, job: &Value, _runtime: &Value) -> Vec<PodSetSource> {
        let (mut sources, mut unvisited) = (Vec::new(), vec![("/spec".to_owned(), job.at("/spec"))]);
        while let Some((path, value)) = unvisited.pop() {
            match value {
                _ if !value.items("/spec/containers").is_empty() => {
                    sources.push(PodSetSource::at(job, "", path, 0))
                }
                Value::Object(members) => {
                    unvisited.extend(members.iter().map(|(name, value)| (child(&path, name), value)))
                }
                Value::Array(items) => unvisited.extend(
                    items.iter().enumerate().map(|(index, value)| (format!("{path}/{index}"), value)),
                ),
                _ => {}
            }
        }
        sources
    }

    fn progress(&self, _job: &Value) -> Progress {
        Progress::default()
    }

    /// A started template names its pod set in a label, or else is known by its containers.
    fn restore(&self, job: &mut Value, pod_sets: &[PodSet]) {
        let label = child(template::LABELS, keys::POD_SET);
        for source in self.pod_set_sources(job, &Value::Null) {
            let is_its = |pod_set: &&PodSet| match source.template.text(&label) {
                Some(name) => pod_set.name == name,
                None => contains(&source.template, &pod_set.template.to_value()),
            };
            if let (Some(pod_set), Some(template)) =
                (pod_sets.iter().find(is_its), job.pointer_mut(&source.path))
            {
                template::restore(template, &pod_set.template.to_value(), &[]);
            }
        }
    }

    /// The status of a job that has never run is the only one known to mean "no pods".
    fn stopped_status(&self, _job: &Value, _now: Time) -> Value {
        json!({})
    }
}
