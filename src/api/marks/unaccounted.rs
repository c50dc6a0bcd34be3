//! The running copies on a worker that the manager cannot account for, as its MultiKueueCluster lists them.

use std::collections::BTreeSet;

use crate::api::{Conditions, Key, MultiKueueCluster, Time, keys};

/// So that the message fits into a condition, whatever the names.
const MOST_LISTED: usize = 60;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct UnaccountedCopy {
    pub key: Key,
    pub kind: String,
    /// On the worker. `mkhub.dev/discard` names a copy by it.
    pub uid: String,
}

#[derive(Debug, Default, PartialEq)]
pub struct Unaccounted {
    pub count: usize,
    /// The first of them.
    pub listed: Vec<UnaccountedCopy>,
}

impl Unaccounted {
    pub fn new(copies: BTreeSet<&UnaccountedCopy>) -> Self {
        Self { count: copies.len(), listed: copies.into_iter().take(MOST_LISTED).cloned().collect() }
    }

    pub fn of(cluster: &MultiKueueCluster) -> Self {
        let parse_copy = |text: &str| {
            let (kind, rest) = text.split_once(' ')?;
            let (key, uid) = rest.strip_suffix(')')?.split_once(" (")?;
            let (namespace, name) = key.split_once('/')?;
            Some(UnaccountedCopy { key: Key::new(namespace, name), kind: kind.into(), uid: uid.into() })
        };
        let parse = || {
            let message = &cluster.status.conditions.get(keys::UNACCOUNTED)?.message;
            let (count, listed) = message.split_once(" running: ")?;
            Some(Self {
                count: count.parse().ok()?,
                listed: listed.split(", ").filter_map(parse_copy).collect(),
            })
        };
        parse().unwrap_or_default()
    }

    pub fn show(&self, conditions: &mut Conditions, now: Time) {
        if self.count == 0 {
            return conditions.remove(keys::UNACCOUNTED);
        }
        let listed = self.listed.iter().map(|copy| format!("{} {} ({})", copy.kind, copy.key, copy.uid));
        let message = format!("{} running: {}", self.count, Vec::from_iter(listed).join(", "));
        conditions.set(keys::UNACCOUNTED, true, "NoRecord", &message, 0, now);
    }
}

impl MultiKueueCluster {
    /// The UIDs of the unaccounted copies that a person wants removed.
    pub fn discarded(&self) -> impl Iterator<Item = &str> {
        let uids = self.metadata.annotation(keys::DISCARD).unwrap_or_default().split(',');
        uids.map(str::trim).filter(|uid| !uid.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stored(copies: &[UnaccountedCopy]) -> MultiKueueCluster {
        let mut cluster = MultiKueueCluster::default();
        Unaccounted::new(copies.iter().collect()).show(&mut cluster.status.conditions, Time::default());
        cluster
    }

    #[test]
    fn the_stored_form_is_fixed() {
        let copy =
            |name| UnaccountedCopy { key: Key::new("team", name), kind: "Job".into(), uid: "u1".into() };
        let cluster = stored(&[copy("b"), copy("a")]);
        assert_eq!(cluster.status.conditions.0[0].message, "2 running: Job team/a (u1), Job team/b (u1)");
        assert_eq!(Unaccounted::of(&cluster), Unaccounted { count: 2, listed: vec![copy("a"), copy("b")] });
        assert!(stored(&[]).status.conditions.is_empty());
    }

    #[test]
    fn the_longest_names_are_all_counted_and_none_is_cut() {
        let copy = |number| UnaccountedCopy {
            key: Key::new("n".repeat(63), format!("{number:0253}")),
            kind: "LeaderWorkerSet".into(),
            uid: "u".repeat(36),
        };
        let copies = Vec::from_iter((0..1000).map(copy));
        let expected = Unaccounted { count: 1000, listed: copies[..MOST_LISTED].to_vec() };
        assert_eq!(Unaccounted::of(&stored(&copies)), expected);
    }
}
