//! Quota and requests, in a form for people.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::api::{ClusterQueue, Quantity, ResourceList, Workload};
use crate::quota::pod_requests;

/// The steps in which a gauge is drawn.
pub const BAR_LENGTH: usize = 10;

/// By resource.
pub type Gauges = BTreeMap<String, Gauge>;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Gauge {
    used: Quantity,
    free: Quantity,
    nominal: Quantity,
}

impl Gauge {
    /// A borrower uses more than its nominal quota, and has none free.
    pub fn new(resource: &str, used: Quantity, nominal: Quantity) -> Self {
        let free = nominal.amount(resource).saturating_sub(used.amount(resource)).max(0);
        Self { used, free: Quantity::from_amount(resource, free), nominal }
    }

    /// What is used, free and nominal.
    pub fn amounts(&self, resource: &str) -> [String; 3] {
        [self.used, self.free, self.nominal].map(|it| short(resource, it))
    }

    pub fn describe_room(&self, resource: &str) -> String {
        format!("{resource} {} of {}", short(resource, self.free), short(resource, self.nominal))
    }

    pub fn filled(&self) -> usize {
        self.filled_of(BAR_LENGTH)
    }

    pub fn percent(&self) -> usize {
        self.filled_of(100)
    }

    /// Empty and full mean exactly that, so that one free GPU in a hundred shows.
    fn filled_of(&self, steps: usize) -> usize {
        match (self.used.is_zero(), self.free.is_zero()) {
            (true, _) => 0,
            (_, true) => steps,
            _ => {
                let share = self.used.as_f64() / self.nominal.as_f64();
                ((share * steps as f64).round() as usize).clamp(1, steps - 1)
            }
        }
    }
}

/// What is reserved, over all flavors or in one.
pub fn queue_gauges(queue: &ClusterQueue, flavor: Option<&str>) -> Gauges {
    let is_wanted = |name: &str| flavor.is_none_or(|flavor| flavor == name);
    let quotas = queue.flavors().filter(|it| is_wanted(&it.name)).flat_map(|it| &it.resources);
    let usages =
        queue.status.flavors_reservation.iter().filter(|it| is_wanted(&it.name)).flat_map(|it| &it.resources);
    let used = sum(usages.map(|usage| (usage.name.clone(), usage.total.unwrap_or_default())));
    let gauge = |(resource, nominal): (String, _)| {
        let gauge = Gauge::new(&resource, used.get(&resource).copied().unwrap_or_default(), nominal);
        (resource, gauge)
    };
    sum(quotas.map(|quota| (quota.name.clone(), quota.nominal_quota))).into_iter().map(gauge).collect()
}

/// What the Workloads are charged, or failing that, what their templates ask for.
pub fn requests<'a>(workloads: impl Iterator<Item = &'a Workload>) -> ResourceList {
    let of_one = |workload: &Workload| -> Vec<ResourceList> {
        match (&workload.status.admission, &workload.status.resource_requests[..]) {
            (Some(admission), _) => admission
                .pod_set_assignments
                .iter()
                .map(|assignment| assignment.resource_usage.clone())
                .collect(),
            (None, []) => workload.spec.pod_sets.iter().map(pod_requests).collect(),
            (None, requests) => {
                requests.iter().map(|request| request.resources.clone().into_iter().collect()).collect()
            }
        }
    };
    sum(workloads.flat_map(of_one).flatten())
}

/// Such as `cpu=2,memory=4Gi`.
pub fn describe(amounts: &ResourceList) -> String {
    Vec::from_iter(
        amounts.iter().map(|(resource, amount)| format!("{resource}={}", short(resource, *amount))),
    )
    .join(",")
}

fn sum(amounts: impl Iterator<Item = (String, Quantity)>) -> ResourceList {
    let mut sums = ResourceList::new();
    for (resource, amount) in amounts {
        let sum = sums.entry(resource).or_default();
        *sum = sum.saturating_add(amount);
    }
    sums
}

/// `1.5Gi` and `0.5`, where Kubernetes would say `1536Mi` and `500m`.
pub fn short(resource: &str, quantity: Quantity) -> String {
    short_number(resource, quantity.as_f64())
}

pub fn short_number(resource: &str, units: f64) -> String {
    let is_bytes = matches!(resource, "memory" | "ephemeral-storage") || resource.starts_with("hugepages-");
    let (mut number, mut suffix) = (units, "");
    for larger in ["Ki", "Mi", "Gi", "Ti", "Pi"] {
        if is_bytes && number >= 1024.0 {
            (number, suffix) = (number / 1024.0, larger);
        }
    }
    let digits = format!("{number:.*}", if is_bytes { 1 } else { 3 });
    format!("{}{suffix}", digits.trim_end_matches('0').trim_end_matches('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_are_short() {
        for (resource, given, shown) in
            [("cpu", "1500m", "1.5"), ("cpu", "0", "0"), ("gpu", "2k", "2000"), ("memory", "1536Mi", "1.5Gi")]
        {
            assert_eq!(short(resource, given.parse().unwrap()), shown);
        }
    }

    #[test]
    fn a_bar_is_full_or_empty_only_if_the_quota_is() {
        let filled = |(used, nominal)| {
            Gauge::new("gpu", Quantity::from_units(used), Quantity::from_units(nominal)).filled()
        };
        let cases =
            [(0, 0), (1, 100), (50, 100), (99, 100), (100, 100), (5, 0), (-1, 0), (i64::MIN, i64::MAX)];
        assert_eq!(cases.map(filled), [0, 1, 5, 9, 10, 10, 1, 1]);
    }
}
