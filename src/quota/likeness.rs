//! Which of the manager's flavors stands for a flavor of a worker.

use crate::api::{ClusterQueue, ResourceFlavor, keys};

/// A flavor in which a worker would run a job.
#[derive(Clone, Copy)]
pub struct WorkerFlavor<'a> {
    pub name: &'a str,
    /// `None` where the hub cannot read it.
    pub flavor: Option<&'a ResourceFlavor>,
    /// The worker's queue that has it, likewise.
    pub queue: Option<&'a ClusterQueue>,
}

/// From most to least alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    SameName,
    SameNodes,
    /// Nothing speaks for or against it, as with one flavor on the manager for a whole fleet.
    Unrelated,
    /// The same, but the manager's flavor already stands for its namesake on that worker.
    Taken,
}

impl WorkerFlavor<'_> {
    /// Those of `ours` that a job which runs in this flavor may be charged to. `ours` are the flavors of
    /// one resource group on the manager whose cluster selector lets the worker through.
    pub fn charged_to<'m>(&self, ours: &[&'m ResourceFlavor]) -> Vec<&'m ResourceFlavor> {
        let best = ours.iter().filter_map(|flavor| self.likeness(flavor)).min();
        ours.iter().copied().filter(|flavor| best.is_some() && self.likeness(flavor) == best).collect()
    }

    /// `None` if the two describe different nodes.
    fn likeness(&self, ours: &ResourceFlavor) -> Option<Likeness> {
        let name = &ours.metadata.name;
        if name == self.name {
            return Some(Likeness::SameName);
        }
        let theirs = self.flavor.iter().flat_map(|flavor| &flavor.spec.node_labels);
        let shared = theirs.filter_map(|(key, value)| Some(ours.spec.node_labels.get(key)? == value));
        // With a selector, an administrator has said which workers serve the flavor.
        let is_assigned = ours.metadata.annotation(keys::CLUSTER_SELECTOR).is_some();
        match shared.reduce(|all, next| all && next) {
            Some(true) => Some(Likeness::SameNodes),
            Some(false) if !is_assigned => None,
            _ if self.queue.is_some_and(|queue| queue.flavors().any(|it| it.name == *name)) => {
                Some(Likeness::Taken)
            }
            _ => Some(Likeness::Unrelated),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::quota::tests::decode;

    fn flavor(name: &str, labels: Value) -> ResourceFlavor {
        decode(json!({"metadata": {"name": name}, "spec": {"nodeLabels": labels}}))
    }

    #[test]
    fn a_name_counts_before_node_labels_and_those_before_nothing() {
        let (h100, a100) = (flavor("h100", json!({"gpu": "h"})), flavor("a100", json!({"gpu": "a"})));
        let (any, spot) = (flavor("any", json!({})), flavor("spot", json!({})));
        let mut assigned = h100.clone();
        assigned.metadata.annotations.insert(keys::CLUSTER_SELECTOR.into(), String::new());
        let flavors = json!([{"name": "spot", "resources": []}]);
        let queue =
            decode(json!({"spec": {"resourceGroups": [{"coveredResources": [], "flavors": flavors}]}}));
        let cases: [(_, &[_], &[&str]); 8] = [
            (flavor("a100", json!({"gpu": "h"})), &[&h100, &any, &a100], &["a100"]),
            (flavor("pool-1", json!({"gpu": "a", "zone": "1"})), &[&h100, &any, &a100], &["a100"]),
            (flavor("t4", json!({"gpu": "t"})), &[&h100, &any, &a100], &["any"]),
            (flavor("t4", json!({"gpu": "t"})), &[&h100, &a100], &[]),
            (flavor("t4", json!({"gpu": "t"})), &[&assigned, &a100], &["h100"]),
            (flavor("default", json!({})), &[&h100, &a100], &["h100", "a100"]),
            (flavor("default", json!({})), &[&spot, &any], &["any"]),
            (flavor("default", json!({})), &[&spot], &["spot"]),
        ];
        for (theirs, ours, expected) in cases {
            let theirs =
                WorkerFlavor { name: &theirs.metadata.name, flavor: Some(&theirs), queue: Some(&queue) };
            let charged = Vec::from_iter(theirs.charged_to(ours).iter().map(|it| it.metadata.name.as_str()));
            assert_eq!(charged, expected, "{}", theirs.name);
        }
    }
}
