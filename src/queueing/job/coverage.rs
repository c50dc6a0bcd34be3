//! A Pod that its Workload was not made from passes its gate only within what that is charged.

use serde_json::Value;

use super::workload::finish;
use crate::api::patch::{JsonPath, is_equivalent};
use crate::api::{AddedRequests, FinishReason, Plan, PodSet, Workload, keys};
use crate::quota;
use crate::store::Context;

const CLAIMS: &str = "/spec/resourceClaims";

/// For a Pod that was made from the pod set's template. What was added to it is charged first.
pub fn is_charged(context: Context, pod: &Value, place: (&Workload, &PodSet), plan: &mut Plan) -> bool {
    let Some(queue) = place.0.status.cluster_queue().and_then(|name| context.store.named(name)) else {
        return true;
    };
    let added = quota::added_to_pod(&pod.into(), place, Some(queue), context.config);
    plan.requests.extend(added.record(&place.0.metadata));
    added.is_empty() && !AddedRequests::await_manager(&place.0.metadata)
}

/// For a Pod that names a prebuilt Workload. Unless it is a copy, whoever built that has chosen the charge.
pub fn fits_prebuilt(context: Context, pod: &Value, place: (&Workload, &PodSet), plan: &mut Plan) -> bool {
    let (workload, pod_set) = place;
    let is_copy = workload.metadata.label(keys::ORIGIN).is_some();
    let excess = match is_equivalent(pod.at(CLAIMS), pod_set.template.to_value().at(CLAIMS)) {
        true if is_copy => return is_charged(context, pod, place, plan),
        true => quota::uncharged_resource(pod, &Value::Null, Some((workload, &pod_set.name)), context.config),
        false => Some("resourceClaims".into()),
    };
    let Some(excess) = excess else { return true };
    let why = format!("The prebuilt workload is out of sync with its user job: a Pod asks for more {excess}");
    plan.requests.extend(finish(context, workload, FinishReason::OutOfSync, &why));
    false
}
