//! What `join` is about to do. Every refusal comes from here, before the first write.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Args;
use super::account::{self, ServiceAccount};
use super::choices::Choices;
use super::endpoint::Endpoint;
use super::marks::{self, Wanted};
use super::registry::{self, Registration};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource};
use crate::cli::admin::Admin;
use crate::cli::terminal::say;

pub struct JoinPlan {
    pub choices: Choices,
    pub account: ServiceAccount,
    /// What an earlier `join` made on the worker and this one does not want.
    pub obsolete: Vec<(Resource, Value)>,
    /// The name of the MultiKueueConfig.
    pub list: String,
    pub new_check: Option<Wanted>,
    list_edit: Option<Operation>,
    endpoint: Endpoint,
    worker_id: String,
}

impl JoinPlan {
    pub async fn make(args: &Args, manager: &Admin, worker: &Admin) -> Result<Self> {
        let manager_id = manager.cluster_id().await.context("cannot identify the manager")?;
        let worker_id = worker.cluster_id().await.context("cannot identify the worker")?;
        ensure!(
            manager_id != worker_id,
            "context {} is the manager itself; choose the manager with --context",
            args.worker_context
        );
        let earlier = manager.client.get(Resource::WORKER, &Key::global(&args.member.name)).await;
        let earlier = earlier.context("cannot read the manager's MultiKueueClusters; is mkhub installed?")?;
        let choices = Choices::new(args, earlier.as_ref())?;
        // Only when the flag is given, so that a ClusterQueue that has gone does not stand in a new token's way.
        if let Some(name) = &args.cluster_queue {
            let queue = worker.client.get(Resource::CLUSTER_QUEUE, &Key::global(name)).await;
            let queue = queue.context("cannot read the worker's ClusterQueues")?;
            ensure!(queue.is_some(), "the worker has no ClusterQueue {name}; create it first");
        }
        let mut obsolete = account::existing(worker, &args.member.name, &manager_id).await?;
        let account = ServiceAccount::new(&args.member.name, manager_id, &choices);
        let wanted = account.objects();
        // A Secret's type cannot be changed.
        obsolete.retain(|(resource, object)| {
            !wanted.iter().any(|wanted| (wanted.resource, &wanted.key) == (*resource, &Key::of(object)))
                || (*resource == Resource::SECRET && object.at("/type") != account.secret_type())
        });

        let endpoint = Endpoint::new(&worker.config, choices.server.as_deref())?;
        let (list, new_check) =
            registry::list_behind(manager, &choices.check).await.context("on the manager")?;
        let stored_list = manager.client.get(Resource::WORKER_LIST, &Key::global(&list)).await?;
        let list_edit = registry::enlisting(&list, stored_list.as_ref(), &args.member.name)?;
        let plan = Self { choices, account, obsolete, list, new_check, list_edit, endpoint, worker_id };

        plan.registration(args).refuse_clashes(manager).await?;
        let bound_secret = worker.client.get(Resource::SECRET, &plan.account.key).await?.unwrap_or_default();
        let on_manager =
            plan.registration(args).objects(bound_secret.text("/metadata/uid").unwrap_or_default(), "", None);
        ensure_writable(manager, &on_manager).await.context("on the manager")?;
        ensure_writable(worker, &wanted).await.context("on the worker")?;
        Ok(plan)
    }

    pub fn registration<'a>(&'a self, args: &'a Args) -> Registration<'a> {
        let (name, namespace) = (&args.member.name, &args.member.manager.namespace);
        Registration {
            name,
            namespace,
            cluster_id: &self.worker_id,
            endpoint: &self.endpoint,
            choices: &self.choices,
        }
    }

    pub fn print(self, args: &Args) -> Result<()> {
        for (resource, object) in &self.obsolete {
            say(format!("# {}: would delete {} {}", args.member.name, resource.kind, Key::of(object)));
        }
        let [mut secret, cluster] = self.registration(args).objects("", "", None).map(|object| object.body);
        secret.put("/data/kubeconfig", "(not shown)");
        let mut on_manager = vec![secret, cluster];
        match self.list_edit {
            Some(Operation::Create(list)) => on_manager.push(list),
            Some(_) => {
                say(format!("# manager: would add {} to MultiKueueConfig {}", args.member.name, self.list))
            }
            None => {}
        }
        on_manager.extend(self.new_check.map(|check| check.body));
        let on_worker = self.account.objects().into_iter().map(|object| (&*args.member.name, object.body));
        for (place, object) in on_worker.chain(on_manager.into_iter().map(|object| ("manager", object))) {
            format!("---\n# {place}\n{}", serde_saphyr::to_string(&object)?).lines().for_each(say);
        }
        Ok(())
    }
}

async fn ensure_writable(cluster: &Admin, objects: &[Wanted]) -> Result<()> {
    for Wanted { resource, key, .. } in objects {
        if let Some(stored) = cluster.client.get(*resource, key).await? {
            ensure!(
                marks::is_ours(&stored),
                "{} {key} was not made by `mkhub join`; to hand it over, label it {}={}",
                resource.kind,
                marks::MANAGED_BY,
                marks::JOIN
            );
        } else if !key.namespace.is_empty() {
            let namespace = cluster.client.get(Resource::NAMESPACE, &Key::global(&key.namespace)).await?;
            ensure!(namespace.is_some(), "namespace {} does not exist", key.namespace);
        }
    }
    Ok(())
}
