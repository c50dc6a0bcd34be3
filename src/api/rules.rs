//! The CEL rules that API servers enforce, attached to types and fields as `schemars` transforms.
//!
//! The messages are Kueue's, word for word, because scripts and people search for them.

use schemars::Schema;
use serde_json::{Value, json};

fn enforce(schema: &mut Schema, rule: &str, message: &str) {
    if let Value::Array(rules) = schema.ensure_object().entry("x-kubernetes-validations").or_insert(json!([]))
    {
        rules.push(json!({"rule": rule, "message": message}));
    }
}

/// An expression: `object` has a true condition of this type.
fn holds(object: &str, condition: &str) -> String {
    format!(
        "(has({object}.status) && has({object}.status.conditions) && \
         {object}.status.conditions.exists(c, c.status == 'True' && c.type == '{condition}'))"
    )
}

/// An expression: an update neither adds, removes nor changes an optional field.
fn unchanged(field: &str) -> String {
    format!(
        "(has(self.{field}) ? has(oldSelf.{field}) && oldSelf.{field} == self.{field} : !has(oldSelf.{field}))"
    )
}

pub fn immutable(schema: &mut Schema) {
    enforce(schema, "oldSelf == self", "field is immutable");
}

pub fn unique(schema: &mut Schema) {
    enforce(schema, "self.all(a, self.exists_one(b, a == b))", "must be unique");
}

pub fn exactly_one(first: &'static str, second: &'static str) -> impl FnMut(&mut Schema) {
    move |schema| {
        let message = format!("exactly one of the fields in [{first} {second}] must be set");
        enforce(schema, &format!("has(self.{first}) ? !has(self.{second}) : has(self.{second})"), &message);
    }
}

pub fn workload(schema: &mut Schema) {
    let (was_reserved, is_reserved) = (holds("oldSelf", "QuotaReserved"), holds("self", "QuotaReserved"));
    enforce(
        schema,
        &format!(
            "!{is_reserved} || !has(self.status.admission) || \
             self.status.admission.podSetAssignments.size() == self.spec.podSets.size()"
        ),
        "podSetAssignments must have the same number of podSets as the spec",
    );

    let (old, new) = ("oldSelf.spec.priorityClassRef", "self.spec.priorityClassRef");
    enforce(
        schema,
        &format!("!{was_reserved} || has({old}) == has({new})"),
        "priorityClassRef is immutable while workload quota reserved",
    );
    let exempt = format!("!{was_reserved} || !has({old}) || !has({new})");
    for field in ["group", "kind"] {
        let message = format!("priorityClassRef.{field} is immutable while workload quota reserved");
        enforce(schema, &format!("{exempt} || {old}.{field} == {new}.{field}"), &message);
    }
    enforce(
        schema,
        &format!(
            "{exempt} || {new}.group != 'scheduling.k8s.io' || {new}.kind != 'PriorityClass' || {old}.name == {new}.name"
        ),
        "priorityClassRef.name is immutable for scheduling.k8s.io/priorityclass while workload quota reserved",
    );

    for (field, condition) in [("queueName", "QuotaReserved"), ("maximumExecutionTimeSeconds", "Admitted")] {
        let (before, after) = (holds("oldSelf", condition), holds("self", condition));
        let rule = format!("!{before} || !{after} || {}", unchanged(&format!("spec.{field}")));
        enforce(schema, &rule, &format!("{field} is immutable while workload quota reserved"));
    }
}

pub fn workload_spec(schema: &mut Schema) {
    enforce(
        schema,
        "has(self.priority) || !has(self.priorityClassRef)",
        "priority should not be nil when priorityClassRef is set",
    );
}

pub fn pod_set(schema: &mut Schema) {
    enforce(
        schema,
        "!has(self.minCount) || self.count >= self.minCount",
        "minCount should be positive and less or equal to count",
    );
}

pub fn priority_class_ref(schema: &mut Schema) {
    for (group, kind) in [("scheduling.k8s.io", "PriorityClass"), ("kueue.x-k8s.io", "WorkloadPriorityClass")]
    {
        let message = format!("only the {kind} kind is allowed for the {group} group");
        enforce(schema, &format!("self.group != '{group}' || self.kind == '{kind}'"), &message);
    }
}

pub fn workload_status(schema: &mut Schema) {
    enforce(
        schema,
        "!(has(self.clusterName) && has(oldSelf.clusterName) && self.clusterName != oldSelf.clusterName)",
        "clusterName is immutable once set",
    );
    enforce(
        schema,
        "!(has(self.clusterName) && has(self.nominatedClusterNames) && self.nominatedClusterNames.size() > 0)",
        "clusterName and nominatedClusterNames are mutually exclusive",
    );
}

pub fn topology_assignment(schema: &mut Schema) {
    enforce(
        schema,
        "self.slices.all(slice, slice.valuesPerLevel.size() == self.levels.size())",
        "valuesPerLevel must have the same length as the number of levels in this TopologyAssignment",
    );
}

pub fn topology_assignment_slice(schema: &mut Schema) {
    enforce(
        schema,
        "!has(self.podCounts.individual) || self.domainCount == self.podCounts.individual.size()",
        "podCounts.individual must have length equal to domainCount",
    );
    enforce(
        schema,
        "!self.valuesPerLevel.exists(level, has(level.individual) && level.individual.roots.size() != self.domainCount)",
        "valuesPerLevel.individual, if set, must have roots of length equal to domainCount of this TopologyAssignmentSlice",
    );
}

pub fn topology_levels(schema: &mut Schema) {
    immutable(schema);
    unique(schema);
    enforce(
        schema,
        "self.all(level, level.nodeLabel != 'kubernetes.io/hostname') || \
         self[self.size() - 1].nodeLabel == 'kubernetes.io/hostname'",
        "the kubernetes.io/hostname label can only be used at the lowest level of topology",
    );
}

pub fn cluster_queue_spec(schema: &mut Schema) {
    enforce(
        schema,
        "has(self.cohortName) || !has(self.resourceGroups) || !self.resourceGroups.exists(group, \
         group.flavors.exists(flavor, flavor.resources.exists(quota, has(quota.borrowingLimit))))",
        "borrowingLimit must be nil when cohort is empty",
    );
}

pub fn resource_group(schema: &mut Schema) {
    enforce(
        schema,
        "self.flavors.all(flavor, flavor.resources.size() == self.coveredResources.size())",
        "flavors must have the same number of resources as the coveredResources",
    );
}

pub fn flavor_fungibility(schema: &mut Schema) {
    enforce(
        schema,
        "!has(self.preference) || [self.whenCanBorrow, self.whenCanPreempt] == ['TryNextFlavor', 'TryNextFlavor']",
        "preference can only be set when both whenCanBorrow and whenCanPreempt are TryNextFlavor",
    );
}

pub fn preemption(schema: &mut Schema) {
    enforce(
        schema,
        "self.reclaimWithinCohort != 'Never' || !has(self.borrowWithinCohort) || self.borrowWithinCohort.policy == 'Never'",
        "reclaimWithinCohort=Never and borrowWithinCohort.Policy!=Never",
    );
}

pub fn resource_flavor_spec(schema: &mut Schema) {
    enforce(
        schema,
        "!has(self.topologyName) || (has(self.nodeLabels) && self.nodeLabels.size() > 0)",
        "at least one nodeLabel is required when topology is set",
    );
    for (field, verb) in [("nodeLabels", "are"), ("tolerations", "are"), ("topologyName", "is")] {
        let message = format!("{field} {verb} immutable when topologyName is set");
        enforce(schema, &format!("!has(oldSelf.topologyName) || {}", unchanged(field)), &message);
    }
}

/// For a list of taints or of tolerations.
pub fn taint_effects(schema: &mut Schema) {
    enforce(
        schema,
        "self.all(t, !has(t.effect) || t.effect in ['NoExecute', 'NoSchedule', 'PreferNoSchedule'])",
        "supported taint effect values: 'NoSchedule', 'PreferNoSchedule', 'NoExecute'",
    );
}

pub fn tolerations(schema: &mut Schema) {
    let mut each = |rule: &str, message: &str| enforce(schema, &format!("self.all(t, {rule})"), message);
    each(
        "has(t.key) || (has(t.operator) && t.operator == 'Exists')",
        "operator must be Exists when 'key' is empty, which means 'match all values and all keys'",
    );
    each(
        "!has(t.tolerationSeconds) || (has(t.effect) && t.effect == 'NoExecute')",
        "effect must be 'NoExecute' when 'tolerationSeconds' is set",
    );
    each(
        "!has(t.operator) || t.operator == 'Equal' || t.operator == 'Exists'",
        "supported toleration values: 'Equal'(default), 'Exists'",
    );
    each(
        "!(has(t.value) && has(t.operator) && t.operator == 'Exists')",
        "a value must be empty when 'operator' is 'Exists'",
    );
    taint_effects(schema);
}
