//! Which workers a Workload is offered to, and what the user is told while none takes it.

pub mod backoff;
pub mod best_fit;
pub mod check_message;
pub mod eligibility;
pub mod nominate;
pub mod offers;
pub mod selectors;
pub mod stranded;
pub mod turns;
