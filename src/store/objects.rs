//! Objects by namespace and name. Finding one takes no allocation and no longer in a large fleet.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;

use super::Object;
use crate::api::Key;

type ByName = HashMap<Arc<str>, Arc<dyn Object>>;

#[derive(Default)]
pub struct Objects(BTreeMap<Arc<str>, ByName>);

impl Objects {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<dyn Object>> {
        self.0.get(namespace)?.get(name)
    }

    pub fn insert(&mut self, key: &Key, object: Arc<dyn Object>) -> Option<Arc<dyn Object>> {
        self.0.entry(key.namespace.clone()).or_default().insert(key.name.clone(), object)
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<dyn Object>> {
        let names = self.0.get_mut(&key.namespace)?;
        let removed = names.remove(&key.name);
        if names.is_empty() {
            self.0.remove(&key.namespace);
        }
        removed
    }

    /// Those in one namespace or in all, sorted, so that the same input leads to the same decisions.
    pub fn entries<'a>(
        &'a self,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (Key, &'a Arc<dyn Object>)> {
        let bound = namespace.map_or(Bound::Unbounded, Bound::Included);
        self.0.range::<str, _>((bound, bound)).flat_map(|(namespace, names)| {
            let mut sorted = Vec::from_iter(names);
            sorted.sort_unstable_by_key(|(name, _)| *name);
            let entry = |(name, object): (&Arc<str>, _)| {
                (Key { namespace: namespace.clone(), name: name.clone() }, object)
            };
            sorted.into_iter().map(entry)
        })
    }
}
