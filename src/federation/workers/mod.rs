//! The workers themselves, whatever jobs they run: their health, their quota, and which may be used.

pub mod automated_quota;
pub mod capacity;
pub mod check;
pub mod fleet;
pub mod health;
pub mod maintenance;
pub mod namespaces;
pub mod quota;
pub mod quota_sums;
pub mod stock_hub;
pub mod team_queue;
