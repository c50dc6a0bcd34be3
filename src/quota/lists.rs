//! Arithmetic on resource lists.

use crate::api::{Quantity, ResourceList};

/// Copies `from` into `into`; `combine` settles a resource that both have.
pub fn merge(into: &mut ResourceList, from: &ResourceList, combine: fn(Quantity, Quantity) -> Quantity) {
    for (name, &quantity) in from {
        match into.get_mut(name) {
            Some(present) => *present = combine(*present, quantity),
            None => drop(into.insert(name.clone(), quantity)),
        }
    }
}

pub fn add_all(into: &mut ResourceList, from: &ResourceList) {
    merge(into, from, Quantity::saturating_add);
}

pub fn add(into: &mut ResourceList, name: &str, quantity: Quantity) {
    let sum = into.entry(name.to_owned()).or_default();
    *sum = sum.saturating_add(quantity);
}

pub fn fill_missing(into: &mut ResourceList, from: &ResourceList) {
    merge(into, from, |present, _| present);
}

/// The resources that both lists have, and of which `left` has more.
pub fn exceeding<'a>(left: &'a ResourceList, right: &ResourceList) -> Vec<&'a str> {
    let exceeds = |name: &str, quantity: Quantity| {
        right.get(name).is_some_and(|bound| quantity.amount(name) > bound.amount(name))
    };
    left.iter().filter(|(name, quantity)| exceeds(name, **quantity)).map(|(name, _)| name.as_str()).collect()
}
