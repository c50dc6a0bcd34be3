//! How good a flavor is, under a queue's `flavorFungibility`.

use crate::api::FlavorFungibilityPolicy::MayStopSearch;
use crate::api::{FlavorFungibility, FlavorFungibilityPreference};

/// Whether a request fits, and if not, whether preemption would help. From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FitMode {
    Fits,
    VictimsElsewhere,
    VictimsInQueue,
    NoVictims,
    NoFit,
}

#[derive(Clone, Copy, Debug)]
pub struct FlavorScore {
    pub mode: FitMode,
    pub borrowing_height: usize,
}

impl FlavorScore {
    pub const BEST: FlavorScore = FlavorScore { mode: FitMode::Fits, borrowing_height: 0 };
    pub const WORST: FlavorScore = FlavorScore { mode: FitMode::NoFit, borrowing_height: 0 };

    /// The lower, the better.
    pub fn rank(self, fungibility: &FlavorFungibility) -> (usize, usize, usize) {
        let mode = self.mode as usize;
        match (self.mode, fungibility.preference) {
            (FitMode::NoVictims | FitMode::NoFit, _) => (mode, self.borrowing_height, 0),
            (_, Some(FlavorFungibilityPreference::PreemptionOverBorrowing)) => {
                (0, self.borrowing_height, mode)
            }
            _ => (0, mode, self.borrowing_height),
        }
    }

    pub fn ends_search(self, fungibility: &FlavorFungibility) -> bool {
        let good_enough = match self.mode {
            FitMode::Fits => true,
            FitMode::VictimsElsewhere | FitMode::VictimsInQueue => {
                fungibility.when_can_preempt == MayStopSearch
            }
            FitMode::NoVictims | FitMode::NoFit => false,
        };
        good_enough && (self.borrowing_height == 0 || fungibility.when_can_borrow == MayStopSearch)
    }
}
