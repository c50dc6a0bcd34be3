//! What the API server lately said of each token or question, so that most requests cost it nothing.

use std::collections::HashMap;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::api::Time;

const CAPACITY: usize = 256;
const DENIED_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessDecision {
    Allowed,
    /// The token is nobody's.
    Unknown,
    Forbidden,
}

impl From<bool> for AccessDecision {
    fn from(is_allowed: bool) -> Self {
        if is_allowed { Self::Allowed } else { Self::Forbidden }
    }
}

pub struct AccessCache {
    /// By the token's digest, so that no token is kept and a long one costs no more.
    decisions: HashMap<[u8; 32], (AccessDecision, Time)>,
    allowed_for: Duration,
}

impl AccessCache {
    pub fn new(allowed_for: Duration) -> Self {
        Self { decisions: HashMap::new(), allowed_for }
    }

    pub fn get(&self, token: &str, now: Time) -> Option<AccessDecision> {
        self.decisions.get(&digest(token)).filter(|(_, until)| now < *until).map(|(decision, _)| *decision)
    }

    /// When full, forgets denials first, so that made-up tokens cannot push a scraper out.
    pub fn insert(&mut self, token: &str, decision: AccessDecision, now: Time) {
        if self.decisions.len() >= CAPACITY {
            self.decisions
                .retain(|_, (decision, until)| *decision == AccessDecision::Allowed && now < *until);
        }
        if self.decisions.len() < CAPACITY {
            let period = if decision == AccessDecision::Allowed { self.allowed_for } else { DENIED_FOR };
            self.decisions.insert(digest(token), (decision, now + period));
        }
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    const ALLOWED_FOR: Duration = Duration::from_secs(60);

    #[test]
    fn decisions_expire_and_no_flood_outgrows_the_cache_or_evicts_a_scraper() {
        let (mut access_cache, now) = (AccessCache::new(ALLOWED_FOR), Time::default());
        access_cache.insert("scraper", AccessDecision::Allowed, now);
        access_cache.insert("stranger", AccessDecision::Forbidden, now);
        assert_eq!(access_cache.get("stranger", now), Some(AccessDecision::Forbidden));
        assert_eq!(access_cache.get("stranger", now + DENIED_FOR), None);
        for decision in [AccessDecision::Unknown, AccessDecision::Allowed] {
            for number in 0..4 * CAPACITY {
                access_cache.insert(&number.to_string(), decision, now);
                assert!(access_cache.decisions.len() <= CAPACITY);
            }
        }
        assert_eq!(access_cache.get("scraper", now + DENIED_FOR), Some(AccessDecision::Allowed));
        assert_eq!(access_cache.get("scraper", now + ALLOWED_FOR), None);
    }
}
