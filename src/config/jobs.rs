//! Which jobs are managed: `integrations` and `managedJobsNamespaceSelector`.

use std::collections::HashSet;

use super::field::{Field, FieldError};
use crate::api::names::{is_dns_subdomain, is_qualified_name};
use crate::api::{LabelSelector, LabelSelectorRequirement};

/// What Kueue enables when the file lists no kind.
pub(super) const DEFAULT_FRAMEWORK: &str = "batch/job";
/// Stock Kueue queues this kind, so a file that lists it has no typing mistake and gets its own message.
const SPARK: &str = "sparkoperator.k8s.io/sparkapplication";
const NAMESPACE_NAME_LABEL: &str = "kubernetes.io/metadata.name";
const SYSTEM_NAMESPACE: &str = "kube-system";

/// A kind that is given as `Kind.version.group`.
#[derive(Clone, Debug, PartialEq)]
pub struct ExternalKind {
    pub kind: String,
    pub version: String,
    pub group: String,
}

pub(super) struct Integrations {
    pub frameworks: Vec<String>,
    pub external: Vec<ExternalKind>,
    pub label_keys_to_copy: Vec<String>,
}

pub(super) fn read_integrations(
    section: &Field,
    known_frameworks: &[&str],
) -> Result<Integrations, FieldError> {
    let [built_in, external, label_keys] =
        section.members(["frameworks", "externalFrameworks", "labelKeysToCopy"])?;
    let frameworks = read_frameworks(&built_in, known_frameworks)?;
    let external = read_external_kinds(&external.items()?)?;
    for key in label_keys.items()? {
        key.name(is_qualified_name, "a label key")?;
    }
    Ok(Integrations { frameworks, external, label_keys_to_copy: label_keys.texts()? })
}

fn read_frameworks(list: &Field, known: &[&str]) -> Result<Vec<String>, FieldError> {
    let mut frameworks = Vec::new();
    for item in list.items()? {
        let name = item.required_text()?.to_owned();
        item.require(!frameworks.contains(&name), format_args!("{name} is listed twice"))?;
        let is_known = known.contains(&name.as_str());
        item.require(is_known || name != SPARK, format_args!("mkhub does not implement {name}"))?;
        item.require(is_known, format_args!("unknown job kind {name:?}; expected {}", known.join(", ")))?;
        frameworks.push(name);
    }
    Ok(if frameworks.is_empty() { vec![DEFAULT_FRAMEWORK.to_owned()] } else { frameworks })
}

pub(super) fn read_external_kinds(names: &[Field]) -> Result<Vec<ExternalKind>, FieldError> {
    let mut seen = HashSet::new();
    let read = |field: &Field| {
        let name = field.required_text()?;
        let parts = name.split_once('.').and_then(|(kind, rest)| Some((kind, rest.split_once('.')?)));
        let parts = parts.filter(|_| is_dns_subdomain(&name.to_ascii_lowercase()));
        let (kind, (version, group)) =
            parts.ok_or_else(|| field.error("must have the form Kind.version.group"))?;
        field.require(
            seen.insert(format!("{kind}.{group}")),
            format_args!("{kind}.{group} is listed twice"),
        )?;
        Ok(ExternalKind { kind: kind.into(), version: version.into(), group: group.into() })
    };
    names.iter().map(read).collect()
}

impl ExternalKind {
    pub fn api_version(&self) -> String {
        format!("{}/{}", self.group, self.version)
    }
}

impl std::fmt::Display for ExternalKind {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}.{}", self.kind, self.version, self.group)
    }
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
        let labels = [(NAMESPACE_NAME_LABEL.to_owned(), namespace.to_owned())].into_iter().collect();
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
