//! Free capacity by domain, in a flavor with a topology.

use serde::Serialize;

use super::amounts::{Gauge, Gauges};
use crate::api::{FlavorDomains, FreeDomain, LevelDomains, Quantity};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LevelSummary {
    pub level: String,
    pub domains: usize,
    /// What they are ranked by.
    pub resource: String,
    pub most_free: Vec<DomainSummary>,
}

#[derive(Serialize)]
pub struct DomainSummary {
    pub name: String,
    pub capacity: Gauges,
}

impl LevelSummary {
    /// Widest first.
    pub fn all(report: FlavorDomains) -> Vec<Self> {
        let FlavorDomains { resources, levels } = report.outline();
        let domain = |FreeDomain { name, free, total, .. }| {
            let gauge = |(resource, (free, total)): (&String, (i64, i64))| {
                let [used, total] =
                    [total.saturating_sub(free), total].map(|it| Quantity::from_amount(resource, it));
                (resource.clone(), Gauge::new(resource, used, total))
            };
            DomainSummary {
                name,
                capacity: resources.iter().zip(free.into_iter().zip(total)).map(gauge).collect(),
            }
        };
        let level = |LevelDomains { level, count, largest }| {
            let (resource, most_free) =
                (resources.first()?.clone(), largest.into_iter().map(domain).collect());
            (!level.is_empty()).then_some(Self { level, domains: count, resource, most_free })
        };
        levels.into_iter().filter_map(level).collect()
    }

    /// Each domain's name, with its gauge of the resource that ranks it.
    pub fn ranking(&self) -> impl Iterator<Item = (&str, &Gauge)> {
        self.most_free
            .iter()
            .filter_map(|domain| Some((domain.name.as_str(), domain.capacity.get(&self.resource)?)))
    }
}
