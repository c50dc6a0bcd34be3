//! The CRDs to install: minimal ones, or the operators' own from the folder that `MKHUB_OPERATOR_CRDS` names.

use std::path::{Path, PathBuf};

use super::prelude::*;

const FOLDER_VARIABLE: &str = "MKHUB_OPERATOR_CRDS";

/// Every CRD that a kind needs.
pub fn of(kind: &Kind) -> Result<Vec<Value>> {
    let folder = std::env::var_os(FOLDER_VARIABLE).map(PathBuf::from);
    let others = kind.other_crds.iter().copied();
    match (kind.crd, folder) {
        (Crd::BuiltIn, _) => Ok(Vec::new()),
        (Crd::RealOrMinimal, Some(folder)) => {
            others.chain([kind.resource]).map(|resource| real(&folder, resource)).collect()
        }
        (Crd::RealOrMinimal, None) | (Crd::MinimalOnly, _) => {
            Ok(others.map(minimal).chain([minimal_with(kind.resource, &kind.spec_schema)]).collect())
        }
    }
}

fn real(folder: &Path, resource: Resource) -> Result<Value> {
    let file = folder.join(format!("{}_{}.yaml", resource.group(), resource.plural));
    let yaml = std::fs::read_to_string(&file).with_context(|| {
        format!("cannot read {}; a sample that has no real CRD starts from `Kind::new`", file.display())
    })?;
    serde_saphyr::from_str(&yaml).with_context(|| format!("cannot parse {}", file.display()))
}

/// A CRD with a status subresource that keeps whatever fields it is given.
pub fn minimal(resource: Resource) -> Value {
    minimal_with(resource, &json!({}))
}

fn minimal_with(resource: Resource, spec_schema: &Value) -> Value {
    let schema = merged(any_object(), &json!({"properties": {"spec": merged(any_object(), spec_schema)}}));
    let version = json!({"name": resource.version(), "served": true, "storage": true,
        "subresources": {"status": {}}, "schema": {"openAPIV3Schema": schema}});
    let fields = json!({
        // Without this, the API server refuses a CRD in one of Kubernetes' own groups.
        "metadata": {"annotations": {"api-approved.kubernetes.io": "unapproved, for a test"}},
        "spec": {
            "group": resource.group(),
            "scope": if resource.is_namespaced { "Namespaced" } else { "Cluster" },
            "names": {"kind": resource.kind, "plural": resource.plural},
            "versions": [version],
        },
    });
    objects::object(Resource::CRD.kind, "", &resource.crd_name(), fields)
}

/// The schema of an object with any fields.
pub fn any_object() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}
