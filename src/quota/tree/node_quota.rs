//! One ClusterQueue's or Cohort's quota and usage of one resource in one flavor.

use crate::quota::Amount;

/// What the spec declares. An absent limit is unlimited.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    nominal: i64,
    borrowing_limit: Option<i64>,
    lending_limit: Option<i64>,
}

impl Quota {
    /// Negative numbers count as zero.
    pub fn new(nominal: i64, borrowing_limit: Option<i64>, lending_limit: Option<i64>) -> Self {
        Quota {
            nominal: nominal.max(0),
            borrowing_limit: borrowing_limit.map(|limit| limit.max(0)),
            lending_limit: lending_limit.map(|limit| limit.max(0)),
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct NodeQuota {
    pub(super) quota: Quota,
    pub(super) lent_by_children: Amount,
    /// A queue's reservations, or what a cohort's children use beyond what they keep.
    pub used: Amount,
}

impl NodeQuota {
    pub fn total(&self) -> Amount {
        Amount::from(self.quota.nominal) + self.lent_by_children
    }

    /// The most that this node may use, if it has a borrowing limit.
    pub fn cap(&self) -> Option<Amount> {
        self.quota.borrowing_limit.map(|limit| self.total() + Amount::from(limit))
    }

    pub fn borrowed(&self) -> Amount {
        (self.used - self.total()).max(0)
    }

    pub fn nominal(&self) -> Amount {
        self.quota.nominal.into()
    }

    /// What it offers its parent and does not use itself.
    pub fn spare(&self) -> Amount {
        (self.lent() - self.used_in_parent()).max(0)
    }

    /// The part of the total that the lending limit hides from the parent.
    pub(super) fn kept(&self) -> Amount {
        self.quota.lending_limit.map_or(0, |limit| (self.total() - Amount::from(limit)).max(0))
    }

    pub(super) fn kept_unused(&self) -> Amount {
        (self.kept() - self.used).max(0)
    }

    pub(super) fn lent(&self) -> Amount {
        self.total() - self.kept()
    }

    pub(super) fn used_in_parent(&self) -> Amount {
        (self.used - self.kept()).max(0)
    }
}
