//! A provisioning AdmissionCheck: its settings, and its `Active` condition.

use crate::api::{
    AdmissionCheck, AdmissionCheckStatus, ProvisioningRequestConfig, ProvisioningRequestConfigSpec, Resource,
    Time, keys,
};
use crate::store::Store;

/// The kinds without which the check cannot work.
pub const RESOURCES: [Resource; 3] =
    [Resource::PROVISIONING_CONFIG, Resource::PROVISIONING_REQUEST, Resource::POD_TEMPLATE];

/// Fails with the reason and message of a false `Active` condition.
pub(super) fn settings<'a>(
    store: &'a Store,
    check: &AdmissionCheck,
) -> Result<&'a ProvisioningRequestConfigSpec, (&'static str, String)> {
    for resource in RESOURCES {
        if let Some(why) = store.why_unserved(resource) {
            let message = format!("Cannot watch {} ({}): {why}", resource.kind, resource.api_version);
            return Err(("KindNotServed", message));
        }
    }
    let bad = |message: String| ("BadParametersRef", message);
    let reference =
        check.spec.parameters.as_ref().ok_or_else(|| bad("missing parameters reference".into()))?;
    let (kind, group) = (Resource::PROVISIONING_CONFIG.kind, Resource::PROVISIONING_CONFIG.group());
    if reference.api_group != group || reference.kind != kind {
        return Err(bad(format!("the parameters must name a {kind}.{group}")));
    }
    let config = store.named::<ProvisioningRequestConfig>(&reference.name);
    config
        .map(|config| &config.spec)
        .ok_or_else(|| bad(format!("{kind}.{group} {:?} not found", reference.name)))
}

pub fn check_status(store: &Store, check: &AdmissionCheck, now: Time) -> AdmissionCheckStatus {
    let (is_active, (reason, message)) = match settings(store, check) {
        Ok(_) => (true, ("Active", "The admission check is active".into())),
        Err(fault) => (false, fault),
    };
    let mut status = check.status.clone();
    status.conditions.set(keys::ACTIVE, is_active, reason, &message, check.metadata.generation, now);
    status
}
