//! The `metrics` section.

use std::net::{Ipv4Addr, SocketAddr};

use super::field::{Field, FieldError};
use super::jobs::read_selector;
use super::servers::bind_address;
use crate::api::LabelSelector;

#[derive(Clone, Debug, PartialEq)]
pub struct Metrics {
    /// `None` when metrics are turned off.
    pub address: Option<SocketAddr>,
    /// The file chose the address, so mkhub does not start without it.
    pub is_address_named: bool,
    pub has_cluster_queue_resources: bool,
    /// The LocalQueues that have metrics of their own; `None` if none has.
    pub local_queues: Option<LabelSelector>,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            address: Some((Ipv4Addr::UNSPECIFIED, 8443).into()),
            is_address_named: false,
            has_cluster_queue_resources: false,
            local_queues: Some(LabelSelector::default()),
        }
    }
}

impl Metrics {
    pub(super) fn read(section: &Field, warnings: &mut Vec<String>) -> Result<Self, FieldError> {
        let [address, resources, custom_labels, local_queues] = section.members([
            "bindAddress",
            "enableClusterQueueResources",
            "customLabels",
            "localQueueMetrics",
        ])?;
        check_custom_labels(&custom_labels, warnings)?;
        let [enable, selector] = local_queues.members(["enable", "localQueueSelector"])?;
        let selector = read_selector(&selector)?.unwrap_or_default();
        Ok(Self {
            address: bind_address(&address, Self::default().address)?,
            is_address_named: address.is_set(),
            has_cluster_queue_resources: resources.boolean()? == Some(true),
            local_queues: (enable.boolean()? != Some(false)).then_some(selector),
        })
    }
}

fn check_custom_labels(field: &Field, warnings: &mut Vec<String>) -> Result<(), FieldError> {
    let labels = field.items()?;
    for label in &labels {
        let [name, label_key, annotation_key, kind, values] = label.members([
            "name",
            "sourceLabelKey",
            "sourceAnnotationKey",
            "sourceKind",
            "trackedValues",
        ])?;
        name.required_text()?;
        label_key.text()?;
        annotation_key.text()?;
        kind.choice(&["ClusterQueue", "LocalQueue", "Cohort", "Workload"].map(|kind| (kind, ())))?;
        values.items()?;
    }
    if !labels.is_empty() {
        warnings.push(format!("{}: not implemented yet; no series gets these labels", field.path()));
    }
    Ok(())
}
