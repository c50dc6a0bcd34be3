//! The workers that a job has failed over from, and where its copy may still have to be stopped.

use super::dispatch::Dispatch;
use super::placement::Placement;
use super::steering::is_out_of_service;
use super::view::CopyRole;
use crate::api::keys::GIVEN_UP;
use crate::api::{Time, WorkloadStatus};

pub fn workers(status: &WorkloadStatus) -> impl Iterator<Item = &str> {
    status.conditions.names(GIVEN_UP)
}

pub(super) fn add(status: &mut WorkloadStatus, worker: &str, now: Time) {
    let all = Vec::from_iter(workers(status).filter(|name| *name != worker).chain([worker])).join(", ");
    set(status, &all, now);
}

fn set(status: &mut WorkloadStatus, names: &str, now: Time) {
    match names {
        "" => status.conditions.remove(GIVEN_UP),
        _ => status.conditions.set(GIVEN_UP, true, "CopyMayRun", names, 0, now),
    }
}

impl Dispatch<'_> {
    /// Takes off the list each worker that needs no record any more.
    pub(super) fn reconcile_given_up(&mut self) {
        if workers(self.status).next().is_none() {
            return;
        }
        let (view, placement) = (self.view, Placement::of(self.status).filter(Placement::is_live));
        let may_run = |name: &&str| {
            let mut copies = view.on(name);
            view.fleet.contains_key(*name)
                && !is_out_of_service(view.context.store, name)
                && placement.as_ref().is_none_or(|placement| placement.cluster != *name)
                && (!view.is_up(name)
                    || copies.any(|copy| copy.role != CopyRole::Candidate && !copy.has_ended(&view.copies)))
        };
        let left = Vec::from_iter(workers(self.status).filter(may_run)).join(", ");
        set(self.status, &left, view.context.now);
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
