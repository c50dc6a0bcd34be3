//! The objects of one kind. They come from the watch and from replies to mkhub's own requests, in any order,
//! so an older version must never replace a newer one.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::objects::Objects;
use super::{Object, typed};
use crate::api::{Key, Meta};

/// What a watch reports.
pub enum Change {
    /// A list is about to be asked for, and no event comes before it.
    Listing,
    /// Everything that exists at `version`. What is not in it has vanished.
    Listed {
        objects: Vec<Arc<dyn Object>>,
        version: String,
    },
    /// The kind is absent, forbidden or failing, for this reason.
    Unserved(String),
    /// The watch is broken, and what is held may be out of date.
    Interrupted,
    /// The watch has told what happened meanwhile.
    Resumed,
    Updated(Arc<dyn Object>),
    Deleted(Arc<dyn Object>),
}

/// One object's change, as the table took it in.
pub struct Delta {
    pub key: Key,
    /// For a deletion, the object's last known state.
    pub old: Option<Arc<dyn Object>>,
    pub new: Option<Arc<dyn Object>>,
}

#[derive(Clone, Default)]
pub struct Table {
    pub(super) objects: Objects,
    /// The version up to which the watch has told everything.
    watched: u64,
    /// UIDs that a reply showed to be gone before the watch did.
    buried: BTreeMap<Key, String>,
    /// The next list may come from another cluster, whose versions say nothing about these.
    may_be_replaced: bool,
    is_listed: bool,
    why_unserved: Option<String>,
}

impl Table {
    pub fn get(&self, key: &Key) -> Option<&Arc<dyn Object>> {
        self.objects.get(&key.namespace, &key.name)
    }

    pub fn is_listed(&self) -> bool {
        self.is_listed
    }

    pub fn why_unserved(&self) -> Option<&str> {
        self.why_unserved.as_deref()
    }

    /// Keeps the objects, but counts as unsynced until the next list.
    pub fn expect_list(&mut self) {
        self.is_listed = false;
    }

    pub(super) fn expect_another_cluster(&mut self) {
        self.may_be_replaced = true;
    }

    pub fn observe(&mut self, change: Change) -> Vec<Delta> {
        match change {
            // If the coming list shows an object known to be deleted, a restore has brought it back.
            Change::Listing => {
                self.buried.clear();
                Vec::new()
            }
            Change::Listed { objects, version } => {
                self.why_unserved = None;
                self.replace(objects, version_number(&version))
            }
            Change::Unserved(why) => {
                (self.why_unserved, self.is_listed) = (Some(why), true);
                if self.may_be_replaced { self.replace(Vec::new(), 0) } else { self.keep_only_metadata() }
            }
            Change::Interrupted | Change::Resumed => {
                self.is_listed = matches!(change, Change::Resumed);
                Vec::new()
            }
            Change::Updated(object) => {
                self.watched = version(&object);
                self.insert(object).into_iter().collect()
            }
            Change::Deleted(object) => {
                let (key, uid) = (object.meta().key(), &object.meta().uid);
                self.watched = version(&object);
                if self.buried.get(&key) == Some(uid) {
                    self.buried.remove(&key);
                }
                let is_held = self.get(&key).is_some_and(|held| held.meta().uid == *uid);
                let removed = if is_held { self.objects.remove(&key) } else { None };
                removed.map(|_| Delta { key, old: Some(object), new: None }).into_iter().collect()
            }
        }
    }

    /// Takes in a reply, unless the watch is past it: the object may have been deleted since.
    pub fn reply(&mut self, object: Arc<dyn Object>) -> Option<Delta> {
        if version(&object) > self.watched { self.insert(object) } else { None }
    }

    /// For a table that is worked out from another, and so has no versions of its own.
    pub fn derive(&mut self, key: &Key, new: Option<Arc<dyn Object>>) -> Delta {
        let old = match &new {
            Some(object) => self.objects.insert(key, object.clone()),
            None => self.objects.remove(key),
        };
        Delta { key: key.clone(), old, new }
    }

    /// Takes in a reply that the object with this UID is gone.
    pub fn bury(&mut self, key: &Key, uid: &str) -> Option<Delta> {
        self.get(key).filter(|held| held.meta().uid == uid)?;
        self.buried.insert(key.clone(), uid.to_owned());
        Some(Delta { key: key.clone(), old: self.objects.remove(key), new: None })
    }

    /// Keeps only each object's metadata, so that it is neither acted on nor taken for deleted.
    fn keep_only_metadata(&mut self) -> Vec<Delta> {
        let readable = self.objects.entries(None).filter(|(_, held)| !is_bare(held));
        let stripped = Vec::from_iter(readable.map(|(key, held)| (key, Arc::new(held.meta().clone()))));
        stripped.into_iter().map(|(key, meta)| self.derive(&key, Some(meta))).collect()
    }

    fn insert(&mut self, object: Arc<dyn Object>) -> Option<Delta> {
        let key = object.meta().key();
        let knows_better =
            |held| (1..version(held)).contains(&version(&object)) || tells_no_more(&object, held);
        let is_old_news = self.get(&key).is_some_and(|held| version(held) > 0 && knows_better(held))
            || self.buried.get(&key) == Some(&object.meta().uid);
        (!is_old_news).then(|| Delta {
            old: self.objects.insert(&key, object.clone()),
            new: Some(object),
            key,
        })
    }

    fn replace(&mut self, objects: Vec<Arc<dyn Object>>, listed: u64) -> Vec<Delta> {
        // Versions fall only if the cluster was restored or replaced; then nothing held counts.
        let is_rewound = std::mem::take(&mut self.may_be_replaced) || listed < self.watched;
        let mut buried = if is_rewound { BTreeMap::new() } else { std::mem::take(&mut self.buried) };
        let mut earlier = std::mem::take(&mut self.objects);
        let is_ahead = |held: &Arc<dyn Object>| !is_rewound && listed > 0 && version(held) > listed;
        let mut deltas = Vec::new();
        self.buried.clear();
        for object in objects {
            let key = object.meta().key();
            if let Some(uid) = buried.remove(&key).filter(|uid| *uid == object.meta().uid) {
                self.buried.insert(key, uid);
                continue;
            }
            let is_same =
                |held: &Arc<dyn Object>| tells_no_more(&object, held) && held.meta().uid == object.meta().uid;
            let kept = match earlier.remove(&key) {
                Some(held) if is_ahead(&held) || is_same(&held) => held,
                old => {
                    deltas.push(Delta { key: key.clone(), old, new: Some(object.clone()) });
                    object
                }
            };
            self.objects.insert(&key, kept);
        }
        for (key, held) in earlier.entries(None) {
            if is_ahead(held) {
                self.objects.insert(&key, held.clone());
            } else {
                deltas.push(Delta { key, old: Some(held.clone()), new: None });
            }
        }
        (self.watched, self.is_listed) = (listed, true);
        deltas
    }
}

impl Delta {
    /// The object before and after, where it exists and can be read as a `T`.
    pub fn both<T: Object>(&self) -> [Option<&T>; 2] {
        [&self.old, &self.new].map(|object| object.as_ref().and_then(super::typed))
    }

    /// Whether anything but the status may have changed.
    pub fn is_beyond_status(&self) -> bool {
        let (Some(old), Some(new)) = (&self.old, &self.new) else { return true };
        let has_turned = is_bare(old) != is_bare(new);
        let (old, new) = (old.meta(), new.meta());
        has_turned
            || new.generation == 0
            || (&old.uid, old.generation, old.deletion_timestamp)
                != (&new.uid, new.generation, new.deletion_timestamp)
            || (&old.labels, &old.annotations) != (&new.labels, &new.annotations)
    }
}

/// Whether only its metadata is known.
fn is_bare(object: &Arc<dyn Object>) -> bool {
    typed::<Meta>(object).is_some()
}

fn tells_no_more(object: &Arc<dyn Object>, held: &Arc<dyn Object>) -> bool {
    version(object) == version(held) && (is_bare(object) || !is_bare(held))
}

fn version(object: &Arc<dyn Object>) -> u64 {
    version_number(&object.meta().resource_version)
}

/// Within one resource, Kubernetes' versions are growing integers.
pub fn version_number(version: &str) -> u64 {
    version.parse().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::Workload;

    fn object(uid: &str, version: u64) -> Arc<dyn Object> {
        Arc::new(Meta {
            name: "a".into(),
            uid: uid.into(),
            resource_version: version.to_string(),
            ..Meta::default()
        })
    }

    fn held(table: &Table) -> Option<u64> {
        table.get(&Key::global("a")).map(version)
    }

    fn list(table: &mut Table, objects: Vec<Arc<dyn Object>>, version: u64) -> usize {
        table.observe(Change::Listed { objects, version: version.to_string() }).len()
    }

    #[test]
    fn a_lagging_watch_or_list_does_not_undo_a_reply() {
        let mut table = Table::default();
        table.reply(object("x", 5));
        table.observe(Change::Updated(object("x", 3)));
        list(&mut table, vec![], 4);
        assert_eq!(held(&table), Some(5));
        table.bury(&Key::global("a"), "x");
        table.observe(Change::Updated(object("x", 6)));
        list(&mut table, vec![object("x", 6)], 6);
        assert_eq!(held(&table), None);
    }

    #[test]
    fn a_list_that_began_after_a_deletion_brings_a_restored_object_back() {
        let mut table = Table::default();
        table.reply(object("x", 5));
        table.bury(&Key::global("a"), "x");
        table.observe(Change::Listing);
        list(&mut table, vec![object("x", 5)], 1_000);
        assert_eq!(held(&table), Some(5));
    }

    #[test]
    fn nothing_outlives_a_change_of_cluster() {
        for change in
            [Change::Listed { objects: vec![], version: "4".into() }, Change::Unserved("down".into())]
        {
            let mut table = Table::default();
            table.reply(object("x", 5));
            table.expect_another_cluster();
            table.observe(change);
            assert_eq!(held(&table), None);
        }
    }

    #[test]
    fn a_late_reply_does_not_revive_a_deleted_object() {
        let mut table = Table::default();
        table.observe(Change::Updated(object("x", 5)));
        table.observe(Change::Deleted(object("x", 6)));
        assert!(table.reply(object("x", 5)).is_none());
    }

    #[test]
    fn an_unserved_kinds_objects_are_unreadable_until_the_next_list_but_not_gone() {
        let workload: Arc<dyn Object> =
            Arc::new(Workload { metadata: object("x", 8).meta().clone(), ..Workload::default() });
        let is_readable = |table: &Table| table.get(&Key::global("a")).map(|held| !is_bare(held));
        let mut table = Table::default();
        list(&mut table, vec![workload.clone()], 9);
        let deltas = table.observe(Change::Unserved("down".into()));
        assert!(deltas[0].new.is_some() && deltas[0].is_beyond_status());
        assert_eq!(is_readable(&table), Some(false));
        assert!(table.observe(Change::Unserved("down".into())).is_empty());
        assert_eq!((list(&mut table, vec![workload], 9), is_readable(&table)), (1, Some(true)));
    }

    #[test]
    fn a_list_reports_what_vanished_and_follows_a_restore() {
        let mut table = Table::default();
        list(&mut table, vec![object("x", 8)], 9);
        assert_eq!(list(&mut table, vec![object("x", 8)], 10), 0);
        assert_eq!((list(&mut table, vec![object("x", 2)], 3), held(&table)), (1, Some(2)));
        assert_eq!((list(&mut table, vec![], 4), held(&table)), (1, None));
    }
}
