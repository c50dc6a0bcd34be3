//! How many requests may be under way at once, for each user and in all.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use http::StatusCode;

use super::refusal::Refusal;

#[derive(Clone, Copy)]
pub struct StreamLimits {
    pub in_all: usize,
    pub per_user: usize,
}

pub struct Limiter {
    /// What is limited, in the plural.
    noun: &'static str,
    limits: StreamLimits,
    open: Open,
}

/// Held for as long as the request lasts.
pub struct Slot {
    user: String,
    open: Open,
}

/// By user.
#[derive(Clone, Default)]
struct Open(Arc<Mutex<HashMap<String, usize>>>);

impl Limiter {
    pub fn new(noun: &'static str, limits: StreamLimits) -> Self {
        Self { noun, limits, open: Open::default() }
    }

    pub fn take(&self, user: &str) -> Result<Slot, Refusal> {
        let (mut open, StreamLimits { in_all, per_user }, noun) = (self.open.lock(), self.limits, self.noun);
        let message = if open.get(user).copied().unwrap_or(0) >= per_user {
            format!("too many {noun}: a user may have {per_user} at once")
        } else if open.values().sum::<usize>() >= in_all {
            format!("too many {noun}: the hub serves {in_all} at once")
        } else {
            *open.entry(user.to_owned()).or_default() += 1;
            return Ok(Slot { user: user.to_owned(), open: self.open.clone() });
        };
        Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, message))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut open = self.open.lock();
        if let Some(count @ 2..) = open.remove(&self.user) {
            open.insert(std::mem::take(&mut self.user), count - 1);
        }
    }
}

impl Open {
    fn lock(&self) -> MutexGuard<'_, HashMap<String, usize>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
