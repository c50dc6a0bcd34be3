//! How much quota a worker has left, and how well a Workload would fit into that.

mod domains;
mod estimate;
mod flavors;
mod grade;
mod refusals;
mod requested;
mod tracker;
mod usage;

pub use estimate::{Estimate, Estimator};
pub use refusals::Refusal;
pub use requested::RequestedQuota;
pub use tracker::{QUOTA_KINDS, QuotaTracker, can_read, is_quota_kind};
