//! A started job's templates mix what its user wrote with what admission added, and its Workload tells
//! them apart only until they are edited. From then on an annotation has the user's part, by pod set.

use serde_json::{Map, Value};

use super::template::{self, INJECTED};
use super::{JobKind, PodSetSource};
use crate::api::patch::{JsonPath, annotation_path, is_equivalent};
use crate::api::{PodSet, keys};

/// Takes the annotation off the job.
pub(super) fn take(job: &mut Value) -> Map<String, Value> {
    let path = annotation_path(keys::EDITED_TEMPLATES);
    let mut templates: Map<_, _> =
        job.text(&path).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
    job.put(&path, Value::Null);
    // Anyone may write an annotation, and the marks by which pods are found must not pass for the user's.
    templates.values_mut().for_each(template::drop_admission_marks);
    templates
}

/// Makes [`JobKind::restore`] keep the edit from `old` to `new`. `pod_sets` are those of its Workload.
pub fn record(kind: &dyn JobKind, old: &Value, new: &mut Value, pod_sets: &[PodSet]) {
    take(new);
    let sources = |job: &Value| kind.pod_set_sources(job, &Value::Null);
    let restored = |job: &Value| sources(&kind.restored(job, pod_sets));
    let (started, submitted, edited) = (sources(old), restored(old), sources(new));
    let mut templates = Map::new();
    for (index, (source, undone)) in edited.iter().zip(restored(new)).enumerate() {
        let mut own = template::injected_parts(&source.template);
        let earlier = counterpart(started.iter().map(|it| &*it.name), &edited, index);
        if let Some((started, submitted)) = earlier.and_then(|at| started.get(at).zip(submitted.get(at))) {
            template::drop_additions(&mut own, &started.template, &submitted.template);
        }
        if !INJECTED.iter().all(|path| is_equivalent(own.at(path), undone.template.at(path))) {
            templates.insert(source.name.clone(), own);
        }
    }
    let text = (!templates.is_empty()).then(|| Value::from(templates).to_string());
    new.put(&annotation_path(keys::EDITED_TEMPLATES), text);
}

/// Which of the pod sets called `names` the one at `index` of `sources` is. An edit may have moved a pod
/// set, and a prebuilt Workload may call it otherwise.
pub(super) fn counterpart<'a>(
    mut names: impl ExactSizeIterator<Item = &'a str>,
    sources: &[PodSetSource],
    index: usize,
) -> Option<usize> {
    let (source, in_its_place) = (sources.get(index)?, (names.len() == sources.len()).then_some(index));
    names.position(|name| name == source.name).or(in_its_place)
}
