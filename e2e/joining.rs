//! `mkhub join`, `leave`, `doctor` and `takeover`, and the tokens that the hub renews.

use base64::prelude::{BASE64_STANDARD, Engine};
use objects::{FEDERATION, SYSTEM_NAMESPACE};

use crate::harness::prelude::*;
use crate::harness::{MKHUB, Pair};

tests![
    join_can_be_repeated_and_leave_waits_for_jobs,
    leaving_by_force_gives_the_jobs_up_first,
    a_token_is_renewed_and_join_recovers_from_expiry_and_revocation,
    doctor_names_each_fix,
];

const CLUSTER: &str = "MultiKueueCluster";
const GRANT: &str = "mkhub.dev/token";
const LEAVE: &str = "leave worker2 --worker-context worker2";
/// How every ServiceAccount token begins.
const TOKEN_START: &str = "eyJ";

async fn join_can_be_repeated_and_leave_waits_for_jobs(t: &Case<'_>) -> Result<()> {
    let (api, join) = (&t.manager.api, join_command(t)?);
    refused(t, "join self --worker-context manager", "is the manager itself").await?;
    refused(t, &join, "MultiKueueCluster worker2 was not made by `mkhub join`").await?;
    refused(t, &join.replacen("worker2", "alias", 1), "already joined as worker2").await?;
    refused(t, LEAVE, "was not made by `mkhub join`").await?;
    api.delete(CLUSTER, "", "worker2").await?;
    t.manager.hubs.kill_all();
    t.manager.hubs.start_with(&json!({}), &[]).await?;
    t.queues(Queue::federated(4), 0, 4).await?;

    let confined = format!("{join} --namespaces {}", t.namespace);
    assert!(mkhub(t, &format!("{confined} --dry-run")).await?.contains("serviceaccounts/token"));
    let long_lived = mkhub(t, &format!("{join} --long-lived-token --dry-run")).await?;
    assert!(long_lived.contains("service-account-token") && !long_lived.contains("serviceaccounts/token"));
    assert_eq!(made_by_join(t.b).await?, [""; 0]);
    mkhub(t, &confined).await?;
    let (made, cluster) = (made_by_join(t.b).await?, registration(t).await?);
    assert!(join.contains(text(&cluster, "/metadata/annotations/mkhub.dev~1server")));
    t.submit("train", 1).await?;
    t.await_running("train", t.b).await?;

    // Without the flags, the address, the check and the confinement stay.
    mkhub(t, "join worker2 --worker-context worker2").await?;
    assert_eq!((made_by_join(t.b).await?, registration(t).await?), (made, cluster));
    refused(t, "join alias --worker-context worker2", "already joined as worker2").await?;
    refused(t, "join worker2 --worker-context worker1", "the name of another cluster").await?;
    refused(t, "leave worker2 --worker-context worker1", "is not the cluster that was joined").await?;

    assert!(!mkhub(t, &format!("{LEAVE} --dry-run")).await?.contains("delete Workload"));
    assert_eq!(listed(t).await?, json!(["worker1", "worker2"]));
    refused(t, "leave worker2 --timeout 0s", "still Workloads on worker2 (1 in all)").await?;
    assert_eq!(listed(t).await?, json!(["worker1"]));
    let (said, ()) = tokio::try_join!(mkhub(t, LEAVE), t.complete("train", t.b))?;
    assert!(said.contains(&format!("worker2: delete Job {}/train", t.namespace)), "{said}");
    assert_eq!(t.runs("train"), ["worker2"]);
    t.await_no_copies().await?;
    assert_eq!([made_by_join(t.b).await?, made_by_join(t.manager).await?].concat(), [""; 0]);
    assert!(mkhub(t, LEAVE).await?.contains("no worker named worker2"));
    Ok(())
}

async fn leaving_by_force_gives_the_jobs_up_first(t: &Case<'_>) -> Result<()> {
    let join = join_command(t)?;
    t.manager.api.delete(CLUSTER, "", "worker2").await?;
    mkhub(t, &join).await?;
    t.queues(Queue::federated(4), 0, 4).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.b).await?;
    t.queue(t.a, Queue::of(4)).await?;
    t.b.link.cut();

    let (force, risk) = (format!("{LEAVE} --force"), format!("job/train in {} may run twice", t.namespace));
    assert!(mkhub(t, &format!("{force} --dry-run")).await?.contains(&risk));
    // Without a hub to give the job up, it would be left waiting for a worker that has gone.
    t.manager.hubs.kill_all();
    refused(t, &format!("{force} --timeout 0s"), "no hub has given up 1 job yet").await?;
    assert!(registration(t).await?["metadata"]["annotations"]["mkhub.dev/out-of-service"].is_string());
    t.reconfigure_manager(json!({})).await?;
    assert!(mkhub(t, &force).await?.contains("worker2 has left"));

    t.complete("train", t.a).await?;
    assert_eq!(t.runs("train"), ["worker2", "worker1"]);
    t.await_no_copies().await
}

async fn a_token_is_renewed_and_join_recovers_from_expiry_and_revocation(t: &Case<'_>) -> Result<()> {
    let (api, join) = (&t.manager.api, format!("{} --token-lifetime 1h", join_command(t)?));
    api.delete(CLUSTER, "", "worker2").await?;
    Pair::start(t, json!({})).await?;
    mkhub(t, &join).await?;
    t.queues(Queue::federated(4), 0, 4).await?;
    t.submit("train", 1).await?;
    t.await_running("train", t.b).await?;

    // The hub may mint for its own account only, so asking for another's fails and changes nothing.
    let (secret, mut kubeconfig, grant) = credentials(t).await?;
    let cluster = registration(t).await?;
    let aged = merged(grant.clone(), &json!({"issuedAt": in_minutes(-21), "expiresAt": in_minutes(39)}));
    let store = async |grant: &Value, kubeconfig: &Value| {
        let data = json!({"kubeconfig": BASE64_STANDARD.encode(kubeconfig.to_string())});
        let patch = json!({"metadata": {"annotations": {GRANT: grant.to_string()}}, "data": data});
        api.patch("Secret", &secret, &patch).await
    };
    store(&merged(aged.clone(), &json!({"account": "another"})), &kubeconfig).await?;
    eventually("the failed renewal is reported", async || {
        let events = api.list("Event", "").await?;
        let is_it = |event: &Value| {
            event["reason"] == "TokenRenewalFailed" && text(event, "/message").contains("403")
        };
        ensure!(events.iter().any(is_it), "it is not");
        Ok(())
    })
    .await?;
    assert!(credentials(t).await?.1 == kubeconfig);

    store(&aged, &kubeconfig).await?;
    let renewed = eventually("the token is renewed", async || {
        let (_, current, grant) = credentials(t).await?;
        ensure!(current != kubeconfig, "it is the old one");
        Ok(grant)
    })
    .await?;
    assert!(text(&renewed, "/expiresAt") >= text(&grant, "/expiresAt"), "{renewed}");
    t.let_hubs_act().await?;
    assert_eq!(credentials(t).await?.2, renewed, "one renewal is enough");
    assert_eq!(registration(t).await?, cluster, "the worker stays Active");

    // No token expires in under ten minutes, and to a worker an expired one is like any invalid one.
    kubeconfig["users"][0]["user"]["token"] = "expired".into();
    store(
        &merged(grant.clone(), &json!({"issuedAt": in_minutes(-61), "expiresAt": in_minutes(-1)})),
        &kubeconfig,
    )
    .await?;
    t.await_unreachable("worker2", "401").await?;
    refused(t, "doctor", "its token was not renewed in time").await?;
    mkhub(t, &join).await?;

    t.b.api.delete("Secret", SYSTEM_NAMESPACE, text(&grant, "/account")).await?;
    t.await_unreachable("worker2", "401").await?;
    refused(t, "doctor", "expired or were revoked\n      fix: mkhub join worker2").await?;
    mkhub(t, &join).await?;
    t.complete("train", t.b).await?;
    assert_eq!((t.runs("train"), t.pod_starts("train")), (vec!["worker2".to_owned()], 1));
    mkhub(t, LEAVE).await?;
    assert_eq!(made_by_join(t.manager).await?, [""; 0]);
    Ok(())
}

async fn doctor_names_each_fix(t: &Case<'_>) -> Result<()> {
    let (api, check, namespace) = (&t.manager.api, t.own("check"), &t.namespace);
    let join = join_command(t)?.replace(FEDERATION, &check);
    api.apply(&objects::multikueue_config(FEDERATION, &["worker1"])).await?;
    api.delete(CLUSTER, "", "worker2").await?;
    mkhub(t, &format!("{join} --namespaces default")).await?;
    t.queue(t.manager, Queue::of(1).check(&check)).await?;
    refused(
        t,
        "doctor",
        &format!("create jobs, delete jobs in namespace {namespace}\n      fix: mkhub join"),
    )
    .await?;
    mkhub(t, &format!("{join} --all-namespaces")).await?;
    refused(t, "doctor", &format!("fix: on the worker: kubectl create namespace {namespace}")).await?;
    t.b.api.apply(&objects::namespace(namespace)).await?;
    refused(t, "doctor", &format!("LocalQueue {namespace}/{QUEUE} is missing")).await?;
    t.queue(t.b, Queue::of(1)).await?;
    // Other tests' queues lead to worker1, so only this worker's verdict is certain.
    assert!(run(t, "doctor").await?.1.contains("worker worker2: ok"));

    // A role from before Pods could be dispatched costs only that kind.
    let roles = t.b.api.list("ClusterRole", "").await?;
    let is_joins = |role: &&Value| role["metadata"]["labels"]["mkhub.dev/worker"] == "worker2";
    for role in roles.iter().filter(is_joins) {
        let rules =
            Vec::from_iter(items(role, "/rules").iter().filter(|rule| rule["resources"] != json!(["pods"])));
        t.b.api.patch("ClusterRole", role, &json!({"rules": rules})).await?;
    }
    eventually("the missing permissions are a note", async || {
        let said = run(t, "doctor").await?.1;
        let note = "worker worker2: ok\n     note: the hub may not get pods, list pods, watch pods;";
        ensure!(said.contains(note), "{said}");
        Ok(())
    })
    .await?;

    t.b.link.cut();
    t.await_active(CLUSTER, "worker2", false, "ClientConnectionFailed").await?;
    refused(t, "doctor", "fix: bring the worker or the network back").await?;
    t.b.link.heal();
    api.apply(&objects::multikueue_config(FEDERATION, &["worker1", "\x1b[2J"])).await?;
    refused(t, "doctor", r"lists \u{1b}[2J, which is not registered").await?;
    mkhub(t, LEAVE).await?;
    assert!(api.get("MultiKueueConfig", "", &check).await.is_err(), "the list goes with its last worker");

    // On a worker, where nothing else is amiss.
    let kind = "ValidatingWebhookConfiguration";
    let hook = |kind| {
        json!({"name": format!("v{kind}.kb.io"), "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"service": {"namespace": SYSTEM_NAMESPACE, "name": "gone"}}})
    };
    let stock = ["workload", "clusterqueue", "resourceflavor"].map(hook);
    t.b.api.apply(&objects::object(kind, "", "stock", json!({"webhooks": stock}))).await?;
    t.b.api.apply(&objects::object(kind, "", "other", json!({"webhooks": [hook("workload")]}))).await?;
    refused(t, "doctor --context worker2", &format!("stock Kueue left {kind} stock")).await?;
    mkhub(t, "takeover --context worker2").await?;
    assert_eq!(mkhub(t, "doctor --context worker2").await?, "this cluster: ok\n");
    t.b.api.delete(kind, "", "other").await
}

/// Joins `b` under its usual name, and by its usual way.
pub fn join_command(t: &Case) -> Result<String> {
    t.sandbox.require_local("registers its workers by hand")?;
    let kubeconfig: Value = serde_json::from_str(&t.b.hub_kubeconfig()?)?;
    let server = text(&kubeconfig, "/clusters/0/cluster/server");
    Ok(format!("join worker2 --worker-context worker2 --check {FEDERATION} --server {server}"))
}

/// Whether the command succeeded, and all that it printed.
pub async fn run(t: &Case<'_>, command: &str) -> Result<(bool, String)> {
    let kubeconfig = t.sandbox.write_file(&t.own("admin"), &t.sandbox.admin_kubeconfig()?)?;
    let mut process = tokio::process::Command::new(MKHUB);
    let output =
        process.args(command.split(' ')).env("KUBECONFIG", kubeconfig).kill_on_drop(true).output().await?;
    let printed = String::from_utf8([output.stdout, output.stderr].concat())?;
    ensure!(!printed.contains(TOKEN_START) && !printed.contains('\x1b'), "`{command}` printed {printed:?}");
    ensure!(
        matches!(output.status.code(), Some(0 | 1)),
        "`{command}` ended with {}: {printed}",
        output.status
    );
    Ok((output.status.success(), printed))
}

pub async fn mkhub(t: &Case<'_>, command: &str) -> Result<String> {
    let (has_succeeded, printed) = run(t, command).await?;
    ensure!(has_succeeded, "`{command}` failed: {printed}");
    Ok(printed)
}

pub async fn refused(t: &Case<'_>, command: &str, why: &str) -> Result<()> {
    let (has_succeeded, printed) = run(t, command).await?;
    ensure!(
        !has_succeeded && printed.contains(why),
        "`{command}` should fail with {why:?}, but said: {printed}"
    );
    Ok(())
}

async fn listed(t: &Case<'_>) -> Result<Value> {
    Ok(t.manager.api.get("MultiKueueConfig", "", FEDERATION).await?["spec"]["clusters"].take())
}

/// The MultiKueueCluster of `b`, apart from its quota, which follows the jobs some seconds late.
async fn registration(t: &Case<'_>) -> Result<Value> {
    let mut cluster = t.manager.api.get(CLUSTER, "", "worker2").await?;
    cluster["status"] = condition(&cluster, "Active").clone();
    Ok(merged(cluster, &json!({"metadata": {"resourceVersion": null, "managedFields": null}})))
}

/// The kind, name and version of each object that belongs to a joined worker.
async fn made_by_join(cluster: &Cluster) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for kind in
        ["ServiceAccount", "Secret", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", CLUSTER]
    {
        for object in cluster.api.list(kind, "").await? {
            let meta = &object["metadata"];
            if meta["labels"]["mkhub.dev/worker"].is_string() {
                found.push(format!("{kind} {} {}", meta["name"], meta["resourceVersion"]));
            }
        }
    }
    Ok(found)
}

/// The Secret of `b`, its kubeconfig and its grant.
async fn credentials(t: &Case<'_>) -> Result<(Value, Value, Value)> {
    let cluster = t.manager.api.get(CLUSTER, "", "worker2").await?;
    let name = text(&cluster, "/spec/clusterSource/kubeConfig/location");
    let secret = t.manager.api.get("Secret", SYSTEM_NAMESPACE, name).await?;
    let kubeconfig = serde_json::from_slice(&BASE64_STANDARD.decode(text(&secret, "/data/kubeconfig"))?)?;
    let grant = serde_json::from_str(text(&secret["metadata"]["annotations"][GRANT], ""))?;
    Ok((secret, kubeconfig, grant))
}

fn in_minutes(minutes: i64) -> String {
    format!("{:.0}", jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes))
}
