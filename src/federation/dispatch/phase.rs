//! The phases of a dispatched job, each with what the hub remembers for as long as it lasts.

use crate::api::Placement;
use crate::federation::copies::dependencies::Dependencies;
use crate::federation::copies::keep::KeptCopy;
use crate::federation::copies::orphans::Orphans;
use crate::federation::copies::pods::PodSearches;
use crate::federation::placement::offers::Offers;

#[derive(Default)]
pub enum Phase {
    /// Nothing has been decided about the Workload yet.
    #[default]
    Unknown,
    /// No quota yet, or another check is not ready.
    Waiting(Waiting),
    /// Workload copies are on the nominated workers, and none has won.
    Offering(Offering),
    /// A winner is stored, and the job is created there and followed.
    Running(Placement, Running),
    /// Evicted, while the old copy may still have pods.
    Stopping(Placement, Stopping),
    /// It runs without the manager's quota, which a restore from backup has undone.
    Found(Placement),
    /// A new slice of an elastic job has its worker, but not yet its check.
    Unchecked(Placement),
    /// A larger slice of the same elastic job has taken over.
    Replaced,
    /// The manager holds the result, or has no job any more.
    Done(Done),
    /// The manager has no Workload for the copies.
    Orphaned(Orphans),
}

#[derive(Default)]
pub struct Waiting {
    /// An Event has said that stock Kueue admitted the job without asking the hub.
    pub has_warned_of_bypass: bool,
}

#[derive(Default)]
pub struct Offering {
    /// Without it, the Workload is among the first in line, and no worker can win yet.
    pub has_quota: bool,
    pub offers: Offers,
    pub dependencies: Dependencies,
}

#[derive(Default)]
pub struct Running {
    pub dependencies: Dependencies,
}

#[derive(Default)]
pub struct Stopping {
    pub pods: PodSearches,
}

#[derive(Default)]
pub struct Done {
    pub run: RunEnd,
    pub kept: KeptCopy,
}

/// Whether the last run of a job that is over has ended on its worker too.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum RunEnd {
    /// There is no run, or no finalizer that could hold the Workload for it.
    #[default]
    NotAwaited,
    Awaited,
    /// Its copies have finished, or are on their way out.
    Seen,
}

impl Phase {
    /// Moves on to `next`, which has fresh data. Returns whether that begins a new phase; if not, the
    /// data gathered so far stays.
    pub fn advance_to(&mut self, mut next: Self) -> bool {
        let is_new = match (&mut *self, &mut next) {
            (Self::Running(old, _), Self::Running(new, _))
            | (Self::Stopping(old, _), Self::Stopping(new, _))
            | (Self::Found(old), Self::Found(new))
            | (Self::Unchecked(old), Self::Unchecked(new)) => {
                old.state = new.state;
                (&old.cluster, old.attempt) != (&new.cluster, new.attempt)
            }
            (Self::Offering(old), Self::Offering(new)) => old.has_quota != new.has_quota,
            // What was read to make sure that the winner could take the job is delivered to it now.
            (Self::Offering(offering), Self::Running(_, running)) => {
                running.dependencies = std::mem::take(&mut offering.dependencies);
                true
            }
            (old, new) => std::mem::discriminant(old) != std::mem::discriminant(new),
        };
        if is_new {
            *self = next;
        }
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::PlacementState;

    #[test]
    fn a_phase_lasts_until_the_run_or_the_variant_changes() {
        let run = |cluster: &str, attempt, state| Placement { cluster: cluster.into(), attempt, state };
        let running = |placement| Phase::Running(placement, Running::default());
        let mut phase = running(run("a", 0, PlacementState::Assigned));
        for (next, is_new) in [
            (run("a", 0, PlacementState::Lost), false),
            (run("a", 1, PlacementState::Assigned), true),
            (run("b", 1, PlacementState::Assigned), true),
        ] {
            assert_eq!(phase.advance_to(running(next.clone())), is_new, "{next:?}");
            assert!(matches!(&phase, Phase::Running(placement, _) if *placement == next));
        }
        assert!(phase.advance_to(Phase::Waiting(Waiting { has_warned_of_bypass: true })));
        assert!(!phase.advance_to(Phase::Waiting(Waiting::default())));
        assert!(matches!(phase, Phase::Waiting(Waiting { has_warned_of_bypass: true })));
    }
}
