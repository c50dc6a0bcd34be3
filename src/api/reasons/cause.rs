//! The root of a stored message, for those who have only the text, such as `mkhub explain`.
//!
//! Messages quote each other: an eviction quotes a check, which quotes a worker, which may quote its
//! API server. So this looks for the innermost cause wherever it stands.

use super::no_place::{NO_DOMAIN, NO_FREE_DOMAIN, NODES_IN_USE};
use super::pending::AWAITS_VICTIMS;
use super::shortage::{ABOVE_CAPACITY, LACKS_LEVEL, LACKS_TOPOLOGY, QUOTA_IN_USE, UNCOVERED};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Deactivated,
    /// Cordoned, being drained or out of service.
    WorkerClosed,
    ClusterSelector,
    OwnGateClosed,
    Preempting,
    NodesInUse,
    QuotaInUse,
    NoDomain,
    AboveCapacity,
    NoSuchLevel,
    ResourceUncovered,
    UntoleratedTaint,
    NodeAffinity,
    FlavorUnmatched,
    QuotaInUseOnManager,
    OthersFirst,
    NamespaceMismatch,
    InvalidRequests,
    QueueStopped,
    QueueMissing,
    WorkerInactive,
    QueueInactive,
    AdmissionGated,
    KindUnserved,
    NameTaken,
    NoTeam,
    NamespaceMissing,
    Refused,
    WorkerUnreachable,
    EarlierRun,
    UnreadableDependency,
    TooManyDependencies,
    AwaitsObject,
    AwaitsCheck,
    Unconsidered,
}

const CLOSED: &[&str] = &["is cordoned", "is being drained", "is out of service"];

/// The first that matches decides, so a cause comes before what merely follows from it.
const PHRASES: [(Cause, &[&str]); 35] = [
    (Cause::Deactivated, &["deactivated the Workload", "is deactivated"]),
    (Cause::WorkerClosed, CLOSED),
    (Cause::ClusterSelector, &["cluster-selector"]),
    (Cause::OwnGateClosed, &["own gate forbids"]),
    (Cause::Preempting, &["would preempt", "is preempting", AWAITS_VICTIMS]),
    (Cause::NodesInUse, &[NODES_IN_USE, NO_FREE_DOMAIN]),
    (Cause::QuotaInUse, &[QUOTA_IN_USE]),
    (Cause::NoDomain, &[NO_DOMAIN]),
    (Cause::AboveCapacity, &[ABOVE_CAPACITY]),
    (Cause::NoSuchLevel, &[LACKS_LEVEL, LACKS_TOPOLOGY]),
    (Cause::ResourceUncovered, &[UNCOVERED]),
    (Cause::UntoleratedTaint, &["untolerated taint"]),
    (Cause::NodeAffinity, &["node affinity"]),
    (Cause::FlavorUnmatched, &["no flavor of the manager stands"]),
    (Cause::QuotaInUseOnManager, &["the manager lacks quota"]),
    (Cause::OthersFirst, &["the jobs ahead of it"]),
    (Cause::NamespaceMismatch, &["doesn't match ClusterQueue selector"]),
    (Cause::InvalidRequests, &["LimitRange", "resources validation failed"]),
    (Cause::QueueStopped, &["Queue is stopped"]),
    (Cause::QueueMissing, &["doesn't exist"]),
    (Cause::WorkerInactive, &["is inactive (", "has no MultiKueueCluster", "lists none"]),
    (Cause::QueueInactive, &["is inactive"]),
    (Cause::AdmissionGated, &["is gated by"]),
    (Cause::KindUnserved, &["does not serve this kind"]),
    (Cause::NameTaken, &["that is not this hub's"]),
    (Cause::NoTeam, &["gets no LocalQueue"]),
    (Cause::NamespaceMissing, &["namespaces \""]),
    (Cause::Refused, &["refused the"]),
    (Cause::WorkerUnreachable, &["cannot be reached", "which is lost"]),
    (Cause::EarlierRun, &["earlier run", "earlier job"]),
    (Cause::UnreadableDependency, &["Cannot read "]),
    (Cause::TooManyDependencies, &["ConfigMaps and Secrets"]),
    (Cause::AwaitsObject, &["to be created"]),
    (Cause::AwaitsCheck, &["waits for its admission check"]),
    (Cause::Unconsidered, &["has not considered it"]),
];

impl Cause {
    pub fn of(message: &str) -> Option<Self> {
        // What follows one of these is a person's note, which could say anything.
        let closing = CLOSED.iter().filter_map(|phrase| Some(message.find(phrase)? + phrase.len())).min();
        let message = closing.and_then(|end| message.get(..end)).unwrap_or(message);
        let is_in_it = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        PHRASES.iter().find(|(_, phrases)| is_in_it(phrases)).map(|(cause, _)| *cause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::{
        CheckMessage as Check, EvictionReason, FlavorMismatch, Key, NoPlace, ObstacleCause,
        PendingReason as Pending, QueueKind, Resource, Shortage, Shortfall, Target, TeamObstacle, Time,
        UnseenReason, WorkerReason as Worker,
    };

    /// Rewording a message fails here unless its phrase follows.
    #[test]
    fn every_cause_is_found_in_the_messages_that_are_written_for_it() {
        let (text, key) = (|| "x".to_owned(), Key::new("team", "x"));
        let unsuitable = |mismatch| Shortage::of(ObstacleCause::Unsuitable { flavor: "f".into(), mismatch });
        let no_room = |why: Shortage| Worker::NoRoom { even_when_idle: false, why: why.to_string() };
        let no_place = |fits_when_idle| {
            let (layers, excluded) = Default::default();
            let shortfall =
                Shortfall { topology: text(), layers, leaves: 0, excluded, nearest: None, fits_when_idle };
            NoPlace::NoRoom(shortfall.into())
        };
        let refused = |why: &str| Worker::Refused { what: "Job".into(), why: why.into() };
        let cases: &[(Cause, &[&dyn ToString])] = &[
            (
                Cause::Deactivated,
                &[&Worker::Deactivated { why: text() }, &EvictionReason::DEACTIVATED_MESSAGE],
            ),
            (
                Cause::WorkerClosed,
                &[
                    &Worker::Cordoned { why: "the old pool is deactivated".into() },
                    &Worker::Draining { why: text() },
                    &Worker::OutOfService { why: text() },
                ],
            ),
            (Cause::ClusterSelector, &[&Worker::SelectorMismatch { carrier: text() }]),
            (Cause::OwnGateClosed, &[&Worker::OwnGateClosed]),
            (
                Cause::Preempting,
                &[
                    &Worker::AwaitsTurn,
                    &Worker::PreemptionNotBegun,
                    &Worker::Preempting,
                    &Pending::Preempting(Shortage::in_use()),
                ],
            ),
            (
                Cause::NodesInUse,
                &[&no_place(true), &Worker::NoRoom { even_when_idle: false, why: NO_FREE_DOMAIN.into() }],
            ),
            (Cause::QuotaInUse, &[&no_room(Shortage::in_use())]),
            (Cause::NoDomain, &[&no_place(false), &NoPlace::NoDomains { level: text() }]),
            (Cause::AboveCapacity, &[&no_room(Shortage::above_capacity())]),
            (
                Cause::NoSuchLevel,
                &[&unsuitable(FlavorMismatch::LacksLevel), &unsuitable(FlavorMismatch::LacksTopology)],
            ),
            (Cause::ResourceUncovered, &[&ObstacleCause::Uncovered { resource: "gpu".into() }]),
            (Cause::UntoleratedTaint, &[&unsuitable(FlavorMismatch::Taint(Default::default()))]),
            (Cause::NodeAffinity, &[&unsuitable(FlavorMismatch::Affinity)]),
            (Cause::FlavorUnmatched, &[&Worker::FlavorUnmatched { flavor: text() }]),
            (Cause::QuotaInUseOnManager, &[&Worker::QuotaInUseOnManager, &Worker::OtherFlavor]),
            (Cause::OthersFirst, &[&Worker::OthersFirst]),
            (Cause::NamespaceMismatch, &[&Pending::NamespaceMismatch]),
            (Cause::InvalidRequests, &[&Pending::ABOVE_LIMIT, &Pending::OUTSIDE_LIMIT_RANGE]),
            (
                Cause::QueueStopped,
                &[&QueueKind::LocalQueue.stopped_message(), &QueueKind::ClusterQueue.stopped_message()],
            ),
            (Cause::QueueMissing, &[&Pending::QueueMissing(QueueKind::LocalQueue, text())]),
            (
                Cause::WorkerInactive,
                &[&Worker::Inactive(text()), &Worker::Unregistered, &Check::Unadmitted(vec![])],
            ),
            (Cause::QueueInactive, &[&Pending::QueueInactive(QueueKind::ClusterQueue, text())]),
            (Cause::AdmissionGated, &[&Pending::AdmissionGated(text())]),
            (Cause::KindUnserved, &[&Worker::KindUnserved { why: text() }]),
            (Cause::NameTaken, &[&Worker::NameTaken { kind: "Job", key: key.clone() }]),
            (Cause::NoTeam, &[&Worker::NoTeam(TeamObstacle::Refused { queue: text(), namespace: None })]),
            (Cause::NamespaceMissing, &[&refused(r#"namespaces "team" not found"#)]),
            (Cause::Refused, &[&refused("denied")]),
            (
                Cause::WorkerUnreachable,
                &[&Check::StoppingUnseen("a", Time::default(), UnseenReason::Unreachable)],
            ),
            (
                Cause::EarlierRun,
                &[&Check::PodsEnding("a"), &Check::EarlierRun(text(), None), &Worker::HoldsEarlierJob],
            ),
            (
                Cause::UnreadableDependency,
                &[&Check::UnreadableDependency(Target::local(Resource::SECRET, key.clone()), text())],
            ),
            (Cause::TooManyDependencies, &[&Check::TooManyDependencies(1)]),
            (Cause::AwaitsObject, &[&Check::AwaitsObject(Resource::POD_GROUP, key.clone())]),
            (Cause::AwaitsCheck, &[&Worker::AwaitsCheck { name: text(), why: text() }]),
            (Cause::Unconsidered, &[&Worker::Unconsidered]),
        ];
        assert!(cases.iter().map(|(cause, _)| *cause).eq(PHRASES.map(|(cause, _)| cause)));
        for (cause, messages) in cases {
            for message in messages.iter().map(|message| message.to_string()) {
                assert_eq!(Cause::of(&message), Some(*cause), "{message}");
            }
        }
    }
}
