//! What a person reads and changes on the manager with their own credentials. The commands and the web page
//! share it, so it prints nothing.

pub mod control;
pub mod cordon;
pub mod events;
pub mod job_kinds;
pub mod logs;
pub mod pods;
pub mod positions;
pub mod reading;
