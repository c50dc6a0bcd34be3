//! Placement, clearing and replacement on small random trees, against a search of every assignment.

use std::collections::{BTreeMap, BTreeSet};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::super::{Clearing, Occupant, VictimPolicy, report};
use super::*;

const LEVELS: [&str; 3] = ["block", "rack", HOST];
type Amounts = [i64; 2];

#[derive(Clone, Debug)]
struct Host {
    block: u8,
    rack: u8,
    room: Amounts,
}

#[derive(Clone, Debug)]
struct Ask {
    count: i64,
    each: Amounts,
    /// `required` or `preferred`, and the position of the level.
    mode: Option<(&'static str, usize)>,
    layers: Vec<(usize, i64)>,
    leader: Option<Amounts>,
}

struct Anyone;

impl VictimPolicy for Anyone {
    fn allows(&self, _: usize) -> bool {
        true
    }

    fn count(&mut self, _: usize, _: i64) {}
}

fn hosts() -> impl Strategy<Value = Vec<Host>> {
    vec((0..2u8, 0..2u8, [0..7i64, 0..7i64]).prop_map(|(block, rack, room)| Host { block, rack, room }), 0..7)
}

fn ask() -> impl Strategy<Value = Ask> {
    let layers = select(vec![
        vec![],
        vec![],
        vec![],
        vec![(2, 2)],
        vec![(1, 2)],
        vec![(1, 3)],
        vec![(0, 4), (2, 2)],
        vec![(0, 4), (1, 2)],
        vec![(0, 6), (1, 3), (2, 3)],
    ]);
    let mode =
        proptest::option::weighted(0.8, (select(&["required", "required", "preferred"][..]), 0..3usize));
    let each = || [1..3i64, 0..3i64];
    (1..7i64, each(), mode, layers, proptest::option::weighted(0.4, [0..4i64, 0..4i64])).prop_map(
        |(count, each, mode, layers, leader)| {
            let (level, size) = (layers.first().map_or(2, |it| it.0), layers.get(1).map_or(1, |it| it.1));
            let mode = mode.map(|(mode, own)| (mode, own.min(level)));
            let leader = leader.filter(|_| mode.is_some() && layers.is_empty());
            Ask { count: (count + size - 1) / size * size, each, mode, layers, leader }
        },
    )
}

fn json_of(number: usize, host: &Host) -> Value {
    let path = [format!("b{}", host.block), format!("r{}", host.rack), number.to_string()];
    node_json([&path[0], &path[1], &path[2]], json!({"cpu": host.room[0], "gpu": host.room[1]}))
}

fn build(hosts: &[Host]) -> Nodes {
    nodes_of(hosts.iter().enumerate().map(|(number, host)| json_of(number, host)))
}

fn by_host(hosts: &[Host], part: &PlacedPods) -> Vec<i64> {
    let pods_on =
        |number: usize| part.leaves.iter().filter(|it| *it.0 == number.to_string()).map(|it| it.1).sum();
    (0..hosts.len()).map(pods_on).collect()
}

/// The hosts without the room that these hold.
fn beside<'a>(hosts: &[Host], held: impl Iterator<Item = &'a Arc<Footprint>>) -> Vec<Host> {
    let mut left = hosts.to_vec();
    for part in held.flat_map(|footprint| &footprint.parts) {
        let each =
            |name, unit| part.per_pod.iter().find(|it| it.0.as_str() == name).map_or(0, |it| it.1 / unit);
        for (host, pods) in left.iter_mut().zip(by_host(hosts, part)) {
            host.room = [host.room[0] - pods * each("cpu", 1000), host.room[1] - pods * each("gpu", 1)];
        }
    }
    left
}

fn domain(hosts: &[Host], number: usize, level: usize) -> Vec<usize> {
    [hosts[number].block.into(), hosts[number].rack.into(), number][..=level].to_vec()
}

impl Ask {
    fn needs(&self) -> Vec<Need> {
        let named = Vec::from_iter(self.layers.iter().map(|(level, size)| (LEVELS[*level], *size)));
        let mut request = json!({"podsetSliceRequiredTopologyConstraints": layers(&named), "podSetGroupName": self.leader.map(|_| "g")});
        self.mode.iter().for_each(|(mode, level)| request[mode] = json!(LEVELS[*level]));
        let of = |name, count, each: Amounts| {
            need_of(name, count, request.clone(), json!({"cpu": each[0], "gpu": each[1]}))
        };
        [of("workers", self.count, self.each)]
            .into_iter()
            .chain(self.leader.map(|it| of("leader", 1, it)))
            .collect()
    }

    fn required_level(&self) -> Option<usize> {
        self.mode.filter(|(mode, _)| *mode == "required").map(|(_, level)| level)
    }

    fn allows(&self, hosts: &[Host], workers: &[i64], leader: Option<usize>) -> bool {
        let has_room = |(number, host): (usize, &Host)| {
            let of_leader = self.leader.filter(|_| leader == Some(number)).unwrap_or_default();
            (0..2).all(|it| workers[number] * self.each[it] + of_leader[it] <= host.room[it])
        };
        let used = || (0..hosts.len()).filter(|number| workers[*number] > 0 || leader == Some(*number));
        let is_whole = |(level, size): &(usize, i64)| {
            let mut sums = BTreeMap::<_, i64>::new();
            used().for_each(|number| {
                *sums.entry(domain(hosts, number, *level)).or_default() += workers[number]
            });
            sums.values().filter(|sum| *sum % size != 0).count() <= 1
        };
        let is_together =
            |level| BTreeSet::from_iter(used().map(|number| domain(hosts, number, level))).len() == 1;
        workers.iter().sum::<i64>() == self.count
            && leader.is_some() == self.leader.is_some()
            && hosts.iter().enumerate().all(has_room)
            && self.layers.iter().all(is_whole)
            && self.required_level().is_none_or(is_together)
    }

    fn is_met_by(&self, hosts: &[Host], parts: &[PlacedPods]) -> bool {
        let leader = parts.get(1).map(|part| by_host(hosts, part));
        let is_single = leader.as_ref().is_none_or(|pods| pods.iter().sum::<i64>() == 1);
        is_single
            && self.allows(
                hosts,
                &by_host(hosts, &parts[0]),
                leader.and_then(|it| it.iter().position(|pods| *pods > 0)),
            )
    }

    /// Tries every assignment that gives each host at least the pods that it `keeps`.
    fn is_possible(&self, hosts: &[Host], keeps: &[i64]) -> bool {
        self.can_extend(hosts, keeps, &mut Vec::new())
    }

    fn can_extend(&self, hosts: &[Host], keeps: &[i64], workers: &mut Vec<i64>) -> bool {
        if workers.len() == hosts.len() {
            return (0..hosts.len())
                .map(Some)
                .chain([None])
                .any(|leader| self.allows(hosts, workers, leader));
        }
        let most = (self.count - workers.iter().sum::<i64>()).min(hosts[workers.len()].room[0]);
        (keeps.get(workers.len()).copied().unwrap_or(0)..=most).any(|pods| {
            workers.push(pods);
            let is_possible = self.can_extend(hosts, keeps, workers);
            workers.pop();
            is_possible
        })
    }
}

/// Places those of `asks` that fit.
fn occupy(nodes: &mut Nodes, asks: &[Ask]) -> Vec<Arc<Footprint>> {
    let mut held = Vec::new();
    for needs in asks.iter().map(Ask::needs) {
        if Site::new(nodes, &needs).place().is_ok() {
            held.push(hold(nodes, &format!("test/{}", held.len()), &needs));
        }
    }
    held
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(1500))]

    #[test]
    fn a_place_is_found_whenever_one_exists_and_never_overbooks(hosts in hosts(), asks in vec(ask(), 1..5)) {
        let (mut nodes, mut held) = (build(&hosts), Vec::new());
        for ask in asks {
            let (needs, left) = (ask.needs(), beside(&hosts, held.iter()));
            let found = Site::new(&nodes, &needs).place().ok();
            prop_assert_eq!(found.is_some(), ask.is_possible(&left, &[]), "{:?}", ask);
            let Some(parts) = found else { continue };
            prop_assert!(ask.is_met_by(&left, &parts), "{:?} got {:?}", ask, parts);
            if let Some(("preferred", level)) = ask.mode {
                let strict = Ask { mode: Some(("required", level)), ..ask.clone() };
                prop_assert_eq!(strict.is_met_by(&left, &parts), strict.is_possible(&left, &[]));
            }
            held.push(hold(&mut nodes, &format!("test/{}", held.len()), &needs));
        }
    }

    #[test]
    fn victims_are_found_whenever_any_would_do_and_each_is_needed_in_the_domain_used(
        hosts in hosts(), running in vec(ask(), 1..8), ask in ask(),
    ) {
        let mut nodes = build(&hosts);
        let (held, needs) = (occupy(&mut nodes, &running), ask.needs());
        let occupants = Vec::from_iter(held.iter().map(|footprint| Occupant { footprint, rank: Some((true, 0)), size: 1 }));
        let found = Site::new(&nodes, &needs).clear(&occupants, &mut Anyone, &mut Some);
        prop_assert_eq!(found.is_some(), ask.is_possible(&hosts, &[]));
        let Some(Clearing { victims, parts, .. }) = found else { return Ok(()) };
        let without = |gone: &dyn Fn(usize) -> bool| beside(&hosts, held.iter().enumerate().filter(|it| !gone(it.0)).map(|it| it.1));
        prop_assert!(ask.is_met_by(&without(&|it| victims.contains(&it)), &parts));
        let level = ask.required_level().unwrap_or(2);
        let domains = |parts: &[PlacedPods]| {
            let hosts_used = parts.iter().flat_map(|part| &part.leaves).map(|it| it.0.parse().unwrap());
            BTreeSet::from_iter(hosts_used.map(|number| domain(&hosts, number, level)))
        };
        for &victim in &victims {
            prop_assert!(!domains(&held[victim].parts).is_disjoint(&domains(&parts)), "{} is elsewhere", victim);
            prop_assert!(!ask.is_met_by(&without(&|it| it != victim && victims.contains(&it)), &parts), "{} is needless", victim);
        }
    }

    #[test]
    fn a_replacement_keeps_the_survivors_and_the_request(hosts in hosts(), ask in ask(), fails in vec(any::<bool>(), 7)) {
        let (ask, mut nodes) = (Ask { leader: None, ..ask }, build(&hosts));
        let Some(footprint) = occupy(&mut nodes, std::slice::from_ref(&ask)).pop() else { return Ok(()) };
        let (mut left, mut keeps, mut lost) = (hosts.clone(), by_host(&hosts, &footprint.parts[0]), BTreeSet::new());
        for number in (0..hosts.len()).filter(|number| fails[*number]) {
            nodes.set_node(&number.to_string(), None);
            lost.insert(Arc::from(number.to_string()));
            (left[number].room, keeps[number]) = ([0, 0], 0);
        }
        let needs = ask.needs();
        match Site::new(&nodes, &needs).replace(&needs[0], &footprint.parts[0], &lost, &[]) {
            Some(part) => {
                prop_assert!(by_host(&hosts, &part).iter().zip(&keeps).all(|(has, kept)| has >= kept));
                prop_assert!(ask.is_met_by(&left, &[part]));
            }
            // Mere counts can look whole where slices that have lost pods would have to move.
            None => prop_assert!(!ask.layers.is_empty() || !ask.is_possible(&left, &keeps)),
        }
    }

    #[test]
    fn changes_in_any_order_leave_what_a_fresh_start_would_find(
        before in hosts(), after in hosts(), running in vec(ask(), 0..5), pods in vec((0..3usize, 0..7usize, 0..6usize), 0..8),
    ) {
        let mut nodes = build(&before);
        let mut held = occupy(&mut nodes, &running);
        let mut fresh = build(&after);
        for (name, host, workload) in pods {
            let metadata = json!({"labels": {keys::POD_SET: "workers"}, "annotations": {keys::POD_WORKLOAD: workload.to_string()}});
            let pod = Arc::new(pod("p", json!({"metadata": metadata, "spec": {"nodeName": host.to_string()}})));
            for each in [&mut nodes, &mut fresh] {
                each.set_pod(&Key::new("test", name.to_string()), Some(pod.clone()));
            }
        }
        (after.len()..before.len()).for_each(|number| _ = nodes.set_node(&number.to_string(), None));
        after.iter().enumerate().for_each(|(number, host)| _ = set_node(&mut nodes, &json_of(number, host)));
        held.drain(..held.len() / 2).for_each(|gone| _ = nodes.set_footprint(&gone.owner, None));
        held.iter().for_each(|kept| _ = fresh.set_footprint(&kept.owner, Some(kept.clone())));
        let covered = ["cpu".into(), "gpu".into()];
        prop_assert_eq!(report(&nodes, FLAVOR, &covered), report(&fresh, FLAVOR, &covered));
    }
}
