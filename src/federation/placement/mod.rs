//! Which workers a Workload is offered to, and what the user is told while none takes it.

pub mod backoff;
pub mod best_fit;
pub mod check_message;
pub mod claims;
pub mod eligibility;
pub mod flavors;
pub mod letdowns;
pub mod line;
pub mod nominate;
pub mod offers;
pub mod openings;
pub mod reach;
pub mod selectors;
pub mod stranded;
pub mod trials;
pub mod turns;
