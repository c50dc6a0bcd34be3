//! Decisions of the federation controllers: which worker runs a job, and what becomes of its copies.

mod check;
mod copy;
mod dispatch;
mod garbage;
mod health;
mod memory;
mod nominate;
mod offer;
mod placement;
mod run;
mod stop;
mod stranded;
mod view;

pub use check::check_status;
pub use copy::workload_key_of;
pub use dispatch::dispatch;
pub use garbage::collect_orphans;
pub use memory::Memory;
pub use nominate::nominate;
pub use placement::Placement;
pub use stranded::{give_way, is_stranded};
pub use view::{Fleet, Remote, View};
