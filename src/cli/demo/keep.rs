//! `--keep`: opening the demo's clusters to an administrator and to a researcher.

use std::path::Path;

use anyhow::Result;
use futures::future::try_join_all;

use super::DEFAULT_NAMESPACE;
use super::output::{say, shell_word};
use crate::cli::admin::Admin;
use crate::sandbox::{DEFAULT_NODE, Kubelet, Sandbox};
use crate::ui::{Server, Settings};

pub async fn serve_logs(sandbox: &Sandbox) -> Result<Vec<Kubelet>> {
    try_join_all(sandbox.clusters().map(|cluster| {
        let lines =
            [format!("started on {}", cluster.name), "this node is simulated, so no program runs".into()];
        Kubelet::with_lines(cluster, DEFAULT_NODE, lines.into())
    }))
    .await
}

/// Returns the server of the administrator's page.
pub async fn explain_access(sandbox: &Sandbox, mkhub: &Path, kubectl: Option<&Path>) -> Result<Server> {
    let kubeconfig = sandbox.write_file("kubeconfig", &sandbox.admin_kubeconfig()?)?;
    let config = Admin::connect(Some(&kubeconfig), None).await?.config;
    let page =
        Server::open(Settings { config, context: sandbox.manager.name.clone(), namespace: None, port: 0 })
            .await?;
    let token = sandbox.manager.add_batch_user(DEFAULT_NAMESPACE, "researcher").await?;
    let researchers =
        sandbox.write_file("researcher.kubeconfig", &sandbox.manager.kubeconfig_with(token)?)?;
    let kubectl = shell_word(kubectl.unwrap_or(Path::new("kubectl")));
    say("");
    say("The clusters are still running. See them in a browser:");
    say("");
    say(format_args!("  {}", page.address));
    say("");
    say("Or in another terminal:");
    say("");
    say(format_args!("  export KUBECONFIG={}", shell_word(&kubeconfig)));
    say(format_args!("  {kubectl} create job hello --image=busybox"));
    for cluster in sandbox.clusters() {
        say(format_args!("  {kubectl} --context {} get jobs,workloads --all-namespaces", cluster.name));
    }
    say("");
    say("Or as a researcher, who has one namespace on the manager and no access to the workers:");
    say("");
    say(format_args!("  export KUBECONFIG={}", shell_word(&researchers)));
    say(format_args!("  {} jobs", shell_word(mkhub)));
    say(format_args!("  {} ui", shell_word(mkhub)));
    say("");
    say("Press Ctrl-C to stop them.");
    Ok(page)
}
