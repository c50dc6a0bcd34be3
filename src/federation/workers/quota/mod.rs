//! How much quota a worker has left, and how well a Workload would fit into that.

mod estimate;
mod tracker;
mod usage;

pub use estimate::{Fit, RequestedQuota};
pub use tracker::{CopyUsage, QUOTA_KINDS, QuotaTracker, can_read, is_quota_kind};
