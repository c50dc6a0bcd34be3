//! The words and colours in which tables show states, health and quota.

use super::table::{BAD, CAUTION, Cell, GOOD, PLAIN};
use crate::overview::{BAR_LENGTH, Gauge, HealthSummary, JobState};

pub fn state(state: JobState) -> Cell {
    let style = match state {
        JobState::Running => GOOD,
        JobState::Stopping | JobState::Dispatching | JobState::Queued | JobState::Backoff => CAUTION,
        JobState::Blocked | JobState::Inactive | JobState::NoWorkload | JobState::Failed => BAD,
        JobState::Paused | JobState::Succeeded | JobState::Finished => PLAIN,
    };
    Cell::styled(format!("{state:?}"), style)
}

/// `is_empty` tells Drained from Draining.
pub fn health(health: &HealthSummary, is_empty: bool) -> Cell {
    let mark = match (&health.drain, &health.cordon) {
        _ if health.out_of_service.is_some() => ",OutOfService",
        (Some(_), _) if is_empty => ",Drained",
        (Some(_), _) => ",Draining",
        (None, Some(_)) => ",Cordoned",
        (None, None) => "",
    };
    let (word, style) = match health.active {
        Some(true) => ("Active", if mark.is_empty() { GOOD } else { CAUTION }),
        Some(false) => ("Inactive", BAD),
        None => ("Unknown", BAD),
    };
    Cell::styled(format!("{word}{mark}"), style)
}

/// The bar, and what is used, free and nominal.
pub fn gauge(gauge: &Gauge, resource: &str) -> [Cell; 4] {
    let ([used, free, nominal], filled) = (gauge.amounts(resource).map(Cell::new), gauge.filled());
    let style = match filled {
        0 => PLAIN,
        BAR_LENGTH => BAD,
        _ if filled >= BAR_LENGTH * 4 / 5 => CAUTION,
        _ => GOOD,
    };
    [Cell::styled("█".repeat(filled) + &"░".repeat(BAR_LENGTH - filled), style), used, free, nominal]
}
