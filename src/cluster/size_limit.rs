//! A bound on how much of one kind a worker can make the hub keep.

use std::collections::HashMap;

use super::Error;
use crate::api::Key;

const OBJECT_LIMIT: usize = 250_000;
const BYTE_LIMIT: usize = 1 << 30;

#[derive(Default)]
pub struct SizeLimit {
    sizes: HashMap<Key, usize>,
    bytes: usize,
}

impl SizeLimit {
    /// `size` is `None` for an object that was deleted.
    pub fn update(&mut self, key: Key, size: Option<usize>) -> Result<(), Error> {
        let earlier = match size {
            Some(size) => self.sizes.insert(key, size),
            None => self.sizes.remove(&key),
        };
        self.bytes = self.bytes + size.unwrap_or(0) - earlier.unwrap_or(0);
        if self.sizes.len() > OBJECT_LIMIT || self.bytes > BYTE_LIMIT {
            return Err(Error::Reply(format!(
                "it holds more than {OBJECT_LIMIT} copies of a kind, or more than {} GiB",
                BYTE_LIMIT >> 30
            )));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_held_at_once_counts() {
        let mut size_limit = SizeLimit::default();
        for size in [Some(BYTE_LIMIT), Some(BYTE_LIMIT), None] {
            size_limit.update(Key::global("a"), size).unwrap();
        }
        size_limit.update(Key::global("b"), Some(BYTE_LIMIT)).unwrap();
        assert!(size_limit.update(Key::global("c"), Some(1)).is_err());
    }
}
