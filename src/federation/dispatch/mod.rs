//! The life of a dispatched job.
//!
//! ```text
//! Waiting ──► Offering ──► Running ──► (a result arrives) ──► Done
//!    ▲          ▲  │          │               ▲
//!    │          │  └─(taken   ▼               │ (a result counts until
//!    └──────────┴──── back) Stopping ─────────┘  a newer winner is stored)
//! ```
//!
//! `phase` lists these and the rarer phases, `next` tells which one a Workload is in, and `decide` runs it.
//! The five above each have a file of their name. A job whose worker cannot be seen stays in its phase until
//! `failover` gives the worker up.
//!
//! The phase follows from what is stored alone, so nothing happens on a worker before the manager holds the
//! reason for it, and a hub may be killed between any two writes.

mod additions;
mod decide;
mod done;
mod earlier_run;
mod edits;
mod expiry;
mod failover;
mod found;
mod given_up;
mod lost_runs;
mod news;
mod next;
mod offering;
mod phase;
mod results;
mod running;
mod setback;
mod slices;
mod state;
mod step;
mod stopping;
mod team;
mod trial;
mod visibility;
mod waiting;
mod winner;

pub use decide::{
    DispatchOutcome, Prospect, choose_workers, claimed_quota, collect_orphans, dispatch, reach,
};
pub use done::hold_record;
pub use expiry::expire;
pub use state::DispatchState;
