//! Whether a pod may run on a flavor's nodes.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::pod::Pod;
use crate::api::{PodSet, ResourceFlavorSpec, Taint, Toleration, or_default};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Affinity {
    #[serde(deserialize_with = "or_default")]
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution", deserialize_with = "or_default")]
    required: NodeSelector,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    #[serde(deserialize_with = "or_default")]
    node_selector_terms: Vec<Term>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    #[serde(deserialize_with = "or_default")]
    match_expressions: Vec<Expression>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Expression {
    key: String,
    operator: String,
    #[serde(deserialize_with = "or_default")]
    values: Vec<String>,
}

impl Expression {
    fn allows(&self, label: &String) -> bool {
        let compared = || match self.values.as_slice() {
            [bound] => Some(label.parse::<i64>().ok()?.cmp(&bound.parse().ok()?)),
            _ => None,
        };
        match self.operator.as_str() {
            "In" => self.values.contains(label),
            "NotIn" => !self.values.contains(label),
            "Exists" => true,
            "Gt" => compared().is_some_and(|order| order.is_gt()),
            "Lt" => compared().is_some_and(|order| order.is_lt()),
            _ => false,
        }
    }
}

/// A pod's node selector, required node affinity and tolerations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeConstraints {
    selector: BTreeMap<String, String>,
    terms: Vec<Term>,
    tolerations: Vec<Toleration>,
}

impl From<Pod> for NodeConstraints {
    fn from(pod: Pod) -> Self {
        let terms = pod.affinity.node_affinity.required.node_selector_terms;
        NodeConstraints { selector: pod.node_selector, terms, tolerations: pod.tolerations }
    }
}

impl NodeConstraints {
    /// A template that cannot be read constrains nothing.
    pub fn of(pod_set: &PodSet) -> Self {
        Pod::from_template(&pod_set.template).map(Self::from).unwrap_or_default()
    }

    /// The flavor's own tolerations count too, since an admitted pod is given them.
    pub fn untolerated_taint<'a>(&self, flavor: &'a ResourceFlavorSpec) -> Option<&'a Taint> {
        let tolerated = |taint| {
            self.tolerations.iter().chain(&flavor.tolerations).any(|toleration| toleration.tolerates(taint))
        };
        let repels = |taint: &Taint| matches!(taint.effect.as_str(), "NoSchedule" | "NoExecute");
        flavor.node_taints.iter().find(|taint| repels(taint) && !tolerated(taint))
    }

    /// A key that the flavor does not define contradicts nothing: its nodes may have any value there.
    pub fn allows_labels(&self, labels: &BTreeMap<String, String>) -> bool {
        let term_allows = |term: &Term| {
            let mut expressions = term.match_expressions.iter();
            expressions
                .all(|expression| labels.get(&expression.key).is_none_or(|label| expression.allows(label)))
        };
        self.selector.iter().all(|(key, wanted)| labels.get(key).is_none_or(|label| label == wanted))
            && (self.terms.is_empty() || self.terms.iter().any(term_allows))
    }
}
