//! The webhooks for jobs. They fail closed, so each is called for as few requests as will do.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::cel::{IS_EDITED, has, has_controller, is_operator, may_exceed_its_mark};
use super::registration::Registration;
use super::review::{
    DEFAULTING, EDIT, ELASTIC_POD, PART, PART_DELETION, POD_CHARGE, RESIZE, SCALE, SET_STATUS, VALIDATION,
};
use crate::api::patch::{JsonPath, items_mut, to_json};
use crate::api::{Resource, keys};
use crate::jobs::set::SetKind;
use crate::jobs::{KINDS, Shape};

impl Registration<'_> {
    pub(super) fn defaulting_hooks(&self) -> Vec<Value> {
        let config = &self.shared.config;
        let is_queued = has("object", "labels", keys::QUEUE_NAME);
        // This includes external kinds. Their own controller suspends them, but mkhub sets `managedBy`.
        let created = self.resources(|shape| !shape.is_pod());
        let elastic = format!(
            "object.spec.?schedulingGates.orValue([]).exists(gate, gate.name == '{}')",
            keys::ELASTIC_JOB
        );
        let hooks = [
            self.job_hook("defaults.mkhub.dev", DEFAULTING, "CREATE", &created, None),
            self.job_hook(
                "pods.mkhub.dev",
                DEFAULTING,
                "CREATE",
                &self.resources(|shape| shape.is_pod()),
                Some(self.is_candidate_pod()),
            ),
            self.job_hook(
                "templates.mkhub.dev",
                DEFAULTING,
                "UPDATE",
                &self.resources(|shape| shape.marks_pod_templates()),
                Some(format!("{is_queued} && {IS_EDITED}")),
            ),
            self.job_hook("elastic.mkhub.dev", ELASTIC_POD, "CREATE", &[Resource::POD], Some(elastic))
                .filter(|_| config.is_queueing && config.gates.elastic_jobs),
        ];
        // Another webhook may add the queue label after these have run.
        let reinvoked = |mut hook: Value| {
            hook.put("/reinvocationPolicy", "IfNeeded");
            hook
        };
        hooks.into_iter().flatten().map(reinvoked).collect()
    }

    /// For edits of a queued job's spec, and for resuming what may be part of one.
    pub(super) fn edit_hook(&self, not_own: &Value) -> Option<Value> {
        let config = &self.shared.config;
        let kinds = self.shared.kinds.iter().filter(|kind| kind.shape().is_suspended_by_mkhub());
        let fields = BTreeSet::from_iter(kinds.map(|kind| kind.suspend_path().replace('/', ".?")));
        let resumes = |field| format!("(oldObject{field}.orValue(false) && !object{field}.orValue(false))");
        let condition = format!(
            "object.?spec != oldObject.?spec && ({} || {} || ({} && ({})))",
            config.manage_jobs_without_queue_name,
            has("object", "labels", keys::QUEUE_NAME),
            has_controller("object", &self.suspended_kinds(), "true"),
            Vec::from_iter(fields.iter().map(resumes)).join(" || "),
        );
        let jobs = self.resources(|shape| shape.is_suspended_by_mkhub());
        let mut hook = self.job_hook("edits.mkhub.dev", EDIT, "UPDATE", &jobs, Some(condition))?;
        hook.push("/matchConditions", not_own.clone());
        hook.put("/reinvocationPolicy", "IfNeeded");
        config.is_queueing.then_some(hook)
    }

    /// Only a status is at stake, so these alone fail open.
    pub(super) fn status_hooks(&self, not_own: &Value) -> Vec<Value> {
        let hook = |kind: &dyn SetKind| {
            let (set, annotation) = (kind.set_resource(), kind.misleading_annotation()?);
            let condition = [("labels", keys::QUEUE_NAME), ("annotations", annotation)]
                .map(|(section, key)| has("object", section, key))
                .join(" && ");
            let name = format!("{}-status.mkhub.dev", set.plural);
            let mut hook = self.job_hook(&name, SET_STATUS, "UPDATE", &[set], Some(condition))?;
            name_subresource(&mut hook, "status");
            hook.push("/matchConditions", not_own.clone());
            hook.put("/failurePolicy", "Ignore");
            Some(hook)
        };
        let kinds = self.shared.kinds.iter().filter(|_| self.shared.config.gates.multi_kueue);
        kinds.filter_map(|kind| hook(kind.as_set()?)).collect()
    }

    pub(super) fn job_validating_hooks(&self, not_own: &Value) -> Vec<Value> {
        let is_queued =
            ["object", "oldObject"].map(|which| has(which, "labels", keys::QUEUE_NAME)).join(" || ");
        let is_managed = has("oldObject", "labels", keys::MANAGED);
        let all = self.shared.config.manage_jobs_without_queue_name;
        let jobs = self.resources(|shape| !shape.is_pod());
        let hooks = [
            self.job_hook(
                "jobs.mkhub.dev",
                VALIDATION,
                "UPDATE",
                &jobs,
                Some(format!("({all} || {is_queued}) && {IS_EDITED}")),
            ),
            self.job_hook(
                "pod-edits.mkhub.dev",
                VALIDATION,
                "UPDATE",
                &self.resources(|shape| shape.is_pod()),
                Some(format!("{is_managed} && {IS_EDITED}")),
            ),
            self.job_hook(
                "pod-resizes.mkhub.dev",
                RESIZE,
                "UPDATE",
                &[Resource { plural: "pods/resize", ..Resource::POD }],
                Some(format!("{is_managed} || {}", has("oldObject", "labels", keys::POD_SET))),
            )
            .filter(|_| self.shared.config.is_queueing),
            self.scale_hook(),
            self.part_hook(),
            self.part_deletion_hook(),
            self.pod_charge_hook(),
        ];
        let from_others = |mut hook: Value| {
            hook.push("/matchConditions", not_own.clone());
            hook
        };
        hooks.into_iter().flatten().map(from_others).collect()
    }

    /// A Scale has no labels, so this is called for jobs without a queue too, but only if they grow.
    fn scale_hook(&self) -> Option<Value> {
        let kinds =
            self.shared.kinds.iter().filter(|kind| kind.has_scale() && self.shared.config.is_queueing);
        let jobs = Vec::from_iter(kinds.map(|kind| kind.resource()));
        let grows = "object.spec.?replicas.orValue(0) > oldObject.spec.?replicas.orValue(0)";
        let mut hook = self.job_hook("scales.mkhub.dev", SCALE, "UPDATE", &jobs, Some(grows.into()))?;
        name_subresource(&mut hook, "scale");
        Some(hook)
    }

    /// For what is done to a job's parts by others than its operator.
    fn part_hook(&self) -> Option<Value> {
        let parts =
            self.resources(|shape| shape.is_queued_by_mkhub() && (self.queues_pods() || !shape.is_pod()));
        let external = self.resources(|shape| !shape.is_queued_by_mkhub());
        let owners = [&self.suspended_kinds()[..], &external, &self.shared.external_owners].concat();
        let condition = format!(
            "(oldObject == null || object.?spec != oldObject.?spec) && {}",
            has_controller("object", &owners, &format!("!{}", is_operator(&owners)))
        );
        let mut hook = self.job_hook("parts.mkhub.dev", PART, "CREATE", &parts, Some(condition))?;
        // A Pod can grow only by a resize, which has a hook of its own.
        let editable =
            items_mut(&mut hook, "/rules").iter_mut().zip(&parts).filter(|it| *it.1 != Resource::POD);
        editable.for_each(|(rule, _)| rule.push("/operations", "UPDATE".into()));
        self.shared.config.is_queueing.then_some(hook)
    }

    /// For the Jobs whose quota has come back while their owner runs on.
    fn part_deletion_hook(&self) -> Option<Value> {
        let config = &self.shared.config;
        let kinds = self.shared.kinds.iter().filter(|kind| kind.reruns_deleted_jobs());
        let owners = Vec::from_iter(kinds.map(|kind| kind.resource()));
        let condition = format!(
            "{} && {} && oldObject.?status.?conditions.orValue([]).exists(it, it.type == 'Complete' && it.status == 'True')",
            has_controller("oldObject", &owners, "true"),
            has("oldObject.spec.template", "labels", keys::POD_SET),
        );
        self.job_hook("part-deletions.mkhub.dev", PART_DELETION, "DELETE", &[BATCH_JOB], Some(condition))
            .filter(|_| config.is_queueing && config.gates.reclaimable_pods && !owners.is_empty())
    }

    /// For the pods of a started job that have been added to, or that no job's operator counts.
    fn pod_charge_hook(&self) -> Option<Value> {
        let jobs = KINDS.iter().filter(|kind| kind.shape().is_suspended_by_mkhub());
        let condition = format!(
            "{} && (!{} || {})",
            has("object", "annotations", keys::CHARGED_REQUESTS),
            has_controller("object", &Vec::from_iter(jobs.map(|kind| kind.resource())), "true"),
            may_exceed_its_mark()
        );
        let mut hook =
            self.job_hook("pod-charges.mkhub.dev", POD_CHARGE, "CREATE", &[Resource::POD], Some(condition))?;
        hook.put("/sideEffects", "NoneOnDryRun");
        self.shared.config.is_queueing.then_some(hook)
    }

    /// The pods that a job's operator makes never wait to be queued.
    fn is_candidate_pod(&self) -> String {
        let has_parent = has("object", "annotations", keys::SUSPENDING_PARENT);
        if !self.queues_pods() {
            return has_parent;
        }
        let jobs = self.suspended_kinds();
        let is_of_a_job = has_controller("object", &jobs, &is_operator(&jobs));
        let may_be_defaulted = format!("{} && !{is_of_a_job}", self.shared.config.is_queueing);
        format!("{has_parent} || {} || {may_be_defaulted}", has("object", "labels", keys::QUEUE_NAME))
    }

    fn queues_pods(&self) -> bool {
        self.shared.config.frameworks.iter().any(|name| name == "pod")
    }

    fn suspended_kinds(&self) -> Vec<Resource> {
        self.resources(|shape| shape.is_suspended_by_mkhub())
    }

    fn resources(&self, is_wanted: impl Fn(&dyn Shape) -> bool) -> Vec<Resource> {
        self.shared.kinds.iter().filter(|kind| is_wanted(kind.shape())).map(|kind| kind.resource()).collect()
    }

    fn job_hook(
        &self,
        name: &str,
        path: &str,
        operation: &str,
        kinds: &[Resource],
        condition: Option<String>,
    ) -> Option<Value> {
        let mut selector = to_json(&self.shared.config.managed_jobs_namespace_selector);
        selector.push("/matchExpressions", self.outside_system_namespaces());
        let mut hook = self.hook(name, path, &[operation], kinds);
        hook.put("/namespaceSelector", selector);
        hook.put(
            "/matchConditions",
            condition.map(|expression| json!([{"name": "applies", "expression": expression}])),
        );
        Some(hook).filter(|_| !kinds.is_empty())
    }
}

const BATCH_JOB: Resource = Resource::new("batch/v1", "Job", "jobs");

fn name_subresource(hook: &mut Value, name: &str) {
    for rule in items_mut(hook, "/rules") {
        rule.put("/resources", json!([format!("{}/{name}", rule.text("/resources/0").unwrap_or_default())]));
    }
}
