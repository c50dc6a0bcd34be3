//! `--controllers federation`. The test plays stock Kueue, which writes a Workload's status only
//! by applying all that it knows of it.

use crate::harness::prelude::*;

tests![
    the_record_of_a_run_survives_stock_kueues_writes,
    a_stock_hub_that_still_writes_stops_dispatch,
    a_job_admitted_without_the_check_says_so,
    a_slice_that_has_yet_to_get_its_check_stops_nothing,
    a_slice_that_has_yet_to_be_finished_leaves_the_job_to_its_successor,
    a_slice_that_is_replaced_as_its_worker_admits_it_keeps_the_quota,
];

const CONFIGURATIONS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

async fn beside_stock(t: &Case<'_>, test: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    t.queues(Queue::federated(4), 4, 0).await?;
    as_federation_only(t, test).await
}

pub async fn as_federation_only(t: &Case<'_>, test: impl AsyncFnOnce() -> Result<()>) -> Result<()> {
    t.sandbox.require_local("runs the hub with other flags")?;
    for object in serde_saphyr::from_multiple::<Value>(include_str!("../manifests/federation/account.yaml"))?
    {
        t.manager.api.apply(&object).await?;
    }
    t.manager.hubs.kill_all();
    for kind in CONFIGURATIONS {
        t.manager.api.delete(kind, "", "mkhub").await?;
    }
    let config = json!({"leaderElection": {"leaderElect": true}, "featureGates": {"MultiKueue": false}});
    t.manager.hubs.start_with(&config, &["--controllers", "federation"]).await?;
    let outcome = test().await;
    t.manager.hubs.kill_all();
    for kind in CONFIGURATIONS {
        t.manager.api.delete(kind, "", "mkhub-federation").await?;
    }
    outcome
}

pub async fn reserve(t: &Case<'_>) -> Result<Value> {
    let job = submit_with_workload(t).await?;
    apply_as_stock(t, &["QuotaReserved"], &[objects::FEDERATION]).await?;
    Ok(job)
}

async fn submit_with_workload(t: &Case<'_>) -> Result<Value> {
    let job = t.submit_with("train", 1, json!({"spec": {"suspend": true}})).await?;
    assert_eq!(job["spec"]["managedBy"], "kueue.x-k8s.io/multikueue");
    create_workload(t, &job, "train", 1, Value::Null).await?;
    Ok(job)
}

async fn create_workload(
    t: &Case<'_>,
    job: &Value,
    name: &str,
    count: u32,
    annotations: Value,
) -> Result<()> {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": job["metadata"]["uid"], "controller": true});
    let pod_set =
        json!({"name": "main", "count": count, "template": {"spec": job["spec"]["template"]["spec"]}});
    let fields = json!({"metadata": {"ownerReferences": [owner], "annotations": annotations},
        "spec": {"queueName": QUEUE, "podSets": [pod_set]}});
    t.manager.api.create(&objects::object("Workload", &t.namespace, name, fields)).await.map(drop)
}

async fn apply_as_stock(t: &Case<'_>, conditions: &[&str], checks: &[&str]) -> Result<()> {
    let now = objects::now();
    let holding = |name| json!({"type": name, "status": "True", "reason": name, "message": "", "lastTransitionTime": now});
    let pending = |name| json!({"name": name, "state": "Pending", "message": "", "lastTransitionTime": now});
    let status = json!({
        "conditions": Vec::from_iter(conditions.iter().map(holding)),
        "admission": {"clusterQueue": t.own(QUEUE), "podSetAssignments": [{"name": "main", "count": 1}]},
        "admissionChecks": Vec::from_iter(checks.iter().map(pending)),
    });
    let workload = objects::object("Workload", &t.namespace, "train", json!({"status": status}));
    t.manager.api.apply_status("kueue-admission", &workload).await.map(drop)
}

async fn the_record_of_a_run_survives_stock_kueues_writes(t: &Case<'_>) -> Result<()> {
    beside_stock(t, async || {
        let job = reserve(t).await?;
        t.await_pods("train", t.a, 1).await?;
        t.manager.api.get("Lease", objects::SYSTEM_NAMESPACE, "mkhub-federation").await?;
        let workload = t.workload("train").await?;
        assert!(
            workload["status"]["clusterName"] == *t.a.name && !is_true(&workload, "Admitted"),
            "{workload}"
        );
        t.manager.api.patch("Job", &job, &json!({"spec": {"suspend": false}})).await?;
        t.await_job("train", "is active", |job| job["status"]["active"] == 1).await?;

        t.a.link.cut();
        t.await_active("MultiKueueCluster", &t.a.name, false, "ClientConnectionFailed").await?;
        apply_as_stock(t, &["QuotaReserved", "Evicted"], &[objects::FEDERATION]).await?;
        t.await_job("train", "looks idle", |job| count(job, "/status/active") == 0).await?;
        let workload = t.workload("train").await?;
        assert!(
            workload["status"]["clusterName"].is_null() && is_true(&workload, "mkhub.dev/Placed"),
            "{workload}"
        );
        t.a.link.heal();
        t.await_condition("train", "mkhub.dev/Placed", false, "Stopped").await?;
        t.await_no_copies().await
    })
    .await
}

async fn a_stock_hub_that_still_writes_stops_dispatch(t: &Case<'_>) -> Result<()> {
    let api = &t.manager.api;
    let await_check = async |what: &str, test: fn(&Value) -> bool| {
        eventually(what, async || {
            let check = api.get("AdmissionCheck", "", objects::FEDERATION).await?;
            ensure!(test(&check), "its status is {}", check["status"]);
            Ok(check)
        })
        .await
    };
    beside_stock(t, async || {
        let is_signed = |check: &Value| {
            text(condition(check, "Active"), "/message") == "The admission check is active (mkhub)"
        };
        let check = await_check("the check is signed", is_signed).await?;
        let active =
            merged(condition(&check, "Active").clone(), &json!({"message": "The admission check is active"}));
        api.patch("AdmissionCheck", &check, &json!({"status": {"conditions": [active]}})).await?;
        await_check("the check says why", |check| {
            condition(check, "mkhub.dev/Dispatching")["reason"] == "StockHubRunning"
        })
        .await?;
        reserve(t).await?;
        t.await_pods("train", t.a, 1).await?;
        let check = api.get("AdmissionCheck", "", objects::FEDERATION).await?;
        assert!(is_signed(&check), "it was dispatched before stock Kueue had been tried again");
        Ok(())
    })
    .await
}

async fn a_job_admitted_without_the_check_says_so(t: &Case<'_>) -> Result<()> {
    beside_stock(t, async || {
        submit_with_workload(t).await?;
        apply_as_stock(t, &["QuotaReserved", "Admitted"], &[]).await?;
        t.await_events("Workload", &["NoMultiKueueCheck"]).await?;
        t.await_no_copies().await
    })
    .await
}

const ELASTIC: &str = "kueue.x-k8s.io/elastic-job";
const REPLACES: &str = "kueue.x-k8s.io/workload-slice-replacement-for";
const RUNS_UNDER: &str = "kueue.x-k8s.io/prebuilt-workload-name";

/// Runs an elastic job under the slice `train`, then reserves `larger` for `count` pods. Returns the job's copy.
async fn reserve_second_slice(t: &Case<'_>, count: u32, checks: Value) -> Result<Value> {
    let elastic = json!({ELASTIC: "true"});
    let fields = json!({"metadata": {"annotations": elastic}, "spec": {"suspend": true}});
    let job = t.submit_with("train", 1, fields).await?;
    create_workload(t, &job, "train", 1, elastic).await?;
    apply_as_stock(t, &["QuotaReserved"], &[objects::FEDERATION]).await?;
    let copy = eventually("it has a copy", async || t.job(t.a, "train").await).await?;
    reserve_slice(t, "larger", "train", count, checks).await?;
    Ok(copy)
}

/// Makes a slice, and gives it the quota and the worker of the one that it replaces.
async fn reserve_slice(t: &Case<'_>, name: &str, replaced: &str, count: u32, checks: Value) -> Result<()> {
    let api = &t.manager.api;
    let old = api.get("Workload", &t.namespace, replaced).await?["status"].take();
    let annotations = json!({ELASTIC: "true", REPLACES: format!("{}/{replaced}", t.namespace)});
    create_workload(t, &t.job(t.manager, "train").await?, name, count, annotations).await?;
    let reserved = json!({"type": "QuotaReserved", "status": "True", "reason": "QuotaReserved",
        "message": "", "lastTransitionTime": objects::now()});
    let status = json!({"conditions": [reserved], "admission": old["admission"],
        "clusterName": t.a.name, "admissionChecks": checks});
    let slice = objects::object("Workload", &t.namespace, name, json!({"status": status}));
    api.apply_status("kueue-admission", &slice).await.map(drop)
}

async fn finish_as_replaced(t: &Case<'_>, name: &str) -> Result<()> {
    let finished = json!({"type": "Finished", "status": "True", "reason": "WorkloadSliceReplaced",
        "message": "", "lastTransitionTime": objects::now()});
    let slice =
        objects::object("Workload", &t.namespace, name, json!({"status": {"conditions": [finished]}}));
    t.manager.api.apply_status("kueue-finish", &slice).await.map(drop)
}

fn pending_check() -> Value {
    json!([{"name": objects::FEDERATION, "state": "Pending", "message": "", "lastTransitionTime": objects::now()}])
}

async fn await_slice(
    t: &Case<'_>,
    cluster: &Cluster,
    name: &str,
    what: &str,
    test: impl Fn(&Value) -> bool,
) -> Result<Value> {
    eventually(&format!("{name} on {} {what}", cluster.name), async || {
        let slice = cluster.api.get("Workload", &t.namespace, name).await?;
        ensure!(test(&slice), "it is {slice}");
        Ok(slice)
    })
    .await
}

async fn a_slice_that_has_yet_to_get_its_check_stops_nothing(t: &Case<'_>) -> Result<()> {
    beside_stock(t, async || {
        let (api, copy) = (&t.manager.api, reserve_second_slice(t, 1, json!([])).await?);
        eventually("the hub has seen it", async || {
            let larger = api.get("Workload", &t.namespace, "larger").await?;
            ensure!(larger["metadata"]["finalizers"] == json!(["mkhub.dev/stop-copies"]), "it is {larger}");
            Ok(())
        })
        .await?;
        let now = t.job(t.a, "train").await?["metadata"].take();
        assert_eq!((&now["uid"], &now["deletionTimestamp"]), (&copy["metadata"]["uid"], &Value::Null));

        api.delete("Job", &t.namespace, "train").await?;
        eventually("the slices go", async || t.manager.ensure_none("Workload", &t.namespace).await).await?;
        t.await_no_copies().await
    })
    .await
}

async fn a_slice_that_has_yet_to_be_finished_leaves_the_job_to_its_successor(t: &Case<'_>) -> Result<()> {
    const SENT_PRIORITY: &str = "mkhub.dev/priority";
    beside_stock(t, async || {
        let copy = reserve_second_slice(t, 1, pending_check()).await?;
        let is_ready = |slice: &Value| slice["status"]["admissionChecks"][0]["state"] == "Ready";
        await_slice(t, t.manager, "larger", "has taken over", is_ready).await?;
        await_slice(t, t.a, "train", "is replaced", |slice| is_true(slice, "Finished")).await?;

        // Once the hub has undone a later edit on the worker, it has had its turn at the old slice.
        let larger = t.a.api.get("Workload", &t.namespace, "larger").await?;
        t.a.api
            .patch(
                "Workload",
                &json!({"metadata": {"name": "larger", "namespace": t.namespace}}),
                &json!({"metadata": {"annotations": {SENT_PRIORITY: "7"}}}),
            )
            .await?;
        let is_undone = |slice: &Value| slice["metadata"]["annotations"][SENT_PRIORITY] == "0";
        assert_eq!(
            await_slice(t, t.a, "larger", "is restored", is_undone).await?["metadata"]["uid"],
            larger["metadata"]["uid"]
        );

        let old = t.manager.api.get("Workload", &t.namespace, "train").await?;
        assert!(is_ready(&old), "the old slice asks for an eviction: {}", old["status"]);
        let now = t.job(t.a, "train").await?["metadata"].take();
        assert_eq!((&now["uid"], &now["deletionTimestamp"]), (&copy["metadata"]["uid"], &Value::Null));
        assert_eq!(now["annotations"][RUNS_UNDER], "larger");

        t.manager.api.delete("Job", &t.namespace, "train").await?;
        eventually("the slices go", async || t.manager.ensure_none("Workload", &t.namespace).await).await?;
        t.await_no_copies().await
    })
    .await
}

async fn a_slice_that_is_replaced_as_its_worker_admits_it_keeps_the_quota(t: &Case<'_>) -> Result<()> {
    let await_run_under = async |name: &str| {
        eventually(&format!("the job's copy runs under {name}"), async || {
            let copy = t.job(t.a, "train").await?;
            ensure!(copy["metadata"]["annotations"][RUNS_UNDER] == name, "it is {copy}");
            Ok(copy)
        })
        .await
    };
    let holds_quota = |slice: &Value| is_true(slice, "Admitted") && !is_true(slice, "Finished");
    beside_stock(t, async || {
        t.apply_queue(t.a, Queue::of(1)).await?;
        let copy = reserve_second_slice(t, 2, pending_check()).await?;
        finish_as_replaced(t, "train").await?;
        await_slice(t, t.a, "larger", "waits", |slice| {
            condition(slice, "QuotaReserved")["status"] == "False"
        })
        .await?;

        t.a.link.cut();
        t.apply_queue(t.a, Queue::of(2)).await?;
        await_slice(t, t.a, "larger", "holds quota", holds_quota).await?;
        reserve_slice(t, "largest", "larger", 3, pending_check()).await?;
        finish_as_replaced(t, "larger").await?;
        t.a.link.heal();

        await_run_under("larger").await?;
        let larger = format!("{}/larger", t.namespace);
        let follows = |slice: &Value| slice["metadata"]["annotations"][REPLACES] == *larger;
        await_slice(t, t.a, "largest", "is to replace larger", follows).await?;
        assert!(holds_quota(&t.a.api.get("Workload", &t.namespace, "larger").await?));

        t.apply_queue(t.a, Queue::of(3)).await?;
        assert_eq!(await_run_under("largest").await?["metadata"]["uid"], copy["metadata"]["uid"]);
        t.manager.api.delete("Job", &t.namespace, "train").await?;
        eventually("the slices go", async || t.manager.ensure_none("Workload", &t.namespace).await).await?;
        t.await_no_copies().await
    })
    .await
}
