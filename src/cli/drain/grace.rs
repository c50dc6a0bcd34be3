//! `drain --grace`: the deadline that is stored with the mark.

use std::time::Duration;

use crate::api::{DrainDeadline, Time};

/// `None` moves the jobs at once. An earlier deadline stays, so that a repeated command puts nothing off.
pub fn deadline(stored: Option<DrainDeadline>, grace: Option<Duration>, now: Time) -> Option<Time> {
    // Times are stored in whole seconds, and cutting one would shorten the grace period.
    let wanted = (now + grace.filter(|grace| !grace.is_zero())? + Duration::from_secs(1)).whole_seconds();
    Some(stored.and_then(DrainDeadline::time).map_or(wanted, |stored| stored.min(wanted)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_drain_can_only_bring_the_deadline_forward() {
        let at = |seconds: i64| Time::from_millis(seconds * 1000);
        for (stored, grace, expected) in [
            (None, Some(60), Some(161)),
            (Some(DrainDeadline::At(at(130))), Some(60), Some(130)),
            (Some(DrainDeadline::At(at(130))), Some(10), Some(111)),
            (Some(DrainDeadline::At(at(130))), Some(0), None),
            (Some(DrainDeadline::At(at(130))), None, None),
            (Some(DrainDeadline::Unreadable), Some(60), Some(161)),
        ] {
            let now = Time::from_millis(100_900);
            assert_eq!(deadline(stored, grace.map(Duration::from_secs), now), expected.map(at));
        }
    }
}
