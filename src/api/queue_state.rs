//! Questions about a ClusterQueue's spec.

use super::{AdmissionCheckStrategyRule, ClusterQueue, FlavorQuotas};

impl ClusterQueue {
    pub fn flavors(&self) -> impl Iterator<Item = &FlavorQuotas> {
        self.spec.resource_groups.iter().flat_map(|group| &group.flavors)
    }

    pub fn check_rules(&self) -> &[AdmissionCheckStrategyRule] {
        self.spec.admission_checks_strategy.as_ref().map_or(&[], |strategy| &strategy.admission_checks)
    }

    /// Whether the check applies whichever flavor a Workload gets.
    pub fn applies_everywhere(&self, rule: &AdmissionCheckStrategyRule) -> bool {
        rule.on_flavors.is_empty() || self.flavors().all(|flavor| rule.on_flavors.contains(&flavor.name))
    }
}
