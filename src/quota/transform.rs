//! The configuration's exclusions and transformations, applied to one pod's requests.

use super::lists;
use crate::api::{Quantity, ResourceList};
use crate::config::Resources;

pub fn chargeable(mut requests: ResourceList, config: &Resources) -> ResourceList {
    requests.retain(|name, _| !config.exclude_prefixes.iter().any(|prefix| name.starts_with(prefix)));

    let mut outputs = ResourceList::new();
    for rule in &config.transformations {
        let Some(&input) = requests.get(&rule.input) else { continue };
        let multiplier = rule.multiply_by.as_ref().and_then(|name| requests.get(name));
        let input = multiplier.map_or(input, |&multiplier| input.saturating_mul(multiplier));
        for (name, &factor) in &rule.outputs {
            lists::add(&mut outputs, name, input.saturating_mul(factor));
        }
    }

    requests.retain(|name, _| !config.transformations.iter().any(|rule| rule.replace && rule.input == *name));
    // A negative factor is an allowance against other outputs, never against what the pod asked for.
    for (name, output) in outputs {
        lists::add(&mut requests, &name, output.max(Quantity::default()));
    }
    requests
}
