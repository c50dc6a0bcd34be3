//! The aggregated API as Kubernetes and Kueue's clients meet it.

use super::{FLEET, VISIBILITY, await_refusal, fleet_path, get, run};
use crate::harness::Pair;
use crate::harness::prelude::*;
use crate::seeing::kubelet::Kubelet;
use crate::seeing::shell::Shell;

tests![
    positions_are_the_schedulers_across_namespaces,
    a_standby_serves_all_of_it,
    the_api_services_block_no_deletion_and_leave_stock_kueues_alone,
    kubernetes_own_roles_get_only_what_reads,
];

const VISIBILITY_SERVICE: &str = "v1beta2.visibility.kueue.x-k8s.io";
const FLEET_SERVICE: &str = "v1alpha1.fleet.mkhub.dev";

async fn positions_are_the_schedulers_across_namespaces(t: &Case<'_>) -> Result<()> {
    let (user, api, other) = (Shell::of_batch_user(t).await?, &t.manager.api, t.own("other"));
    t.queue(t.manager, Queue::of(0)).await?;
    t.manager.open_namespace(&other).await?;
    api.create(&objects::local_queue(&other, QUEUE, &t.own(QUEUE))).await?;
    for (namespace, name, priority) in
        [(&t.namespace, "b2", 1), (&other, "a2", 2), (&t.namespace, "b1", 3), (&other, "a1", 4)]
    {
        let class = t.own(name);
        api.create(&objects::object("WorkloadPriorityClass", "", &class, json!({"value": priority}))).await?;
        let labels = json!({"metadata": {"labels": {objects::PRIORITY_LABEL: class}}});
        api.create(&merged(objects::job(namespace, name, QUEUE, 1), &labels)).await?;
    }
    user.shows("positions", &["jobs"]).await?;
    user.says("explain b2", &["4 of 4, behind job/b1 and 2 more"]).await?;
    Shell::of_admin(t)?
        .says("explain b2", &[&format!("behind job/a1 in {other}, job/b1, job/a2 in {other}")])
        .await?;

    let local = format!("{VISIBILITY}/namespaces/{}/localqueues/{QUEUE}/pendingworkloads", t.namespace);
    let (page, workload) = (get(api, &format!("{local}?offset=1")).await?, t.workload("b2").await?);
    let mut metadata = json!({"ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": "b2",
        "uid": workload["metadata"]["ownerReferences"][0]["uid"]}]});
    ["name", "namespace", "creationTimestamp"]
        .iter()
        .for_each(|field| metadata[field] = workload["metadata"][field].clone());
    let item = json!({"metadata": metadata, "priority": 1, "localQueueName": QUEUE, "positionInClusterQueue": 3, "positionInLocalQueue": 1});
    assert_eq!((text(&page, "/kind"), &page["items"]), ("PendingWorkloadsSummary", &json!([item])));
    let whole = format!("{VISIBILITY}/clusterqueues/{}/pendingworkloads", t.own(QUEUE));
    let page = get(api, &format!("{whole}?offset=1&limit=2")).await?;
    let places = items(&page, "/items")
        .iter()
        .map(|it| (text(it, "/metadata/ownerReferences/0/name"), count(it, "/positionInLocalQueue")));
    assert_eq!(Vec::from_iter(places), [("b1", 0), ("a2", 1)]);
    await_refusal(&api.impersonating("dana"), &whole, "cannot get").await?;
    await_refusal(
        api,
        &format!("{VISIBILITY}/clusterqueues/none/pendingworkloads"),
        "clusterqueue \"none\" not found",
    )
    .await?;
    api.delete_all("Job", &other).await?;
    eventually("their Workloads go", async || t.manager.ensure_none("Workload", &other).await).await
}

async fn a_standby_serves_all_of_it(t: &Case<'_>) -> Result<()> {
    // A lease that outlasts the test keeps the standby one.
    let pair = Pair::start(t, json!({"leaderElection": {"leaseDuration": "1h"}})).await?;
    let user = Shell::of_batch_user(t).await?;
    t.queues(Queue::federated(1), 1, 0).await?;
    let _kubelet = Kubelet::start(t, t.a, "hello").await?;
    run(t, "train", json!({})).await?;
    t.submit("next", 1).await?;
    t.await_condition("next", "QuotaReserved", false, "Pending").await?;
    fleet_path(t, "train").await?;
    let holder = pair.holder().await?;
    t.manager.hubs.kill(pair.leader())?;
    user.says("jobs", &["1/1"]).await?;
    user.says("logs train", &["main: hello"]).await?;
    get(&t.manager.api, FLEET).await?;
    assert_eq!(pair.holder().await?, holder);
    Ok(())
}

async fn the_api_services_block_no_deletion_and_leave_stock_kueues_alone(t: &Case<'_>) -> Result<()> {
    t.sandbox.require_local("starts mkhub with other flags")?;
    let api = &t.manager.api;
    let await_gone = async |kind: &str, name: &str| {
        eventually(&format!("{kind} {name} is gone"), async || {
            ensure!(api.list(kind, "").await?.iter().all(|object| object["metadata"]["name"] != name));
            Ok(())
        })
        .await
    };
    let service = api.await_true("APIService", "", FLEET_SERVICE, "Available").await?;
    assert_eq!(
        service["metadata"]["ownerReferences"][0]["uid"],
        api.get("ClusterRole", "", "mkhub").await?["metadata"]["uid"]
    );
    api.delete("APIService", "", VISIBILITY_SERVICE).await?;
    api.await_true("APIService", "", VISIBILITY_SERVICE, "Available").await?;
    assert!(t.a.api.get("APIService", "", FLEET_SERVICE).await.is_err(), "a worker has no fleet");
    t.manager.open_namespace(&t.own("brief")).await?;
    api.delete("Namespace", "", &t.own("brief")).await?;
    await_gone("Namespace", &t.own("brief")).await?;

    t.reconfigure_manager(json!({"featureGates": {"VisibilityOnDemand": false}})).await?;
    await_gone("APIService", VISIBILITY_SERVICE).await?;
    let spec = json!({"group": "visibility.kueue.x-k8s.io", "version": "v1beta2", "groupPriorityMinimum": 100, "versionPriority": 100,
        "insecureSkipTLSVerify": true, "service": {"namespace": objects::SYSTEM_NAMESPACE, "name": "kueue-visibility-server"}});
    let stocks =
        api.create(&objects::object("APIService", "", VISIBILITY_SERVICE, json!({"spec": spec}))).await?;
    t.manager.hubs.kill_all();
    // The fleet's is written after the other has been looked at.
    api.delete("APIService", "", FLEET_SERVICE).await?;
    t.manager.hubs.start(&json!({})).await?;
    api.await_true("APIService", "", FLEET_SERVICE, "Available").await?;
    assert_eq!(api.get("APIService", "", VISIBILITY_SERVICE).await?["spec"], stocks["spec"]);

    let said = Shell::of_admin(t)?.run("takeover").await?;
    assert!(said.contains(VISIBILITY_SERVICE), "{said}");
    let own = api.await_true("APIService", "", VISIBILITY_SERVICE, "Available").await?;
    Shell::of_admin(t)?.run("takeover").await?;
    assert_eq!(
        api.get("APIService", "", VISIBILITY_SERVICE).await?["metadata"]["uid"],
        own["metadata"]["uid"]
    );
    Ok(())
}

async fn kubernetes_own_roles_get_only_what_reads(t: &Case<'_>) -> Result<()> {
    t.queues(Queue::federated(1), 1, 0).await?;
    let _kubelet = Kubelet::start(t, t.a, "hello").await?;
    run(t, "train", json!({})).await?;
    t.submit("next", 1).await?;
    t.submit_with("other", 1, json!({"metadata": {"annotations": {"mkhub.dev/paused": "true"}}})).await?;
    for (role, may_pause) in [("view", false), ("edit", true), ("admin", true)] {
        let user = Shell::with_role(t, role, role).await?;
        user.says("jobs", &["1/1"]).await?;
        user.says("logs train", &["main: hello"]).await?;
        user.says("pause other", &[if may_pause { "job/other paused" } else { "403" }]).await?;
    }
    Ok(())
}
