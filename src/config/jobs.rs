//! Which jobs are managed: `integrations` and `managedJobsNamespaceSelector`.

use std::collections::{BTreeMap, HashSet};

use super::field::{Field, FieldError};
use crate::api::names::{is_dns_subdomain, is_qualified_name};
use crate::api::{LabelSelector, LabelSelectorRequirement};

pub(super) const DEFAULT_FRAMEWORK: &str = "batch/job";
const IMPLEMENTED: [&str; 1] = [DEFAULT_FRAMEWORK];
const NOT_IMPLEMENTED: [&str; 17] = [
    "deployment",
    "jobset.x-k8s.io/jobset",
    "kubeflow.org/jaxjob",
    "kubeflow.org/mpijob",
    "kubeflow.org/paddlejob",
    "kubeflow.org/pytorchjob",
    "kubeflow.org/tfjob",
    "kubeflow.org/xgboostjob",
    "leaderworkerset.x-k8s.io/leaderworkerset",
    "pod",
    "ray.io/raycluster",
    "ray.io/rayjob",
    "ray.io/rayservice",
    "sparkoperator.k8s.io/sparkapplication",
    "statefulset",
    "trainer.kubeflow.org/trainjob",
    "workload.codeflare.dev/appwrapper",
];
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";
const SYSTEM_NAMESPACE: &str = "kube-system";

pub(super) struct Integrations {
    pub frameworks: Vec<String>,
    pub label_keys_to_copy: Vec<String>,
}

pub(super) fn read_integrations(
    section: &Field,
    warnings: &mut Vec<String>,
) -> Result<Integrations, FieldError> {
    let [built_in, external, label_keys] =
        section.members(["frameworks", "externalFrameworks", "labelKeysToCopy"])?;
    let frameworks = read_frameworks(&built_in, warnings)?;
    for kind in external.items()? {
        warnings.push(external_kind_warning(&external, &kind)?);
    }
    for key in label_keys.items()? {
        key.name(is_qualified_name, "a label key")?;
    }
    Ok(Integrations { frameworks, label_keys_to_copy: label_keys.texts()? })
}

fn read_frameworks(list: &Field, warnings: &mut Vec<String>) -> Result<Vec<String>, FieldError> {
    let (mut frameworks, mut seen) = (Vec::new(), HashSet::new());
    for item in list.items()? {
        let name = item.required_text()?;
        item.require(seen.insert(name), format_args!("{name} is listed twice"))?;
        if IMPLEMENTED.contains(&name) {
            frameworks.push(name.to_owned());
        } else if NOT_IMPLEMENTED.contains(&name) {
            warnings.push(unmanaged_kind_warning(list, name));
        } else {
            let known = [&IMPLEMENTED[..], &NOT_IMPLEMENTED].concat().join(", ");
            return Err(item.error(format!("unknown job kind {name:?}; expected {known}")));
        }
    }
    Ok(if seen.is_empty() { vec![DEFAULT_FRAMEWORK.to_owned()] } else { frameworks })
}

pub(super) fn external_kind_warning(list: &Field, kind: &Field) -> Result<String, FieldError> {
    let name = kind.required_text()?;
    let is_well_formed = name.matches('.').count() >= 2 && is_dns_subdomain(&name.to_ascii_lowercase());
    kind.require(is_well_formed, "must have the form Kind.version.group")?;
    Ok(unmanaged_kind_warning(list, name))
}

fn unmanaged_kind_warning(list: &Field, kind: &str) -> String {
    format!("{}: {kind} is not implemented yet; jobs of this kind are left alone", list.path())
}

pub(super) fn default_namespace_selector(own_namespace: &str) -> LabelSelector {
    let outside_system = LabelSelectorRequirement {
        key: NAMESPACE_NAME_LABEL.into(),
        operator: "NotIn".into(),
        values: vec![SYSTEM_NAMESPACE.into(), own_namespace.into()],
    };
    LabelSelector { match_expressions: vec![outside_system], ..LabelSelector::default() }
}

pub(super) fn read_namespace_selector(
    field: &Field,
    own_namespace: &str,
) -> Result<LabelSelector, FieldError> {
    let selector = read_selector(field)?.unwrap_or_else(|| default_namespace_selector(own_namespace));
    for namespace in [SYSTEM_NAMESPACE, own_namespace] {
        let labels = BTreeMap::from([(NAMESPACE_NAME_LABEL.to_owned(), namespace.to_owned())]);
        field
            .require(!selector.matches(&labels), format_args!("must not match the namespace {namespace}"))?;
    }
    Ok(selector)
}

pub(super) fn read_selector(field: &Field) -> Result<Option<LabelSelector>, FieldError> {
    let [labels, expressions] = field.members(["matchLabels", "matchExpressions"])?;
    let label_value = |value: &Field| Ok(value.text()?.unwrap_or_default().to_owned());
    let mut selector = LabelSelector::default();
    for (key, value) in labels.entries()? {
        selector.match_labels.insert(key.to_owned(), label_value(&value)?);
    }
    for expression in expressions.items()? {
        let [key, operator, values] = expression.members(["key", "operator", "values"])?;
        selector.match_expressions.push(LabelSelectorRequirement {
            key: key.required_text()?.to_owned(),
            operator: operator.required_text()?.to_owned(),
            values: values.items()?.iter().map(label_value).collect::<Result<_, _>>()?,
        });
    }
    selector.validate().map_err(|cause| field.error(cause))?;
    Ok(field.is_set().then_some(selector))
}
