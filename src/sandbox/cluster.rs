//! One cluster: an API server, Kubernetes' own controllers, and the hubs that run against it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::{Value, json};

use super::api::Api;
use super::certificates::{Certificates, random_token};
use super::etcd::Etcd;
use super::hubs::Hubs;
use super::objects::{self, SYSTEM_NAMESPACE, object, text};
use super::ports::free_port;
use super::process::{Process, isolated};
use super::programs::Programs;
use super::relay::Relay;
use super::wait::{START_UP_PATIENCE, within};
use super::workspace::Workspace;

/// The group that a manager's hub belongs to on a worker.
const HUB_GROUP: &str = "hubs";

pub struct Cluster {
    pub name: String,
    /// An administrator's client, which no fault of `link` affects.
    pub api: Api,
    /// The way by which a manager reaches this cluster.
    pub link: Relay,
    pub hubs: Hubs,
    admin: Access,
    hub_token: String,
    controller_manager: OnceLock<Process>,
    api_server: Process,
    controller_manager_program: PathBuf,
    admin_kubeconfig: PathBuf,
    workspace: Arc<Workspace>,
}

impl Cluster {
    /// Starts the API server and returns at once; [`Self::install`] waits for it.
    pub(super) fn launch(
        name: &str,
        workspace: &Arc<Workspace>,
        programs: &Programs,
        certificates: &Certificates,
        etcd: &Etcd,
        mkhub: &Path,
    ) -> Result<Self> {
        let (port, token, hub_token) = (free_port()?, random_token()?, random_token()?);
        let users = format!("{token},admin,admin,system:masters\n{hub_token},hub,hub,{HUB_GROUP}\n");
        let mut command = isolated(&programs.api_server);
        command.args([
            &format!("--etcd-servers={}", etcd.url),
            &format!("--etcd-prefix=/{name}"),
            &format!("--secure-port={port}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.200.0.0/24",
            "--service-account-issuer=https://sandbox.invalid",
            "--authorization-mode=RBAC",
            // No controller makes service accounts here, and simulated pods need none.
            "--disable-admission-plugins=ServiceAccount",
        ]);
        if !programs.etcd_reports_watch_progress {
            command.arg("--feature-gates=WatchList=false");
        }
        for (flag, file) in [
            ("--token-auth-file", &workspace.write(&format!("{name}-tokens.csv"), &users)?),
            ("--tls-cert-file", &certificates.certificate),
            ("--tls-private-key-file", &certificates.key),
            ("--service-account-key-file", &certificates.certificate),
            ("--service-account-signing-key-file", &certificates.key),
            ("--etcd-cafile", &certificates.authority),
            ("--etcd-certfile", &certificates.certificate),
            ("--etcd-keyfile", &certificates.key),
        ] {
            command.arg(flag).arg(file);
        }

        let api = Api::new(port, &certificates.authority_der, &token)?;
        let admin =
            Access { name: name.to_owned(), port, authority: certificates.authority_data.clone(), token };
        let admin_kubeconfig = workspace.write(&format!("{name}.kubeconfig"), &kubeconfig(&[&admin])?)?;
        Ok(Self {
            name: name.to_owned(),
            api,
            link: Relay::start(vec![port])?,
            hubs: Hubs::new(name, mkhub, &admin_kubeconfig, workspace)?,
            admin,
            hub_token,
            controller_manager: OnceLock::new(),
            api_server: workspace.spawn(&format!("{name}-kube-apiserver"), &mut command)?,
            controller_manager_program: programs.controller_manager.clone(),
            admin_kubeconfig,
            workspace: workspace.clone(),
        })
    }

    pub(super) async fn install(&self, crds: &[Value]) -> Result<()> {
        let ready = format!("the API server of {} is ready", self.name);
        let setup = async {
            within(START_UP_PATIENCE, &ready, async || self.api.is_ready().await).await?;
            let basics = [objects::namespace(SYSTEM_NAMESPACE), hub_role(), hub_role_binding()];
            try_join_all(crds.iter().chain(&basics).map(|object| self.api.create(object))).await?;
            for crd in crds {
                let name = text(crd, "/metadata/name");
                self.api.await_true("CustomResourceDefinition", "", name, "Established").await?;
            }
            // Only now: the garbage collector would take half a minute to notice later CRDs.
            self.start_controller_manager()
        };
        self.api_server.while_alive(setup).await
    }

    /// What a manager's hub is given for this cluster: few permissions, and the way through `link`.
    pub fn hub_kubeconfig(&self) -> Result<String> {
        kubeconfig(&[&Access { port: self.link.port(), token: self.hub_token.clone(), ..self.admin.clone() }])
    }

    /// Fails, quoting its log, if a program has ended without being told to.
    pub fn ensure_running(&self) -> Result<()> {
        self.api_server.ensure_running()?;
        self.controller_manager.get().map_or(Ok(()), Process::ensure_running)?;
        self.hubs.ensure_running()
    }

    /// Fails, naming them, if the namespace holds any Workload, Job or pod.
    pub async fn ensure_no_jobs(&self, namespace: &str) -> Result<()> {
        for kind in ["Workload", "Job", "Pod"] {
            let objects = self.api.list(kind, namespace).await?;
            let names: Vec<_> = objects.iter().map(|object| text(object, "/metadata/name")).collect();
            ensure!(names.is_empty(), "{} still has {kind} {}", self.name, names.join(", "));
        }
        Ok(())
    }

    fn start_controller_manager(&self) -> Result<()> {
        let mut command = isolated(&self.controller_manager_program);
        command.arg("--kubeconfig").arg(&self.admin_kubeconfig).args([
            "--controllers=job,garbagecollector,ttl-after-finished,namespace",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]);
        let process =
            self.workspace.spawn(&format!("{}-kube-controller-manager", self.name), &mut command)?;
        self.controller_manager.get_or_init(|| process);
        Ok(())
    }
}

#[derive(Clone)]
struct Access {
    name: String,
    port: u16,
    authority: String,
    token: String,
}

pub(super) fn admin_kubeconfig<'a>(clusters: impl Iterator<Item = &'a Cluster>) -> Result<String> {
    kubeconfig(&clusters.map(|cluster| &cluster.admin).collect::<Vec<_>>())
}

fn kubeconfig(accesses: &[&Access]) -> Result<String> {
    let (mut clusters, mut users, mut contexts) = (Vec::new(), Vec::new(), Vec::new());
    for Access { name, port, authority, token } in accesses {
        let server = format!("https://127.0.0.1:{port}");
        clusters.push(
            json!({"name": name, "cluster": {"server": server, "certificate-authority-data": authority}}),
        );
        users.push(json!({"name": name, "user": {"token": token}}));
        contexts.push(json!({"name": name, "context": {"cluster": name, "user": name}}));
    }
    Ok(serde_json::to_string_pretty(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": accesses.first().map(|access| &access.name),
        "clusters": clusters,
        "users": users,
        "contexts": contexts,
    }))?)
}

/// What Kueue's set-up guide lets a manager do on a worker. Dispatch must need no more.
fn hub_role() -> Value {
    let kueue = ["kueue.x-k8s.io"];
    let rules = json!([
        {
            "apiGroups": ["", "batch", "apps", "jobset.x-k8s.io", "kubeflow.org"],
            "resources": ["jobs", "pods", "statefulsets", "jobsets", "pytorchjobs"],
            "verbs": ["get", "list", "watch", "create", "delete"],
        },
        {
            "apiGroups": kueue,
            "resources": ["workloads"],
            "verbs": ["get", "list", "watch", "create", "delete", "update", "patch"],
        },
        {"apiGroups": kueue, "resources": ["workloads/status"], "verbs": ["get", "update", "patch"]},
        {"apiGroups": kueue, "resources": ["clusterqueues", "localqueues"], "verbs": ["get", "list", "watch"]},
    ]);
    object("ClusterRole", "", HUB_GROUP, json!({"rules": rules}))
}

fn hub_role_binding() -> Value {
    let fields = json!({
        "roleRef": {"kind": "ClusterRole", "name": HUB_GROUP},
        "subjects": [{"kind": "Group", "name": HUB_GROUP}],
    });
    object("ClusterRoleBinding", "", HUB_GROUP, fields)
}
