use super::NodeKind::{Cohort, Queue};
use super::*;
use crate::quota::FlavorResources;

fn cpu() -> FlavorResource {
    FlavorResources::default().get("plain", "cpu")
}

fn cpus(amount: Amount) -> Charge {
    Charge::from_iter([(cpu(), amount)])
}

fn put(tree: &mut Tree, kind: NodeKind, name: &str, parent: Option<&str>, quota: Quota) -> NodeId {
    let id = tree.hold(kind, name);
    let quotas = BTreeMap::from([(cpu(), quota)]);
    tree.configure(id, NodeSpec { parent: parent.map(str::to_owned), weight: 1.0, quotas });
    id
}

fn nominal(amount: i64) -> Quota {
    Quota::new(amount, None, None)
}

fn limited_tree() -> (Tree, [NodeId; 3]) {
    let mut tree = Tree::default();
    let a1 = put(&mut tree, Queue, "a1", Some("A"), Quota::new(10, None, Some(4)));
    let a2 = put(&mut tree, Queue, "a2", Some("A"), Quota::new(6, Some(5), None));
    let b = put(&mut tree, Queue, "b", Some("root"), nominal(8));
    put(&mut tree, Cohort, "A", Some("root"), Quota::new(0, Some(3), None));
    (tree, [a1, a2, b])
}

#[test]
fn limits_at_every_level_bound_what_is_free() {
    let (mut tree, queues) = limited_tree();
    assert_eq!(queues.map(|id| tree.view().free(id, cpu())), [19, 11, 18]);

    let mut view = tree.view();
    view.charge(queues[0], &cpus(9));
    assert_eq!(queues.map(|id| view.free(id, cpu())), [10, 10, 15]);

    tree.charge(queues[0], &cpus(9));
    assert_eq!(queues.map(|id| tree.view().free(id, cpu())), [10, 10, 15]);
    assert_eq!(queues.map(|id| tree.view().ceiling(id, cpu())), [19, 11, 18]);
}

#[test]
fn borrowing_height_is_that_of_the_lowest_node_that_covers_the_request() {
    let (tree, [_, a2, b]) = limited_tree();
    let height = |queue, amount| tree.height(tree.view().supplier(queue, cpu(), amount));
    assert_eq!([6, 7, 10, 11, 99].map(|amount| height(a2, amount)), [0, 1, 1, 2, 2]);
    assert_eq!(height(b, 9), 2);
}

#[test]
fn a_moved_queue_takes_its_quota_and_usage_along() {
    let (mut tree, [a1, a2, b]) = limited_tree();
    tree.charge(a1, &cpus(12));
    put(&mut tree, Queue, "a1", Some("other"), nominal(10));
    assert_eq!([a1, a2, b].map(|id| tree.view().free(id, cpu())), [0, 9, 14]);

    put(&mut tree, Queue, "a1", None, nominal(10));
    assert_eq!(tree.find(Cohort, "other"), None);
}

#[test]
fn a_cycle_is_named_until_any_of_its_links_goes() {
    for broken in ["x", "y", "z"] {
        let mut tree = Tree::default();
        let queue = put(&mut tree, Queue, "q", Some("y"), nominal(1));
        for (name, parent) in [("y", "z"), ("z", "x"), ("x", "y")] {
            put(&mut tree, Cohort, name, Some(parent), nominal(1));
        }
        assert_eq!(tree.cycle_above(queue), Some(vec!["x".into(), "y".into(), "z".into()]));

        let root = put(&mut tree, Cohort, broken, None, nominal(1));
        assert_eq!((tree.cycle_above(queue), tree.root(queue)), (None, root));
        assert_eq!(tree.view().free(queue, cpu()), 4);
    }
}

#[test]
fn extreme_numbers_stay_exact() {
    let mut tree = Tree::default();
    let big = put(&mut tree, Queue, "big", Some("all"), Quota::new(i64::MAX, Some(i64::MAX), None));
    put(&mut tree, Queue, "twin", Some("all"), nominal(i64::MAX));
    put(&mut tree, Queue, "negative", Some("all"), Quota::new(i64::MIN, Some(-1), Some(-1)));
    tree.charge(big, &cpus(i64::MAX.into()));
    assert_eq!(tree.view().free(big, cpu()), i64::MAX.into());
}

#[test]
fn a_share_is_what_is_borrowed_over_the_parents_ceiling_and_the_weight() {
    let mut tree = Tree::default();
    put(&mut tree, Queue, "lender", Some("all"), nominal(6));
    let borrower = put(&mut tree, Queue, "borrower", Some("all"), nominal(3));
    tree.charge(borrower, &cpus(6));
    for (weight, share) in [(1.0, 334), (2.0, 167), (0.0, i64::MAX)] {
        tree.configure(borrower, NodeSpec { weight, ..tree.node(borrower).spec.clone() });
        assert_eq!(tree.view().share(borrower).rounded(), share);
    }
}
