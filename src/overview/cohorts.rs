//! The cohort tree, with who borrows and who lends.

use std::collections::{BTreeMap, HashMap};

use super::amounts::{Gauge, short, short_number};
use crate::api::{ClusterQueue, Cohort, FlavorQuotas, Quantity};
use crate::quota::{Amount, FlavorResource, FlavorResources, NodeId, NodeKind, NodeSpec, Tree};
use crate::store::Store;

/// A Cohort or a ClusterQueue.
pub struct QuotaNode {
    pub name: String,
    pub is_cohort: bool,
    pub parent: Option<String>,
    pub depth: usize,
    /// Its cohorts are each other's parents, so it admits nothing.
    pub is_under_cycle: bool,
    pub rows: Vec<QuotaRow>,
}

pub struct QuotaRow {
    pub flavor: String,
    pub resource: String,
    /// What is reserved, and the nominal quota. A cohort's has all that is beneath it.
    pub gauge: Gauge,
    pub borrowed: Option<String>,
    pub lent: Option<String>,
}

#[derive(Clone, Copy)]
struct Sums {
    key: FlavorResource,
    nominal: Amount,
    used: Amount,
    lent: f64,
}

/// By flavor and resource.
type NodeSums<'a> = BTreeMap<(&'a str, &'a str), Sums>;

#[derive(Default)]
struct Forest<'a> {
    tree: Tree,
    keys: FlavorResources,
    sums: HashMap<NodeId, NodeSums<'a>>,
}

/// Each cohort is followed by its members, in order of name.
pub fn quota_tree(store: &Store) -> Vec<QuotaNode> {
    let mut forest = Forest::of(store);
    let order = forest.order();
    order.iter().rev().for_each(|(id, _)| forest.add_to_parent(*id));
    order.iter().for_each(|(id, _)| forest.share_out_loans(*id));
    order.into_iter().map(|(id, depth)| forest.node(id, depth)).collect()
}

impl<'a> Forest<'a> {
    fn of(store: &'a Store) -> Self {
        let mut forest = Self::default();
        for Cohort { metadata, spec, .. } in store.all() {
            let node = NodeSpec::new(&spec.parent_name, &spec.resource_groups, None, &mut forest.keys);
            let flavors = spec.resource_groups.iter().flat_map(|group| &group.flavors);
            forest.add(NodeKind::Cohort, &metadata.name, node, flavors);
        }
        for queue @ ClusterQueue { metadata, spec, status } in store.all() {
            let node = NodeSpec::new(&spec.cohort_name, &spec.resource_groups, None, &mut forest.keys);
            let id = forest.add(NodeKind::Queue, &metadata.name, node, queue.flavors());
            for flavor in &status.flavors_reservation {
                for usage in &flavor.resources {
                    let used = usage.total.unwrap_or_default().amount(&usage.name).max(0).into();
                    let sums = forest.sums_of(id, &flavor.name, &usage.name);
                    sums.used += used;
                    let key = sums.key;
                    forest.tree.add(id, key, used);
                }
            }
        }
        forest
    }

    fn add(
        &mut self,
        kind: NodeKind,
        name: &str,
        spec: NodeSpec,
        flavors: impl Iterator<Item = &'a FlavorQuotas>,
    ) -> NodeId {
        let id = self.tree.hold(kind, name);
        self.tree.configure(id, spec);
        self.sums.entry(id).or_default();
        for flavor in flavors {
            for quota in &flavor.resources {
                self.sums_of(id, &flavor.name, &quota.name).nominal =
                    quota.nominal_quota.amount(&quota.name).into();
            }
        }
        id
    }

    fn sums_of(&mut self, id: NodeId, flavor: &'a str, resource: &'a str) -> &mut Sums {
        let empty = Sums { key: self.keys.get(flavor, resource), nominal: 0, used: 0, lent: 0.0 };
        self.sums.entry(id).or_default().entry((flavor, resource)).or_insert(empty)
    }

    /// With each node's depth.
    fn order(&self) -> Vec<(NodeId, usize)> {
        let last_first = |ids: &mut dyn Iterator<Item = NodeId>, depth| {
            let rank = |id| (self.tree.kind(id) == NodeKind::Queue, self.tree.name(id));
            let sorted = BTreeMap::from_iter(ids.map(|id| (rank(id), (id, depth))));
            sorted.into_values().rev()
        };
        let mut stack = Vec::from_iter(last_first(&mut self.sums.keys().map(|id| self.tree.root(*id)), 0));
        let mut order = Vec::new();
        while let Some((id, depth)) = stack.pop() {
            order.push((id, depth));
            stack.extend(last_first(&mut self.tree.children(id), depth + 1));
        }
        order
    }

    fn add_to_parent(&mut self, id: NodeId) {
        let Some(parent) = self.tree.parent(id) else { return };
        for ((flavor, resource), own) in self.sums.get(&id).cloned().unwrap_or_default() {
            let sums = self.sums_of(parent, flavor, resource);
            (sums.nominal, sums.used) = (sums.nominal + own.nominal, sums.used + own.used);
        }
    }

    /// Quota is borrowed from a cohort and not from a member. So a cohort's own counts as taken first, and the
    /// rest as lent by the members in proportion to what each has to spare.
    fn share_out_loans(&mut self, id: NodeId) {
        let (view, mut demands) = (self.tree.view(), HashMap::<_, (Amount, Amount)>::new());
        for child in self.tree.children(id) {
            for sums in self.sums.get(&child).into_iter().flat_map(BTreeMap::values) {
                let (quota, (borrowed, spare)) =
                    (view.node_quota(child, sums.key), demands.entry(sums.key).or_default());
                (*borrowed, *spare) = (*borrowed + quota.borrowed(), *spare + quota.spare());
            }
        }
        let own = self.sums.get(&id).cloned().unwrap_or_default();
        for child in self.tree.children(id) {
            for (name, sums) in self.sums.get_mut(&child).into_iter().flatten() {
                let (borrowed, spare) = demands.get(&sums.key).copied().unwrap_or_default();
                let lent_outside = own.get(name).map_or(0.0, |own| own.lent);
                let wanted = (borrowed - view.node_quota(id, sums.key).nominal()) as f64 + lent_outside;
                let share = (wanted / spare.max(1) as f64).clamp(0.0, 1.0);
                sums.lent = view.node_quota(child, sums.key).spare() as f64 * share;
            }
        }
    }

    fn node(&self, id: NodeId, depth: usize) -> QuotaNode {
        let (tree, parent) = (&self.tree, self.tree.parent(id));
        let row = |(&(flavor, resource), sums): (&(&str, &str), &Sums)| {
            let quantity =
                |amount: Amount| Quantity::from_amount(resource, amount.try_into().unwrap_or(i64::MAX));
            // With no cohort above it, an excess comes from a quota that has been lowered.
            let borrowed = parent.map_or(0, |_| tree.view().node_quota(id, sums.key).borrowed());
            QuotaRow {
                flavor: flavor.into(),
                resource: resource.into(),
                gauge: Gauge::new(resource, quantity(sums.used), quantity(sums.nominal)),
                borrowed: (borrowed > 0).then(|| short(resource, quantity(borrowed))),
                lent: (sums.lent > 0.0).then(|| short_number(resource, sums.lent * quantity(1).as_f64())),
            }
        };
        QuotaNode {
            name: tree.name(id).into(),
            is_cohort: tree.kind(id) == NodeKind::Cohort,
            parent: parent.map(|parent| tree.name(parent).into()),
            depth,
            is_under_cycle: tree.is_under_cycle(id),
            rows: self.sums.get(&id).into_iter().flatten().map(row).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::Resource;
    use crate::store::{Change, decode};

    /// Each node is a name, a parent, a quota and, for a queue, what it uses.
    fn shown(nodes: &[(&str, &str, Value, Option<i32>)]) -> Vec<String> {
        let mut store = Store::default();
        for (name, parent, quota, used) in nodes {
            let mut quota = quota.clone();
            quota["name"] = "gpu".into();
            let groups =
                json!([{"coveredResources": ["gpu"], "flavors": [{"name": "a100", "resources": [quota]}]}]);
            let mut object = json!({
                "metadata": {"name": name},
                "spec": {"parentName": parent, "cohortName": parent, "resourceGroups": groups},
                "status": {"flavorsReservation": [{"name": "a100", "resources": [{"name": "gpu", "total": used}]}]},
            });
            let kind = if used.is_some() { Resource::CLUSTER_QUEUE } else { Resource::COHORT };
            store.table(kind).observe(Change::Updated(decode(kind, &mut object).unwrap().object));
        }
        let describe = |node: QuotaNode| {
            let QuotaRow { gauge, borrowed, lent, .. } = node.rows.into_iter().next().unwrap();
            let ([used, _, nominal], [borrowed, lent]) =
                (gauge.amounts("gpu"), [borrowed, lent].map(|it| it.unwrap_or("0".into())));
            let cycle = if node.is_under_cycle { " cycle" } else { "" };
            format!("{}{} {used}/{nominal} +{borrowed} -{lent}{cycle}", " ".repeat(node.depth), node.name)
        };
        quota_tree(&store).into_iter().map(describe).collect()
    }

    fn quota(nominal: i32) -> Value {
        json!({"nominalQuota": nominal})
    }

    #[test]
    fn what_is_borrowed_is_lent_by_those_who_have_it_to_spare() {
        let nodes = [
            ("lab", "org", quota(2), None),
            ("vision", "lab", quota(4), Some(13)),
            ("speech", "lab", quota(4), Some(3)),
            ("ads", "org", json!({"nominalQuota": 20, "lendingLimit": 3}), Some(5)),
            ("search", "org", quota(10), Some(1)),
            ("alone", "", quota(1), Some(2)),
        ];
        let expected = [
            "org 22/40 +0 -0",
            " lab 16/10 +6 -0",
            "  speech 3/4 +0 -1",
            "  vision 13/4 +9 -0",
            " ads 5/20 +0 -1.5",
            " search 1/10 +0 -4.5",
            "alone 2/1 +0 -0",
        ];
        assert_eq!(shown(&nodes), expected);
    }

    #[test]
    fn a_loan_passes_down_the_tree_and_takes_a_cohorts_own_quota_first() {
        let nodes = [
            ("idle", "org", quota(2), None),
            ("lends", "idle", quota(8), Some(0)),
            ("takes", "org", quota(0), Some(5)),
        ];
        assert_eq!(
            shown(&nodes),
            ["org 5/10 +0 -0", " idle 0/10 +0 -5", "  lends 0/8 +0 -3", " takes 5/0 +5 -0"]
        );
    }

    #[test]
    fn a_cycle_hides_nobody() {
        let nodes = [("a", "b", quota(1), None), ("b", "a", quota(1), None), ("q", "a", quota(1), Some(0))];
        let shown = shown(&nodes);
        assert!(shown.len() == 3 && shown.iter().all(|line| line.ends_with("cycle")), "{shown:?}");
    }
}
