//! Objects by namespace and name. A lookup does not allocate, and stays fast in a large fleet.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use foldhash::HashMap;

use super::Object;
use crate::api::Key;

type ByName = HashMap<Arc<str>, Arc<dyn Object>>;

#[derive(Clone, Default)]
pub struct Objects {
    /// Cluster-scoped objects, apart because they are read most and glibc is slow to compare empty strings.
    global: ByName,
    namespaced: BTreeMap<Arc<str>, ByName>,
}

impl Objects {
    pub fn get(&self, namespace: &str, name: &str) -> Option<&Arc<dyn Object>> {
        if namespace.is_empty() { &self.global } else { self.namespaced.get(namespace)? }.get(name)
    }

    pub fn insert(&mut self, key: &Key, object: Arc<dyn Object>) -> Option<Arc<dyn Object>> {
        let names = match key.namespace.is_empty() {
            true => &mut self.global,
            false => self.namespaced.entry(key.namespace.clone()).or_default(),
        };
        names.insert(key.name.clone(), object)
    }

    pub fn remove(&mut self, key: &Key) -> Option<Arc<dyn Object>> {
        if key.namespace.is_empty() {
            return self.global.remove(&key.name);
        }
        let names = self.namespaced.get_mut(&key.namespace)?;
        let removed = names.remove(&key.name);
        if names.is_empty() {
            self.namespaced.remove(&key.namespace);
        }
        removed
    }

    /// In no order, which is several times quicker.
    pub fn values(&self) -> impl Iterator<Item = &Arc<dyn Object>> {
        self.namespaced.values().chain([&self.global]).flat_map(ByName::values)
    }

    /// Those in one namespace or in all, sorted, so that the same input leads to the same decisions.
    pub fn entries<'a>(
        &'a self,
        namespace: Option<&'a str>,
    ) -> impl Iterator<Item = (Key, &'a Arc<dyn Object>)> {
        let global = namespace.is_none_or(str::is_empty).then(|| (Arc::default(), &self.global));
        let bound = namespace.map_or(Bound::Unbounded, Bound::Included);
        let namespaced = self.namespaced.range::<str, _>((bound, bound));
        let all = global.into_iter().chain(namespaced.map(|(namespace, names)| (namespace.clone(), names)));
        all.flat_map(|(namespace, names)| {
            let mut sorted = Vec::from_iter(names);
            sorted.sort_unstable_by_key(|(name, _)| *name);
            let entry = move |(name, object): (&Arc<str>, _)| {
                (Key { namespace: namespace.clone(), name: name.clone() }, object)
            };
            sorted.into_iter().map(entry)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Meta;

    #[test]
    fn one_name_may_be_in_each_namespace_and_in_none() {
        let mut objects = Objects::default();
        for key in [Key::new("b", "x"), Key::global("x"), Key::new("a", "y"), Key::new("a", "x")] {
            assert!(objects.insert(&key, Arc::new(Meta::default())).is_none());
        }
        let keys = |namespace| Vec::from_iter(objects.entries(namespace).map(|(key, _)| key.to_string()));
        assert_eq!(keys(None), ["x", "a/x", "a/y", "b/x"]);
        assert_eq!([keys(Some("")), keys(Some("b"))], [["x"], ["b/x"]]);
        objects.remove(&Key::global("x"));
        assert!(objects.get("", "x").is_none() && objects.get("b", "x").is_some());
    }
}
