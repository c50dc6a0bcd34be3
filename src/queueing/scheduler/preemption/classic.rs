//! Preemption without fair sharing: by nominal quota and priority, over the whole tree.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{IN_QUEUE, Plan, RECLAIM_WHILE_BORROWING, RECLAMATION, Search, Victim};
use crate::queueing::scheduler::holder::Holder;
use crate::quota::{NodeId, View};

/// The head's standing against a queue's Workloads. Victims are taken in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Class {
    /// The head stays within the quota of its own side of the common ancestor.
    Entitled,
    /// It does not, so it has no better claim than they have, priority aside.
    Rival,
    SameQueue,
}

/// A queue that has candidates.
struct Source {
    queue: NodeId,
    class: Class,
    common_ancestor: NodeId,
}

pub fn find(search: &Search) -> Option<Vec<Victim>> {
    let view = search.scheduler.tree.view();
    let sources = sources(search, &view);
    passes(search, &view, &sources).iter().find_map(|&may_borrow| run_pass(search, &sources, may_borrow))
}

fn sources(search: &Search, view: &View) -> Vec<Source> {
    let own_queue = search.head.queue;
    let mut path: Vec<(NodeId, bool)> =
        search.scheduler.tree.path(own_queue).map(|node| (node, true)).collect();
    for (slot, amount) in search.charge.iter() {
        for ((_, covers_all), (_, covers)) in path.iter_mut().zip(view.covering(own_queue, slot, amount)) {
            *covers_all &= covers;
        }
    }
    let lowest_covering = path.iter().position(|&(_, covers_all)| covers_all);
    let to_source = |(queue, level): (NodeId, usize)| {
        let entitled = lowest_covering.is_some_and(|covering| covering < level);
        Source {
            queue,
            class: if entitled { Class::Entitled } else { Class::Rival },
            common_ancestor: path[level].0,
        }
    };
    let others = search.borrowers(view, |cohort| view.borrows_any(cohort, search.contested));
    let own = Source { queue: own_queue, class: Class::SameQueue, common_ancestor: own_queue };
    let sources = others.into_iter().map(to_source).chain([own]);
    sources.filter(|source| search.candidates(source.queue).next().is_some()).collect()
}

/// For each pass to try, whether the head may end up borrowing.
fn passes(search: &Search, view: &View, sources: &[Source]) -> &'static [bool] {
    let has = |class| sources.iter().any(|source| source.class == class);
    let at_nominal = search.contested.iter().any(|&slot| {
        let account = view.account(search.head.queue, slot);
        account.used >= account.total()
    });
    let preempts_to_borrow = search.head.policy.preempts_to_borrow();
    if !(has(Class::Entitled) || has(Class::Rival)) || (!preempts_to_borrow && at_nominal) {
        &[true]
    } else if !preempts_to_borrow && !has(Class::Entitled) {
        &[false, true]
    } else {
        &[true, false]
    }
}

fn run_pass(search: &Search, sources: &[Source], may_borrow: bool) -> Option<Vec<Victim>> {
    // Each queue's candidates are already in order, so a heap of their fronts merges them.
    let usable = |source: &Source| {
        let only_yielding = may_borrow && source.class == Class::Rival;
        let candidates = search.candidates(source.queue);
        candidates.filter(move |holder| !only_yielding || yields_to_borrower(search, holder)).peekable()
    };
    let mut candidates: Vec<_> = sources.iter().map(usable).collect();
    let front = |holder: &Holder, index: usize| {
        Reverse((holder.order.staying, sources[index].class, holder.order.clone(), index))
    };
    let mut fronts: BinaryHeap<_> = candidates
        .iter_mut()
        .enumerate()
        .filter_map(|(index, rest)| Some(front(rest.peek()?, index)))
        .collect();

    let mut plan = Plan::new(search, may_borrow);
    while let Some(Reverse((.., index))) = fronts.pop() {
        let source = &sources[index];
        if !still_borrows(search, &plan.view, source) {
            continue;
        }
        let holder = candidates[index].next()?;
        plan.evict(holder, reason(search, source, holder));
        if plan.suffices() {
            return Some(plan.spare_the_needless());
        }
        fronts.extend(candidates[index].peek().map(|next| front(next, index)));
    }
    None
}

/// Any node below the common ancestor that is within its quota shields the queues beneath it.
fn still_borrows(search: &Search, view: &View, source: &Source) -> bool {
    let mut below =
        search.scheduler.tree.path(source.queue).take_while(|&node| node != source.common_ancestor);
    below.all(|node| view.borrows_any(node, search.contested))
}

/// Whether `borrowWithinCohort` covers the Workload.
fn yields_to_borrower(search: &Search, holder: &Holder) -> bool {
    let (policy, priority) = (search.head.policy, holder.order.priority);
    policy.preempts_to_borrow()
        && priority < search.head.ticket.rank.priority.0
        && policy
            .preemption
            .borrow_within_cohort
            .max_priority_threshold
            .is_none_or(|highest| priority <= highest)
}

fn reason(search: &Search, source: &Source, holder: &Holder) -> &'static str {
    match source.class {
        Class::SameQueue => IN_QUEUE,
        Class::Rival if yields_to_borrower(search, holder) => RECLAIM_WHILE_BORROWING,
        Class::Entitled | Class::Rival => RECLAMATION,
    }
}
