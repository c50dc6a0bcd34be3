//! The `leaderElection` section.

use std::time::Duration;

use super::field::{Field, FieldError};
use crate::api::names::{is_dns_label, is_dns_subdomain};

#[derive(Clone, Debug, PartialEq)]
pub struct LeaderElection {
    pub lease_name: String,
    pub lease_namespace: String,
    pub lease_duration: Duration,
    pub renew_deadline: Duration,
    pub retry_period: Duration,
}

impl LeaderElection {
    pub const DEFAULT_LEASE: &str = "c1f6bfd2.kueue.x-k8s.io";

    pub(super) fn defaults_in(namespace: &str) -> Self {
        Self {
            lease_name: Self::DEFAULT_LEASE.into(),
            lease_namespace: namespace.to_owned(),
            lease_duration: Duration::from_secs(15),
            renew_deadline: Duration::from_secs(10),
            retry_period: Duration::from_secs(2),
        }
    }

    pub(super) fn read(section: &Field, default_namespace: &str) -> Result<Option<Self>, FieldError> {
        let [elect, lock, name, namespace, lease, renew, retry] = section.members([
            "leaderElect",
            "resourceLock",
            "resourceName",
            "resourceNamespace",
            "leaseDuration",
            "renewDeadline",
            "retryPeriod",
        ])?;
        lock.choice(&[("leases", ())])?;
        let default = Self::defaults_in(default_namespace);
        let nonzero = |field: &Field| field.duration().map(|given| given.filter(|time| !time.is_zero()));
        let election = Self {
            lease_name: name.name(is_dns_subdomain, "a DNS subdomain")?.unwrap_or(default.lease_name),
            lease_namespace: namespace.name(is_dns_label, "a DNS label")?.unwrap_or(default.lease_namespace),
            lease_duration: nonzero(&lease)?.unwrap_or(default.lease_duration),
            renew_deadline: nonzero(&renew)?.unwrap_or(default.renew_deadline),
            retry_period: nonzero(&retry)?.unwrap_or(default.retry_period),
        };
        if elect.boolean()? == Some(false) {
            return Ok(None);
        }
        // A leader must give up before its Lease runs out, and get a second try before giving up.
        lease.require(
            election.lease_duration > election.renew_deadline,
            "must be longer than renewDeadline",
        )?;
        renew.require(
            election.renew_deadline * 5 > election.retry_period * 6,
            "must be longer than 1.2 times retryPeriod",
        )?;
        Ok(Some(election))
    }
}
