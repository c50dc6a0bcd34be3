//! `mkhub.dev/FreeDomains` on a ClusterQueue: the domains with the most room, for those who cannot read nodes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::{ClusterQueue, Conditions, Time, keys};

/// A longer message would be cut, and then be no JSON.
const LONGEST: usize = 32_000;
/// Of each level's domains.
const SHOWN: usize = 4;

/// By flavor. Each flavor is reported by only one of the ClusterQueues that have it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FreeDomains(pub BTreeMap<String, FlavorDomains>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FlavorDomains {
    /// What each list of amounts counts. Domains are ranked by the first. CPU is in thousandths.
    pub resources: Vec<String>,
    /// All of the flavor's nodes as one domain, under an empty level. Then each level, widest first.
    pub levels: Vec<LevelDomains>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LevelDomains {
    pub level: String,
    /// Of all its domains, listed or not.
    pub count: usize,
    pub largest: Vec<FreeDomain>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct FreeDomain {
    pub name: String,
    pub free: Vec<i64>,
    pub total: Vec<i64>,
    /// So many of its leaves have at least these amounts free.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub leaves: Vec<(i64, Vec<i64>)>,
}

impl FreeDomains {
    pub fn of(queue: &ClusterQueue) -> Self {
        let stored = queue.status.conditions.get(keys::FREE_DOMAINS);
        stored.and_then(|stored| serde_json::from_str(&stored.message).ok()).unwrap_or_default()
    }

    /// Lists fewer domains if it must, and at last fewer flavors.
    pub fn show(mut self, conditions: &mut Conditions, now: Time) {
        while !self.0.is_empty() {
            let message = serde_json::to_string(&self).unwrap_or_default();
            if message.len() <= LONGEST {
                return conditions.set(keys::FREE_DOMAINS, true, "Observed", &message, 0, now);
            }
            let lists = self.0.values_mut().flat_map(|it| &mut it.levels).map(|it| &mut it.largest);
            if lists.filter(|list| list.len() > 1).map(|list| list.truncate(list.len() / 2)).count() == 0 {
                self.0.pop_last();
            }
        }
        conditions.remove(keys::FREE_DOMAINS);
    }
}

impl FlavorDomains {
    /// With only what people are shown.
    pub fn outline(mut self) -> Self {
        for level in &mut self.levels {
            level.largest.truncate(SHOWN);
            level.largest.iter_mut().for_each(|domain| domain.leaves.clear());
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STORED: &str = r#"{"a100":{"resources":["gpu","cpu"],"levels":[{"level":"rack","count":9,"largest":[{"name":"b1/r1","free":[20,9000],"total":[32,64000],"leaves":[[2,[8,4000]],[1,[4,1000]]]}]}]}}"#;

    fn stored(report: FreeDomains) -> ClusterQueue {
        let mut queue = ClusterQueue::default();
        report.show(&mut queue.status.conditions, Time::default());
        queue
    }

    #[test]
    fn the_stored_form_is_pinned() {
        let queue = stored(serde_json::from_str(STORED).unwrap());
        assert_eq!(queue.status.conditions.get("mkhub.dev/FreeDomains").unwrap().message, STORED);
        assert_eq!(FreeDomains::of(&queue).0["a100"].levels[0].largest[0].leaves[1], (1, vec![4, 1000]));
    }

    #[test]
    fn a_report_that_is_too_long_loses_domains_before_flavors() {
        let mut flavor = serde_json::from_str::<FreeDomains>(STORED).unwrap().0.remove("a100").unwrap();
        flavor.levels[0].largest = vec![flavor.levels[0].largest[0].clone(); 8];
        let report = FreeDomains((0..64).map(|index| (format!("f{index}"), flavor.clone())).collect());
        let read = FreeDomains::of(&stored(report));
        assert_eq!((read.0.len(), read.0["f0"].levels[0].largest.len()), (64, 4));
    }
}
