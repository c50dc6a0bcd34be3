//! Telling other people's use of one flavor's resource from the hub's own, when the total comes late.

use crate::quota::Amount;

#[derive(Default)]
pub struct UsageEstimate {
    held: Amount,
    claimed: Amount,
    others: Amount,
    /// The total in the queue's last status.
    reported: Amount,
    /// The bounds of the hub's own use since that status, within which the next was counted.
    least: Amount,
    most: Amount,
}

impl UsageEstimate {
    pub fn others(&self) -> Amount {
        self.others
    }

    pub fn hold(&mut self, change: Amount) {
        self.held += change;
        self.stretch();
    }

    pub fn claim(&mut self, change: Amount) {
        self.claimed += change;
        self.stretch();
    }

    /// Moves the estimate of others' use only as far as the hub's own cannot explain the total.
    pub fn read(&mut self, reported: Amount) {
        self.reported = reported;
        self.bound_others(self.least, self.most);
        (self.least, self.most) = (self.held, self.held + self.claimed);
    }

    /// For when the last status must be current.
    pub fn settle(&mut self) {
        self.bound_others(self.held, self.held + self.claimed);
    }

    pub fn forget_others(&mut self) {
        (self.others, self.reported) = (0, 0);
    }

    fn stretch(&mut self) {
        (self.least, self.most) = (self.least.min(self.held), self.most.max(self.held + self.claimed));
    }

    fn bound_others(&mut self, least: Amount, most: Amount) {
        self.others = self.others.max(self.reported - most).min(self.reported - least).max(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_that_is_early_or_late_is_not_taken_for_other_peoples_use() {
        let mut estimate = UsageEstimate::default();
        estimate.read(5);
        estimate.claim(3);
        // It counts a copy whose admission the hub has yet to see.
        estimate.read(8);
        assert_eq!(estimate.others(), 5);
        estimate.claim(-3);
        estimate.hold(3);
        estimate.hold(-3);
        // It still counts one that has ended.
        estimate.read(8);
        assert_eq!(estimate.others(), 5);
        // It stays like that, so someone else took the place.
        estimate.settle();
        assert_eq!(estimate.others(), 8);
    }
}
