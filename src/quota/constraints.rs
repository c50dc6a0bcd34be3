//! Whether a pod may run on a flavor's nodes, or on one node.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::pod::Pod;
use crate::api::{Node, PodSet, PodSetUpdate, ResourceFlavorSpec, Taint, Toleration, or_default};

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
    #[serde(deserialize_with = "or_default")]
    match_fields: Vec<Expression>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
struct Expression {
    key: String,
    operator: String,
    #[serde(deserialize_with = "or_default")]
    values: Vec<String>,
}

/// What keeps a pod off a node.
#[derive(Clone, Copy, Debug)]
pub enum NodeMismatch<'a> {
    Taint(&'a Taint),
    Selector,
    Affinity,
}

impl Term {
    /// A term without any requirement matches no node.
    fn matches(&self, node: &Node) -> bool {
        let holds = |expression: &Expression, value: Option<&str>| match value {
            Some(value) => expression.allows(value),
            None => matches!(expression.operator.as_str(), "NotIn" | "DoesNotExist"),
        };
        !(self.match_expressions.is_empty() && self.match_fields.is_empty())
            && self.match_expressions.iter().all(|it| holds(it, node.label(&it.key)))
            && self.match_fields.iter().all(|it| holds(it, Some(&node.metadata.name)))
    }
}

impl Expression {
    fn allows(&self, label: &str) -> bool {
        let compared = || match self.values.as_slice() {
            [bound] => Some(label.parse::<i64>().ok()?.cmp(&bound.parse().ok()?)),
            _ => None,
        };
        match self.operator.as_str() {
            "In" => self.values.iter().any(|value| value == label),
            "NotIn" => self.values.iter().all(|value| value != label),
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
        flavor.node_taints.iter().find(|taint| taint.repels() && !tolerated(taint))
    }

    /// With what an admission check adds to the pod.
    pub fn update(&mut self, update: &PodSetUpdate) {
        self.selector.extend(update.node_selector.clone());
        self.tolerations.extend(update.tolerations.iter().cloned());
    }

    /// `of_flavor` are the tolerations that admission adds. A taint that is tolerated only for a while would
    /// end the pod, and so counts.
    pub fn mismatch<'a>(&self, node: &'a Node, of_flavor: &[Toleration]) -> Option<NodeMismatch<'a>> {
        let lasting =
            || self.tolerations.iter().chain(of_flavor).filter(|it| it.toleration_seconds.is_none());
        if let Some(taint) = node.taints.iter().find(|taint| !lasting().any(|it| it.tolerates(taint))) {
            Some(NodeMismatch::Taint(taint))
        } else if self.selector.iter().any(|(key, value)| node.label(key) != Some(value)) {
            Some(NodeMismatch::Selector)
        } else {
            let is_matched = self.terms.is_empty() || self.terms.iter().any(|term| term.matches(node));
            (!is_matched).then_some(NodeMismatch::Affinity)
        }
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
