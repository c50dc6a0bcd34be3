//! A Node, cut down to what placement reads. What many nodes or pods have in common is stored once.

use std::hash::{Hash, Hasher};

use internment::ArcIntern;
use serde::Deserialize;
use serde_json::Value;

use super::patch::JsonPath;
use super::{Meta, Quantity, ResourceList, Taint, keys};

/// The resource that counts pods.
pub const PODS: &str = "pods";

/// Two are compared by their address.
pub type ResourceName = ArcIntern<String>;

/// A key and its value.
pub type Label = ArcIntern<(Box<str>, Box<str>)>;

#[derive(Debug)]
pub struct Node {
    /// Without labels, annotations and owners.
    pub metadata: Meta,
    /// Sorted by key.
    labels: Box<[Label]>,
    /// Those that keep pods away.
    pub taints: ArcIntern<Vec<Taint>>,
    pub allocatable: Box<[(ResourceName, i64)]>,
    /// `None` without a `Ready` condition.
    pub is_ready: Option<bool>,
    is_cordoned: bool,
}

/// What one pod takes on its node, with one of [`PODS`]. No amount is zero.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodRequests(ArcIntern<Vec<(ResourceName, i64)>>);

impl Node {
    pub fn decode(node: &Value) -> serde_json::Result<Self> {
        let Meta { name, uid, resource_version, labels, .. } = Meta::deserialize(node.at("/metadata"))?;
        let taints = node.items("/spec/taints").iter().flat_map(Taint::deserialize).filter(Taint::repels);
        let amount = |(name, quantity): (&String, &Value)| {
            let amount = Quantity::deserialize(quantity).ok()?.amount(name);
            (amount > 0).then(|| (ResourceName::from_ref(name), amount))
        };
        let allocatable = node.at("/status/allocatable").as_object().into_iter().flatten();
        let ready = node.items("/status/conditions").iter().find(|it| it.at("/type") == "Ready");
        Ok(Self {
            metadata: Meta { name, uid, resource_version, ..Meta::default() },
            labels: labels.into_iter().map(|(key, value)| Label::new((key.into(), value.into()))).collect(),
            taints: ArcIntern::new(taints.map(|taint| Taint { time_added: None, ..taint }).collect()),
            allocatable: allocatable.filter_map(amount).collect(),
            is_ready: ready.map(|condition| condition.at("/status") == "True"),
            is_cordoned: node.at("/spec/unschedulable") == true,
        })
    }

    pub fn shared_label(&self, key: &str) -> Option<&Label> {
        self.labels.get(self.labels.binary_search_by(|label| (*label.0).cmp(key)).ok()?)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.shared_label(key).map(|label| &*label.1)
    }

    /// What an assignment calls it, which need not be its name.
    pub fn host(&self) -> Option<&str> {
        self.label(keys::HOSTNAME)
    }

    pub fn takes_pods(&self) -> bool {
        self.is_ready == Some(true) && !self.is_cordoned
    }

    /// Whether they differ in nothing but their version, as after a heartbeat.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.labels, &self.taints, &self.allocatable, self.is_ready, self.is_cordoned)
            == (&other.labels, &other.taints, &other.allocatable, other.is_ready, other.is_cordoned)
    }
}

impl PodRequests {
    pub fn of(requests: &ResourceList) -> Self {
        let amounts = requests.iter().map(|(name, quantity)| (name.as_str(), quantity.amount(name)));
        let amounts = amounts.filter(|(name, amount)| *amount > 0 && *name != PODS).chain([(PODS, 1)]);
        Self(ArcIntern::new(amounts.map(|(name, amount)| (ResourceName::from_ref(name), amount)).collect()))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ResourceName, i64)> {
        self.0.iter().map(|(name, amount)| (name, *amount))
    }
}

/// By value, so that nothing depends on an address.
impl Hash for PodRequests {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter().for_each(|(name, amount)| (name.as_str(), amount).hash(state));
    }
}
