//! A worker's API server and webhooks take the dry run of each kind's copy, without which it could not preempt.

use super::rig::prelude::*;
use super::samples;
use crate::harness::Queue;

pub fn tests() -> Vec<Test> {
    samples::all().into_iter().map(|kind| Test::of(kind, stage!(Calm, it_preempts_on_the_manager))).collect()
}

async fn it_preempts_on_the_manager(t: &Space<'_>) -> Result<()> {
    let (case, class) = (&t.case, t.case.own("low"));
    let preemption = json!({"preemption": {"withinClusterQueue": "LowerPriority"}});
    case.queue(t.manager, Queue::federated(PLENTY).spec(preemption)).await?;
    t.manager.api.apply(&objects::object("WorkloadPriorityClass", "", &class, json!({"value": -1}))).await?;
    let low = json!({"metadata": {"labels": {objects::PRIORITY_LABEL: class}}});
    case.submit_with("filler", PLENTY, low).await?;
    case.await_running("filler", t.a).await?;
    t.submit_whole("urgent").await?;
    case.await_workload("filler", "is preempted", |it| is_true(it, "Preempted")).await.map(drop)
}
