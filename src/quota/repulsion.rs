//! Which of one Workload's pods kube-scheduler would not put on one host.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::api::patch::JsonPath;
use crate::api::{Admission, BETWEEN_LEVELS, LabelSelector, Marks, PodSet, Workload, keys};

const ANTI_AFFINITY: &str = "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
const ANY_ADDRESS: &str = "0.0.0.0";

/// What the pods of one pod set stay away from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Repulsion {
    /// With its own name, if its pods repel each other.
    pod_sets: Vec<Arc<str>>,
    /// Where those have places already.
    pub hosts: BTreeSet<Arc<str>>,
}

struct Template {
    labels: Marks,
    /// Each as its number, protocol and address.
    ports: BTreeSet<(i64, String, String)>,
    terms: Vec<Term>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    topology_key: String,
    label_selector: Option<LabelSelector>,
    namespaces: Vec<String>,
    namespace_selector: Option<LabelSelector>,
    match_label_keys: Vec<String>,
    mismatch_label_keys: Vec<String>,
}

impl Repulsion {
    /// In the order of the pod sets.
    pub fn of_each(workload: &Workload) -> Vec<Self> {
        let (pod_sets, namespace) = (&workload.spec.pod_sets, &workload.metadata.namespace);
        let all = Vec::from_iter(pod_sets.iter().map(|it| Template::of(it, namespace)));
        let of = |own: &Template| {
            let repelled = pod_sets.iter().zip(&all).filter(|(_, it)| own.repels(it) || it.repels(own));
            Self { pod_sets: repelled.map(|(it, _)| it.name.as_str().into()).collect(), ..Self::default() }
        };
        all.iter().map(of).collect()
    }

    pub fn repels(&self, pod_set: &str) -> bool {
        self.pod_sets.iter().any(|name| **name == *pod_set)
    }

    /// For pods that join those which the admission has placed.
    pub fn beside(&self, admission: Option<&Admission>) -> Self {
        let given = admission.iter().flat_map(|it| &it.pod_set_assignments);
        let places =
            given.filter(|it| self.repels(&it.name)).filter_map(|it| it.topology_assignment.as_ref());
        let leaves = places.flat_map(|it| it.leaves());
        let hosts = leaves.filter_map(|(leaf, _)| Some(leaf.rsplit(BETWEEN_LEVELS).next()?.into()));
        Self { pod_sets: self.pod_sets.clone(), hosts: hosts.collect() }
    }
}

impl Template {
    fn of(pod_set: &PodSet, namespace: &str) -> Self {
        let pod: Value = pod_set.template.parse().unwrap_or_default();
        let mut labels = Marks::deserialize(pod.at("/metadata/labels")).unwrap_or_default();
        // A Job's pods have both labels, and its Workload only the longer.
        if let Some(name) = labels.get("batch.kubernetes.io/job-name").cloned() {
            labels.insert("job-name".into(), name);
        }
        let number = if *pod.at("/spec/hostNetwork") == true { "/containerPort" } else { "/hostPort" };
        let port = |port: &Value| {
            let text = |path, default| port.text(path).filter(|it| !it.is_empty()).unwrap_or(default).into();
            let number = port.at(number).as_i64().filter(|it| *it > 0)?;
            Some((number, text("/protocol", "TCP"), text("/hostIP", ANY_ADDRESS)))
        };
        let sidecars =
            pod.items("/spec/initContainers").iter().filter(|it| it.text("/restartPolicy") == Some("Always"));
        let containers = pod.items("/spec/containers").iter().chain(sidecars);
        let terms = pod.items(ANTI_AFFINITY).iter().filter_map(|term| Term::deserialize(term).ok());
        Self {
            labels,
            ports: containers.flat_map(|it| it.items("/ports")).filter_map(port).collect(),
            terms: terms.filter(|it| it.topology_key == keys::HOSTNAME && it.covers(namespace)).collect(),
        }
    }

    fn repels(&self, other: &Self) -> bool {
        let is_taken = |(number, protocol, address): &(i64, String, String)| {
            let has = |address: &str| other.ports.contains(&(*number, protocol.clone(), address.into()));
            has(address) || has(ANY_ADDRESS)
        };
        self.ports.iter().any(is_taken) || self.terms.iter().any(|it| it.selects(&self.labels, &other.labels))
    }
}

impl Term {
    fn covers(&self, namespace: &str) -> bool {
        self.namespaces.iter().any(|name| name == namespace)
            || match &self.namespace_selector {
                Some(selector) => *selector == LabelSelector::default(),
                None => self.namespaces.is_empty(),
            }
    }

    /// A controller may add a label that the template lacks, so a term that reads one decides nothing.
    fn selects(&self, own: &Marks, other: &Marks) -> bool {
        let is_same = |key: &String| Some(own.get(key)? == other.get(key)?);
        self.label_selector.as_ref().is_some_and(|selector| {
            selector.match_expressions.iter().all(|it| other.contains_key(&it.key)) && selector.matches(other)
        }) && self.match_label_keys.iter().all(|key| is_same(key) == Some(true))
            && self.mismatch_label_keys.iter().all(|key| is_same(key) == Some(false))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::quota::tests::decode;

    fn repel(one: &Value, other: &Value) -> bool {
        let labels = json!({"app": "train", "batch.kubernetes.io/job-name": "t"});
        let pod_set =
            |name, spec| json!({"name": name, "template": {"metadata": {"labels": labels}, "spec": spec}});
        let pod_sets = [pod_set("one", one), pod_set("other", other)];
        let each = Repulsion::of_each(&decode(
            json!({"metadata": {"namespace": "test"}, "spec": {"podSets": pod_sets}}),
        ));
        assert_eq!(each[0].repels("other"), each[1].repels("one"));
        each[0].repels("other")
    }

    #[test]
    fn pods_repel_each_other_if_they_need_one_port_of_the_host() {
        let with = |port: Value| json!({"containers": [{"ports": [port]}]});
        let at = |address| with(json!({"hostPort": 80, "hostIP": address}));
        let init =
            |policy| json!({"initContainers": [{"restartPolicy": policy, "ports": [{"hostPort": 80}]}]});
        for (other, expected) in [
            (at("127.0.0.1"), true),
            (at("127.0.0.2"), false),
            (with(json!({"hostPort": 80, "protocol": "TCP"})), true),
            (with(json!({"hostPort": 80, "protocol": "UDP"})), false),
            (with(json!({"hostPort": 81})), false),
            (with(json!({"containerPort": 80})), false),
            (json!({"hostNetwork": true, "containers": [{"ports": [{"containerPort": 80}]}]}), true),
            (init(Some("Always")), true),
            (init(None), false),
        ] {
            assert_eq!(repel(&at("127.0.0.1"), &other), expected, "{other}");
        }
    }

    #[test]
    fn anti_affinity_repels_only_the_pods_that_it_surely_selects() {
        let not_in = |key| json!({"matchExpressions": [{"key": key, "operator": "NotIn", "values": ["x"]}]});
        for (changes, expected) in [
            (json!({}), true),
            (json!({"labelSelector": {"matchLabels": {"job-name": "t"}}}), true),
            (json!({"labelSelector": {"matchLabels": {"app": "database"}}}), false),
            (json!({"labelSelector": not_in("app")}), true),
            (json!({"labelSelector": not_in("added-later")}), false),
            (json!({"labelSelector": null}), false),
            (json!({"topologyKey": "rack"}), false),
            (json!({"namespaces": ["test"]}), true),
            (json!({"namespaces": ["else"]}), false),
            (json!({"namespaces": ["else"], "namespaceSelector": {}}), true),
            (json!({"matchLabelKeys": ["app"]}), true),
            (json!({"matchLabelKeys": ["added-later"]}), false),
            (json!({"mismatchLabelKeys": ["app"]}), false),
        ] {
            let mut term =
                json!({"topologyKey": keys::HOSTNAME, "labelSelector": {"matchLabels": {"app": "train"}}});
            json_patch::merge(&mut term, &changes);
            let mut pod = json!({});
            pod.put(ANTI_AFFINITY, json!([term]));
            assert_eq!(repel(&pod["spec"], &json!({})), expected, "{changes}");
        }
    }
}
