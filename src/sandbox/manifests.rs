//! What the sandboxes need of the repository, built in so that an installed binary has it too.

use anyhow::{Context, Result};
use serde_json::{Value, json};

macro_rules! embedded {
    ($($path:literal),+ $(,)?) => { &[$(($path, include_str!(concat!("../../", $path)))),+] };
}

/// Each file's path in the repository, and its content.
pub const FILES: &[(&str, &str)] = embedded![
    "Dockerfile",
    "image/build.sh",
    "image/rootfs.sh",
    "kind-configs/cluster.yaml",
    "kind-configs/job.Dockerfile",
    "kind-configs/weightless-pods.yaml",
    "manifests/base/account.yaml",
    "manifests/base/batch-roles.yaml",
    "manifests/base/deployment.yaml",
    "manifests/base/kustomization.yaml",
    "manifests/base/webhook.yaml",
    "manifests/chart/crds/crds.yaml",
    "manifests/chart/crds/kustomization.yaml",
    "manifests/hub-on-worker/account.yaml",
    "manifests/manager/account.yaml",
    "manifests/manager/config.yaml",
    "manifests/manager/kustomization.yaml",
    "manifests/prerequisites/kustomization.yaml",
    "manifests/prerequisites/namespace.yaml",
    "manifests/worker/config.yaml",
    "manifests/worker/kustomization.yaml",
];

/// The user that the manifests' roles are bound to for a cluster's own hubs.
pub const OWN_USER: &str = "system:serviceaccount:kueue-system:mkhub";
/// The same for a manager's hub on a worker.
pub const HUB_USER: &str = "system:serviceaccount:kueue-system:mkhub-hub";

#[derive(Clone, Copy)]
pub enum Role {
    Manager,
    Worker,
}

impl Role {
    /// Its folder in `manifests/`.
    pub fn folder(self) -> &'static str {
        match self {
            Self::Manager => "manager",
            Self::Worker => "worker",
        }
    }

    pub fn config(self) -> Result<Value> {
        objects(&format!("{}/config.yaml", self.folder()))?.pop().context("the configuration is empty")
    }

    /// All that the manifests install, but for what takes a node, and what a hub needs that is no pod.
    pub fn permissions(self) -> Result<Vec<Value>> {
        let own = match self {
            Self::Manager => "manager/account.yaml",
            Self::Worker => "hub-on-worker/account.yaml",
        };
        let files = ["base/account.yaml", "base/batch-roles.yaml", "base/webhook.yaml", own];
        let mut all = files.into_iter().map(objects).collect::<Result<Vec<_>>>()?.concat();
        // With `--webhook-url`, mkhub makes the Service that its APIServices name.
        let rule = json!({"apiGroups": [""], "resources": ["services"], "resourceNames": ["mkhub-api"], "verbs": ["create", "patch"]});
        let is_own_role = |it: &&mut Value| it["kind"] == "Role" && it["metadata"]["name"] == "mkhub";
        let role = all.iter_mut().find(is_own_role).context("the manifests have no Role mkhub")?;
        role["rules"].as_array_mut().context("that Role has no rules")?.push(rule);
        Ok(all)
    }
}

fn objects(file: &str) -> Result<Vec<Value>> {
    let found = FILES.iter().find(|(path, _)| path.strip_prefix("manifests/") == Some(file));
    let (path, content) = found.with_context(|| format!("manifests/{file} is not built in"))?;
    serde_saphyr::from_multiple(content).with_context(|| format!("cannot read {path}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::objects::items;

    #[test]
    fn every_file_that_a_kustomization_names_is_built_in() {
        for (path, content) in FILES {
            let Some(folder) = path.strip_suffix("kustomization.yaml") else { continue };
            let kustomization: Value = serde_saphyr::from_str(content).unwrap();
            for name in items(&kustomization, "/resources").iter().filter_map(Value::as_str) {
                let wanted = match name.strip_prefix("../") {
                    Some(sibling) => format!("manifests/{sibling}/kustomization.yaml"),
                    None => format!("{folder}{name}"),
                };
                assert!(FILES.iter().any(|(path, _)| *path == wanted), "{wanted} is missing");
            }
        }
    }
}
