//! A person's way into a cluster, for the commands that are run from a terminal.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use serde_json::{Value, json};
use tokio::runtime::Builder;

use super::terminal::{ClosedPipe, printable};
use crate::api::names::{is_dns_label, is_dns_subdomain};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource};
use crate::cluster::{Client, Error};

/// An API server goes on calling a webhook for a moment after its configuration is deleted.
const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(200);

/// The flags that choose the cluster which mkhub runs for.
#[derive(clap::Args)]
pub struct Access {
    /// Your kubeconfig [default: $KUBECONFIG or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The context of the cluster that mkhub runs for [default: the current one]
    #[arg(long)]
    pub context: Option<String>,
}

/// For the commands that deal with mkhub's own objects.
#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    pub access: Access,
    /// mkhub's namespace in that cluster
    #[arg(long, short, default_value = "kueue-system", value_parser = dns_label)]
    pub namespace: String,
}

/// For the commands that deal with jobs.
#[derive(clap::Args)]
pub struct Scope {
    #[command(flatten)]
    pub access: Access,
    /// The jobs' namespace [default: the context's]
    #[arg(long, short, value_parser = dns_label)]
    namespace: Option<String>,
}

pub struct Admin {
    pub client: Client,
    pub config: kube::Config,
}

impl Access {
    pub async fn connect(&self) -> Result<Admin> {
        Admin::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await
    }

    /// Workers' contexts are in the manager's file, unless another is named.
    pub fn worker_file<'a>(&'a self, named: Option<&'a Path>) -> Option<&'a Path> {
        named.or(self.kubeconfig.as_deref())
    }
}

impl Selection {
    pub async fn connect(&self) -> Result<Admin> {
        self.access.connect().await
    }
}

impl Scope {
    /// The manager, and the namespace to look in.
    pub async fn connect(&self) -> Result<(Client, String)> {
        let Admin { client, config } = self.access.connect().await?;
        let of_context = Some(config.default_namespace).filter(|namespace| !namespace.is_empty());
        Ok((client, self.namespace.clone().or(of_context).unwrap_or_else(|| "default".into())))
    }
}

impl Admin {
    /// This kubeconfig is the administrator's own, so unlike a worker's it may name files and programs.
    pub async fn connect(path: Option<&Path>, context: Option<&str>) -> Result<Self> {
        let file = read_kubeconfig(path)?;
        let options = KubeConfigOptions { context: context.map(str::to_owned), ..Default::default() };
        let mut config = kube::Config::from_custom_kubeconfig(file, &options).await.with_context(|| {
            context.map_or("cannot use the current context".into(), |name| {
                format!("cannot use context {name:?}")
            })
        })?;
        // kubectl never sends these through the environment's proxy either.
        if let Some("127.0.0.1" | "localhost" | "[::1]") = config.cluster_url.host() {
            config.proxy_url = None;
        }
        Ok(Self { client: Client::new(config.clone())?, config })
    }

    /// The UID of `kube-system`, which is the same under every address of a cluster.
    pub async fn cluster_id(&self) -> Result<String> {
        let namespace = self.client.get(Resource::NAMESPACE, &Key::global("kube-system")).await?;
        let uid = namespace.as_ref().and_then(|namespace| namespace.text("/metadata/uid"));
        uid.filter(|uid| is_dns_label(uid)).map(str::to_owned).context("it has no namespace kube-system")
    }

    /// Deletes the object that was read, and never a later one of the same name.
    pub async fn delete(&self, resource: Resource, object: &Value) -> Result<()> {
        let uid = object.text("/metadata/uid").unwrap_or_default().to_owned();
        let deletion = Operation::Delete { uid, version: None, foreground: false };
        match self.client.perform(resource, &Key::of(object), &deletion).await {
            Ok(_) | Err(Error::Status { is_missing_object: true, .. }) => Ok(()),
            Err(error) => Err(error).context(format!("cannot delete {} {}", resource.kind, Key::of(object))),
        }
    }

    /// In every namespace. There are none if the CRD has been deleted.
    pub async fn list_all(&self, resource: Resource, selector: &str) -> Result<Vec<Value>> {
        match self.client.list(resource, "", selector).await {
            Err(error) if error.code() == Some(404) => Ok(Vec::new()),
            listed => listed.with_context(|| format!("cannot list the {}", resource.plural)),
        }
    }

    /// Removes this finalizer and no other.
    pub async fn release(&self, resource: Resource, mut object: Value, finalizer: &str) -> Result<()> {
        let (key, began) = (Key::of(&object), Instant::now());
        while is_held(&object, finalizer) {
            let others: Vec<_> =
                object.items("/metadata/finalizers").iter().filter(|name| *name != finalizer).collect();
            let metadata =
                json!({"resourceVersion": object.at("/metadata/resourceVersion"), "finalizers": others});
            match self.client.perform(resource, &key, &Operation::Patch(json!({"metadata": metadata}))).await
            {
                Ok(_) | Err(Error::Status { is_missing_object: true, .. }) => break,
                Err(error) if will_pass(&error) && began.elapsed() < PATIENCE => {
                    tokio::time::sleep(PAUSE).await
                }
                Err(error) => return Err(error).context(format!("cannot change {} {key}", resource.kind)),
            }
            object = self.client.get(resource, &key).await?.unwrap_or_default();
        }
        Ok(())
    }
}

pub fn is_held(object: &Value, finalizer: &str) -> bool {
    object.items("/metadata/finalizers").iter().any(|name| name == finalizer)
}

/// A call to a webhook that has gone fails with 500.
fn will_pass(error: &Error) -> bool {
    matches!(error.code(), Some(409 | 429 | 500))
}

pub fn read_kubeconfig(path: Option<&Path>) -> Result<Kubeconfig> {
    path.map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(|error| match error {
        // The parser quotes lines, and one may hold a token.
        KubeconfigError::Parse(_) => anyhow!("the kubeconfig is malformed"),
        other => anyhow!("{other}"),
    })
}

/// Runs a command to its end. Its error may quote a cluster, so it is made safe to print.
pub fn block_on(command: impl Future<Output = Result<()>>) -> Result<()> {
    run_on(Builder::new_current_thread(), command)
}

/// The same for a server, where one slow request must not hold up the others.
pub fn block_on_threads(command: impl Future<Output = Result<()>>) -> Result<()> {
    run_on(Builder::new_multi_thread(), command)
}

fn run_on(mut runtime: Builder, command: impl Future<Output = Result<()>>) -> Result<()> {
    match runtime.enable_all().build()?.block_on(command) {
        Err(error) if !error.is::<ClosedPipe>() => Err(anyhow!(printable(&format!("{error:#}")))),
        _ => Ok(()),
    }
}

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.to_owned()).ok_or("expected up to 63 of a-z, 0-9 and inner hyphens")
}

pub fn object_name(text: &str) -> Result<String, &'static str> {
    is_dns_subdomain(text).then(|| text.to_owned()).ok_or("expected the name of a Kubernetes object")
}
