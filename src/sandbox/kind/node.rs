//! The one node of a kind cluster. Its own kubectl is used, so the host needs none.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::command::{docker, kind, run, run_blocking};
use super::images::Images;
use crate::sandbox::api::Api;
use crate::sandbox::objects::{JOB_IMAGE, text};
use crate::sandbox::wait::eventually;

/// Where the built-in files are on a node.
pub const FILES: &str = "/mkhub";
/// What is saved after a failure. Secrets are left out, because CI publishes it.
const SAVED_KINDS: &str = "nodes,deployments,pods,jobs,events,endpointslices,workloads,localqueues,\
    clusterqueues,admissionchecks,multikueueclusters,multikueueconfigs";

#[derive(Clone)]
pub struct Node {
    cluster: String,
    pub container: String,
}

impl Node {
    /// The process id keeps two runs, and the user's own clusters, apart.
    pub fn named(name: &str) -> Self {
        let cluster = format!("mkhub-{}-{name}", std::process::id());
        Self { container: format!("{cluster}-control-plane"), cluster }
    }

    /// Returns the kubeconfig that kind writes, once the node is ready and has the images and the CRDs.
    pub async fn create(&self, files: &Path, images: &Images) -> Result<Value> {
        let kubeconfig = files.with_file_name(format!("{}.kubeconfig", self.cluster));
        let mut create = kind(&["create", "cluster", "--retain", "--name", &self.cluster]);
        create.args(["--image", &images.node]).arg("--kubeconfig").arg(&kubeconfig);
        create.arg("--config").arg(files.join("kind-configs/cluster.yaml"));
        run(create).await?;

        let mut load = kind(&["load", "image-archive", "--name", &self.cluster]);
        load.arg(&images.archive);
        run(load).await?;
        let mut copy = docker(&["cp"]);
        copy.arg(files).arg(format!("{}:{FILES}", self.container));
        run(copy).await?;
        for line in [
            &format!("apply --server-side -f {FILES}/kind-configs/weightless-pods.yaml"),
            &format!("apply --server-side -k {FILES}/manifests/prerequisites"),
            "wait --for=condition=Ready nodes --all --timeout=5m",
        ] {
            run(self.kubectl(line)).await?;
        }
        Ok(serde_saphyr::from_str(&std::fs::read_to_string(kubeconfig)?)?)
    }

    /// A token for the tests and the demo themselves.
    pub async fn admin_token(&self) -> Result<String> {
        let binding = "create clusterrolebinding sandbox --clusterrole=cluster-admin";
        run(self.kubectl("-n kube-system create serviceaccount sandbox")).await?;
        run(self.kubectl(&format!("{binding} --serviceaccount=kube-system:sandbox"))).await?;
        run(self.kubectl("-n kube-system create token sandbox --duration=720h")).await
    }

    /// Where the other clusters reach it.
    pub async fn address(&self) -> Result<String> {
        let format = "--format={{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}";
        run(docker(&["inspect", format, &self.container])).await
    }

    /// Makes a sample job's pod exit so that it ends in `phase`. The container may take the command down
    /// with it, so this can fail although it has worked.
    pub async fn order_exit(&self, pod: &Value, phase: &str) -> Result<()> {
        ensure!(text(pod, "/spec/containers/0/image") == JOB_IMAGE, "only a sample job's pod can be ended");
        let (namespace, name) = (text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
        let mut order = self.kubectl(&format!("-n {namespace} exec {name} -- /bin/sh -c"));
        order.arg(format!("echo {} >/exit", u8::from(phase != "Succeeded")));
        run(order).await.map(drop)
    }

    /// Like [`Self::order_exit`], but judged by the pod's phase.
    pub async fn end_pod(&self, api: &Api, pod: &Value, phase: &str) -> Result<()> {
        let outcome = self.order_exit(pod, phase).await;
        let (namespace, name) = (text(pod, "/metadata/namespace"), text(pod, "/metadata/name"));
        let what = format!("pod {name} has {phase}");
        let ended = eventually(&what, async || {
            // A finished job's pods are soon deleted.
            let pods = api.list("Pod", namespace).await?;
            let current = pods.iter().find(|other| other["metadata"]["uid"] == pod["metadata"]["uid"]);
            ensure!(current.is_none_or(|pod| text(pod, "/status/phase") == phase), "it has not");
            Ok(())
        });
        ended.await.or_else(|error| outcome.and(Err(error)))
    }

    /// Saves what can be had: a node that never came up has no objects.
    pub fn save_evidence(&self, destination: &Path) -> Result<()> {
        let directory = destination.join(&self.cluster);
        std::fs::create_dir_all(&directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        let mut export = kind(&["export", "logs", "--name", &self.cluster]);
        export.arg(&directory);
        let objects = self.kubectl(&format!("get {SAVED_KINDS} --all-namespaces --output=yaml"));
        for (file, command) in [("export.log", export), ("objects.yaml", objects)] {
            let content = run_blocking(command).unwrap_or_else(|error| format!("{error:#}"));
            std::fs::write(directory.join(file), content)?;
        }
        Ok(())
    }

    /// `line` is split at spaces.
    pub fn kubectl(&self, line: &str) -> Command {
        self.exec(&format!("kubectl --kubeconfig=/etc/kubernetes/admin.conf {line}"))
    }

    /// `line` is split at spaces.
    pub fn exec(&self, line: &str) -> Command {
        let mut command = docker(&["exec", &self.container]);
        command.args(line.split(' '));
        command
    }
}
