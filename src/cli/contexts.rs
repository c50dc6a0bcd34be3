//! The caller's own way to each worker, for those who have one. The hub's Secret is never read.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use futures::future::BoxFuture;
use http::Uri;
use kube::config::Kubeconfig;
use serde_json::Value;

use crate::api::patch::annotation;
use crate::api::{Key, Resource, keys};
use crate::cli::admin::{Access, Admin, read_kubeconfig};
use crate::cli::join::marks;
use crate::cluster::{Client, Error};
use crate::user::pods::{PodFinder, WorkerContexts};

#[derive(clap::Args)]
pub struct WorkerAccess {
    /// Read from the job's worker, or the worker NAME, with this context of yours [default: through the manager]
    #[arg(long, value_name = "[NAME=]CONTEXT")]
    worker_context: Vec<String>,
    /// Read from the workers with the contexts in this file
    #[arg(long, value_name = "FILE")]
    worker_kubeconfig: Option<PathBuf>,
}

pub struct Contexts<'a> {
    args: &'a WorkerAccess,
    file: Option<&'a std::path::Path>,
    manager: &'a Client,
    known: HashMap<String, Client>,
    /// A context that was given without a name is not for a worker that the job moves to later.
    first_worker: Option<String>,
}

impl WorkerContexts for Contexts<'_> {
    fn pods<'a>(
        &'a mut self,
        worker: &'a str,
        namespace: &'a str,
    ) -> BoxFuture<'a, Result<(Client, Vec<Value>)>> {
        Box::pin(self.list_pods(worker, namespace))
    }
}

impl<'a> Contexts<'a> {
    /// It goes through the manager, unless the flags ask for contexts.
    pub fn finder(args: &'a WorkerAccess, access: &'a Access, manager: &'a Client) -> PodFinder<'a> {
        let file = access.worker_file(args.worker_kubeconfig.as_deref());
        let is_wanted = !args.worker_context.is_empty() || args.worker_kubeconfig.is_some();
        let contexts = Self { args, file, manager, known: HashMap::new(), first_worker: None };
        PodFinder { manager, contexts: if is_wanted { Some(Box::new(contexts)) } else { None } }
    }

    async fn list_pods(&mut self, worker: &str, namespace: &str) -> Result<(Client, Vec<Value>)> {
        let list = async |client: Client| {
            let pods = client.list(Resource::POD, namespace, keys::POD_ON_WORKER).await;
            anyhow::Ok((client, pods.with_context(|| format!("cannot list the pods on {worker}"))?))
        };
        if let Some(client) = self.known.get(worker) {
            return list(client.clone()).await;
        }
        let (file, mut failure) = (self.file, None);
        for context in self.contexts_for(worker).await? {
            match async { list(Admin::connect(file, Some(&context)).await?.client).await }.await {
                Ok((client, pods)) => {
                    self.known.insert(worker.into(), client.clone());
                    return Ok((client, pods));
                }
                Err(error) => failure = failure.or(Some(error.context(format!("with context {context:?}")))),
            }
        }
        Err(failure.unwrap_or_else(|| no_route(worker, "none of your contexts has its address")))
    }

    async fn contexts_for(&mut self, worker: &str) -> Result<Vec<String>> {
        let given = &self.args.worker_context;
        let is_first = self.first_worker.get_or_insert_with(|| worker.into()) == worker;
        let named = given.iter().find_map(|text| text.strip_prefix(worker)?.strip_prefix('='));
        let unnamed = given.iter().map(String::as_str).find(|text| is_first && !text.contains('='));
        if let Some(context) = named.or(unnamed) {
            return Ok(vec![context.into()]);
        }
        let cluster = match self.manager.get(Resource::WORKER, &Key::global(worker)).await {
            Err(Error::Status { code: http::StatusCode::FORBIDDEN, .. }) => {
                return Err(no_route(worker, "you may not read its address from its MultiKueueCluster"));
            }
            stored => stored?.unwrap_or_default(),
        };
        let server = annotation(&cluster, marks::SERVER)
            .ok_or_else(|| no_route(worker, "`mkhub join` has recorded no address for it"))?;
        Ok(contexts_at(&read_kubeconfig(self.file)?, server))
    }
}

fn no_route(worker: &str, why: &str) -> anyhow::Error {
    anyhow!("the job is on {worker}, and {why}; name your context for it with --worker-context")
}

fn contexts_at(file: &Kubeconfig, server: &str) -> Vec<String> {
    let Some(wanted) = address(server) else { return Vec::new() };
    let is_there = |name: &str| {
        let cluster = file.clusters.iter().find(|cluster| cluster.name == name);
        cluster.and_then(|cluster| address(cluster.cluster.as_ref()?.server.as_ref()?)).as_ref()
            == Some(&wanted)
    };
    let contexts =
        file.contexts.iter().filter(|it| it.context.as_ref().is_some_and(|it| is_there(&it.cluster)));
    contexts.map(|context| context.name.clone()).collect()
}

/// The same for every spelling. A gateway tells clusters apart by the path.
fn address(server: &str) -> Option<(String, u16, String)> {
    let url: Uri = server.parse().ok()?;
    let port = url.port_u16().unwrap_or(if url.scheme_str() == Some("http") { 80 } else { 443 });
    Some((url.host()?.to_lowercase(), port, url.path().trim_end_matches('/').into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_has_many_spellings() {
        let same = |other| address("https://eu.example/k8s/a") == address(other);
        assert!(same("https://EU.example:443/k8s/a/"));
        assert!(!same("https://eu.example:6443/k8s/a") && !same("https://eu.example/k8s/b") && !same(""));
    }
}
