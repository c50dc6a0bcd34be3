//! Decisions of the federation controllers: which worker runs a job, and what becomes of its copies.
//!
//! Each folder uses only those after it: `trouble`, `dispatch`, `placement`, `copies`, `workers`.

mod copies;
mod dispatch;
mod placement;
mod trouble;
mod workers;

pub use copies::keep::{KeptByWorker, LeftoverCopies};
pub use copies::ownership::{CopyOwner, is_another_managers, is_shared_copy, workload_key_of};
pub use copies::provenance::Provenance;
pub use copies::siblings::{SiblingWorkloads, concerns_siblings};
pub use copies::teams::is_team_object;
pub use copies::view::WorkloadView;
pub use copies::{dependencies, scheduling_objects};
pub use dispatch::{
    DispatchOutcome, DispatchState, Prospect, choose_workers, claimed_quota, collect_orphans, dispatch,
    expire, hold_record, reach,
};
pub use placement::claims::{QuotaClaim, QuotaClaims};
pub use placement::openings::{lists_any, openings};
pub use placement::stranded::{give_way, is_in_the_way};
pub use trouble::{RunPlace, RunPods, TroubleState, end_trouble, report_trouble};
pub use workers::automated_quota::{QuotaAutomation, automate};
pub use workers::check::check_status;
pub use workers::fleet::{Fleet, WorkerCluster};
pub use workers::maintenance::is_grace_over;
pub use workers::namespaces::NAMESPACE_KINDS;
pub use workers::quota::{QUOTA_KINDS, is_quota_kind};
pub use workers::stock_hub::StockHubDetector;
pub use workers::team_queue::{is_reserved_namespace, queue_for_new_teams};
