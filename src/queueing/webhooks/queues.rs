//! The shape of quota in ClusterQueues and Cohorts, and of flavors.

use std::collections::BTreeSet;

use serde_json::Value;

use super::faults::{Faults, refuse_new};
use crate::api::patch::JsonPath;
use crate::api::{ClusterQueue, Cohort, FairSharing, ResourceFlavor, ResourceGroup, ResourceQuota, keys};

/// Of flavors, and of resources, in one ClusterQueue.
const MOST_NAMES: usize = 256;
const MOST_QUOTAS_IN_A_GROUP: usize = 512;
/// Quantities count billionths, and any smaller weight is rounded up to one of those.
const COLLAPSED_WEIGHT: f64 = 1e-9;

/// A ClusterQueue or a ResourceFlavor is protected from its creation, not only once a leader has seen it.
pub fn with_finalizer(mut object: Value) -> Value {
    if !object.items("/metadata/finalizers").contains(&keys::IN_USE.into()) {
        object.push("/metadata/finalizers", keys::IN_USE.into());
    }
    object
}

pub fn validate_cluster_queue(old: Option<&ClusterQueue>, new: &ClusterQueue) -> Result<(), String> {
    new.metadata.cluster_selector()?;
    new.metadata.cluster_preference()?;
    new.metadata.failover()?;
    if let Some(selector) = &new.spec.namespace_selector {
        selector.validate().map_err(|why| format!("spec.namespaceSelector.{why}"))?;
    }
    refuse_new(old, new, |queue, faults| {
        let groups = &queue.spec.resource_groups;
        check_weight(queue.spec.fair_sharing, faults);
        check_sizes(groups, faults);
        check_groups(groups, queue.spec.cohort_name.is_some(), faults, |path, quota, faults| {
            let is_its_own = quota.lending_limit.is_none_or(|limit| limit <= quota.nominal_quota);
            let why = "must be less than or equal to the nominalQuota";
            faults.require(is_its_own, format_args!("{path}.lendingLimit"), why);
        });
        for (index, rule) in queue.check_rules().iter().enumerate() {
            for (place, name) in rule.on_flavors.iter().enumerate() {
                faults.require(
                    queue.flavors().any(|flavor| flavor.name == *name),
                    format_args!("spec.admissionChecksStrategy.admissionChecks[{index}].onFlavors[{place}]"),
                    format_args!("{name:?} is not a flavor of this ClusterQueue"),
                );
            }
        }
    })
}

pub fn validate_cohort(old: Option<&Cohort>, new: &Cohort) -> Result<(), String> {
    refuse_new(old, new, |Cohort { spec, .. }, faults| {
        check_weight(spec.fair_sharing, faults);
        check_groups(&spec.resource_groups, spec.parent_name.is_some(), faults, |_, _, _| {});
    })
}

pub fn validate_flavor(old: Option<&ResourceFlavor>, new: &ResourceFlavor) -> Result<(), String> {
    new.metadata.cluster_selector()?;
    refuse_new(old, new, |ResourceFlavor { spec, .. }, faults| {
        spec.node_labels.iter().for_each(|(key, value)| faults.label("spec.nodeLabels", key, value));
        faults.tolerations("spec", &spec.tolerations);
        let mut seen = BTreeSet::new();
        for (index, taint) in spec.node_taints.iter().enumerate() {
            let path = format_args!("spec.nodeTaints[{index}]");
            faults.key(format_args!("{path}.key"), &taint.key);
            faults.value(format_args!("{path}.value"), taint.value.as_deref().unwrap_or_default());
            faults.require(seen.insert((&taint.key, &taint.effect)), path, "duplicate key and effect");
        }
    })
}

fn check_weight(sharing: Option<FairSharing>, faults: &mut Faults) {
    let weight = sharing.unwrap_or_default().weight;
    let is_usable = weight.is_zero() || weight.as_f64() > COLLAPSED_WEIGHT;
    faults.require(is_usable, "spec.fairSharing.weight", "must be 0 or greater than 1n");
}

fn check_sizes(groups: &[ResourceGroup], faults: &mut Faults) {
    let (mut flavors, mut resources) = (0, 0);
    for (index, group) in groups.iter().enumerate() {
        flavors += group.flavors.len();
        resources += group.covered_resources.len();
        faults.require(
            group.flavors.len() * group.covered_resources.len() <= MOST_QUOTAS_IN_A_GROUP,
            format_args!("spec.resourceGroups[{index}]"),
            format_args!("may have at most {MOST_QUOTAS_IN_A_GROUP} pairs of flavor and resource"),
        );
    }
    let why = format_args!("may have at most {MOST_NAMES} flavors and {MOST_NAMES} resources");
    faults.require(flavors.max(resources) <= MOST_NAMES, "spec.resourceGroups", why);
}

fn check_groups(
    groups: &[ResourceGroup],
    has_parent: bool,
    faults: &mut Faults,
    check_further: impl Fn(&str, &ResourceQuota, &mut Faults),
) {
    let (mut resources, mut flavors) = (BTreeSet::new(), BTreeSet::new());
    for (index, group) in groups.iter().enumerate() {
        let path = format!("spec.resourceGroups[{index}]");
        for (index, name) in group.covered_resources.iter().enumerate() {
            let path = format_args!("{path}.coveredResources[{index}]");
            faults.key(path, name);
            faults.require(resources.insert(name), path, format_args!("duplicate value {name:?}"));
        }
        for (index, flavor) in group.flavors.iter().enumerate() {
            let (path, name) = (format!("{path}.flavors[{index}]"), &flavor.name);
            let why = format_args!("duplicate value {name:?}");
            faults.require(flavors.insert(name), format_args!("{path}.name"), why);
            for (index, (quota, covered)) in flavor.resources.iter().zip(&group.covered_resources).enumerate()
            {
                let path = format!("{path}.resources[{index}]");
                check_quota(&path, quota, covered, has_parent, faults);
                check_further(&path, quota, faults);
            }
        }
    }
}

fn check_quota(path: &str, quota: &ResourceQuota, covered: &str, has_parent: bool, faults: &mut Faults) {
    faults.require(
        quota.name == covered,
        format_args!("{path}.name"),
        "must match the name in coveredResources",
    );
    faults.amount(format_args!("{path}.nominalQuota"), quota.nominal_quota);
    for (field, limit) in [("borrowingLimit", quota.borrowing_limit), ("lendingLimit", quota.lending_limit)] {
        let Some(limit) = limit else { continue };
        let path = format_args!("{path}.{field}");
        faults.amount(path, limit);
        faults.require(has_parent, path, "must be nil when there is no parent cohort");
    }
}

#[cfg(test)]
mod tests {
    use serde::de::DeserializeOwned;
    use serde_json::json;

    use super::*;

    /// An empty `field` stands for a spec that is allowed.
    fn check<T: DeserializeOwned>(
        validate: fn(Option<&T>, &T) -> Result<(), String>,
        spec: Value,
        field: &str,
    ) {
        let object = serde_json::from_value(json!({"spec": spec})).unwrap();
        let why = validate(None, &object).err().unwrap_or_default();
        assert!(why.contains(field) && why.is_empty() == field.is_empty(), "{field:?}: {why:?}");
        assert_eq!(validate(Some(&object), &object), Ok(()));
    }

    #[test]
    fn bad_quota_is_refused_with_its_field() {
        let spec = |parent: Option<&str>, quota: Value| {
            let group =
                json!({"coveredResources": ["cpu"], "flavors": [{"name": "plain", "resources": [quota]}]});
            json!({"cohortName": parent, "parentName": parent, "resourceGroups": [group]})
        };
        let lending = |limit| json!({"name": "cpu", "nominalQuota": 4, "lendingLimit": limit});
        let weighing = |weight| json!({"fairSharing": {"weight": weight}});
        for (spec, field) in [
            (spec(Some("all"), lending(4)), ""),
            (spec(None, lending(4)), "resources[0].lendingLimit: must be nil"),
            (spec(None, json!({"name": "cpu", "nominalQuota": -1})), "resources[0].nominalQuota:"),
            (spec(None, json!({"name": "memory", "nominalQuota": 1})), "resources[0].name:"),
            (weighing("0"), ""),
            (weighing("2n"), ""),
            (weighing("1n"), "spec.fairSharing.weight:"),
            (weighing("0.0000000001"), "spec.fairSharing.weight:"),
            (weighing("-1"), "spec.fairSharing.weight:"),
        ] {
            check(validate_cluster_queue, spec.clone(), field);
            check(validate_cohort, spec, field);
        }
        check(
            validate_cluster_queue,
            spec(Some("all"), lending(5)),
            "resources[0].lendingLimit: must be less",
        );
        check(validate_cohort, spec(Some("all"), lending(5)), "");
    }

    #[test]
    fn a_cluster_queue_has_a_bounded_size_and_checks_only_its_own_flavors() {
        let groups = |groups: usize, flavors: usize, resources: usize| {
            Value::from_iter((0..groups).map(|group| {
                let names = |count| (0..count).map(move |index| format!("n{group}-{index}"));
                let quotas =
                    Value::from_iter(names(resources).map(|name| json!({"name": name, "nominalQuota": 1})));
                let flavors =
                    Value::from_iter(names(flavors).map(|name| json!({"name": name, "resources": quotas})));
                json!({"coveredResources": Value::from_iter(names(resources)), "flavors": flavors})
            }))
        };
        for (groups, checked, field) in [
            (groups(4, 64, 8), "n3-63", ""),
            (groups(1, 64, 9), "n0-0", "spec.resourceGroups[0]:"),
            (groups(5, 64, 1), "n0-0", "spec.resourceGroups:"),
            (groups(5, 1, 64), "n0-0", "spec.resourceGroups:"),
            (groups(1, 1, 1), "other", "admissionChecks[0].onFlavors[0]:"),
        ] {
            let checks = json!({"admissionChecks": [{"name": "check", "onFlavors": [checked]}]});
            let spec = json!({"resourceGroups": groups, "admissionChecksStrategy": checks});
            check(validate_cluster_queue, spec, field);
        }
    }

    #[test]
    fn a_flavor_has_valid_keys_and_no_taint_twice() {
        let taint = |key, effect| json!({"key": key, "effect": effect});
        for (spec, field) in [
            (json!({"nodeTaints": [taint("a", "NoExecute"), taint("a", "NoSchedule")]}), ""),
            (json!({"nodeTaints": [taint("a", "NoExecute"), taint("a", "NoExecute")]}), "nodeTaints[1]:"),
            (json!({"nodeTaints": [taint("@", "NoExecute")]}), "spec.nodeTaints[0].key:"),
            (json!({"nodeLabels": {"a": "@"}}), "spec.nodeLabels:"),
            (json!({"tolerations": [{"operator": "Exists"}, {"key": "@"}]}), "spec.tolerations[1].key:"),
        ] {
            check(validate_flavor, spec, field);
        }
    }
}
