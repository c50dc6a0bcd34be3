use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use crate::api::{
    AddedRequests, DeviceClass, LimitRange, PodGroup, ResourceClaimTemplate, ResourceFlavorSpec,
    RuntimeClass, Workload,
};
use crate::config::{Config, DeviceClassMapping, Transformation};

#[derive(Default)]
pub struct Namespace {
    limit_ranges: Vec<LimitRange>,
    runtime_classes: Vec<RuntimeClass>,
    templates: Vec<ResourceClaimTemplate>,
    device_classes: Vec<DeviceClass>,
    pod_groups: Vec<PodGroup>,
    is_on_manager: bool,
    has_topology: bool,
    added: AddedRequests,
}

impl Namespace {
    pub fn with_topology() -> Self {
        Self { has_topology: true, ..Self::default() }
    }
}

impl Environment for Namespace {
    fn has_topology(&self) -> bool {
        self.has_topology
    }

    fn limit_ranges(&self) -> Vec<&LimitRange> {
        self.limit_ranges.iter().collect()
    }
    fn runtime_class(&self, name: &str) -> Option<&RuntimeClass> {
        self.runtime_classes.iter().find(|class| class.metadata.name == name)
    }
    fn claim_template(&self, name: &str) -> Option<&ResourceClaimTemplate> {
        self.templates.iter().find(|template| template.metadata.name == name)
    }
    fn device_classes(&self) -> Vec<&DeviceClass> {
        self.device_classes.iter().collect()
    }
    fn pod_group(&self, name: &str) -> Option<&PodGroup> {
        self.pod_groups.iter().find(|group| group.metadata.name == name)
    }
    fn runs_the_pods(&self) -> bool {
        !self.is_on_manager
    }
    fn added_requests(&self) -> &AddedRequests {
        &self.added
    }
    fn has_quota_for(&self, _resource: &str) -> bool {
        true
    }
}

pub fn decode<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn workload(count: i32, pod: Value) -> Workload {
    decode(json!({"spec": {"podSets": [{"name": "main", "count": count, "template": {"spec": pod}}]}}))
}

fn requesting(requests: Value) -> Value {
    json!({"resources": {"requests": requests}})
}

/// Each pod set's requests as `resource=quantity`, or the error.
fn charged(workload: &Workload, namespace: &Namespace, config: &Config) -> String {
    let demand = match demand(workload, namespace, config) {
        Ok(demand) => demand,
        Err(error) => {
            let why = crate::api::PendingReason::from(error);
            return format!("{}{why}", if why.is_inadmissible() { "inadmissible: " } else { "" });
        }
    };
    let pod_sets = demand.resource_requests().into_iter().map(|pod_set| {
        pod_set
            .resources
            .iter()
            .map(|(name, quantity)| format!("{name}={quantity}"))
            .collect::<Vec<_>>()
            .join(" ")
    });
    pod_sets.collect::<Vec<_>>().join("; ")
}

fn charged_plainly(count: i32, pod: Value) -> String {
    charged(&workload(count, pod), &Namespace::default(), &Config::default())
}

#[test]
fn sidecars_init_containers_and_overhead_add_up_as_on_a_node() {
    let pod = json!({
        "runtimeClassName": "sandbox",
        "initContainers": [
            {"restartPolicy": "Always", "resources": {"requests": {"cpu": 1}}},
            requesting(json!({"cpu": 4})),
        ],
        "containers": [{"resources": {"limits": {"cpu": 2}}}],
    });
    let class = decode(json!({"metadata": {"name": "sandbox"}, "overhead": {"podFixed": {"cpu": "250m"}}}));
    let namespace = Namespace { runtime_classes: vec![class], ..Namespace::default() };
    assert_eq!(charged(&workload(4, pod), &namespace, &Config::default()), "cpu=21");
}

#[test]
fn pod_level_requests_override_cpu_and_memory_only() {
    let pod = json!({
        "resources": {"limits": {"cpu": 3}},
        "containers": [requesting(json!({"cpu": 1, "memory": "1Gi", "example.com/gpu": 1}))],
    });
    assert_eq!(charged_plainly(2, pod), "cpu=6 example.com/gpu=2 memory=2Gi");
}

#[test]
fn limit_ranges_give_defaults_and_set_bounds() {
    let limits = json!([
        {"type": "Container", "defaultRequest": {"cpu": "500m"}, "min": {"cpu": "100m"}, "max": {"cpu": 4}},
        {"type": "Pod", "max": {"cpu": 5}},
    ]);
    let namespace =
        Namespace { limit_ranges: vec![decode(json!({"spec": {"limits": limits}}))], ..Namespace::default() };
    let charge =
        |containers| charged(&workload(1, json!({"containers": containers})), &namespace, &Config::default());
    let cpu = |amount| requesting(json!({"cpu": amount}));

    assert_eq!(charge(json!([{}])), "cpu=500m");
    assert_eq!(charge(json!([{"resources": {"limits": {"cpu": 2}}}])), "cpu=2");
    assert_eq!(charge(json!([{"resources": {"limits": {"cpu": "200m"}}}])), "cpu=200m");
    assert_eq!(
        charge(json!([cpu("1"), {"resources": {"limits": {"cpu": 5}}}])),
        "resources didn't satisfy LimitRange constraints: spec.podSets[0].template.spec.containers[1]: \
         Invalid value: [\"cpu\"]: requests must not be above the limitRange max"
    );
    assert!(charge(json!([cpu("50m")])).ends_with("below the limitRange min"));
    assert!(charge(json!([cpu("3"), cpu("3")])).contains("template.spec: Invalid value"));
    let inverted = json!({"resources": {"requests": {"cpu": 2}, "limits": {"cpu": 1}}});
    assert!(charge(json!([inverted])).ends_with("must not exceed its limits"));
}

#[test]
fn odd_templates_give_an_amount_or_an_error() {
    let huge = json!({"containers": [requesting(json!({"cpu": -1, "memory": "7Ei"})), {"resources": null}]});
    assert_eq!(charged_plainly(i32::MAX, huge), format!("cpu=0 memory={}", i64::MAX));
    assert!(charged_plainly(1, json!({"containers": 3})).contains("not a valid pod template"));
}

#[test]
fn exclusions_come_before_transformations() {
    let rule = |input: &str, replace, multiply_by: Option<&str>, outputs| Transformation {
        input: input.into(),
        replace,
        multiply_by: multiply_by.map(Into::into),
        outputs: decode(outputs),
    };
    let mut config = Config::default();
    config.resources.exclude_prefixes = vec!["free.io/".into()];
    config.resources.transformations = vec![
        rule("free.io/nic", false, None, json!({"credits": 100})),
        rule("a.io/slice", true, Some("a.io/gpu"), json!({"credits": "1.5"})),
        rule("cpu", false, None, json!({"credits": -1, "a.io/gpu": -9})),
    ];
    let pod = json!({"containers": [requesting(json!({"cpu": 1, "a.io/gpu": 2, "a.io/slice": 4, "free.io/nic": 1}))]});
    assert_eq!(charged(&workload(2, pod), &Namespace::default(), &config), "a.io/gpu=4 cpu=2 credits=22");
}

fn with_devices(request: Value) -> (Namespace, Config) {
    let template =
        json!({"metadata": {"name": "two"}, "spec": {"spec": {"devices": {"requests": [request]}}}});
    let class = |name, created| {
        let metadata = json!({"name": name, "creationTimestamp": created});
        decode(json!({"metadata": metadata, "spec": {"extendedResourceName": "a.io/gpu"}}))
    };
    let namespace = Namespace {
        templates: vec![decode(template)],
        device_classes: vec![class("old", "2025-01-01T00:00:00Z"), class("gpu.a.io", "2026-01-01T00:00:00Z")],
        pod_groups: vec![decode(
            json!({"metadata": {"name": "gang"}, "spec": {"resourceClaims": [claim("gpu")]}}),
        )],
        ..Namespace::default()
    };
    let mut config = Config::default();
    config.resources.device_class_mappings =
        vec![DeviceClassMapping { name: "gpus".into(), device_class_names: vec!["gpu.a.io".into()] }];
    (namespace, config)
}

fn two_gpus() -> Value {
    json!({"exactly": {"deviceClassName": "gpu.a.io", "allocationMode": "ExactCount", "count": 2}})
}

fn claim(name: &str) -> Value {
    json!({"name": name, "resourceClaimTemplateName": "two"})
}

#[test]
fn claims_and_extended_resources_are_charged_per_pod_under_the_mapped_name() {
    let (namespace, config) = with_devices(two_gpus());
    let charge = |pod| charged(&workload(4, pod), &namespace, &config);
    assert_eq!(charge(json!({"resourceClaims": [claim("gpu")]})), "gpus=8");
    let containers = json!([requesting(json!({"a.io/gpu": 1, "b.io/nic": 1}))]);
    assert_eq!(
        charge(json!({"resourceClaims": [claim("gpu")], "containers": containers})),
        "b.io/nic=4 gpus=12"
    );
    assert!(charge(json!({"containers": [requesting(json!({"a.io/gpu": "500m"}))]})).ends_with("an integer"));
}

#[test]
fn claims_that_cannot_be_counted_are_inadmissible() {
    let cases = [
        (two_gpus(), json!({"name": "gpu", "resourceClaimName": "mine"}), "names a ResourceClaim"),
        (two_gpus(), json!({"name": "gpu", "resourceClaimTemplateName": "gone"}), "gone not found"),
        (json!({"exactly": {"deviceClassName": "other"}}), claim("gpu"), "other is not mapped"),
        (json!({"firstAvailable": [{}]}), claim("gpu"), "FirstAvailable"),
        (json!({"exactly": {"allocationMode": "All"}}), claim("gpu"), "'All' is not supported"),
        (json!({"exactly": {"adminAccess": true}}), claim("gpu"), "AdminAccess"),
    ];
    for (request, claim, cause) in cases {
        let (namespace, config) = with_devices(request);
        let message = charged(&workload(1, json!({"resourceClaims": [claim]})), &namespace, &config);
        assert!(message.starts_with("inadmissible: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn only_the_cluster_that_runs_the_pods_needs_the_device_class() {
    let (mut namespace, config) = with_devices(two_gpus());
    namespace.device_classes.clear();
    let workload = workload(1, json!({"resourceClaims": [claim("gpu")]}));
    let message = charged(&workload, &namespace, &config);
    assert!(message.starts_with("inadmissible: ") && message.ends_with("DeviceClass gpu.a.io not found"));
    namespace.is_on_manager = true;
    assert_eq!(charged(&workload, &namespace, &config), "gpus=2");
}

#[test]
fn a_claim_that_a_pod_group_shares_is_charged_once() {
    let (namespace, config) = with_devices(two_gpus());
    let pod =
        json!({"schedulingGroup": {"podGroupName": "gang"}, "resourceClaims": [claim("gpu"), claim("own")]});
    let mut workload = workload(4, pod);
    workload.spec.pod_sets.push(workload.spec.pod_sets[0].clone());
    assert_eq!(charged(&workload, &namespace, &config), "gpus=10; gpus=8");
}

#[test]
fn reclaimable_pods_give_back_their_quota_but_not_a_shared_claim() {
    let held = |pod: Value, admitted: i32| {
        let mut workload = workload(4, pod);
        workload.status = decode(json!({
            "reclaimablePods": [{"name": "main", "count": 1}],
            "admission": {"podSetAssignments": [{
                "name": "main",
                "count": admitted,
                "flavors": {"cpu": "plain", "gpus": "plain"},
                "resourceUsage": {"cpu": admitted, "gpus": 4},
            }]},
        }));
        usage(&workload).iter().map(|(_, _, amount)| amount).collect::<Vec<_>>()
    };
    let mut pod = json!({"containers": [requesting(json!({"cpu": 1}))], "resourceClaims": [claim("gpu")]});
    assert_eq!(held(pod.clone(), 4), [3000, 3]);
    assert_eq!(held(pod.clone(), 2), [2000, 4]);
    pod["schedulingGroup"] = json!({"podGroupName": "gang"});
    assert_eq!(held(pod, 4), [3000, 4]);
}

#[test]
fn only_the_keys_that_a_flavor_defines_are_compared() {
    let flavor: ResourceFlavorSpec = decode(json!({"nodeLabels": {"zone": "a", "cores": "8"}}));
    let allows = |pod: Value| {
        let demand = demand(&workload(1, pod), &Namespace::default(), &Config::default()).unwrap();
        demand.pod_sets()[0].constraints.allows_labels(&flavor.node_labels)
    };
    let terms = |terms: &[(&str, &str, &str)]| {
        let to_term = |(key, operator, value): &(&str, &str, &str)| json!({"matchExpressions": [{"key": key, "operator": operator, "values": [value]}]});
        let required = json!({"nodeSelectorTerms": terms.iter().map(to_term).collect::<Vec<_>>()});
        json!({"affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}})
    };
    assert!(allows(json!({"nodeSelector": {"zone": "a", "disk": "ssd"}})));
    assert!(!allows(json!({"nodeSelector": {"zone": "b"}})));
    assert!(!allows(terms(&[("zone", "NotIn", "a"), ("cores", "Gt", "8")])));
    assert!(allows(terms(&[("zone", "In", "b"), ("cores", "Lt", "16")])));
    assert!(allows(terms(&[("zone", "In", "b"), ("disk", "In", "ssd")])));
}
