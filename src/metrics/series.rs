//! The values of metrics, by their labels.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::{Kind, Metric, PerQueue};
use crate::api::Key;

/// Ends each label's value in a key. No UTF-8 text contains it.
const END: u8 = 0xff;

#[derive(Clone, Default)]
pub struct Series {
    pub(super) families: BTreeMap<&'static str, Family>,
    /// Reused, so that only a new series allocates.
    key: Vec<u8>,
}

#[derive(Clone)]
pub(super) struct Family {
    pub metric: &'static Metric,
    pub samples: HashMap<Box<[u8]>, Sample>,
}

#[derive(Clone, Default)]
pub(super) struct Sample {
    pub sum: f64,
    /// Of a histogram: how many values fell into each bucket, and then beyond the last.
    pub counts: Box<[u64]>,
}

impl Series {
    /// Adds to a counter or a gauge, or observes a histogram's value.
    pub fn add(&mut self, metric: &'static Metric, labels: &[&str], value: f64) {
        self.add_under(metric, &[], labels, value);
    }

    pub fn add_for_cluster_queue(
        &mut self,
        metric: &'static PerQueue,
        name: &str,
        rest: &[&str],
        value: f64,
    ) {
        self.add_under(&metric.cluster, &[name], rest, value);
    }

    pub fn add_for_local_queue(&mut self, metric: &'static PerQueue, key: &Key, rest: &[&str], value: f64) {
        self.add_under(&metric.local, &[&key.name, &key.namespace], rest, value);
    }

    /// Keeps the series that pass `test`, which is given a way to look up their labels.
    pub fn retain(&mut self, test: impl Fn(Labels) -> bool) {
        self.families.retain(|_, family| {
            family.samples.retain(|key, _| test(Labels { metric: family.metric, key }));
            !family.samples.is_empty()
        });
    }

    fn add_under(&mut self, metric: &'static Metric, first: &[&str], rest: &[&str], value: f64) {
        debug_assert_eq!(first.len() + rest.len(), metric.labels.len(), "{}", metric.name);
        self.key.clear();
        for label in first.iter().chain(rest) {
            self.key.extend_from_slice(label.as_bytes());
            self.key.push(END);
        }
        let family = self
            .families
            .entry(metric.name)
            .or_insert_with(|| Family { metric, samples: HashMap::default() });
        match family.samples.get_mut(self.key.as_slice()) {
            Some(sample) => sample.add(metric.kind, value),
            None => family.samples.entry(self.key.as_slice().into()).or_default().add(metric.kind, value),
        }
    }
}

impl Sample {
    fn add(&mut self, kind: Kind, value: f64) {
        self.sum += value;
        if let Kind::Histogram(bounds) = kind {
            if self.counts.is_empty() {
                self.counts = vec![0; bounds.len() + 1].into();
            }
            self.counts[bounds.partition_point(|bound| *bound < value)] += 1;
        }
    }
}

#[derive(Clone, Copy)]
pub struct Labels<'a> {
    pub(super) metric: &'static Metric,
    pub(super) key: &'a [u8],
}

impl<'a> Labels<'a> {
    pub fn get(self, name: &str) -> Option<&'a str> {
        self.pairs().find_map(|(label, value)| (label == name).then_some(value))
    }

    pub(super) fn pairs(self) -> impl Iterator<Item = (&'static str, &'a str)> {
        let values =
            self.key.split(|byte| *byte == END).map(|bytes| str::from_utf8(bytes).unwrap_or_default());
        self.metric.labels.iter().copied().zip(values)
    }
}
