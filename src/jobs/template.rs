//! What admission adds to a pod template, and taking it out again.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use crate::api::patch::{JsonPath, child, is_equivalent, items_mut, to_json};
use crate::api::{Toleration, keys};

pub(super) const LABELS: &str = "/metadata/labels";
pub(super) const ANNOTATIONS: &str = "/metadata/annotations";
pub(super) const NODE_SELECTOR: &str = "/spec/nodeSelector";
pub(super) const TOLERATIONS: &str = "/spec/tolerations";
pub(super) const GATES: &str = "/spec/schedulingGates";
pub(super) const CONTAINER_LISTS: [&str; 2] = ["/spec/containers", "/spec/initContainers"];
/// The parts of a template that admission may change.
pub(super) const INJECTED: [&str; 5] = [LABELS, ANNOTATIONS, NODE_SELECTOR, TOLERATIONS, GATES];
const OF_WORKLOAD: [&str; 3] = [keys::POD_WORKLOAD, keys::SLICE_NAME, keys::CHARGED_REQUESTS];

/// What one party to an admission, such as a flavor or an admission check, adds to a pod template.
#[derive(Default)]
pub struct Injection {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub node_selector: BTreeMap<String, String>,
    pub tolerations: Vec<Toleration>,
    pub gate: Option<&'static str>,
}

impl Injection {
    /// Fails if the template holds another value for one of the keys. The keys that describe a Workload are
    /// overwritten instead, since an elastic job's template still names the slice that is being replaced.
    pub fn apply(&self, template: &mut Value) -> Result<(), String> {
        for (parent, entries) in
            [(LABELS, &self.labels), (ANNOTATIONS, &self.annotations), (NODE_SELECTOR, &self.node_selector)]
        {
            for (key, value) in entries {
                let path = child(parent, key);
                let is_of_workload = OF_WORKLOAD.contains(&key.as_str());
                if let Some(held) = template.text(&path).filter(|held| held != value && !is_of_workload) {
                    let part = parent.rsplit('/').next().unwrap_or(parent);
                    return Err(format!("conflict in {part} for key={key}, value1={held}, value2={value}"));
                }
                template.put(&path, value.as_str());
            }
        }
        for toleration in &self.tolerations {
            let mut held = template.items(TOLERATIONS).iter().flat_map(Toleration::deserialize);
            if !held.any(|held| held.is_same(toleration)) {
                template.push(TOLERATIONS, to_json(toleration));
            }
        }
        self.gate.into_iter().for_each(|gate| set_gate(template, gate, true));
        Ok(())
    }
}

pub fn apply_all(injections: &[Injection], template: &mut Value) -> Result<(), String> {
    injections.iter().try_for_each(|injection| injection.apply(template))
}

pub fn has_gate(template: &Value, name: &str) -> bool {
    template.items(GATES).iter().any(|gate| gate.at("/name") == name)
}

pub fn set_gate(template: &mut Value, name: &str, is_wanted: bool) {
    if !is_wanted {
        template.retain(GATES, |gate| gate.at("/name") != name);
    } else if !has_gate(template, name) {
        template.push(GATES, serde_json::json!({"name": name}));
    }
}

/// The pointers to the parts of the template at `path` that admission may change.
pub(super) fn injected_paths(path: &str) -> [String; 5] {
    INJECTED.map(|part| format!("{path}{part}"))
}

/// A template with only the parts that admission may change.
pub(super) fn injected_parts(template: &Value) -> Value {
    let mut parts = serde_json::json!({});
    INJECTED.iter().for_each(|path| parts.put(path, template.at(path).clone()));
    parts
}

/// Takes out of `template` what `started` has and `submitted` lacks.
pub(super) fn drop_additions(template: &mut Value, started: &Value, submitted: &Value) {
    for path in INJECTED {
        let (started, submitted) = (started.at(path), submitted.at(path));
        match template.pointer_mut(path) {
            Some(Value::Array(items)) => {
                items.retain(|item| submitted.items("").contains(item) || !started.items("").contains(item))
            }
            Some(Value::Object(entries)) => {
                entries.retain(|key, value| submitted.get(key).is_some() || started.get(key) != Some(value))
            }
            _ => continue,
        }
        if is_equivalent(template.at(path), &Value::Null) {
            template.put(path, Value::Null);
        }
    }
}

/// Whether `new` lets pods onto nodes that the node selector of `old` kept them from.
pub fn loosens_node_selector(old: &Value, new: &Value) -> bool {
    let mut required = old.at(NODE_SELECTOR).as_object().into_iter().flatten();
    required.any(|(key, value)| new.at(NODE_SELECTOR).get(key) != Some(value))
}

/// Whether admission has added to it, which leaves one of these marks.
pub(super) fn is_injected(template: &Value) -> bool {
    template.text(&child(LABELS, keys::POD_SET)).is_some() || has_gate(template, keys::FEDERATED_GATE)
}

/// Resets the injected parts of `template` to `original`'s, sparing the labels in `generated` and
/// those that Kubernetes reserves.
pub(super) fn restore(template: &mut Value, original: &Value, generated: &[&str]) {
    let labels = template.at(LABELS).as_object().into_iter().flatten();
    let spared: Vec<_> = labels
        .filter(|(name, _)| generated.contains(&name.as_str()) || name.starts_with("batch.kubernetes.io/"))
        .map(|(name, value)| (value.clone(), child(LABELS, name)))
        .collect();
    for path in INJECTED {
        template.put(path, original.at(path).clone());
    }
    for (value, path) in spared {
        template.put(&path, value);
    }
}

/// Takes out what an earlier admission has written, as in a job that was exported to be created anew.
pub fn drop_admission_marks(template: &mut Value) {
    set_gate(template, keys::TOPOLOGY_GATE, false);
    drop_labels(
        template,
        &[keys::POD_SET, keys::POD_LOCAL_QUEUE, keys::POD_CLUSTER_QUEUE, keys::POD_ON_WORKER],
    );
    for name in OF_WORKLOAD.into_iter().chain([keys::CONSUMED_REQUEST, keys::CONSUMED_CLASS]) {
        template.put(&child(ANNOTATIONS, name), Value::Null);
    }
}

pub(super) fn drop_labels(template: &mut Value, names: &[&str]) {
    let labels = template.get_mut("metadata").and_then(|metadata| metadata.get_mut("labels"));
    if let Some(Value::Object(labels)) = labels {
        labels.retain(|name, _| !names.contains(&name.as_str()));
    }
}

/// Of several variables with one name the last counts, and a Workload's schema refuses the rest.
pub(super) fn drop_shadowed_env(template: &mut Value) {
    for list in CONTAINER_LISTS {
        for container in items_mut(template, list) {
            let Some(Value::Array(variables)) = container.get_mut("env") else { continue };
            let mut positions = BTreeMap::new();
            for variable in std::mem::take(variables) {
                let name = variable.text("/name").unwrap_or_default().to_owned();
                match variables.len() {
                    end if *positions.entry(name.clone()).or_insert(end) == end => variables.push(variable),
                    _ => variables[positions[&name]] = variable,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn selecting(pool: &str) -> Injection {
        let toleration = Toleration { key: Some("gpu".into()), ..Toleration::default() };
        let node_selector = [("pool".to_owned(), pool.to_owned())].into();
        Injection { node_selector, tolerations: vec![toleration], ..Injection::default() }
    }

    #[test]
    fn injecting_twice_changes_nothing_and_restoring_undoes_it() {
        let original = json!({"metadata": {"labels": {"app": "x"}}, "spec": {"containers": []}});
        let mut template = original.clone();
        template.put("/metadata/labels/job-name", "train");
        let before = template.clone();
        selecting("a").apply(&mut template).unwrap();
        selecting("a").apply(&mut template).unwrap();
        assert_eq!(
            template["spec"],
            json!({"containers": [], "nodeSelector": {"pool": "a"}, "tolerations": [{"key": "gpu"}]})
        );
        restore(&mut template, &original, &["job-name"]);
        assert_eq!(template, before);
    }

    #[test]
    fn a_toleration_is_not_added_in_a_second_spelling() {
        let spelled_out = json!([{"key": "gpu", "operator": "Equal", "value": ""}]);
        let mut template = json!({"spec": {"tolerations": spelled_out}});
        selecting("a").apply(&mut template).unwrap();
        assert_eq!(template["spec"]["tolerations"], spelled_out);
    }

    #[test]
    fn two_values_for_one_key_conflict() {
        let error = selecting("a").apply(&mut json!({"spec": {"nodeSelector": {"pool": "b"}}})).unwrap_err();
        assert_eq!(error, "conflict in nodeSelector for key=pool, value1=b, value2=a");
    }

    #[test]
    fn an_earlier_workloads_name_is_overwritten() {
        let naming = |name: &str| json!({"metadata": {"annotations": {keys::POD_WORKLOAD: name}}});
        let (mut template, annotations) = (naming("old"), [(keys::POD_WORKLOAD.into(), "new".into())].into());
        Injection { annotations, ..Injection::default() }.apply(&mut template).unwrap();
        assert_eq!(template, naming("new"));
    }

    #[test]
    fn the_last_value_of_a_variable_survives() {
        let variable = |name: &str, value: &str| json!({"name": name, "value": value});
        let mut template = json!({"spec": {"containers": [{"env": [variable("A", "1"), variable("B", "2"), variable("A", "3")]}]}});
        drop_shadowed_env(&mut template);
        assert_eq!(template.items("/spec/containers/0/env"), [variable("A", "3"), variable("B", "2")]);
    }
}
