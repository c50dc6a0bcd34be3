//! Plays random scenarios, and holds every verdict against the oracle. Set `PROPTEST_CASES` for a
//! longer search.

use proptest::prelude::*;
use proptest::sample::Index;

use super::oracle::{Item, Oracle};
use super::scenario::{COHORTS, Event, FLAVORS, NODES, Scenario, node_name, scenario};
use super::*;

struct Play {
    cluster: Cluster,
    oracle: Oracle,
    max_reservations: usize,
    log: Vec<Verdict>,
}

impl Play {
    fn new(scenario: &Scenario) -> Self {
        let fair = !scenario.strategies.is_empty();
        let mut cluster =
            if fair { Cluster::with(fair_config(&scenario.strategies)) } else { Cluster::new() };
        // Children first, so that cohorts are named before they exist.
        scenario.nodes.iter().enumerate().rev().for_each(|(index, node)| node.apply(index, &mut cluster));
        let oracle = Oracle { fair, nodes: scenario.nodes.clone(), items: BTreeMap::new() };
        let mut play = Play { cluster, oracle, max_reservations: scenario.max_reservations, log: Vec::new() };
        for (arrival, (event, then_schedule)) in scenario.events.iter().enumerate() {
            play.happen(arrival, event);
            if *then_schedule {
                play.schedule();
            }
        }
        play
    }

    fn happen(&mut self, arrival: usize, event: &Event) {
        match *event {
            Event::Submit { queue, amounts, priority } => {
                let name = format!("w{arrival}");
                let pods = pod_set("main", 1, json!({"cpu": amounts[0], "gpu": amounts[1]}));
                self.cluster.submit_pods(&name, &node_name(queue), priority, json!([pods]));
                self.oracle.items.insert(
                    name,
                    Item {
                        queue,
                        amounts,
                        priority,
                        arrival,
                        flavor: None,
                        evicted: false,
                        just_reserved: false,
                    },
                );
            }
            Event::Finish(index) => {
                if let Some(name) = pick(index, self.names(|_| true)) {
                    self.cluster.finish(&name);
                    self.oracle.items.remove(&name);
                }
            }
            Event::Release(index) => {
                if let Some(name) = pick(index, self.names(|item| item.evicted)) {
                    self.release(&name);
                }
            }
            Event::Reconfigure(index, ref node) => {
                node.apply(index, &mut self.cluster);
                self.oracle.nodes[index] = (**node).clone();
            }
        }
    }

    fn names(&self, wanted: impl Fn(&Item) -> bool) -> Vec<String> {
        self.oracle.items.iter().filter(|(_, item)| wanted(item)).map(|(name, _)| name.clone()).collect()
    }

    fn item(&mut self, name: &str) -> &mut Item {
        self.oracle.items.get_mut(name).unwrap()
    }

    fn release(&mut self, name: &str) {
        self.cluster.requeue(name);
        let item = self.item(name);
        (item.flavor, item.evicted) = (None, false);
    }

    /// Returns whether anything was decided.
    fn schedule(&mut self) -> bool {
        // Only a change of configuration can put a tree over its limits.
        let was_within_limits = self.oracle.is_within_limits();
        let verdicts = self.cluster.verdicts(self.max_reservations);
        let same_preemptor = |a: &Verdict, b: &Verdict| matches!((a, b), (Verdict::Preempt { preemptor: a, .. }, Verdict::Preempt { preemptor: b, .. }) if a == b);
        for batch in verdicts.chunk_by(same_preemptor) {
            match &batch[0] {
                Verdict::Offer { .. } | Verdict::Place { .. } => {}
                Verdict::Reserve { key, admission, .. } => self.check_reservation(&key.name, admission),
                Verdict::Preempt { preemptor, .. } => self.check_preemption(&preemptor.name, batch),
                Verdict::Wait { key, reason } => {
                    let message = reason.to_string();
                    assert!(self.item(&key.name).flavor.is_none() && !message.is_empty());
                }
            }
        }
        assert!(!was_within_limits || self.oracle.is_within_limits());
        self.oracle.items.values_mut().for_each(|item| item.just_reserved = false);
        self.log.extend_from_slice(&verdicts);
        !verdicts.is_empty()
    }

    fn check_reservation(&mut self, name: &str, admission: &Admission) {
        let flavor =
            FLAVORS.iter().position(|flavor| *flavor == admission.pod_set_assignments[0].flavors["cpu"]);
        assert!(self.item(name).flavor.is_none(), "{name} is reserved twice");
        assert!(self.oracle.fits(name, flavor.unwrap()), "{name} does not fit");
        let Item { queue, priority, arrival, .. } = *self.item(name);
        let ahead = |item: &Item| {
            item.queue == queue
                && item.flavor.is_none()
                && (-item.priority, item.arrival) < (-priority, arrival)
        };
        assert!(
            !self.oracle.nodes[queue].strict || self.names(ahead).is_empty(),
            "{name} jumps a strict queue"
        );
        let item = self.item(name);
        (item.flavor, item.just_reserved) = (flavor, true);
    }

    fn check_preemption(&mut self, preemptor: &str, batch: &[Verdict]) {
        let victims: Vec<(&str, &str)> = batch
            .iter()
            .filter_map(|verdict| match verdict {
                Verdict::Preempt { victim, reason, .. } => Some((&*victim.name, reason.as_str())),
                _ => None,
            })
            .collect();
        assert_eq!(self.oracle.check_preemption(preemptor, &victims), Ok(()));
        victims.iter().for_each(|(victim, _)| self.item(victim).evicted = true);
    }

    /// Lets victims go one at a time, which gives each the best chance to take its quota back.
    fn settle(&mut self) {
        let most_steps = 10 * (self.oracle.items.len() + 1);
        for _ in 0..most_steps {
            while self.schedule() {}
            match self.names(|item| item.evicted).first() {
                Some(name) => self.release(name),
                None => return,
            }
        }
        panic!("preemption goes on after {most_steps} evictions");
    }

    /// Only a StrictFIFO queue in the tree can keep out a Workload that fits.
    fn check_nothing_is_forgotten(&self) {
        let root = |node| self.oracle.path(node).pop();
        for name in self.names(|item| item.flavor.is_none()) {
            assert!(self.cluster.messages.contains_key(&name), "{name} waits without a reason");
            let own_root = root(self.oracle.items[&name].queue);
            let strict =
                (COHORTS..NODES).any(|queue| self.oracle.nodes[queue].strict && root(queue) == own_root);
            assert!(
                strict || !(self.oracle.fits(&name, 0) || self.oracle.fits(&name, 1)),
                "{name} fits but waits"
            );
        }
    }
}

fn pick(index: Index, names: Vec<String>) -> Option<String> {
    (!names.is_empty()).then(|| index.get(&names).clone())
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(96) })]

    /// No limit is exceeded, every victim is allowed and needed, and preemption comes to an end.
    #[test]
    fn every_verdict_keeps_the_rules_and_the_tree_settles(scenario in scenario()) {
        let mut play = Play::new(&scenario);
        play.settle();
        play.check_nothing_is_forgotten();
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::with_cases(12) })]

    #[test]
    fn the_same_calls_give_the_same_verdicts(scenario in scenario()) {
        prop_assert_eq!(Play::new(&scenario).log, Play::new(&scenario).log);
    }
}
