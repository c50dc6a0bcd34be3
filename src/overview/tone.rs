//! Whether a state is good news or bad, which a terminal and a page each show in their own way.

use super::amounts::{BAR_LENGTH, Gauge};
use super::health::HealthSummary;
use super::pod::PodSummary;
use super::state::JobState;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tone {
    Plain,
    Good,
    Caution,
    Bad,
}

impl JobState {
    pub fn tone(self) -> Tone {
        match self {
            Self::Running => Tone::Good,
            Self::Stopping | Self::Dispatching | Self::Queued | Self::Backoff => Tone::Caution,
            Self::Blocked | Self::Inactive | Self::NoWorkload | Self::Failed => Tone::Bad,
            Self::Paused | Self::Succeeded | Self::Finished => Tone::Plain,
        }
    }
}

impl Gauge {
    pub fn tone(&self) -> Tone {
        match self.filled() {
            0 => Tone::Plain,
            BAR_LENGTH => Tone::Bad,
            filled if filled >= BAR_LENGTH * 4 / 5 => Tone::Caution,
            _ => Tone::Good,
        }
    }
}

impl PodSummary<'_> {
    pub fn tone(&self) -> Tone {
        match self.phase {
            "Failed" => Tone::Bad,
            "Succeeded" => Tone::Plain,
            "Running" if self.message.is_none() => Tone::Good,
            _ => Tone::Caution,
        }
    }
}

impl HealthSummary {
    /// Whether it is active, and then any mark of maintenance. `is_empty` tells Drained from Draining.
    pub fn words(&self, is_empty: bool) -> (Vec<&'static str>, Tone) {
        let mark = match (&self.drain, &self.cordon) {
            _ if self.out_of_service.is_some() => Some("OutOfService"),
            (Some(_), _) if is_empty => Some("Drained"),
            (Some(_), _) => Some("Draining"),
            (None, Some(_)) => Some("Cordoned"),
            (None, None) => None,
        };
        let (word, tone) = match self.active {
            Some(true) => ("Active", if mark.is_none() { Tone::Good } else { Tone::Caution }),
            Some(false) => ("Inactive", Tone::Bad),
            None => ("Unknown", Tone::Bad),
        };
        ([word].into_iter().chain(mark).collect(), tone)
    }
}
