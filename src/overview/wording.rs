//! Counts, lists and ages in sentences.

use std::time::Duration;

pub const NAMES_SHOWN: usize = 5;

/// Such as `1 job` and `2 jobs`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Such as `a, b and 7 more`.
pub fn listed(names: Vec<String>, total: usize) -> Option<String> {
    let more = Some(total.saturating_sub(names.len())).filter(|more| *more > 0);
    (!names.is_empty())
        .then(|| names.join(", ") + &more.map(|more| format!(" and {more} more")).unwrap_or_default())
}

pub fn first_few(names: impl ExactSizeIterator<Item = String>) -> String {
    let total = names.len();
    listed(names.take(NAMES_SHOWN).collect(), total).unwrap_or_default()
}

pub fn age(duration: Duration) -> String {
    match duration.as_secs() {
        seconds @ 0..120 => format!("{seconds}s"),
        seconds @ 120..10_800 => format!("{}m", seconds / 60),
        seconds @ 10_800..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ages_get_coarser() {
        let ages = [119, 120, 10_799, 10_800, 172_800].map(|seconds| age(Duration::from_secs(seconds)));
        assert_eq!(ages, ["119s", "2m", "179m", "3h", "2d"]);
    }
}
