//! What is measured, and how it is written for Prometheus. Nothing here has a clock or a client.

pub mod kueue;
pub mod own;
mod series;
mod text;
mod transition;

pub use series::Series;
pub use text::{CONTENT_TYPE, Report, Role};
pub use transition::{CountedQueues, Transition};

/// Prometheus's default buckets, for short durations.
const MOMENTS: Kind = Kind::Histogram(&[0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0]);

pub struct Metric {
    name: &'static str,
    kind: Kind,
    /// Without `replica_role`, which every series gets when it is written.
    labels: &'static [&'static str],
    help: &'static str,
}

#[derive(Clone, Copy)]
enum Kind {
    Counter,
    Gauge,
    /// The buckets' upper bounds, in seconds.
    Histogram(&'static [f64]),
}

/// A metric of ClusterQueues, and its twin for LocalQueues.
pub struct PerQueue {
    cluster: Metric,
    local: Metric,
}

macro_rules! metrics {
    ($($id:ident: $kind:expr, $name:literal, $labels:expr, $help:literal;)+) => {
        $(pub static $id: super::Metric =
            super::Metric { name: $name, kind: $kind, labels: &$labels, help: $help };)+
    };
}
use metrics;
