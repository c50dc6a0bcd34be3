//! What someone sees and does who has one namespace of the manager, and no access to any worker.

pub mod access;
pub mod control;
pub mod serving;
pub mod trouble;

use http::Method;
use multikueue_hub::sandbox::Api;

use crate::harness::prelude::*;

const FLEET: &str = "/apis/fleet.mkhub.dev/v1alpha1";
const VISIBILITY: &str = "/apis/visibility.kueue.x-k8s.io/v1beta2";

/// Runs a Job on `a`, on the Node that is named as the namespace, and returns its pod.
async fn run(t: &Case<'_>, name: &str, spec: Value) -> Result<Value> {
    let spec = merged(json!({"template": {"spec": {"nodeName": t.namespace}}}), &spec);
    t.submit_with(name, 1, json!({"spec": spec})).await?;
    t.await_running(name, t.a).await?;
    Ok(t.await_pods(name, t.a, 1).await?.remove(0))
}

/// The fleet API's path for the job's Workload, once that API answers.
async fn fleet_path(t: &Case<'_>, job: &str) -> Result<String> {
    eventually("the fleet API answers", async || get(&t.manager.api, FLEET).await).await?;
    let workload = t.workload(job).await?;
    Ok(format!("{FLEET}/namespaces/{}/workloads/{}", t.namespace, text(&workload, "/metadata/name")))
}

async fn get(api: &Api, path: &str) -> Result<Value> {
    api.call(Method::GET, path.to_owned(), "application/json", None).await
}

async fn await_refusal(api: &Api, path: &str, words: &str) -> Result<()> {
    eventually(&format!("{path} is refused with {words:?}"), async || {
        let outcome = get(api, path).await.map_err(|error| error.to_string());
        ensure!(outcome.as_ref().is_err_and(|why| why.contains(words)), "it gives {outcome:?}");
        Ok(())
    })
    .await
}
