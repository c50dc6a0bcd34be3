//! Counts and lists in sentences.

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
