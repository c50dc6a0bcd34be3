//! What the API server lately said of each token, so that most scrapes cost it nothing.

use std::collections::HashMap;
use std::time::Duration;

use sha2::{Digest, Sha256};

use crate::api::Time;

const CAPACITY: usize = 256;
/// Also how long a right outlives its withdrawal.
const ALLOWED_FOR: Duration = Duration::from_secs(60);
const DENIED_FOR: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    /// The token is nobody's.
    Unknown,
    Forbidden,
}

/// By the token's digest, so that no token is kept and a long one costs no more.
#[derive(Default)]
pub struct Verdicts(HashMap<[u8; 32], (Verdict, Time)>);

impl Verdicts {
    pub fn get(&self, token: &str, now: Time) -> Option<Verdict> {
        self.0.get(&digest(token)).filter(|(_, until)| now < *until).map(|(verdict, _)| *verdict)
    }

    /// When full, forgets denials first, so that made-up tokens cannot push a scraper out.
    pub fn insert(&mut self, token: &str, verdict: Verdict, now: Time) {
        if self.0.len() >= CAPACITY {
            self.0.retain(|_, (verdict, until)| *verdict == Verdict::Allowed && now < *until);
        }
        if self.0.len() < CAPACITY {
            let period = if verdict == Verdict::Allowed { ALLOWED_FOR } else { DENIED_FOR };
            self.0.insert(digest(token), (verdict, now + period));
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
    fn verdicts_expire_and_no_flood_outgrows_the_cache_or_evicts_a_scraper() {
        let (mut verdicts, now) = (Verdicts::default(), Time::default());
        verdicts.insert("scraper", Verdict::Allowed, now);
        verdicts.insert("stranger", Verdict::Forbidden, now);
        assert_eq!(verdicts.get("stranger", now), Some(Verdict::Forbidden));
        assert_eq!(verdicts.get("stranger", now + DENIED_FOR), None);
        for verdict in [Verdict::Unknown, Verdict::Allowed] {
            for number in 0..4 * CAPACITY {
                verdicts.insert(&number.to_string(), verdict, now);
                assert!(verdicts.0.len() <= CAPACITY);
            }
        }
        assert_eq!(verdicts.get("scraper", now + DENIED_FOR), Some(Verdict::Allowed));
        assert_eq!(verdicts.get("scraper", now + ALLOWED_FOR), None);
    }
}
