//! The `integrations.frameworks` that the kustomizations and the chart come with.

use crate::jobs::{JobKind, KINDS};

/// A kind that is queued by gating its Pods is left for the administrator to turn on.
pub fn list() -> String {
    let (optional, enabled): (Vec<_>, Vec<_>) = by_api_group().partition(|kind| kind.shape().is_gated());
    let lines = |prefix: &str, kinds: Vec<&dyn JobKind>| -> String {
        kinds.iter().map(|kind| format!("{prefix}{}\n", kind.framework())).collect()
    };
    lines("- ", enabled)
        + "# With any of these, new Pods depend on mkhub's webhook.\n"
        + &lines("# - ", optional)
}

/// The groups are in the registry's order, and the kinds of a group in the alphabet's.
fn by_api_group() -> impl Iterator<Item = &'static dyn JobKind> {
    let mut kinds = KINDS.to_vec();
    kinds.sort_by_key(|kind| {
        let group = kind.resource().group();
        (KINDS.iter().position(|other| other.resource().group() == group), kind.framework())
    });
    kinds.into_iter()
}
