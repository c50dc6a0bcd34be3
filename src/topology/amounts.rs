//! Sums of what pods take.

use std::hash::Hash;

use foldhash::HashMap;

use crate::api::{PodRequests, ResourceName};
use crate::quota::Amount;

#[derive(Default)]
pub struct Amounts(Vec<(ResourceName, Amount)>);

/// A key is there only while something is taken.
pub struct Sums<K>(HashMap<K, Amounts>);

impl Amounts {
    pub fn get(&self, resource: &ResourceName) -> Amount {
        self.0.iter().find(|(name, _)| name == resource).map_or(0, |(_, amount)| *amount)
    }

    fn add(&mut self, requests: &PodRequests, pods: i64) {
        for (resource, each) in requests.iter() {
            let change = Amount::from(each) * Amount::from(pods);
            match self.0.iter_mut().find(|(name, _)| name == resource) {
                Some((_, amount)) => *amount += change,
                None => self.0.push((resource.clone(), change)),
            }
        }
        self.0.retain(|(_, amount)| *amount != 0);
    }
}

impl<K> Default for Sums<K> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Hash + Eq + Clone> Sums<K> {
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&Amounts>
    where
        K: std::borrow::Borrow<Q>,
    {
        self.0.get(key)
    }

    /// In no order.
    pub fn iter(&self) -> impl Iterator<Item = (&K, &Amounts)> {
        self.0.iter()
    }

    /// A negative number of `pods` gives back.
    pub fn add(&mut self, key: &K, requests: &PodRequests, pods: i64) {
        let amounts = self.0.entry(key.clone()).or_default();
        amounts.add(requests, pods);
        if amounts.0.is_empty() {
            self.0.remove(key);
        }
    }
}
