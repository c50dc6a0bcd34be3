//! The shape of quota in ClusterQueues and Cohorts, and of flavors.

use std::collections::BTreeSet;

use super::require;
use crate::api::{ClusterQueue, Cohort, FairSharing, ResourceFlavor, ResourceGroup, ResourceQuota, names};

pub fn validate_cluster_queue(queue: &ClusterQueue) -> Result<(), String> {
    let spec = &queue.spec;
    queue.metadata.cluster_selector()?;
    queue.metadata.failover()?;
    if let Some(selector) = &spec.namespace_selector {
        selector.validate().map_err(|why| format!("spec.namespaceSelector: {why}"))?;
    }
    validate_weight(spec.fair_sharing.as_ref())?;
    validate_groups(&spec.resource_groups, spec.cohort_name.is_some())?;
    let mut quotas = queue.flavors().flat_map(|flavor| &flavor.resources);
    match quotas.find(|quota| quota.lending_limit.is_some_and(|limit| limit > quota.nominal_quota)) {
        Some(quota) => Err(format!(
            "spec.resourceGroups: the lendingLimit of {} must be less than or equal to the nominalQuota",
            quota.name
        )),
        None => Ok(()),
    }
}

pub fn validate_cohort(cohort: &Cohort) -> Result<(), String> {
    validate_weight(cohort.spec.fair_sharing.as_ref())?;
    validate_groups(&cohort.spec.resource_groups, cohort.spec.parent_name.is_some())
}

pub fn validate_flavor(flavor: &ResourceFlavor) -> Result<(), String> {
    flavor.metadata.cluster_selector()?;
    let labels = flavor.spec.node_labels.iter().map(|(key, value)| ("nodeLabels", key, value.as_str()));
    let taints = flavor
        .spec
        .node_taints
        .iter()
        .map(|taint| ("nodeTaints", &taint.key, taint.value.as_deref().unwrap_or_default()));
    labels.chain(taints).try_for_each(|(field, key, value)| {
        require(names::is_qualified_name(key) && names::is_label_value(value), || {
            format!("spec.{field}: {key:?}={value:?} is not a valid label")
        })
    })
}

fn validate_weight(sharing: Option<&FairSharing>) -> Result<(), String> {
    require(sharing.is_none_or(|sharing| !sharing.weight.is_negative()), || {
        "spec.fairSharing.weight: must be greater than or equal to 0".into()
    })
}

fn validate_groups(groups: &[ResourceGroup], has_parent: bool) -> Result<(), String> {
    let (mut resources, mut flavors) = (BTreeSet::new(), BTreeSet::new());
    for (index, group) in groups.iter().enumerate() {
        let path = format!("spec.resourceGroups[{index}]");
        for name in &group.covered_resources {
            require(names::is_qualified_name(name), || {
                format!("{path}.coveredResources: {name:?} is not a valid resource name")
            })?;
            require(resources.insert(name), || format!("{path}.coveredResources: duplicate value {name:?}"))?;
        }
        for (index, flavor) in group.flavors.iter().enumerate() {
            let path = format!("{path}.flavors[{index}]");
            require(flavors.insert(&flavor.name), || {
                format!("{path}.name: duplicate value {:?}", flavor.name)
            })?;
            for (index, (quota, covered)) in flavor.resources.iter().zip(&group.covered_resources).enumerate()
            {
                validate_quota(quota, covered, has_parent)
                    .map_err(|why| format!("{path}.resources[{index}].{why}"))?;
            }
        }
    }
    Ok(())
}

fn validate_quota(quota: &ResourceQuota, covered: &str, has_parent: bool) -> Result<(), String> {
    require(quota.name == covered, || "name: must match the name in coveredResources".into())?;
    require(!quota.nominal_quota.is_negative(), || {
        "nominalQuota: must be greater than or equal to 0".into()
    })?;
    for (field, limit) in [("borrowingLimit", quota.borrowing_limit), ("lendingLimit", quota.lending_limit)] {
        require(limit.is_none_or(|limit| !limit.is_negative()), || {
            format!("{field}: must be greater than or equal to 0")
        })?;
        require(limit.is_none() || has_parent, || {
            format!("{field}: must be nil when there is no parent cohort")
        })?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn refusal(cohort: Option<&str>, quota: Value) -> String {
        let group =
            json!({"coveredResources": ["cpu"], "flavors": [{"name": "plain", "resources": [quota]}]});
        let queue = json!({"metadata": {}, "spec": {"cohortName": cohort, "resourceGroups": [group]}});
        validate_cluster_queue(&serde_json::from_value(queue).unwrap()).err().unwrap_or_default()
    }

    #[test]
    fn bad_quota_is_refused_with_its_field() {
        let lending = |limit| json!({"name": "cpu", "nominalQuota": 4, "lendingLimit": limit});
        assert_eq!(refusal(Some("all"), lending(4)), "");
        assert!(refusal(Some("all"), lending(5)).contains("less than or equal to the nominalQuota"));
        assert!(
            refusal(None, lending(4))
                .ends_with("resources[0].lendingLimit: must be nil when there is no parent cohort")
        );
        assert!(
            refusal(None, json!({"name": "cpu", "nominalQuota": -1}))
                .contains("nominalQuota: must be greater")
        );
        assert!(refusal(None, json!({"name": "memory", "nominalQuota": 1})).contains("must match the name"));
    }
}
