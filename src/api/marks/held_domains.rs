//! `mkhub.dev/HeldDomains` on a Workload copy: where its hosts are, which their names do not tell a manager.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::api::{Conditions, Time, keys};

/// A longer message would be cut, and then be no JSON.
const LONGEST: usize = 32_000;

/// For each pod set, in the order of its assignment: a domain, and how many hosts in a row lie in it.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HeldDomains(pub BTreeMap<String, Vec<(String, usize)>>);

impl HeldDomains {
    pub fn of(conditions: &Conditions) -> Self {
        let stored = conditions.get(keys::HELD_DOMAINS);
        stored.and_then(|stored| serde_json::from_str(&stored.message).ok()).unwrap_or_default()
    }

    pub fn show(&self, conditions: &mut Conditions, now: Time) {
        match serde_json::to_string(self).ok().filter(|it| !self.0.is_empty() && it.len() <= LONGEST) {
            Some(message) => conditions.set(keys::HELD_DOMAINS, true, "Placed", &message, 0, now),
            None => conditions.remove(keys::HELD_DOMAINS),
        }
    }
}

#[test]
fn the_stored_form_is_pinned() {
    let held = HeldDomains([("main".into(), vec![("b1/r1".into(), 3), ("b2/r3".into(), 1)])].into());
    let mut conditions = Conditions::default();
    held.show(&mut conditions, Time::default());
    assert_eq!(
        conditions.get("mkhub.dev/HeldDomains").unwrap().message,
        r#"{"main":[["b1/r1",3],["b2/r3",1]]}"#
    );
    assert_eq!(HeldDomains::of(&conditions), held);
}
