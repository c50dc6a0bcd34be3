//! A Workload's copies on the workers: finding them, telling what each is, and making, mirroring and
//! removing them. When each of these is done is for `dispatch` to say.

pub mod build;
pub mod dependencies;
pub mod edit;
pub mod host;
pub mod keep;
pub mod mirror;
pub mod orphans;
pub mod overwrites;
pub mod ownership;
pub mod pods;
pub mod provenance;
pub mod rejected_status;
pub mod remote_copy;
pub mod removal;
pub mod replies;
pub mod roles;
pub mod scheduling_objects;
pub mod sets;
pub mod siblings;
pub mod teams;
pub mod unaccounted;
pub mod view;
