//! A kind that mkhub has no code for. The test plays the kind's own Kueue integration on both sides.

use super::parts::pod_template;
use super::rig::prelude::*;
use crate::seeing::shell::Shell;

const WORKLOAD: &str = "widget-one";

/// How `multiKueue.externalFrameworks` names the kind.
pub const FRAMEWORK: &str = "Widget.v1.example.com";

pub fn tests() -> Vec<Test> {
    vec![Test::of(widget(), stage!(Calm, an_external_kind_needs_no_code))]
}

pub fn widget() -> Kind {
    Kind {
        spec: json!({"suspend": true, "colour": "red", "parts": [pod_template("main")]}),
        ..Kind::new(FRAMEWORK, Resource::new("example.com/v1", "Widget", "widgets"))
    }
}

async fn an_external_kind_needs_no_code(t: &Space<'_>) -> Result<()> {
    let widget = t.submit("one", json!({})).await?;
    assert_eq!(widget["spec"]["managedBy"], "kueue.x-k8s.io/multikueue");
    let started =
        merged(pod_template("main"), &json!({"metadata": {"labels": {"kueue.x-k8s.io/podset": "main"}}}));
    t.jobs(t.manager).patch("one", json!({"spec": {"suspend": false, "parts": [started]}})).await?;
    let metadata = json!({"name": WORKLOAD, "ownerReferences": [controller_reference(&widget)]});
    let pod_set = json!({"name": "main", "count": 1, "template": pod_template("main")});
    let spec = json!({"queueName": QUEUE, "podSets": [pod_set]});
    t.workloads(t.manager).create(json!({"metadata": metadata, "spec": spec})).await?;

    let copy = eventually("it is copied", async || t.jobs(t.a).get("one").await).await?;
    assert_eq!(copy["spec"], t.kind.spec, "the copy is not the job as it was submitted");
    assert_eq!(copy["metadata"]["labels"][objects::QUEUE_LABEL], QUEUE);
    let adoption = json!({"metadata": {"ownerReferences": [controller_reference(&copy)]}});
    t.workloads(t.a).patch(WORKLOAD, adoption).await?;
    t.jobs(t.a).patch("one", json!({"status": {"made": 1}})).await?;
    t.jobs(t.manager).await_field("one", "/status", json!({"made": 1})).await?;

    t.jobs(t.a).patch("one", json!({"status": {"made": 2}})).await?;
    let finished = json!({"type": "Finished", "status": "True", "reason": "Succeeded", "message": "",
        "lastTransitionTime": objects::now()});
    let conditions =
        [items(&t.workloads(t.a).get(WORKLOAD).await?, "/status/conditions"), &[finished]].concat();
    t.workloads(t.a).patch(WORKLOAD, json!({"status": {"conditions": conditions}})).await?;
    t.await_finished(Outcome::Succeeded).await?;
    let shell = Shell::of_admin(&t.case)?;
    assert!(shell.run("wait one").await?.ends_with("widget/one succeeded\n"));
    shell.says(&format!("jobs -l {}", objects::QUEUE_LABEL), &["widget/one"]).await?;
    assert_eq!(t.jobs(t.manager).get("one").await?["status"], json!({"made": 2}));
    t.await_no_copy(t.a).await
}
