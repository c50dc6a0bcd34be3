//! `mkhub.dev/cluster-queue`: teams that are defined on the manager only, and what `join` and `doctor` do for them.

use crate::beside::{as_federation_only, reserve};
use crate::harness::prelude::*;
use crate::joining::{join_command, mkhub, refused, run};

tests![
    a_waiting_job_gets_its_namespace_and_queue_once_the_worker_is_annotated,
    what_is_there_stays_as_it_is,
    the_annotation_ends_a_backoff,
    each_obstacle_shows_and_costs_other_workers_nothing,
    a_queue_that_is_yet_to_be_made_counts_for_quota_and_placement,
    the_labels_are_copied_beside_stock_kueue_too,
    join_grants_and_keeps_and_doctor_checks,
    a_confined_hub_makes_queues_but_no_namespaces,
];

const CLUSTER: &str = "MultiKueueCluster";
const ANNOTATION: &str = "mkhub.dev/cluster-queue";
const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
const REJOIN: &str = "join worker2 --worker-context worker2";
const ROLE: &str = "mkhub-hub-teams";

/// Takes the annotations and the permissions away afterwards, since the tests share their workers.
async fn tidily(t: &Case<'_>, test: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    t.sandbox.require_local("knows the name of the hub's account")?;
    let outcome = test().await;
    for worker in [t.a, t.b] {
        annotate(t, worker, None).await?;
        allow(worker, &[]).await?;
    }
    outcome
}

/// Lets the hub create these and no other of a team's objects.
async fn allow(worker: &Cluster, plurals: &[&str]) -> Result<()> {
    let rule =
        |plural| json!({"apiGroups": ["", "kueue.x-k8s.io"], "resources": [plural], "verbs": ["create"]});
    let rules = json!({"rules": Vec::from_iter(plurals.iter().map(rule))});
    let binding = json!({"roleRef": {"kind": "ClusterRole", "name": ROLE},
        "subjects": [{"kind": "ServiceAccount", "name": "mkhub-hub", "namespace": objects::SYSTEM_NAMESPACE}]});
    worker.api.apply(&objects::object("ClusterRole", "", ROLE, rules)).await?;
    worker.api.apply(&objects::object("ClusterRoleBinding", "", ROLE, binding)).await.map(drop)
}

async fn annotate(t: &Case<'_>, worker: &Cluster, queue: Option<&str>) -> Result<()> {
    let cluster = objects::object(CLUSTER, "", &worker.name, json!({}));
    t.manager
        .api
        .patch(CLUSTER, &cluster, &json!({"metadata": {"annotations": {ANNOTATION: queue}}}))
        .await
        .map(drop)
}

/// A ClusterQueue that no LocalQueue leads to.
async fn pool(t: &Case<'_>, worker: &Cluster, name: &str, cpus: u32) -> Result<String> {
    let name = t.own(name);
    worker.api.apply(&objects::flavor()).await?;
    worker.api.apply(&objects::cluster_queue(&name, &[("cpu", cpus.to_string())], &[])).await?;
    worker.api.await_true("ClusterQueue", "", &name, "Active").await?;
    Ok(name)
}

/// A pool that the hub has the permissions for.
async fn open_pool(t: &Case<'_>, worker: &Cluster, cpus: u32) -> Result<String> {
    allow(worker, &["namespaces", "localqueues"]).await?;
    pool(t, worker, "pool", cpus).await
}

async fn label_namespace(t: &Case<'_>, labels: Value) -> Result<()> {
    let patch = json!({"metadata": {"labels": labels}});
    t.manager.api.patch("Namespace", &objects::namespace(&t.namespace), &patch).await.map(drop)
}

async fn has_namespace(t: &Case<'_>, worker: &Cluster) -> Result<bool> {
    Ok(worker.api.list("Namespace", "").await?.iter().any(|it| it["metadata"]["name"] == *t.namespace))
}

async fn await_reason(t: &Case<'_>, job: &str, words: &str) -> Result<()> {
    let says = |workload: &Value| {
        let check = text(workload, "/status/admissionChecks/0/message");
        check.contains(words) || text(condition(workload, "QuotaReserved"), "/message").contains(words)
    };
    t.await_workload(job, &format!("says {words:?}"), says).await.map(drop)
}

async fn a_waiting_job_gets_its_namespace_and_queue_once_the_worker_is_annotated(t: &Case<'_>) -> Result<()> {
    tidily(t, async || {
        let (first, _) = tokio::try_join!(open_pool(t, t.a, 4), open_pool(t, t.b, 4))?;
        label_namespace(t, json!({ENFORCE: "baseline", "cost-center": "7"})).await?;
        t.queue(t.manager, Queue::federated(4)).await?;
        for job in ["one", "two"] {
            t.submit(job, 1).await?;
            await_reason(t, job, "doesn't exist").await?;
        }
        assert!(!has_namespace(t, t.a).await?);

        annotate(t, t.a, Some(&first)).await?;
        tokio::try_join!(t.complete("one", t.a), t.complete("two", t.a))?;
        t.await_no_copies().await?;
        let labels = t.a.api.get("Namespace", "", &t.namespace).await?["metadata"]["labels"].take();
        assert!(labels[ENFORCE] == "baseline" && labels["cost-center"].is_null(), "{labels}");
        let queue = t.a.api.get("LocalQueue", &t.namespace, QUEUE).await?;
        assert_eq!([&labels[MANAGED_BY], &queue["metadata"]["labels"][MANAGED_BY]], ["mkhub-hub"; 2]);
        assert!(!has_namespace(t, t.b).await?);

        // The LocalQueue follows a new annotation only once someone has deleted it.
        let second = pool(t, t.a, "second", 4).await?;
        annotate(t, t.a, Some(&second)).await?;
        for (job, pool) in [("three", &first), ("four", &second)] {
            t.submit(job, 1).await?;
            t.await_running(job, t.a).await?;
            let copy = t.copy(t.a, job).await?.context("it has no copy")?;
            assert_eq!(text(&copy, "/status/admission/clusterQueue"), pool);
            t.complete(job, t.a).await?;
            t.a.api.delete("LocalQueue", &t.namespace, QUEUE).await?;
        }
        Ok(())
    })
    .await
}

async fn what_is_there_stays_as_it_is(t: &Case<'_>) -> Result<()> {
    tidily(t, async || {
        let pool = open_pool(t, t.a, 4).await?;
        label_namespace(t, json!({ENFORCE: "baseline"})).await?;
        t.queue(t.manager, Queue::federated(4)).await?;
        t.queue(t.manager, Queue::federated(4).named("own")).await?;
        t.queue(t.a, Queue::of(4).named("own")).await?;
        let namespace = t.a.api.get("Namespace", "", &t.namespace).await?;
        t.submit("early", 1).await?;
        await_reason(t, "early", "doesn't exist").await?;

        annotate(t, t.a, Some(&pool)).await?;
        t.submit_with("other", 1, json!({"metadata": {"labels": {objects::QUEUE_LABEL: "own"}}})).await?;
        tokio::try_join!(t.complete("early", t.a), t.complete("other", t.a))?;
        assert_eq!(t.a.api.get("Namespace", "", &t.namespace).await?, namespace);
        let own = t.a.api.get("LocalQueue", &t.namespace, "own").await?;
        assert!(own["spec"]["clusterQueue"] == t.own("own") && own["metadata"]["labels"].is_null(), "{own}");
        Ok(())
    })
    .await
}

/// A deactivated copy has its worker passed over for longer than a test waits.
async fn the_annotation_ends_a_backoff(t: &Case<'_>) -> Result<()> {
    tidily(t, async || {
        let pool = open_pool(t, t.a, 4).await?;
        let nobody = json!({"namespaceSelector": {"matchLabels": {"team": "nobody"}}});
        t.queue(t.a, Queue::of(4).spec(nobody)).await?;
        t.queue(t.manager, Queue::federated(4)).await?;
        t.submit("train", 1).await?;
        await_reason(t, "train", "doesn't match ClusterQueue selector").await?;
        eventually("its copy is deactivated", async || {
            let copy = t.copy(t.a, "train").await?.context("it has no copy")?;
            t.a.api.patch("Workload", &copy, &json!({"spec": {"active": false}})).await
        })
        .await?;
        await_reason(t, "train", "deactivated the Workload").await?;
        t.await_no_copies().await?;
        t.a.api.delete("LocalQueue", &t.namespace, QUEUE).await?;
        annotate(t, t.a, Some(&pool)).await?;
        t.complete("train", t.a).await
    })
    .await
}

async fn each_obstacle_shows_and_costs_other_workers_nothing(t: &Case<'_>) -> Result<()> {
    tidily(t, async || {
        t.queue(t.manager, Queue::federated(4)).await?;
        annotate(t, t.a, Some("Not a name")).await?;
        t.submit("train", 2).await?;
        await_reason(t, "train", r#""Not a name" is not a valid name"#).await?;
        annotate(t, t.a, Some(&t.own("pool"))).await?;
        await_reason(t, "train", &format!("it has no ClusterQueue {}", t.own("pool"))).await?;
        pool(t, t.a, "pool", 4).await?;
        await_reason(t, "train", "it refused the Namespace (namespaces is forbidden").await?;

        t.queue(t.b, Queue::of(1)).await?;
        t.submit("small", 1).await?;
        t.complete("small", t.b).await?;
        assert!(!has_namespace(t, t.a).await?);

        allow(t.a, &["namespaces", "localqueues"]).await?;
        t.complete("train", t.a).await
    })
    .await
}

async fn a_queue_that_is_yet_to_be_made_counts_for_quota_and_placement(t: &Case<'_>) -> Result<()> {
    tidily(t, async || {
        let (check, api) = (t.own("automated"), &t.manager.api);
        let list = objects::multikueue_config(&check, &["worker1", "worker2"]);
        api.apply(&merged(list, &json!({"spec": {"quotaManagement": "Automated"}}))).await?;
        api.apply(&objects::multikueue_check(&check, &check)).await?;
        t.queue(t.manager, Queue::of(0).check(&check)).await?;
        for (worker, cpus) in [(t.a, 1), (t.b, 2)] {
            annotate(t, worker, Some(&open_pool(t, worker, cpus).await?)).await?;
        }
        eventually("the quota is the sum", async || {
            let queue = api.get("ClusterQueue", "", &t.own(QUEUE)).await?;
            let quota = text(&queue, "/spec/resourceGroups/0/flavors/0/resources/0/nominalQuota");
            ensure!(quota == "3", "it is {quota}");
            Ok(())
        })
        .await?;
        t.submit("train", 2).await?;
        t.complete("train", t.b).await?;
        assert!(!has_namespace(t, t.a).await?, "the worker that is too small was asked");
        Ok(())
    })
    .await
}

async fn the_labels_are_copied_beside_stock_kueue_too(t: &Case<'_>) -> Result<()> {
    tidily(t, async || {
        label_namespace(t, json!({ENFORCE: "baseline"})).await?;
        annotate(t, t.b, Some(&open_pool(t, t.b, 4).await?)).await?;
        t.queue(t.manager, Queue::federated(4)).await?;
        as_federation_only(t, async || {
            reserve(t).await?;
            t.await_pods("train", t.b, 1).await?;
            let namespace = t.b.api.get("Namespace", "", &t.namespace).await?;
            assert_eq!(namespace["metadata"]["labels"][ENFORCE], "baseline");
            Ok(())
        })
        .await
    })
    .await
}

/// Replaces the registration of `b` with one by `join`, and has it leave afterwards.
async fn joined(t: &Case<'_>, flags: &str, test: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    let join = join_command(t)?;
    t.queue(t.manager, Queue::federated(4)).await?;
    t.manager.api.delete(CLUSTER, "", "worker2").await?;
    refused(t, &format!("{join} --cluster-queue typo"), "the worker has no ClusterQueue typo").await?;
    mkhub(t, &format!("{join} {flags}")).await?;
    let outcome = test().await;
    mkhub(t, "leave worker2 --worker-context worker2").await?;
    outcome
}

/// What the role that `join` makes for teams allows, if there is one.
async fn granted(t: &Case<'_>) -> Result<Vec<String>> {
    let mut roles = t.b.api.list("ClusterRole", "").await?;
    roles.retain(|role| {
        role["metadata"]["labels"][MANAGED_BY] == "mkhub-join"
            && text(role, "/metadata/name").ends_with("-teams")
    });
    let rules = roles.iter().flat_map(|role| items(role, "/rules"));
    Ok(rules
        .map(|rule| format!("{} {}", rule["verbs"], rule["resources"]).replace(['"', '[', ']'], ""))
        .collect())
}

/// What `doctor` says of `b` alone, since other tests' queues lead to `a` too.
async fn diagnosis(t: &Case<'_>) -> Result<String> {
    let said = run(t, "doctor").await?.1;
    Ok(said.split_once("worker worker2:").with_context(|| format!("it said {said}"))?.1.to_owned())
}

async fn await_diagnosis(t: &Case<'_>, words: &str) -> Result<()> {
    eventually(&format!("doctor says {words:?}"), async || {
        let said = diagnosis(t).await?;
        ensure!(said.contains(words), "it says {said}");
        Ok(())
    })
    .await
}

async fn join_grants_and_keeps_and_doctor_checks(t: &Case<'_>) -> Result<()> {
    let (first, second) = tokio::try_join!(pool(t, t.b, "pool", 4), pool(t, t.b, "second", 4))?;
    let marks = async || {
        let cluster = t.manager.api.get(CLUSTER, "", "worker2").await?;
        let (labels, annotations) = (&cluster["metadata"]["labels"], &cluster["metadata"]["annotations"]);
        anyhow::Ok(json!([annotations[ANNOTATION], labels["region"], labels["tier"]]))
    };
    joined(t, &format!("--cluster-queue {first} --label region=eu --label tier=spot"), async || {
        mkhub(t, REJOIN).await?;
        assert_eq!(marks().await?, json!([first, "eu", "spot"]));
        assert_eq!(granted(t).await?, ["create namespaces", "create localqueues"]);
        let said = diagnosis(t).await?;
        assert!(!said.contains("is missing") && !said.contains(ANNOTATION), "{said}");
        let selector = json!({"metadata": {"annotations": {"mkhub.dev/cluster-selector": "region=eu"}}});
        t.submit_with("train", 1, selector).await?;
        t.complete("train", t.b).await?;

        annotate(t, t.b, Some("typo")).await?;
        await_diagnosis(t, &format!("problem: {ANNOTATION} names ClusterQueue typo, which is missing"))
            .await?;
        annotate(t, t.b, Some(&second)).await?;
        mkhub(t, &format!("{REJOIN} --label tier-")).await?;
        assert_eq!(marks().await?, json!([second, "eu", null]));
        await_diagnosis(t, &format!("note: LocalQueue {}/{QUEUE} still leads to {first}", t.namespace))
            .await?;

        mkhub(t, &format!("{REJOIN} --no-cluster-queue")).await?;
        assert_eq!((marks().await?, granted(t).await?), (json!([null, "eu", null]), vec![]));
        annotate(t, t.b, Some(&first)).await?;
        let fix = format!("mkhub join worker2 --worker-context CONTEXT --cluster-queue {first}");
        await_diagnosis(t, &format!("may not create namespaces, create localqueues\n      fix: {fix}")).await
    })
    .await?;
    t.b.api.get("LocalQueue", &t.namespace, QUEUE).await.context("leaving must not take it away").map(drop)
}

async fn a_confined_hub_makes_queues_but_no_namespaces(t: &Case<'_>) -> Result<()> {
    let pool = pool(t, t.b, "pool", 4).await?;
    t.b.open_namespace(&t.namespace).await?;
    joined(t, &format!("--cluster-queue {pool} --namespaces {}", t.namespace), async || {
        assert_eq!(granted(t).await?, ["create localqueues"]);
        let said = diagnosis(t).await?;
        let is_own = |line: &&str| line.contains("problem") && line.contains(&t.namespace);
        assert_eq!(said.lines().find(is_own), None);
        t.submit("train", 1).await?;
        t.complete("train", t.b).await
    })
    .await
}
