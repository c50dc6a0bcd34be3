//! One cluster: an API server, Kubernetes' own controllers, and the hubs that run against it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::try_join_all;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::api::Api;
use super::audit::AuditLog;
use super::certificates::{Certificates, random_token};
use super::controls::{Hubs, Link};
use super::etcd::Etcd;
use super::hubs::Replicas;
use super::kind::{Deployment, NeedsLocalSandbox, Node, Route};
use super::manifests::{HUB_USER, OWN_USER, Role};
use super::nodes::REAL_SCHEDULER;
use super::objects::{self, SYSTEM_NAMESPACE, text};
use super::ports::free_port;
use super::process::{Process, isolated};
use super::programs::Programs;
use super::relay::Relay;
use super::wait::{START_UP_PATIENCE, eventually, within};
use super::workspace::Workspace;

pub struct Cluster {
    pub name: String,
    /// An administrator's client, which no fault of `link` affects.
    pub api: Api,
    /// The way by which a manager reaches this cluster.
    pub link: Link,
    pub hubs: Hubs,
    admin: Access,
    host: Host,
}

/// What a cluster has besides Kubernetes' defaults and mkhub's CRDs.
#[derive(Clone, Copy, Default)]
pub struct Extras<'a> {
    pub crds: &'a [Value],
    pub api_server_flags: &'a [&'a str],
}

#[derive(Clone, Copy)]
pub(super) struct Setup<'a> {
    pub mkhub: &'a Path,
    pub is_measured: bool,
    pub extras: Extras<'a>,
}

enum Host {
    Local(Box<ControlPlane>),
    Kind(Node),
}

struct ControlPlane {
    role: Role,
    hub_token: String,
    /// Only a measured cluster has one.
    audit_log: Option<AuditLog>,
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
        role: Role,
        workspace: &Arc<Workspace>,
        programs: &Programs,
        certificates: &Certificates,
        etcd: &Etcd,
        Setup { mkhub, is_measured, extras }: Setup<'_>,
    ) -> Result<Self> {
        let (port, token, hub_token) = (free_port()?, random_token()?, random_token()?);
        let own_token = random_token()?;
        // RBAC goes by name, so these are the manifests' ServiceAccounts, with tokens that do not expire.
        let users = format!(
            "{token},admin,admin,system:masters\n{own_token},{OWN_USER},own\n{hub_token},{HUB_USER},hub\n"
        );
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
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        ]);
        command.args(extras.api_server_flags);
        if !programs.etcd_reports_watch_progress {
            command.arg("--feature-gates=WatchList=false");
        }
        for (flag, file) in [
            ("--token-auth-file", &workspace.write(&format!("{name}-tokens.csv"), &users)?),
            ("--tls-cert-file", &certificates.certificate),
            ("--tls-private-key-file", &certificates.key),
            ("--service-account-key-file", &certificates.certificate),
            ("--service-account-signing-key-file", &certificates.key),
            ("--requestheader-client-ca-file", &certificates.authority),
            ("--proxy-client-cert-file", &certificates.certificate),
            ("--proxy-client-key-file", &certificates.key),
            ("--etcd-cafile", &certificates.authority),
            ("--etcd-certfile", &certificates.certificate),
            ("--etcd-keyfile", &certificates.key),
        ] {
            command.arg(flag).arg(file);
        }
        let audit_log =
            is_measured.then(|| AuditLog::enable(name, role, workspace, &mut command)).transpose()?;

        let api = Api::new(port, &certificates.authority_der, &token)?;
        let admin =
            Access { name: name.to_owned(), port, authority: certificates.authority_data.clone(), token };
        let admin_kubeconfig = workspace.write(&format!("{name}.kubeconfig"), &kubeconfig(&[&admin])?)?;
        let own = Access { token: own_token, ..admin.clone() };
        let own_kubeconfig = workspace.write(&format!("{name}-mkhub.kubeconfig"), &kubeconfig(&[&own])?)?;
        let link = Link::Local(Relay::start(vec![port])?);
        let hubs = Hubs::Local(Replicas::new(name, role, mkhub, &own_kubeconfig, workspace)?);
        let plane = ControlPlane {
            role,
            hub_token,
            audit_log,
            controller_manager: OnceLock::new(),
            api_server: workspace.spawn(&format!("{name}-kube-apiserver"), &mut command)?,
            controller_manager_program: programs.controller_manager.clone(),
            admin_kubeconfig,
            workspace: workspace.clone(),
        };
        Ok(Self { name: name.to_owned(), api, link, hubs, admin, host: Host::Local(Box::new(plane)) })
    }

    /// `written` is the kubeconfig that kind wrote for the cluster.
    pub(super) fn on_kind(
        name: &str,
        node: &Node,
        written: &Value,
        token: String,
        hubs: Deployment,
        route: Route,
    ) -> Result<Self> {
        let server: http::Uri = text(written, "/clusters/0/cluster/server").parse()?;
        let port = server.port_u16().context("kind's kubeconfig names no port")?;
        let authority = text(written, "/clusters/0/cluster/certificate-authority-data").to_owned();
        let api =
            Api::new(port, &CertificateDer::from_pem_slice(&BASE64_STANDARD.decode(&authority)?)?, &token)?;
        let admin = Access { name: name.to_owned(), port, authority, token };
        let (link, hubs, host) = (Link::Kind(route), Hubs::Kind(hubs), Host::Kind(node.clone()));
        Ok(Self { name: name.to_owned(), api, link, hubs, admin, host })
    }

    /// Its real node, if it has one.
    pub(super) fn node(&self) -> Option<&Node> {
        match &self.host {
            Host::Local(_) => None,
            Host::Kind(node) => Some(node),
        }
    }

    pub(super) async fn install(&self, crds: &[Value], extra_crds: &[Value]) -> Result<()> {
        let plane = self.plane()?;
        let ready = format!("the API server of {} is ready", self.name);
        let setup = async {
            within(START_UP_PATIENCE, &ready, async || self.api.is_ready().await).await?;
            self.api.create(&objects::namespace(SYSTEM_NAMESPACE)).await?;
            let basics = plane.role.permissions()?;
            try_join_all(crds.iter().chain(&basics).map(|object| self.api.create(object))).await?;
            // One at a time: an operator's CRD can be a megabyte, and all at once could miss their deadline.
            for crd in extra_crds {
                self.api.create(crd).await?;
            }
            for crd in crds.iter().chain(extra_crds) {
                let name = text(crd, "/metadata/name");
                self.api.await_true("CustomResourceDefinition", "", name, "Established").await?;
            }
            if plane.audit_log.is_some() {
                return Ok(());
            }
            // Only now: the garbage collector would take half a minute to notice later CRDs.
            plane.start_controller_manager(&self.name)
        };
        plane.api_server.while_alive(setup).await
    }

    /// Makes sure that the namespace exists and takes pods, which are refused until it has its ServiceAccount.
    pub async fn open_namespace(&self, name: &str) -> Result<()> {
        self.api.apply(&objects::namespace(name)).await?;
        let what = format!("the namespace {name} has its ServiceAccount on {}", self.name);
        eventually(&what, async || self.api.get("ServiceAccount", name, "default").await).await.map(drop)
    }

    /// What a manager's hub is given for this cluster: few permissions, and the way through `link`.
    pub fn hub_kubeconfig(&self) -> Result<String> {
        let plane = self.plane()?;
        // A relay that has nothing to do would only add its own cost to a measurement.
        let is_direct =
            plane.audit_log.is_some() && matches!(&self.link, Link::Local(relay) if !relay.delays());
        let port = if is_direct { self.admin.port } else { self.link.port()? };
        kubeconfig(&[&Access { port, token: plane.hub_token.clone(), ..self.admin.clone() }])
    }

    /// Makes a ServiceAccount that has only the role `mkhub-batch-user` in the namespace, and returns its token.
    pub async fn add_batch_user(&self, namespace: &str, name: &str) -> Result<String> {
        let binding = json!({"roleRef": {"kind": "ClusterRole", "name": "mkhub-batch-user"},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}]});
        self.api.create(&objects::object("ServiceAccount", namespace, name, json!({}))).await?;
        self.api.create(&objects::object("RoleBinding", namespace, name, binding)).await?;
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token");
        let request = json!({"spec": {"expirationSeconds": 7 * 24 * 3600}});
        let granted = self.api.call(http::Method::POST, path, "application/json", Some(&request)).await?;
        Ok(text(&granted, "/status/token").to_owned())
    }

    /// For this cluster alone.
    pub fn kubeconfig_with(&self, token: String) -> Result<String> {
        kubeconfig(&[&Access { token, ..self.admin.clone() }])
    }

    /// Runs kube-scheduler for the pods that name [`REAL_SCHEDULER`], until the result is dropped.
    pub async fn start_scheduler(&self) -> Result<impl Sized + use<>> {
        let plane = self.plane()?;
        let config = json!({
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "clientConnection": {"kubeconfig": plane.admin_kubeconfig},
            "leaderElection": {"leaderElect": false},
            "profiles": [{"schedulerName": REAL_SCHEDULER}],
        });
        let config = plane.workspace.write(&format!("{}-scheduler.json", self.name), &config.to_string())?;
        let mut command = isolated(&Programs::locate_scheduler().await?);
        command.arg("--config").arg(config).arg("--secure-port=0");
        plane.workspace.spawn(&format!("{}-kube-scheduler", self.name), &mut command)
    }

    pub fn audit_log(&self) -> Result<&AuditLog> {
        self.plane()?.audit_log.as_ref().context("only a measured sandbox keeps audit logs")
    }

    pub fn api_server_id(&self) -> Result<u32> {
        Ok(self.plane()?.api_server.id())
    }

    /// Fails, quoting its log, if a program has ended without being told to.
    pub fn ensure_running(&self) -> Result<()> {
        if let Host::Local(plane) = &self.host {
            plane.api_server.ensure_running()?;
            plane.controller_manager.get().map_or(Ok(()), Process::ensure_running)?;
        }
        self.link.ensure_obeyed()?;
        self.hubs.ensure_running()
    }

    /// Fails, naming them, if the namespace holds any Workload, Job or pod.
    pub async fn ensure_no_jobs(&self, namespace: &str) -> Result<()> {
        for kind in ["Workload", "Job", "Pod"] {
            self.ensure_none(kind, namespace).await?;
        }
        Ok(())
    }

    pub async fn ensure_none(&self, kind: &str, namespace: &str) -> Result<()> {
        let objects = self.api.list(kind, namespace).await?;
        let names: Vec<_> = objects.iter().map(|object| text(object, "/metadata/name")).collect();
        ensure!(names.is_empty(), "{} still has {kind} {}", self.name, names.join(", "));
        Ok(())
    }

    fn plane(&self) -> Result<&ControlPlane, NeedsLocalSandbox> {
        match &self.host {
            Host::Local(plane) => Ok(plane),
            Host::Kind(_) => Err(NeedsLocalSandbox("registers workers without `mkhub join`")),
        }
    }
}

impl ControlPlane {
    fn start_controller_manager(&self, cluster: &str) -> Result<()> {
        let mut command = isolated(&self.controller_manager_program);
        command.arg("--kubeconfig").arg(&self.admin_kubeconfig).args([
            "--controllers=job,cronjob,deployment,replicaset,statefulset,garbagecollector,ttl-after-finished,namespace,serviceaccount,clusterrole-aggregation",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=200",
            "--kube-api-burst=400",
        ]);
        let process = self.workspace.spawn(&format!("{cluster}-kube-controller-manager"), &mut command)?;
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
