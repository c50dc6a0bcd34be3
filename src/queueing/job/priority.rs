//! Where a job's priority comes from.

use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{
    PodSet, PriorityClass, PriorityClassGroup, PriorityClassKind, PriorityClassRef, WorkloadPriorityClass,
    keys,
};
use crate::jobs::Job;
use crate::store::Store;

pub struct Priority {
    pub value: i32,
    pub class: Option<PriorityClassRef>,
}

/// Fails if the job names a class that does not exist.
pub fn priority(store: &Store, job: &Job, json: &Value, pod_sets: &[PodSet]) -> Result<Priority, String> {
    if let Some(name) = job.metadata.label(keys::PRIORITY_CLASS).filter(|name| !name.is_empty()) {
        let class = store
            .named::<WorkloadPriorityClass>(name)
            .ok_or_else(|| format!("WorkloadPriorityClass {name:?} not found"))?;
        let (group, kind) = (PriorityClassGroup::Kueue, PriorityClassKind::WorkloadPriorityClass);
        return Ok(Priority {
            value: class.value,
            class: Some(PriorityClassRef { group, kind, name: name.into() }),
        });
    }
    let class_name = |pod_set: &PodSet| {
        pod_set
            .template
            .to_value()
            .text("/spec/priorityClassName")
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
    };
    let own = job.kind.priority_class(json).filter(|name| !name.is_empty()).map(str::to_owned);
    let class = match own.or_else(|| pod_sets.iter().find_map(class_name)) {
        Some(name) => Some(
            store.named::<PriorityClass>(&name).ok_or_else(|| format!("PriorityClass {name:?} not found"))?,
        ),
        None => {
            store.all::<PriorityClass>().filter(|class| class.global_default).min_by_key(|class| class.value)
        }
    };
    let (group, kind) = (PriorityClassGroup::Scheduling, PriorityClassKind::PriorityClass);
    Ok(Priority {
        value: class.map_or(0, |class| class.value),
        class: class.map(|class| PriorityClassRef { group, kind, name: class.metadata.name.clone() }),
    })
}
