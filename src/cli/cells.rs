//! The words and colours in which tables show states, health and quota.

use anstyle::Style;

use super::table::{BAD, CAUTION, Cell, GOOD, PLAIN};
use crate::overview::{BAR_LENGTH, Gauge, HealthSummary, JobState, Tone};

pub fn state(state: JobState) -> Cell {
    Cell::styled(format!("{state:?}"), style(state.tone()))
}

/// `is_empty` tells Drained from Draining.
pub fn health(health: &HealthSummary, is_empty: bool) -> Cell {
    let (words, tone) = health.words(is_empty);
    Cell::styled(words.join(","), style(tone))
}

/// The bar, and what is used, free and nominal.
pub fn gauge(gauge: &Gauge, resource: &str) -> [Cell; 4] {
    let ([used, free, nominal], filled) = (gauge.amounts(resource).map(Cell::new), gauge.filled());
    let bar = "█".repeat(filled) + &"░".repeat(BAR_LENGTH - filled);
    [Cell::styled(bar, style(gauge.tone())), used, free, nominal]
}

fn style(tone: Tone) -> Style {
    match tone {
        Tone::Plain => PLAIN,
        Tone::Good => GOOD,
        Tone::Caution => CAUTION,
        Tone::Bad => BAD,
    }
}
