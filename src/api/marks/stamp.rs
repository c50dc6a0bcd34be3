//! The annotations by which a copy on a worker says whose it is.

use crate::api::{Meta, keys};

/// Ties a copy to one attempt of one Workload on one worker.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp<'a> {
    pub uid: &'a str,
    pub attempt: i64,
    pub cluster: &'a str,
}

impl<'a> Stamp<'a> {
    /// Stock Kueue's copies have none.
    pub fn of(copy: &'a Meta) -> Option<Self> {
        Some(Self {
            uid: copy.annotation(keys::STAMP_UID)?,
            attempt: copy.annotation(keys::STAMP_ATTEMPT).and_then(|text| text.parse().ok()).unwrap_or(-1),
            cluster: copy.annotation(keys::STAMP_CLUSTER).unwrap_or_default(),
        })
    }

    pub fn put_on(self, copy: &mut Meta) {
        copy.annotations.insert(keys::STAMP_UID.into(), self.uid.into());
        copy.annotations.insert(keys::STAMP_ATTEMPT.into(), self.attempt.to_string());
        copy.annotations.insert(keys::STAMP_CLUSTER.into(), self.cluster.into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let (stamp, mut copy) = (Stamp { uid: "u1", attempt: 2, cluster: "a" }, Meta::default());
        stamp.put_on(&mut copy);
        let stored =
            json!({"mkhub.dev/origin-uid": "u1", "mkhub.dev/attempt": "2", "mkhub.dev/cluster": "a"});
        assert_eq!(json!(copy.annotations), stored);
        assert!(Stamp::of(&copy) == Some(stamp));
    }
}
