//! What `join` is about to do. Every refusal comes from here, before the first write.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Args;
use super::account::{self, Account};
use super::endpoint::Endpoint;
use super::marks::{self, Wanted};
use super::registry::{self, Registration};
use crate::api::patch::JsonPath;
use crate::api::{Key, Operation, Resource};
use crate::cli::admin::{Admin, key_of};
use crate::cli::terminal::say;
use crate::cluster::token::SERVICE_ACCOUNT;

pub struct Plan {
    pub account: Account,
    /// What an earlier `join` made on the worker and this one does not want.
    pub obsolete: Vec<(Resource, Value)>,
    /// The name of the MultiKueueConfig.
    pub list: String,
    pub new_check: Option<Wanted>,
    list_edit: Option<Operation>,
    endpoint: Endpoint,
    worker_id: String,
}

impl Plan {
    pub async fn make(args: &Args, manager: &Admin, worker: &Admin) -> Result<Self> {
        let manager_id = manager.cluster_id().await.context("cannot identify the manager")?;
        let worker_id = worker.cluster_id().await.context("cannot identify the worker")?;
        ensure!(
            manager_id != worker_id,
            "context {} is the manager itself; choose the manager with --context",
            args.worker_context
        );
        let mut obsolete = account::existing(worker, &args.name, &manager_id).await?;
        let earlier = obsolete.iter().find(|(resource, _)| *resource == SERVICE_ACCOUNT);
        let account = choose_account(args, manager_id, earlier.map_or(&Value::Null, |(_, object)| object));
        let wanted = account.objects();
        // A Secret's type cannot be changed.
        obsolete.retain(|(resource, object)| {
            !wanted.iter().any(|wanted| (wanted.resource, &wanted.key) == (*resource, &key_of(object)))
                || (*resource == Resource::SECRET && object.at("/type") != account.secret_type())
        });

        let endpoint = Endpoint::new(&worker.config, account.chosen_server.as_deref())?;
        let (list, new_check) =
            registry::list_behind(manager, &args.check).await.context("on the manager")?;
        let stored_list = manager.client.get(Resource::WORKER_LIST, &Key::global(&list)).await?;
        let list_edit = registry::enlisting(&list, stored_list.as_ref(), &args.name)?;
        let plan = Self { account, obsolete, list, new_check, list_edit, endpoint, worker_id };

        plan.registration(args).refuse_clashes(manager).await?;
        let anchor = worker.client.get(Resource::SECRET, &plan.account.key).await?.unwrap_or_default();
        let on_manager =
            plan.registration(args).objects(anchor.text("/metadata/uid").unwrap_or_default(), "", None);
        ensure_writable(manager, &on_manager).await.context("on the manager")?;
        ensure_writable(worker, &wanted).await.context("on the worker")?;
        Ok(plan)
    }

    pub fn registration<'a>(&'a self, args: &'a Args) -> Registration<'a> {
        let (name, namespace) = (&args.name, &args.manager.namespace);
        Registration { name, namespace, cluster_id: &self.worker_id, endpoint: &self.endpoint }
    }

    pub fn print(self, args: &Args) -> Result<()> {
        for (resource, object) in &self.obsolete {
            say(format!("# {}: would delete {} {}", args.name, resource.kind, key_of(object)));
        }
        let [mut secret, cluster] = self.registration(args).objects("", "", None).map(|object| object.body);
        secret.put("/data/kubeconfig", "(not shown)");
        let mut on_manager = vec![secret, cluster];
        match self.list_edit {
            Some(Operation::Create(list)) => on_manager.push(list),
            Some(_) => say(format!("# manager: would add {} to MultiKueueConfig {}", args.name, self.list)),
            None => {}
        }
        on_manager.extend(self.new_check.map(|check| check.body));
        let on_worker = self.account.objects().into_iter().map(|object| (&*args.name, object.body));
        for (place, object) in on_worker.chain(on_manager.into_iter().map(|object| ("manager", object))) {
            format!("---\n# {place}\n{}", serde_saphyr::to_string(&object)?).lines().for_each(say);
        }
        Ok(())
    }
}

/// A `join` that is repeated to get a new token must not widen the account or lose the address.
fn choose_account(args: &Args, manager_id: String, earlier: &Value) -> Account {
    let namespace = args.worker_namespace.as_deref().or(earlier.text("/metadata/namespace"));
    let namespaces = match marks::annotation(earlier, account::CHOSEN_NAMESPACES) {
        Some(list) if args.namespaces.is_empty() && !args.all_namespaces => {
            list.split(',').map(str::to_owned).collect()
        }
        _ => args.namespaces.clone(),
    };
    let server = args.server.as_deref().or(marks::annotation(earlier, account::CHOSEN_SERVER));
    Account {
        key: Key::new(namespace.unwrap_or("kueue-system"), Account::name_for(&manager_id)),
        worker: args.name.clone(),
        manager_id,
        namespaces,
        chosen_server: server.map(str::to_owned),
        is_long_lived: args.long_lived_token,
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
