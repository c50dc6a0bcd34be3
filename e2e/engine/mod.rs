//! The queueing engine's features, on one cluster and through the federation.
//!
//! The tests apply the manual's examples, which keeps those valid. The manager stands in for the single cluster.

pub mod cohorts;
pub mod devices;
pub mod job_limits;
pub mod provisioning;
pub mod readiness;

use std::path::Path;

use crate::harness::prelude::*;

const NAMESPACED: [&str; 5] = ["Job", "LimitRange", "LocalQueue", "ResourceClaimTemplate", "Workload"];

fn example(name: &str) -> Result<Vec<Value>> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("docs/examples/queueing/{name}.yaml"));
    Ok(serde_saphyr::from_multiple(&std::fs::read_to_string(path)?)?)
}

fn example_config(name: &str) -> Result<Value> {
    example(&format!("{name}.config"))?.pop().context("the file is empty")
}

async fn apply(t: &Case<'_>, name: &str) -> Result<()> {
    apply_where(t, t.manager, name, |_| true).await
}

/// Applies the example's objects whose kind is `wanted`.
async fn apply_where(
    t: &Case<'_>,
    cluster: &Cluster,
    name: &str,
    wanted: impl Fn(&str) -> bool,
) -> Result<()> {
    t.sandbox.require_local("runs the manual's examples without their images and nodes")?;
    cluster.api.apply(&objects::namespace(&t.namespace)).await?;
    for mut object in example(name)?.into_iter().filter(|object| wanted(text(object, "/kind"))) {
        if NAMESPACED.contains(&text(&object, "/kind")) {
            object["metadata"]["namespace"] = json!(t.namespace);
        }
        // Simulated pods take their whole grace period to end.
        if let Some(pod) =
            object.pointer_mut("/spec/template/spec").filter(|pod| pod["containers"].is_array())
        {
            pod["terminationGracePeriodSeconds"] = json!(1);
        }
        cluster.api.apply(&object).await.with_context(|| format!("in the example {name}"))?;
    }
    Ok(())
}

async fn reconfigure(cluster: &Cluster, config: &Value) -> Result<()> {
    cluster.hubs.kill_all();
    cluster.hubs.start(config).await.map(drop)
}

fn assignment(workload: &Value) -> &Value {
    &workload["status"]["admission"]["podSetAssignments"][0]
}

async fn await_admitted(t: &Case<'_>, job: &str) -> Result<Value> {
    t.await_workload(job, "is admitted", |workload| is_true(workload, "Admitted")).await
}

/// Waits until the Workload's first admission check says all of `phrases`.
async fn await_check_message(t: &Case<'_>, job: &str, phrases: &[&str]) -> Result<Value> {
    let says = |workload: &Value| {
        phrases.iter().all(|phrase| text(workload, "/status/admissionChecks/0/message").contains(phrase))
    };
    t.await_workload(job, &format!("has a check that says {phrases:?}"), says).await
}

async fn await_none(t: &Case<'_>, cluster: &Cluster, kind: &str) -> Result<()> {
    eventually(&format!("{} has no {kind}", cluster.name), async || {
        let left = cluster.api.list(kind, &t.namespace).await?.len();
        ensure!(left == 0, "it has {left}");
        Ok(())
    })
    .await
}
