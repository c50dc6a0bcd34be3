//! Whether a Pod that exists stays within what its Workload was charged for it.

use serde_json::Value;

use super::pod::template_requests;
use super::transform::chargeable;
use crate::api::{RawJson, ResourceList, Workload};
use crate::config::Config;

/// A resource of which `pod` requests more than one pod of its pod set is charged, and than it had
/// `before`. The admission tells, and not the template, since it includes the cluster's defaults.
pub fn uncharged_resource(
    pod: &Value,
    before: &Value,
    place: Option<(&Workload, &str)>,
    config: &Config,
) -> Option<String> {
    let requests = |template: &RawJson| chargeable(template_requests(template), &config.resources);
    let pod_set = place.and_then(|(workload, name)| workload.spec.pod_sets.iter().find(|it| it.name == name));
    let given = place.and_then(|(workload, name)| workload.assignment(name));
    let (had, planned) =
        (requests(&before.into()), pod_set.map(|it| requests(&it.template)).unwrap_or_default());
    let amount = |list: &ResourceList, name: &str| list.get(name).map(|quantity| quantity.amount(name));
    let allowance = |name: &str| {
        let charged = given.and_then(|it| amount(&it.resource_usage, name)?.checked_div(it.count?.into()));
        // An admission lacks the resources that have no quota, and has devices under another name.
        let is_free = given.is_some() && config.resources.ignore_undeclared;
        charged.or(is_free.then_some(i64::MAX)).or(amount(&planned, name)).max(amount(&had, name))
    };
    let mut wanted = requests(&pod.into()).into_iter();
    wanted.find(|(name, quantity)| quantity.amount(name) > allowance(name).unwrap_or(0)).map(|(name, _)| name)
}
