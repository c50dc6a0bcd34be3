//! Decisions of the federation controllers: which worker runs a job, and what becomes of its copies.

mod check;
pub mod companion;
mod copy;
mod dispatch;
mod edit;
mod garbage;
mod health;
mod kin;
mod memory;
mod nominate;
mod offer;
mod placement;
mod report;
mod rival;
mod run;
mod slice;
mod stop;
mod stranded;
mod view;

pub use check::check_status;
pub use copy::workload_key_of;
pub use dispatch::dispatch;
pub use garbage::collect_orphans;
pub use kin::{Kin, runs_on};
pub use memory::Memory;
pub use nominate::nominate;
pub use placement::Placement;
pub use rival::Rival;
pub use stranded::{give_way, is_stranded};
pub use view::{Fleet, Remote, View};
