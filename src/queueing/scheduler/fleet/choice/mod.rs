//! Chooses among the ways in which the workers could run a queue's head.

mod waiting;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::api::{
    ChoiceReason, FlavorFungibilityPolicy, FlavorFungibilityPreference, Obstacle, ObstacleCause,
    PreemptionReason,
};
use crate::queueing::scheduler::assignment::{Assigner, Assignment};
use crate::queueing::scheduler::nomination::{Nomination, WorkerOutcome, by_quota};
use crate::queueing::scheduler::preemption::{Scope, Victim, find_victims_within, has_candidates, without};
use crate::queueing::scheduler::round::Head;
use crate::quota::{Amount, Applicant, Fit, FlavorResource, Opening, PodSetDemand, Reach, WHOLE, Waits};
use crate::topology::ReportedRoom;

/// What it takes to start there, from best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Effort {
    Nothing,
    /// The manager evicts on that worker alone.
    VictimsThere,
    /// The worker preempts by its own rules.
    WorkerPreempts,
    /// No worker alone has the victims that the manager's quota calls for.
    VictimsElsewhere,
    /// It takes quota, and what comes free on the worker is kept for it.
    KeptRoom,
    /// It takes quota, and waits for the worker.
    OnlyWay,
    /// It takes quota, and waits for any worker.
    Patience,
}

/// An opening, with the manager's flavors for it.
struct Candidate<'a> {
    opening: &'a Opening,
    assignment: Assignment,
}

struct Way<'a> {
    candidate: &'a Candidate<'a>,
    effort: Effort,
    victims: Vec<Victim>,
}

struct Choice<'a> {
    assigner: &'a Assigner<'a>,
    head: &'a Head<'a>,
    reach: &'a Reach,
    candidates: &'a [Candidate<'a>],
    /// The best tier with a worker that has to be asked before the Workload goes further or preempts.
    unheard_tier: Option<usize>,
    /// Others wait for room, so the widest gaps are left to them.
    is_packing: bool,
}

/// `whole` is what the manager's quota alone would allow, and is viable.
pub fn choose(
    assigner: &Assigner,
    reach: &Reach,
    count_of: &dyn Fn(&PodSetDemand) -> i32,
    whole: Nomination,
) -> Nomination {
    let head = assigner.head;
    let has_one_charge = head.policy.groups.iter().all(|group| group.flavors.len() == 1);
    let queue = assigner.scheduler.queues.get(&head.queue);
    let is_packing = queue.is_some_and(|queue| queue.pending_queue.window.has_others(head.pending_id));
    let openings = openings(assigner, count_of, has_one_charge && whole.fits() && !is_packing);
    let mut assignments = BTreeMap::new();
    let candidates = openings.iter().filter_map(|opening| {
        let assign = || {
            let within = Assigner { flavors: Some(&opening.flavors), ..*assigner };
            by_quota(&within, count_of).assignment
        };
        let assignment = assignments.entry(&opening.flavors).or_insert_with(assign);
        assignment.complete.then(|| Candidate { opening, assignment: assignment.clone() })
    });
    let candidates = Vec::from_iter(candidates);
    let unheard = candidates.iter().filter(|it| it.opening.is_unheard && it.assignment.fits());
    let unheard_tier = unheard.map(|it| it.opening.tier).min().filter(|_| reach.waits == Waits::InLine);
    let choice = Choice { assigner, head, reach, candidates: &candidates, unheard_tier, is_packing };
    match choice.best_way() {
        Some(way) => way.into_nomination(),
        None => Nomination {
            worker: WorkerOutcome::Awaited(choice.wait(openings.is_empty())),
            victims: Vec::new(),
            assignment: whole.assignment,
        },
    }
}

pub fn openings(
    assigner: &Assigner,
    count_of: &dyn Fn(&PodSetDemand) -> i32,
    is_one_enough: bool,
) -> Vec<Opening> {
    let Head { queue, pending_id, demand, fleet, .. } = *assigner.head;
    let applicant = Applicant {
        key: &pending_id.rank.workload.key,
        cluster_queue: assigner.scheduler.tree.name(queue),
        priority: pending_id.rank.priority.0,
        demand,
        counts: &Vec::from_iter(demand.pod_sets().iter().map(count_of)),
    };
    fleet.openings(&applicant, is_one_enough)
}

impl<'a> Choice<'a> {
    fn best_way(&self) -> Option<Way<'a>> {
        let mut ways = Vec::from_iter(self.due().filter_map(|candidate| self.without_victims(candidate)));
        let is_settled = |way: &Way| match way.effort {
            Effort::Nothing => !self.would_rather_preempt(),
            _ => self.reach.waits == Waits::WithQuota,
        };
        if !ways.iter().any(is_settled) && self.may_preempt() {
            self.add_ways_with_victims(&mut ways);
        }
        ways.into_iter()
            .min_by_key(|way| self.rank(way))
            .or_else(|| self.keep_room())
            .or_else(|| self.only_way())
    }

    fn due(&self) -> impl Iterator<Item = &'a Candidate<'a>> {
        self.candidates.iter().filter(|it| {
            it.opening.is_up && self.unheard_tier.is_none_or(|unheard| it.opening.tier <= unheard)
        })
    }

    fn add_ways_with_victims(&self, ways: &mut Vec<Way<'a>>) {
        // A worker's room comes free a moment before the manager's quota does.
        let ended = self.assigner.scheduler.ended_for(self.head);
        if !ended.is_empty() && self.would_fit_without(&ended) {
            return;
        }
        let with = |effort| {
            let ended = &ended;
            self.due().filter_map(move |candidate| self.with_victims(candidate, effort, ended))
        };
        ways.extend(with(Effort::VictimsThere));
        if ways.iter().all(|way| way.effort > Effort::VictimsElsewhere) {
            ways.extend(with(Effort::VictimsElsewhere));
        }
    }

    /// Whether only the manager's quota that these hold keeps it from a worker with room.
    fn would_fit_without(&self, ended: &[Victim]) -> bool {
        let view = without(self.assigner.view.clone(), ended);
        self.due().any(|Candidate { opening, assignment }| {
            opening.fit.has_room() && !assignment.fits() && view.fits(self.head.queue, &assignment.charge)
        })
    }

    fn part_fitting(&self, opening: &Opening) -> Option<Amount> {
        self.head.room_on(&opening.worker)?.part_fitting(opening.share.as_ref()?)
    }

    fn may_preempt(&self) -> bool {
        self.assigner.may_preempt
            && self.unheard_tier.is_none()
            && has_candidates(self.assigner.scheduler, self.head)
    }

    /// Whether the queue's `flavorFungibility` puts a preemption before another flavor that fits.
    fn would_rather_preempt(&self) -> bool {
        let fungibility = &self.head.policy.fungibility;
        fungibility.when_can_preempt == FlavorFungibilityPolicy::MayStopSearch
            || fungibility.preference == Some(FlavorFungibilityPreference::PreemptionOverBorrowing)
    }

    fn without_victims(&self, candidate: &'a Candidate<'a>) -> Option<Way<'a>> {
        let fit = candidate.opening.fit;
        let effort = match self.reach.waits {
            _ if !candidate.assignment.fits() => return None,
            _ if fit.has_room() => Effort::Nothing,
            _ if fit == Fit::Preempting && !self.head.demand.is_gated && self.unheard_tier.is_none() => {
                Effort::WorkerPreempts
            }
            Waits::WithQuota => Effort::Patience,
            Waits::WithQuotaIfUncertain if fit.is_uncertain() => Effort::Patience,
            Waits::WithQuotaIfUncertain | Waits::InLine => return None,
        };
        Some(Way { candidate, effort, victims: Vec::new() })
    }

    fn with_victims(
        &self,
        candidate: &'a Candidate<'a>,
        effort: Effort,
        ended: &[Victim],
    ) -> Option<Way<'a>> {
        let Candidate { opening, assignment } = candidate;
        let is_confined = effort == Effort::VictimsThere;
        let needed = match opening.fit {
            _ if self.reach.spared.contains(&opening.worker) => return None,
            // Nothing can be said of its room, or it makes the rest itself.
            Fit::Free | Fit::Borrowing | Fit::Unknown => None,
            Fit::Preempting if !is_confined || opening.share.is_none() => None,
            Fit::Uncovered => return None,
            _ => Some(opening.share.as_ref()?),
        };
        let room = self.head.room_on(&opening.worker)?;
        // With room by the estimate, it is the worker's word that keeps the Workload out.
        // Its report shows only some domains, so a worker that can be asked has to have said no.
        let may_have_domain = |share| {
            (assignment.fits() && !opening.has_declined)
                || ReportedRoom::of(&room, self.head.key(), share).fits()
        };
        if needed.is_some_and(|share| room.fits(share) && may_have_domain(share))
            || (assignment.fits() && (needed.is_none() || !is_confined))
        {
            return None;
        }
        let taken = assignment.charge.iter().filter(|(_, amount)| *amount > 0).map(|(it, _)| it);
        let contested: Vec<FlavorResource> = match needed {
            Some(_) => taken.collect(),
            None => assignment.contested.clone(),
        };
        let scope = Scope { room, needed, is_confined, ended };
        let victims = find_victims_within(
            self.assigner.scheduler,
            self.head,
            &assignment.charge,
            &contested,
            Some(&scope),
        );
        (!victims.is_empty()).then(|| Way { candidate, effort, victims: [&victims, ended].concat() })
    }

    /// The least goes first, and among equals the first in the workers' list.
    fn rank(&self, way: &Way) -> impl Ord + use<> {
        let Candidate { opening, assignment } = way.candidate;
        let (fungibility, flavors) = (&self.head.policy.fungibility, assignment.flavor_positions());
        let height = |applies: bool| if applies { assignment.borrowing_height } else { 0 };
        let by_policy = (
            way.effort == Effort::Patience,
            height(fungibility.preference == Some(FlavorFungibilityPreference::PreemptionOverBorrowing)),
            if fungibility.when_can_preempt == FlavorFungibilityPolicy::MayStopSearch { flavors } else { 0 },
        );
        let on_the_manager =
            (height(fungibility.when_can_borrow != FlavorFungibilityPolicy::MayStopSearch), flavors);
        let gap = (self.is_packing && opening.fit.has_room()).then(|| self.part_fitting(opening)).flatten();
        let on_the_worker = (opening.fit, opening.load, gap);
        (by_policy, way.effort, opening.tier, opening.is_slow, self.loss(way), on_the_manager, on_the_worker)
    }

    /// As on one cluster, borrowers go before the queue's own Workloads, and lower priorities first: a victim
    /// of a higher one would go on to preempt them. Then comes the work that is lost.
    fn loss(&self, way: &Way) -> impl Ord + use<> {
        let staying = || way.victims.iter().filter(|victim| victim.is_staying());
        let wanted = || way.candidate.assignment.charge.iter().filter(|(_, amount)| *amount > 0);
        let work = |victim: &Victim| {
            let reservation = &victim.reservation;
            let size =
                wanted().map(|(it, amount)| reservation.charge.get(it).saturating_mul(WHOLE) / amount).max();
            let Reverse(since) = reservation.order.reserved_at;
            // The stored time was cut to whole seconds.
            let seconds = if reservation.is_placed { self.head.now.since(since).as_secs() + 1 } else { 0 };
            size.unwrap_or(0).saturating_mul(seconds.into())
        };
        (
            staying().any(|victim| victim.reason == PreemptionReason::InClusterQueue),
            staying().map(|victim| victim.reservation.order.priority).max(),
            staying().map(work).fold(0, Amount::saturating_add),
        )
    }
}

impl Way<'_> {
    fn into_nomination(self) -> Nomination {
        let Candidate { opening, assignment } = self.candidate;
        let mut assignment = assignment.clone();
        if assignment.fits() && !self.victims.is_empty() {
            let cause = ObstacleCause::WorkerFull { worker: opening.worker.clone() };
            assignment
                .obstacles
                .extend(assignment.first_pod_set().map(|pod_set| Obstacle { pod_set, cause }));
        }
        let worker = match self.effort {
            Effort::Patience => WorkerOutcome::Any,
            Effort::OnlyWay => WorkerOutcome::Chosen(Box::new(Opening {
                reason: ChoiceReason::OnlyWorker,
                share: None,
                ..(*opening).clone()
            })),
            Effort::KeptRoom => WorkerOutcome::Chosen(Box::new(Opening {
                reason: ChoiceReason::KeptRoom,
                ..(*opening).clone()
            })),
            _ => WorkerOutcome::Chosen(Box::new((*opening).clone())),
        };
        Nomination { assignment, victims: self.victims, worker }
    }
}
