//! No healthy job is killed, no result is dropped, and nothing runs twice unless someone chose that.

pub mod results;
pub mod unaccounted;
pub mod unseen;
pub mod upgrade;
pub mod waiting;

use crate::harness::prelude::*;

const PLACED: &str = "mkhub.dev/Placed";
const OUT_OF_SERVICE: &str = "mkhub.dev/out-of-service";

/// Leaves room on `b`, so that nothing but the hub keeps a job from starting there too.
async fn run_on_a(t: &Case<'_>, jobs: &[(&str, Value)]) -> Result<()> {
    t.queues(Queue::federated(8), 8, 0).await?;
    for (name, changes) in jobs {
        t.submit_with(name, 1, changes.clone()).await?;
        t.await_running(name, t.a).await?;
    }
    t.queue(t.b, Queue::of(8)).await
}

fn annotated(key: &str, value: impl Into<Value>) -> Value {
    json!({"metadata": {"annotations": {key: value.into()}}})
}

/// Annotates `a`'s MultiKueueCluster until `body` has ended.
async fn while_marked(
    t: &Case<'_>,
    key: &str,
    value: &str,
    body: impl Future<Output = Result<()>>,
) -> Result<()> {
    let (api, kind) = (&t.manager.api, "MultiKueueCluster");
    let cluster = api.get(kind, "", &t.a.name).await?;
    api.patch(kind, &cluster, &annotated(key, value)).await?;
    let outcome = body.await;
    api.patch(kind, &cluster, &annotated(key, Value::Null)).await?;
    outcome
}

/// Lets a test store anything in the cluster. The next hub registers its webhooks again.
async fn remove_hub(t: &Case<'_>, cluster: &Cluster) -> Result<()> {
    t.sandbox.require_local("takes a hub's webhooks away")?;
    cluster.hubs.kill_all();
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        cluster.api.delete(kind, "", "mkhub").await?;
    }
    let probe = objects::job(&t.namespace, "unchecked", QUEUE, 1);
    let probe = merged(probe, &json!({"spec": {"suspend": true}}));
    eventually("the API server has dropped the webhooks", async || cluster.api.create(&probe).await).await?;
    cluster.api.delete("Job", &t.namespace, "unchecked").await
}

async fn await_none(t: &Case<'_>, cluster: &Cluster, kind: &str) -> Result<()> {
    eventually(&format!("no {kind} is left"), async || cluster.ensure_none(kind, &t.namespace).await).await
}

/// Once deleted, such a pod runs on until [`end_grace_period`].
fn slow_to_end() -> Value {
    json!({"terminationGracePeriodSeconds": 3600})
}

async fn end_grace_period(t: &Case<'_>, cluster: &Cluster, pod: &Value) -> Result<()> {
    t.sandbox.nodes.finish(cluster, pod, "Failed").await
}

async fn await_deleting(t: &Case<'_>, cluster: &Cluster, kind: &str, object: &Value) -> Result<()> {
    eventually(&format!("the {kind} is being deleted"), async || {
        let object = cluster.api.get(kind, &t.namespace, text(object, "/metadata/name")).await?;
        ensure!(object["metadata"]["deletionTimestamp"].is_string(), "it is not");
        Ok(())
    })
    .await
}

async fn await_check_message(t: &Case<'_>, job: &str, part: &str) -> Result<()> {
    let says_it = |workload: &Value| text(workload, "/status/admissionChecks/0/message").contains(part);
    t.await_workload(job, &format!("says {part:?}"), says_it).await.map(drop)
}
