//! Preemption without fair sharing: by nominal quota and priority, over the whole tree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Search, Victim, VictimSelection};
use crate::api::PreemptionReason;
use crate::queueing::scheduler::reservation::Reservation;
use crate::quota::{NodeId, TreeView};

/// How a queue's Workloads relate to the head, the Workload that preempts. Victims are taken in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum VictimClass {
    /// The head stays within the quota of its own side of the common ancestor.
    Entitled,
    /// The head's side would borrow too, so only priority gives it a better claim.
    BothBorrow,
    SameQueue,
}

/// A queue that has candidates.
struct CandidateQueue {
    queue: NodeId,
    class: VictimClass,
    common_ancestor: NodeId,
}

pub fn find(search: &Search) -> Option<Vec<Victim>> {
    let view = search.scheduler.tree.view();
    let sources = sources(search, &view);
    passes(search, &view, &sources).iter().find_map(|&may_borrow| run_pass(search, &sources, may_borrow))
}

/// For fair sharing, which may refuse to take from a borrower before it has counted the victims in the head's
/// own queue. Without those the head may be within its nominal quota, and then shares do not matter.
pub fn find_within_nominal(search: &Search) -> Option<Vec<Victim>> {
    search.candidates(search.head.queue).next().filter(|_| search.head.policy.reclaims())?;
    run_pass(search, &sources(search, &search.scheduler.tree.view()), false)
}

fn sources(search: &Search, view: &TreeView) -> Vec<CandidateQueue> {
    let own_queue = search.head.queue;
    let mut path: Vec<(NodeId, bool)> =
        search.scheduler.tree.path(own_queue).map(|node| (node, true)).collect();
    for (flavor_resource, amount) in search.charge.iter() {
        for ((_, covers_all), (_, covers)) in
            path.iter_mut().zip(view.covering(own_queue, flavor_resource, amount))
        {
            *covers_all &= covers;
        }
    }
    let lowest_covering = path.iter().position(|&(_, covers_all)| covers_all);
    let to_source = |(queue, level): (NodeId, usize)| {
        let entitled = lowest_covering.is_some_and(|covering| covering < level);
        CandidateQueue {
            queue,
            class: if entitled { VictimClass::Entitled } else { VictimClass::BothBorrow },
            common_ancestor: path[level].0,
        }
    };
    let others = search.borrowers(view, |cohort| view.borrows_any(cohort, search.contested));
    let own = CandidateQueue { queue: own_queue, class: VictimClass::SameQueue, common_ancestor: own_queue };
    let sources = others.into_iter().map(to_source).chain([own]);
    sources.filter(|source| search.candidates(source.queue).next().is_some()).collect()
}

/// For each pass to try, whether the head may end up borrowing.
fn passes(search: &Search, view: &TreeView, sources: &[CandidateQueue]) -> &'static [bool] {
    let has = |class| sources.iter().any(|source| source.class == class);
    let at_nominal = search.contested.iter().any(|&flavor_resource| {
        let node_quota = view.node_quota(search.head.queue, flavor_resource);
        node_quota.used >= node_quota.total()
    });
    let preempts_to_borrow = search.head.policy.preempts_to_borrow();
    if !(has(VictimClass::Entitled) || has(VictimClass::BothBorrow)) {
        &[true]
    } else if !preempts_to_borrow && at_nominal {
        // Only victims in its own queue can bring the head back within its nominal quota.
        if has(VictimClass::SameQueue) { &[true, false] } else { &[true] }
    } else if !preempts_to_borrow && !has(VictimClass::Entitled) {
        &[false, true]
    } else {
        &[true, false]
    }
}

fn run_pass(search: &Search, sources: &[CandidateQueue], may_borrow: bool) -> Option<Vec<Victim>> {
    // Each queue's candidates are already in `VictimOrder`, so a heap of their fronts merges them.
    let usable = |source: &CandidateQueue| {
        let only_yielding = may_borrow && source.class == VictimClass::BothBorrow;
        let candidates = search.candidates(source.queue);
        candidates
            .filter(move |reservation| !only_yielding || yields_to_borrower(search, reservation))
            .peekable()
    };
    let mut candidates: Vec<_> = sources.iter().map(usable).collect();
    let front = |reservation: &Reservation, index: usize| {
        Reverse((reservation.order.is_unevicted, sources[index].class, reservation.order.clone(), index))
    };
    let mut next_victims: BinaryHeap<_> = candidates
        .iter_mut()
        .enumerate()
        .filter_map(|(index, rest)| Some(front(rest.peek()?, index)))
        .collect();

    let mut plan = VictimSelection::new(search, may_borrow);
    while let Some(Reverse((.., index))) = next_victims.pop() {
        let source = &sources[index];
        if !still_borrows(search, &plan.view, source) {
            continue;
        }
        let reservation = candidates[index].next()?;
        plan.evict(reservation, reason(search, source, reservation));
        if plan.suffices() {
            return Some(plan.spare_the_needless());
        }
        next_victims.extend(candidates[index].peek().map(|next| front(next, index)));
    }
    None
}

/// Any node below the common ancestor that is within its quota shields the queues beneath it.
fn still_borrows(search: &Search, view: &TreeView, source: &CandidateQueue) -> bool {
    let mut below =
        search.scheduler.tree.path(source.queue).take_while(|&node| node != source.common_ancestor);
    below.all(|node| view.borrows_any(node, search.contested))
}

/// Whether `borrowWithinCohort` covers the Workload.
fn yields_to_borrower(search: &Search, reservation: &Reservation) -> bool {
    let (policy, priority) = (search.head.policy, reservation.order.priority);
    policy.preempts_to_borrow()
        && priority < search.head.pending_id.rank.priority.0
        && policy
            .preemption
            .borrow_within_cohort
            .max_priority_threshold
            .is_none_or(|highest| priority <= highest)
}

fn reason(search: &Search, source: &CandidateQueue, reservation: &Reservation) -> PreemptionReason {
    match source.class {
        VictimClass::SameQueue => PreemptionReason::InClusterQueue,
        VictimClass::BothBorrow
            if search.scheduler.fair_sharing.is_none() && yields_to_borrower(search, reservation) =>
        {
            PreemptionReason::InCohortReclaimWhileBorrowing
        }
        VictimClass::Entitled | VictimClass::BothBorrow => PreemptionReason::InCohortReclamation,
    }
}
