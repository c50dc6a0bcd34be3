//! A MultiKueue federation hub. The product is the `mkhub` binary; [`main`] is the only stable item here.

mod api;
#[cfg(test)]
mod benchmarks;
mod cli;
mod cluster;
mod config;
mod federation;
mod hub;
mod jobs;
#[cfg(test)]
mod layers;
#[cfg(test)]
mod manifests;
mod metrics;
mod overview;
mod queueing;
mod quota;
mod runtime;
#[cfg(feature = "demo")]
#[doc(hidden)]
pub mod sandbox;
#[cfg(test)]
mod sim;
mod store;
mod topology;
mod ui;
mod user;

pub use cli::main;
