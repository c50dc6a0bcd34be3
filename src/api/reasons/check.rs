//! What the MultiKueue admission check of a manager's Workload says.

use std::fmt;

use crate::api::{
    AdmissionCheckState, CheckState, Condition, Key, OwnerReference, Resource, Target, Time, UnseenReason,
    WorkerReason, by_worker, keys, quoted,
};

const ADMITTED_ON: &str = "The workload was admitted on";
const UNADMITTED: &str = "No worker cluster has admitted the workload";
const RESET: &str = "Reset to Pending";

/// The message of a check that is Pending or Ready.
#[derive(Clone, Debug, PartialEq)]
pub enum CheckMessage<'a> {
    AdmittedOn(&'a str),
    /// The run cannot be seen, and is still wanted.
    AdmittedUnseen(&'a str, Time, UnseenReason),
    /// The run cannot be seen, and must stop before the next starts.
    StoppingUnseen(&'a str, Time, UnseenReason),
    /// An Event's, for either.
    Unseen(&'a str, Time, UnseenReason),
    RemovingCopy(&'a str),
    PodsEnding(&'a str),
    /// A run that the manager had no record of must stop first.
    EarlierRun(String, Option<UnseenReason>),
    /// Each listed worker, and why it has not.
    Unadmitted(Vec<(&'a str, WorkerReason)>),
    /// A worker will not take a new slice of an elastic job.
    SliceRefused(&'a str, WorkerReason),
    /// With the worker's own words.
    SliceWaits(&'a str, &'a str),
    /// Other Workloads of its group run on this worker.
    FollowsGroup(String),
    /// This other Workload of its group chooses the worker.
    FollowsWorkload(&'a str),
    AwaitsObject(Resource, Key),
    TooManyDependencies(usize),
    UnreadableDependency(Target, String),
    /// By an eviction, from this state.
    Reset(CheckState),
}

/// Why a check turns to Retry or Rejected, and so has the Workload evicted.
#[derive(Clone, Debug, PartialEq)]
pub enum RetryReason<'a> {
    WorkerLost,
    CopyGone,
    Worker(&'a str, WorkerReason),
    EvictedOn(&'a str),
    OutOfSyncOn(&'a str),
    /// With the condition `Finished` of the copy.
    EndedOn(&'a str, &'a Condition),
    ReadyWithoutWorker,

    // These reject the Workload.
    DeactivatedOn(&'a str, &'a str),
    AllRefuse(Vec<(&'a str, WorkerReason)>),
    GateMissing(&'a str),
    /// The field that should name MultiKueue, and its value.
    NotManaged(String, String),
    UnknownOwner(Option<&'a OwnerReference>),
}

impl fmt::Display for CheckMessage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stopping =
            |worker: &str, detail: &str| format!("Waiting for the earlier run on {worker:?}, {detail}");
        let unseen = |worker: &str, since: &Time, why: &UnseenReason| {
            format!(
                "{}. The job may be running there, and has waited for it since {since}. If it is not, \
                 release it with: {}",
                why.describe(),
                release_command(worker)
            )
        };
        match self {
            Self::AdmittedOn(worker) => write!(f, "{ADMITTED_ON} {worker:?}"),
            Self::AdmittedUnseen(worker, since, why) => {
                write!(f, "{ADMITTED_ON} {worker:?}, which {}", unseen(worker, since, why))
            }
            Self::StoppingUnseen(worker, since, why) => {
                f.write_str(&stopping(worker, &format!("which {}", unseen(worker, since, why))))
            }
            Self::Unseen(worker, since, why) => {
                write!(f, "Worker cluster {worker:?} {}", unseen(worker, since, why))
            }
            Self::RemovingCopy(worker) => f.write_str(&stopping(worker, "which is being removed")),
            Self::PodsEnding(worker) => f.write_str(&stopping(worker, "whose pods have yet to end")),
            Self::EarlierRun(worker, None) => write!(f, "Waiting for an earlier run on {worker:?} to stop"),
            Self::EarlierRun(worker, Some(why)) => write!(
                f,
                "Waiting for an earlier run on {worker:?}, which {}. If its pods have ended, release the job \
                 with: {}",
                why.describe(),
                release_command(worker)
            ),
            Self::Unadmitted(workers) if workers.is_empty() => {
                write!(f, "{UNADMITTED}: the admission check lists none")
            }
            Self::Unadmitted(workers) => write!(f, "{UNADMITTED}: {}", by_worker::list(workers)),
            Self::SliceRefused(worker, why) => write!(f, "{worker:?} {why}"),
            Self::SliceWaits(worker, why) => {
                write!(f, "Running at its earlier size: {worker:?} has no room: {}", quoted(why))
            }
            Self::FollowsGroup(worker) => {
                write!(f, "Waiting for admission on {worker:?}, where the rest of its group runs")
            }
            Self::FollowsWorkload(name) => {
                write!(f, "Waiting for a worker cluster to admit {name}, which it must run beside")
            }
            Self::AwaitsObject(resource, key) => write!(
                f,
                "Waiting for the {}.{} {:?} to be created",
                resource.kind,
                resource.group(),
                key.name
            ),
            Self::TooManyDependencies(limit) => {
                write!(f, "The job refers to more than {limit} ConfigMaps and Secrets")
            }
            Self::UnreadableDependency(target, why) => write!(f, "Cannot read {target}: {why}"),
            Self::Reset(state) => write!(f, "{RESET} after eviction. Previously: {state:?}"),
        }
    }
}

impl RetryReason<'_> {
    pub fn state(&self) -> CheckState {
        match self {
            Self::DeactivatedOn(..)
            | Self::AllRefuse(_)
            | Self::GateMissing(_)
            | Self::NotManaged(..)
            | Self::UnknownOwner(_) => CheckState::Rejected,
            _ => CheckState::Retry,
        }
    }

    pub fn message(&self, previous: CheckState) -> String {
        let why = match self {
            Self::WorkerLost => "Admitting remote lost".into(),
            Self::CopyGone => "Admitting remote no longer exists".into(),
            Self::Worker(worker, why) => format!("Worker cluster {worker:?} {why}"),
            Self::EvictedOn(worker) => {
                format!("Workload evicted on worker cluster: {worker:?}, resetting for re-admission.")
            }
            Self::OutOfSyncOn(worker) => format!(
                "Remote workload on worker cluster {worker:?} is out of sync with its user job, resetting \
                 for re-dispatch"
            ),
            Self::EndedOn(worker, end) => format!(
                "Remote workload on worker cluster {worker:?} ended as {} ({}), resetting for re-dispatch",
                end.reason,
                quoted(&end.message)
            ),
            Self::ReadyWithoutWorker => "Admission check is Ready but no admitting cluster is recorded; \
                                         this is unexpected, please report it"
                .into(),
            Self::DeactivatedOn(worker, why) => {
                format!("Workload deactivated on worker cluster {worker:?}: {why}")
            }
            Self::AllRefuse(workers) => {
                format!("No worker cluster takes the workload: {}", by_worker::list(workers))
            }
            Self::GateMissing(gate) => {
                format!("The pods lack the scheduling gate {gate}, so they would run on the manager too")
            }
            Self::NotManaged(field, value) => format!(
                "The owner is not managed by Kueue: Expecting {field} to be {:?} not {value:?}",
                keys::MULTIKUEUE
            ),
            Self::UnknownOwner(None) => "No multikueue adapter found".into(),
            Self::UnknownOwner(Some(owner)) => format!(
                "No multikueue adapter found for owner kind \"{}, Kind={}\"",
                owner.api_version, owner.kind
            ),
        };
        let joint = if why.ends_with('.') { " " } else { ", " };
        format!("{}{joint}Previously: \"{previous:?}\"", quoted(&why))
    }
}

/// The worker that a check's message, or the Event with the same text, names as having admitted the job.
pub fn admitting_worker(message: &str) -> Option<&str> {
    Some(message.strip_prefix(ADMITTED_ON)?.strip_prefix(" \"")?.split_once('"')?.0)
}

/// What a person runs to say that nothing runs on the worker.
pub fn release_command(worker: &str) -> String {
    format!("mkhub drain {worker} --out-of-service")
}

impl AdmissionCheckState {
    pub fn says_admitted(&self) -> bool {
        self.message.starts_with(ADMITTED_ON)
    }

    pub fn says_unadmitted(&self) -> bool {
        self.message.starts_with(UNADMITTED)
    }

    /// Whether the message is only what an eviction has left there.
    pub fn says_reset(&self) -> bool {
        self.message.starts_with(RESET)
    }

    /// Leaves the message alone if only an amount differs. Stock workers put amounts in theirs that change
    /// with every other job, and each new message is a write.
    pub fn explain(&mut self, why: &CheckMessage) {
        let message = why.to_string();
        if !without_amounts(&self.message).eq(without_amounts(&message)) {
            self.message = message;
        }
    }
}

fn without_amounts(message: &str) -> impl Iterator<Item = &str> {
    message
        .split(' ')
        .filter(|word| !word.trim_start_matches('(').starts_with(|it: char| it.is_ascii_digit()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn saying(message: &CheckMessage) -> AdmissionCheckState {
        AdmissionCheckState { message: message.to_string(), ..Default::default() }
    }

    #[test]
    fn the_messages_that_are_read_back_are_told_apart() {
        for (message, expected) in [
            (CheckMessage::AdmittedOn("a"), [true, false, false]),
            (
                CheckMessage::AdmittedUnseen("a", Time::default(), UnseenReason::Unreachable),
                [true, false, false],
            ),
            (CheckMessage::Unadmitted(vec![]), [false, true, false]),
            (CheckMessage::Unadmitted(vec![("a", WorkerReason::NotNominated)]), [false, true, false]),
            (CheckMessage::Reset(CheckState::Retry), [false, false, true]),
            (CheckMessage::PodsEnding("a"), [false; 3]),
        ] {
            let check = saying(&message);
            assert_eq!(admitting_worker(&check.message), expected[0].then_some("a"));
            assert_eq!(
                [check.says_admitted(), check.says_unadmitted(), check.says_reset()],
                expected,
                "{message}"
            );
        }
    }

    #[test]
    fn a_change_of_amount_is_no_change_of_reason_but_one_of_flavor_is() {
        let lacking = |why| CheckMessage::SliceWaits("a", why);
        let (first, other) =
            (lacking("in flavor a100, 500m more needed"), lacking("in flavor a10, 2 more needed"));
        let mut check = saying(&first);
        check.explain(&lacking("in flavor a100, 2 more needed"));
        assert_eq!(check, saying(&first));
        check.explain(&other);
        assert_eq!(check, saying(&other));
    }
}
