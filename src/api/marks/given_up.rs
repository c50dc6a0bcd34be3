//! `mkhub.dev/GivenUp` on a manager's Workload: the workers that its job has failed over from, and
//! where a copy may still have to be stopped.

use crate::api::{Time, WorkloadStatus, keys};

pub fn workers(status: &WorkloadStatus) -> impl Iterator<Item = &str> {
    status.conditions.names(keys::GIVEN_UP)
}

pub fn add(status: &mut WorkloadStatus, worker: &str, now: Time) {
    keep(status, |name| name != worker, Some(worker), now);
}

pub fn retain(status: &mut WorkloadStatus, is_kept: impl Fn(&str) -> bool, now: Time) {
    keep(status, is_kept, None, now);
}

fn keep(status: &mut WorkloadStatus, is_kept: impl Fn(&str) -> bool, added: Option<&str>, now: Time) {
    let names = Vec::from_iter(workers(status).filter(|name| is_kept(name)).chain(added)).join(", ");
    match names.as_str() {
        "" => status.conditions.remove(keys::GIVEN_UP),
        _ => status.conditions.set(keys::GIVEN_UP, true, "CopyMayRun", &names, 0, now),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let mut status = WorkloadStatus::default();
        ["a", "b", "b"].into_iter().for_each(|name| add(&mut status, name, Time::default()));
        assert_eq!(status.conditions.get("mkhub.dev/GivenUp").unwrap().message, "a, b");
        assert_eq!(Vec::from_iter(workers(&status)), ["a", "b"]);
    }
}
