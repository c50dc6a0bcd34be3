//! Charges for devices that come through Dynamic Resource Allocation.
//!
//! CEL selectors are not evaluated: a claim costs the number of devices that it asks for.

use std::cmp::Reverse;

use super::demand::Environment;
use super::lists;
use super::pod::Pod;
use crate::api::{DeviceClass, DeviceRequest, PodResourceClaim, Quantity, ResourceList};
use crate::config::DeviceClassMapping;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum DeviceError {
    #[error(
        "claim {0} names a ResourceClaim, but DRA quota does not support use of resource claims; \
         name a ResourceClaimTemplate instead"
    )]
    DirectClaim(String),
    #[error("ResourceClaimTemplate {0} not found")]
    MissingTemplate(String),
    #[error("ResourceClaimTemplate {template}: {feature} is not supported")]
    Unsupported { template: String, feature: String },
    #[error("ResourceClaimTemplate {template}: DeviceClass {class} is not mapped in DRA configuration")]
    UnmappedClass { template: String, class: String },
    #[error("ResourceClaimTemplate {template}: DeviceClass {class} not found")]
    MissingClass { template: String, class: String },
    #[error("extended resource {0} is backed by a DeviceClass, so its quantity must be an integer")]
    Fractional(String),
}

/// Works out the device charges of one Workload, pod set by pod set.
pub struct Devices<'a> {
    environment: &'a dyn Environment,
    mappings: &'a [DeviceClassMapping],
    /// The shared claims that an earlier pod set paid for, as PodGroup name and claim name.
    paid: Vec<(String, String)>,
}

impl<'a> Devices<'a> {
    pub fn new(environment: &'a dyn Environment, mappings: &'a [DeviceClassMapping]) -> Self {
        Devices { environment, mappings, paid: Vec::new() }
    }

    /// Replaces the charge for each extended resource that a DeviceClass backs by one under the
    /// class's mapped name, so that both ways of asking for a device draw on the same quota.
    pub fn rename_extended(
        &self,
        requests: &ResourceList,
        charges: &mut ResourceList,
    ) -> Result<(), DeviceError> {
        let mut devices = ResourceList::new();
        for (name, &quantity) in requests {
            if !name.contains('/') || quantity <= Quantity::default() {
                continue;
            }
            let Some(class) = self.class_backing(name) else { continue };
            if quantity != Quantity::from_units(quantity.units()) {
                return Err(DeviceError::Fractional(name.clone()));
            }
            charges.remove(name);
            lists::add(&mut devices, self.mapped_name(&class.metadata.name).unwrap_or(name), quantity);
        }
        lists::add_all(charges, &devices);
        Ok(())
    }

    /// Adds the pod's own claims to `per_pod`, and returns the claims that it shares with its
    /// group and that nobody has paid for yet. A pod set without pods pays for none.
    pub fn charge_claims(
        &mut self,
        pod: &Pod,
        count: i32,
        per_pod: &mut ResourceList,
    ) -> Result<ResourceList, DeviceError> {
        let group = pod.group_name().and_then(|name| self.environment.pod_group(name));
        let mut once = ResourceList::new();
        for claim in &pod.resource_claims {
            let cost = self.cost(claim)?;
            let Some(group) = group.filter(|group| group.spec.resource_claims.contains(claim)) else {
                lists::add_all(per_pod, &cost);
                continue;
            };
            let shared = (group.metadata.name.clone(), claim.name.clone());
            if count > 0 && !self.paid.contains(&shared) {
                self.paid.push(shared);
                lists::add_all(&mut once, &cost);
            }
        }
        Ok(once)
    }

    fn cost(&self, claim: &PodResourceClaim) -> Result<ResourceList, DeviceError> {
        if claim.resource_claim_name.is_some() {
            return Err(DeviceError::DirectClaim(claim.name.clone()));
        }
        let mut cost = ResourceList::new();
        let Some(name) = &claim.resource_claim_template_name else { return Ok(cost) };
        let template = self
            .environment
            .claim_template(name)
            .ok_or_else(|| DeviceError::MissingTemplate(name.clone()))?;
        for request in &template.spec.spec.devices.requests {
            let (class, count) = counted_devices(request)
                .map_err(|feature| DeviceError::Unsupported { template: name.clone(), feature })?;
            let resource = self.mapped_name(class).ok_or_else(|| DeviceError::UnmappedClass {
                template: name.clone(),
                class: class.to_owned(),
            })?;
            let exists = || self.environment.device_classes().iter().any(|held| held.metadata.name == class);
            if self.environment.runs_the_pods() && !exists() {
                return Err(DeviceError::MissingClass { template: name.clone(), class: class.to_owned() });
            }
            lists::add(&mut cost, resource, Quantity::from_units(count));
        }
        Ok(cost)
    }

    /// Where several classes claim a name, Kubernetes allocates from the newest, then the first by name.
    fn class_backing(&self, resource: &str) -> Option<&'a DeviceClass> {
        let classes = self.environment.device_classes().into_iter();
        classes
            .filter(|class| class.spec.extended_resource_name.as_deref() == Some(resource))
            .min_by_key(|class| (Reverse(class.metadata.creation_timestamp), &class.metadata.name))
    }

    fn mapped_name(&self, class: &str) -> Option<&'a str> {
        let maps =
            |mapping: &&DeviceClassMapping| mapping.device_class_names.iter().any(|name| name == class);
        self.mappings.iter().find(maps).map(|mapping| mapping.name.as_str())
    }
}

/// The class and number of devices, or the feature that makes them unknowable before allocation.
fn counted_devices(request: &DeviceRequest) -> Result<(&str, i64), String> {
    let exact = request.exactly.as_ref().ok_or("FirstAvailable device selection")?;
    if exact.admin_access == Some(true) {
        return Err("AdminAccess".to_owned());
    }
    match exact.allocation_mode.as_deref() {
        None | Some("ExactCount") => Ok((&exact.device_class_name, exact.count.unwrap_or(1).max(0))),
        Some(mode) => Err(format!("AllocationMode '{mode}'")),
    }
}
