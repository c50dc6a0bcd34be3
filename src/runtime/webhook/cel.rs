//! Pieces of the CEL conditions by which the API server decides whether to call a webhook.

use serde_json::Value;

use crate::api::{Resource, keys};

/// A pod with more is always sent to the webhook, as the cost of checking it grows with the square,
/// and the API server bounds that.
const MOST_CONTAINERS: usize = 12;

/// An owner may be named by any version of its kind.
const OWNER_GROUP: &str = "owner.apiVersion.split('/')[0]";
const OWNER_KIND: &str = "owner.apiVersion.split('/')[0] + '/' + owner.kind";

/// Leaves out edits of finalizers, which must be removable while mkhub is down.
pub const IS_EDITED: &str = "(object.metadata.?labels != oldObject.metadata.?labels \
     || object.metadata.?annotations != oldObject.metadata.?annotations || object.?spec != oldObject.?spec)";

/// Whether the object's controller is of one of `kinds`, and `condition` holds for it as `owner`.
pub fn has_controller(object: &str, kinds: &[Resource], condition: &str) -> String {
    let kinds = Value::from_iter(kinds.iter().map(|it| format!("{}/{}", it.group(), it.kind)));
    format!(
        "{object}.metadata.?ownerReferences.orValue([]).exists(owner, has(owner.controller) && owner.controller \
         && {OWNER_KIND} in {kinds} && {condition})"
    )
}

/// Whether the request is from the operator of `owner`, which is whoever may write its status.
pub fn is_operator(kinds: &[Resource]) -> String {
    let plurals = Value::from_iter(kinds.iter().map(|it| (format!("{}/{}", it.group(), it.kind), it.plural)));
    format!(
        "['update', 'patch'].exists(verb, authorizer.group({OWNER_GROUP}).resource({plurals}[{OWNER_KIND}])\
         .subresource('status').namespace(request.namespace).name(owner.name).check(verb).allowed())"
    )
}

pub fn has(object: &str, section: &str, key: &str) -> String {
    format!("('{key}' in {object}.metadata.?{section}.orValue({{}}))")
}

/// Whether a pod may request more than its `mkhub.dev/charged-requests` allow.
pub fn may_exceed_its_mark() -> String {
    let init = "object.spec.?initContainers.orValue([])";
    let requests = |containers: &str| format!("{containers}.map(it, it.?resources.?requests.orValue({{}}))");
    let [sidecars, steps] = ["==", "!="]
        .map(|is| requests(&format!("{init}.filter(it, it.?restartPolicy.orValue('') {is} 'Always')")));
    // Each entry lists the requests that hold at one time.
    let moments = format!(
        "([{main} + {sidecars}] + {steps}.map(step, [step] + {sidecars}) + [{whole}])\
         .map(lists, lists + [dyn(object.spec.?overhead.orValue({{}}))])",
        main = requests("object.spec.containers"),
        whole = requests("[object.spec]"),
    );
    let requested = "moment.map(list, quantity(list[?name].orValue('0')).asApproximateFloat()).sum()";
    let charged = format!(
        "object.metadata.annotations['{}'].split(',').filter(entry, entry.startsWith(name + '='))\
         .map(entry, quantity(entry.split('=')[1]).asApproximateFloat()).sum()",
        keys::CHARGED_REQUESTS
    );
    // The factor allows for the rounding of sums.
    format!(
        "(size(object.spec.containers) + size({init}) > {MOST_CONTAINERS} || {moments}.exists(moment, \
         moment.exists(first, first.exists(name, {requested} > {charged} * 1.000000000001))))"
    )
}
