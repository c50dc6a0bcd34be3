//! The rules of quota and preemption, worked out from scratch on every question. It shares no code
//! with the scheduler.

use std::collections::BTreeMap;

use super::scenario::{NODES, Node};

/// Indexes of a flavor and a resource.
type Pair = (usize, usize);

#[derive(Clone, Debug)]
pub struct Item {
    pub queue: usize,
    pub amounts: [i64; 2],
    pub priority: i32,
    pub arrival: usize,
    /// Set while it holds quota.
    pub flavor: Option<usize>,
    pub evicted: bool,
    /// By the call whose verdicts are being checked.
    pub just_reserved: bool,
}

#[derive(Clone)]
pub struct Oracle {
    pub fair: bool,
    pub nodes: Vec<Node>,
    pub items: BTreeMap<String, Item>,
}

impl Oracle {
    fn children(&self, node: usize) -> impl Iterator<Item = usize> {
        (0..NODES).filter(move |&child| self.nodes[child].parent == Some(node))
    }

    pub fn path(&self, node: usize) -> Vec<usize> {
        std::iter::successors(Some(node), |&node| self.nodes[node].parent).collect()
    }

    fn total(&self, node: usize, pair: Pair) -> i64 {
        let lent: i64 =
            self.children(node).map(|child| self.total(child, pair) - self.kept(child, pair)).sum();
        self.nodes[node].quotas[pair.0][pair.1].nominal + lent
    }

    fn kept(&self, node: usize, pair: Pair) -> i64 {
        let limit = self.nodes[node].quotas[pair.0][pair.1].lending_limit;
        limit.map_or(0, |limit| (self.total(node, pair) - limit).max(0))
    }

    fn used(&self, node: usize, pair: Pair) -> i64 {
        let own = self.items.values().filter(|item| item.queue == node && item.flavor == Some(pair.0));
        let below = self.children(node).map(|child| (self.used(child, pair) - self.kept(child, pair)).max(0));
        own.map(|item| item.amounts[pair.1]).chain(below).sum()
    }

    fn free(&self, node: usize, pair: Pair) -> i64 {
        let (total, kept, used) = (self.total(node, pair), self.kept(node, pair), self.used(node, pair));
        let Some(parent) = self.nodes[node].parent else { return total - used };
        let limit = self.nodes[node].quotas[pair.0][pair.1].borrowing_limit;
        let most = limit.map_or(i64::MAX, |limit| total - kept - (used - kept).max(0) + limit);
        (kept - used).max(0) + self.free(parent, pair).min(most)
    }

    fn borrowed(&self, node: usize, pair: Pair) -> i64 {
        (self.used(node, pair) - self.total(node, pair)).max(0)
    }

    fn share(&self, node: usize) -> f64 {
        let idle = Oracle { items: BTreeMap::new(), ..self.clone() };
        let ratio = |resource| {
            let borrowed: i64 = (0..2).map(|flavor| self.borrowed(node, (flavor, resource))).sum();
            let ceiling = |parent| (0..2).map(|flavor| idle.free(parent, (flavor, resource))).sum::<i64>();
            let ceiling = self.nodes[node].parent.map_or(0, ceiling);
            let divisor = (ceiling * self.nodes[node].weight) as f64;
            if borrowed == 0 || ceiling == 0 { 0.0 } else { borrowed as f64 / divisor }
        };
        ratio(0).max(ratio(1))
    }

    pub fn fits(&self, name: &str, flavor: usize) -> bool {
        let item = &self.items[name];
        (0..2).all(|resource| item.amounts[resource] <= self.free(item.queue, (flavor, resource)).max(0))
    }

    /// Whether no root exceeds its total, and no other node its borrowing limit.
    pub fn is_within_limits(&self) -> bool {
        let pairs = [(0, 0), (0, 1), (1, 0), (1, 1)];
        self.nodes.iter().enumerate().all(|(index, node)| {
            pairs.iter().all(|&pair| {
                let limit = node.parent.map_or(Some(0), |_| node.quotas[pair.0][pair.1].borrowing_limit);
                limit.is_none_or(|limit| self.borrowed(index, pair) <= limit)
            })
        })
    }

    fn without(&self, gone: impl Fn(&str, &Item) -> bool) -> Oracle {
        let mut rest = self.clone();
        rest.items.retain(|name, item| !gone(name, item));
        rest
    }

    fn admitting(&self, name: &str, flavor: usize) -> Oracle {
        let mut with = self.clone();
        with.items.get_mut(name).unwrap().flavor = Some(flavor);
        with
    }

    fn stays_within(&self, node: usize, name: &str, flavor: usize) -> bool {
        let with = self.admitting(name, flavor);
        (0..2).all(|resource| with.borrowed(node, (flavor, resource)) == 0)
    }

    /// Checks the victims of one preemptor, before they are marked as evicted.
    pub fn check_preemption(&self, preemptor: &str, victims: &[(&str, &str)]) -> Result<(), String> {
        let is_victim = |name: &str| victims.iter().any(|(victim, _)| *victim == name);
        let flavor = self.items[victims[0].0].flavor.ok_or("the victim holds nothing")?;
        let queue = self.items[preemptor].queue;
        // Workloads that are leaving anyway may be part of the set without being named.
        let cleared = self.without(|name, item| is_victim(name) || item.evicted);
        if !cleared.fits(preemptor, flavor) {
            return Err(format!("{preemptor} does not fit after {victims:?}"));
        }
        // Only reclaiming can insist on ending within nominal quota.
        let may_need_nominal = (!self.fair || self.nodes[queue].within != "Never")
            && self.nodes[queue].reclaim != "Never"
            && cleared.stays_within(queue, preemptor, flavor);
        for &(victim, reason) in victims {
            if !self.allows(preemptor, victim, reason, may_need_nominal) {
                return Err(format!("{preemptor} may not preempt {victim} as {reason}"));
            }
            let spared = self.without(|name, _| is_victim(name) && name != victim);
            if spared.fits(preemptor, flavor)
                && (!may_need_nominal || spared.stays_within(queue, preemptor, flavor))
            {
                return Err(format!("{preemptor} does not need {victim} of {victims:?}"));
            }
        }
        Ok(())
    }

    fn allows(&self, preemptor_name: &str, victim: &str, reason: &str, ends_within_nominal: bool) -> bool {
        let (preemptor, victim) = (&self.items[preemptor_name], &self.items[victim]);
        let (policy, lower) = (&self.nodes[preemptor.queue], victim.priority < preemptor.priority);
        let (Some(flavor), false) = (victim.flavor, victim.evicted) else { return false };
        if victim.queue == preemptor.queue {
            let newer_equal = victim.priority == preemptor.priority && victim.arrival > preemptor.arrival;
            return reason == "InClusterQueue"
                && policy.within != "Never"
                && (lower || (newer_equal && policy.within == "LowerOrNewerEqualPriority"));
        }

        let (mut own_side, mut other_side) = (self.path(preemptor.queue), self.path(victim.queue));
        let same_tree = own_side.last() == other_side.last();
        while own_side.last() == other_side.last() {
            own_side.pop();
            other_side.pop();
        }
        let borrows_in = |node, flavor| (0..2).any(|resource| self.borrowed(node, (flavor, resource)) > 0);
        // Under fair sharing a cohort is exposed by borrowing anything at all.
        let exposed = |&node: &usize| {
            borrows_in(node, flavor) || (self.fair && node != victim.queue && borrows_in(node, 1 - flavor))
        };
        let reclaims = policy.reclaim == "Any" || (policy.reclaim == "LowerPriority" && lower);
        if !(same_tree && reclaims && other_side.iter().all(exposed)) {
            return false;
        }

        let with = self.admitting(preemptor_name, flavor);
        match (reason, self.fair) {
            ("InCohortReclaimWhileBorrowing", false) => {
                lower && policy.borrow.is_some_and(|highest| victim.priority <= highest)
            }
            // Earlier heads of the round may have taken what the preemptor's cohort had free.
            ("InCohortReclamation", false) => {
                let round_start = self.without(|_, item| item.just_reserved);
                ends_within_nominal
                    || own_side.iter().any(|&node| round_start.stays_within(node, preemptor_name, flavor))
            }
            ("InCohortReclamation", true) => {
                ends_within_nominal || (0..2).any(|r| with.borrowed(preemptor.queue, (flavor, r)) == 0)
            }
            // Victims on the preemptor's own side lower its share on the way, so only a lone queue is checked.
            ("InCohortFairSharing", true) => {
                own_side.len() > 1
                    || policy.within != "Never"
                    || with.share(preemptor.queue) <= self.share(other_side[other_side.len() - 1]) + 1e-9
            }
            _ => false,
        }
    }
}
