//! How good a flavor is, under a queue's `flavorFungibility`.

use crate::api::FlavorFungibilityPolicy::MayStopSearch;
use crate::api::{FlavorFungibility, FlavorFungibilityPreference};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grade {
    Fits,
    VictimsElsewhere,
    VictimsInQueue,
    NoVictims,
    NoFit,
}

#[derive(Clone, Copy, Debug)]
pub struct Mark {
    pub grade: Grade,
    pub borrowing_height: usize,
}

impl Mark {
    pub const BEST: Mark = Mark { grade: Grade::Fits, borrowing_height: 0 };
    pub const WORST: Mark = Mark { grade: Grade::NoFit, borrowing_height: 0 };

    /// The lower, the better.
    pub fn rank(self, fungibility: &FlavorFungibility) -> (usize, usize, usize) {
        let grade = self.grade as usize;
        match (self.grade, fungibility.preference) {
            (Grade::NoVictims | Grade::NoFit, _) => (grade, self.borrowing_height, 0),
            (_, Some(FlavorFungibilityPreference::PreemptionOverBorrowing)) => {
                (0, self.borrowing_height, grade)
            }
            _ => (0, grade, self.borrowing_height),
        }
    }

    pub fn ends_search(self, fungibility: &FlavorFungibility) -> bool {
        let good_enough = match self.grade {
            Grade::Fits => true,
            Grade::VictimsElsewhere | Grade::VictimsInQueue => fungibility.when_can_preempt == MayStopSearch,
            Grade::NoVictims | Grade::NoFit => false,
        };
        good_enough && (self.borrowing_height == 0 || fungibility.when_can_borrow == MayStopSearch)
    }
}
