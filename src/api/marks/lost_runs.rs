//! `mkhub.dev/lost-runs` on a manager's job: the stamps of its runs that were given up.

use crate::api::{Meta, Stamp, keys};

pub fn has(job: &Meta, run: Stamp) -> bool {
    entries(job).any(|known| known == entry(run))
}

pub fn has_any_on(job: &Meta, worker: &str) -> bool {
    entries(job).any(|known| known.rsplit('/').next() == Some(worker))
}

/// The annotation's value once `run` has been added.
pub fn with(job: &Meta, run: Stamp) -> String {
    Vec::from_iter(entries(job).chain([&*entry(run)])).join(",")
}

fn entries(job: &Meta) -> impl Iterator<Item = &str> {
    job.annotation(keys::LOST_RUNS).into_iter().flat_map(|all| all.split(','))
}

fn entry(Stamp { uid, attempt, cluster }: Stamp) -> String {
    format!("{uid}/{attempt}/{cluster}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let job: Meta =
            serde_json::from_value(json!({"annotations": {"mkhub.dev/lost-runs": "u1/0/a"}})).unwrap();
        let (first, second) =
            (Stamp { uid: "u1", attempt: 0, cluster: "a" }, Stamp { uid: "u2", attempt: 3, cluster: "eu-1" });
        assert!(has(&job, first) && has_any_on(&job, "a"));
        assert!(!has(&job, second) && !has_any_on(&job, "eu-1"));
        assert_eq!(with(&job, second), "u1/0/a,u2/3/eu-1");
    }
}
