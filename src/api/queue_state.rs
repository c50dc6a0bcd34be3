//! Questions about a ClusterQueue's spec.

use super::{AdmissionCheckStrategyRule, ClusterQueue, FlavorQuotas, Namespace};

impl ClusterQueue {
    /// The resources that come from one flavor with this one, if the queue has quota for it.
    pub fn resources_beside(&self, resource: &str) -> Option<&[String]> {
        let mut groups = self.spec.resource_groups.iter().map(|group| group.covered_resources.as_slice());
        groups.find(|covered| covered.iter().any(|name| name == resource))
    }

    pub fn flavors(&self) -> impl Iterator<Item = &FlavorQuotas> {
        self.spec.resource_groups.iter().flat_map(|group| &group.flavors)
    }

    /// A queue without a selector takes no namespace.
    pub fn selects(&self, namespace: &Namespace) -> bool {
        self.spec.namespace_selector.as_ref().is_some_and(|it| it.matches(&namespace.metadata.labels))
    }

    pub fn check_rules(&self) -> &[AdmissionCheckStrategyRule] {
        self.spec.admission_checks_strategy.as_ref().map_or(&[], |strategy| &strategy.admission_checks)
    }

    /// Whether the check applies whichever flavor a Workload gets.
    pub fn applies_everywhere(&self, rule: &AdmissionCheckStrategyRule) -> bool {
        rule.on_flavors.is_empty() || self.flavors().all(|flavor| rule.on_flavors.contains(&flavor.name))
    }
}
