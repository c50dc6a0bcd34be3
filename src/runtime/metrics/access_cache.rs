//! What the API server lately said of each token, so that most scrapes cost it nothing.

use std::collections::HashMap;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::api::Time;

const CAPACITY: usize = 256;
/// A scraper whose permission is withdrawn can therefore go on for this long.
const ALLOWED_FOR: Duration = Duration::from_secs(60);
const DENIED_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AccessDecision {
    Allowed,
    /// The token is nobody's.
    Unknown,
    Forbidden,
}

/// By the token's digest, so that no token is kept and a long one costs no more.
#[derive(Default)]
pub struct AccessCache(HashMap<[u8; 32], (AccessDecision, Time)>);

impl AccessCache {
    pub fn get(&self, token: &str, now: Time) -> Option<AccessDecision> {
        self.0.get(&digest(token)).filter(|(_, until)| now < *until).map(|(decision, _)| *decision)
    }

    /// When full, forgets denials first, so that made-up tokens cannot push a scraper out.
    pub fn insert(&mut self, token: &str, decision: AccessDecision, now: Time) {
        if self.0.len() >= CAPACITY {
            self.0.retain(|_, (decision, until)| *decision == AccessDecision::Allowed && now < *until);
        }
        if self.0.len() < CAPACITY {
            let period = if decision == AccessDecision::Allowed { ALLOWED_FOR } else { DENIED_FOR };
            self.0.insert(digest(token), (decision, now + period));
        }
    }
}

fn digest(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decisions_expire_and_no_flood_outgrows_the_cache_or_evicts_a_scraper() {
        let (mut access_cache, now) = (AccessCache::default(), Time::default());
        access_cache.insert("scraper", AccessDecision::Allowed, now);
        access_cache.insert("stranger", AccessDecision::Forbidden, now);
        assert_eq!(access_cache.get("stranger", now), Some(AccessDecision::Forbidden));
        assert_eq!(access_cache.get("stranger", now + DENIED_FOR), None);
        for decision in [AccessDecision::Unknown, AccessDecision::Allowed] {
            for number in 0..4 * CAPACITY {
                access_cache.insert(&number.to_string(), decision, now);
                assert!(access_cache.0.len() <= CAPACITY);
            }
        }
        assert_eq!(access_cache.get("scraper", now + DENIED_FOR), Some(AccessDecision::Allowed));
        assert_eq!(access_cache.get("scraper", now + ALLOWED_FOR), None);
    }
}
