//! A one-to-many lookup, so that no event costs a scan.

use std::collections::{BTreeMap, BTreeSet};

pub struct Index<K, V>(BTreeMap<K, BTreeSet<V>>);

impl<K, V> Default for Index<K, V> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, V: Ord + Clone> Index<K, V> {
    pub fn get(&self, key: &K) -> impl Iterator<Item = &V> + use<'_, K, V> {
        self.0.get(key).into_iter().flatten()
    }

    pub fn keys(&self) -> impl Iterator<Item = &K> {
        self.0.keys()
    }

    /// Moves `value` from under `old` to under `new`.
    pub fn relink(&mut self, value: &V, old: Option<K>, new: Option<K>) {
        if let Some(old) = old.filter(|old| Some(old) != new.as_ref())
            && let Some(values) = self.0.get_mut(&old)
        {
            values.remove(value);
            if values.is_empty() {
                self.0.remove(&old);
            }
        }
        if let Some(new) = new {
            self.0.entry(new).or_default().insert(value.clone());
        }
    }
}
