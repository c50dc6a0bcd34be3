//! A one-to-many lookup, so that no event costs a scan.

use std::collections::BTreeSet;
use std::hash::Hash;

use foldhash::HashMap;

pub struct Index<K, V>(HashMap<K, Values<V>>);

/// Most keys have one value, for which a tree would take eleven times the memory.
enum Values<V> {
    One(V),
    Many(BTreeSet<V>),
}

impl<K, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<K: Ord + Hash, V: Ord + Clone> Index<K, V> {
    pub fn get(&self, key: &K) -> impl Iterator<Item = &V> + use<'_, K, V> {
        self.0.get(key).into_iter().flat_map(Values::iter)
    }

    /// Sorted, so that the same input leads to the same decisions.
    pub fn keys(&self) -> impl Iterator<Item = &K> {
        let mut keys = Vec::from_iter(self.0.keys());
        keys.sort_unstable();
        keys.into_iter()
    }

    /// In no order.
    pub fn values(&self) -> impl Iterator<Item = &V> {
        self.0.values().flat_map(Values::iter)
    }

    /// Moves `value` from under `old` to under `new`.
    pub fn relink(&mut self, value: &V, old: Option<K>, new: Option<K>) {
        if let Some(old) = old.filter(|old| Some(old) != new.as_ref())
            && self.0.get_mut(&old).is_some_and(|values| values.is_empty_without(value))
        {
            self.0.remove(&old);
        }
        if let Some(new) = new {
            self.0
                .entry(new)
                .and_modify(|values| values.add(value))
                .or_insert_with(|| Values::One(value.clone()));
        }
    }
}

impl<V: Ord + Clone> Values<V> {
    fn iter(&self) -> impl Iterator<Item = &V> {
        let (one, many) = match self {
            Self::One(value) => (Some(value), None),
            Self::Many(values) => (None, Some(values)),
        };
        one.into_iter().chain(many.into_iter().flatten())
    }

    fn add(&mut self, value: &V) {
        match self {
            Self::One(held) if held == value => {}
            Self::One(held) => *self = Self::Many([held.clone(), value.clone()].into()),
            Self::Many(values) => drop(values.insert(value.clone())),
        }
    }

    fn is_empty_without(&mut self, value: &V) -> bool {
        match self {
            Self::One(held) => held == value,
            Self::Many(values) => values.remove(value) && values.is_empty(),
        }
    }
}
