//! `mkhub.dev/drain-after` on a MultiKueueCluster: until when a drain leaves running jobs alone.

use crate::api::{Meta, Time, keys};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DrainDeadline {
    /// The worker is drained without a grace period.
    Now,
    At(Time),
    /// Somebody wanted jobs to be spared, and for how long is not known.
    Unreadable,
}

impl DrainDeadline {
    /// `None` unless the worker is marked for draining.
    pub fn of(cluster: &Meta) -> Option<Self> {
        cluster.annotation(keys::DRAIN)?;
        let stored = cluster.annotation(keys::DRAIN_AFTER);
        Some(stored.map_or(Self::Now, |text| text.parse().map_or(Self::Unreadable, Self::At)))
    }

    pub fn has_passed(self, now: Time) -> bool {
        match self {
            Self::Now => true,
            Self::At(deadline) => now >= deadline,
            Self::Unreadable => false,
        }
    }

    pub fn time(self) -> Option<Time> {
        match self {
            Self::At(deadline) => Some(deadline),
            Self::Now | Self::Unreadable => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed_and_an_unreadable_one_never_passes() {
        let of = |marks: &[(&str, &str)]| {
            let annotations = marks.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
            DrainDeadline::of(&Meta { annotations, ..Meta::default() })
        };
        let (drain, after) = (("mkhub.dev/drain", "why"), "mkhub.dev/drain-after");
        assert_eq!(of(&[(after, "1970-01-01T00:00:05Z")]), None);
        let has_passed =
            |marks| [4999, 5000].map(|now| of(marks).unwrap().has_passed(Time::from_millis(now)));
        let (plain, timed) = ([drain], [drain, (after, "1970-01-01T00:00:05Z")]);
        assert_eq!([has_passed(&plain), has_passed(&timed)], [[true, true], [false, true]]);
        for bad in ["", "1h", "1970-01-01"] {
            assert_eq!(of(&[drain, (after, bad)]), Some(DrainDeadline::Unreadable));
        }
        assert!(!DrainDeadline::Unreadable.has_passed(Time::from_millis(i64::MAX)));
    }
}
