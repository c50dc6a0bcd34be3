//! What is to be placed, and how that reads in one flavor's levels.

use std::sync::Arc;

use super::tree::FlavorNodes;
use crate::api::{PodRequests, TopologyMode, TopologyRequest};
use crate::quota::{NodeConstraints, Repulsion};

/// Some pods of one pod set, in the flavor that they were given.
#[derive(Clone, Debug, PartialEq)]
pub struct Need {
    pub pod_set: Arc<str>,
    pub flavor: Arc<str>,
    pub count: i64,
    pub request: TopologyRequest,
    pub per_pod: PodRequests,
    pub constraints: NodeConstraints,
    pub repulsion: Repulsion,
}

/// What is placed in one go: a pod set, or a group's workers with their leader.
#[derive(Clone, Copy)]
pub struct Unit<'a> {
    pub workers: &'a Need,
    pub leader: Option<&'a Need>,
}

/// A request in depths. The whole flavor has depth 0, and the widest level depth 1.
pub struct Shape {
    pub start: usize,
    pub is_required: bool,
    /// It takes the smallest domain that fits. Otherwise it uses up small gaps.
    pub is_tight: bool,
    /// The depth and size of each layer. Without slices, each pod is one.
    pub layers: Vec<(usize, i64)>,
    pub slice_depth: usize,
    pub slice_size: i64,
    /// A last slice that is not full counts as a whole one.
    pub slices: i64,
    /// The pods of that last slice, rounded up to the next layer's size.
    pub last_slice: i64,
}

impl<'a> Unit<'a> {
    /// A group stands where its first member does. The error names a pod set, and what is wrong with it.
    pub fn all(needs: &'a [Need]) -> Result<Vec<Self>, (&'a Need, String)> {
        let mut units = Vec::new();
        for need in needs {
            let group = need.request.group.as_ref();
            let members = Vec::from_iter(
                needs.iter().filter(|it| group.is_some() && it.request.group.as_ref() == group),
            );
            let (workers, leader) = match members[..] {
                [] | [_] => (need, None),
                [first, ..] if first.pod_set != need.pod_set => continue,
                [workers, leader] | [leader, workers] if leader.count == 1 => (workers, Some(leader)),
                _ => {
                    return Err((
                        need,
                        "a pod set group must have two pod sets, one with a single pod".into(),
                    ));
                }
            };
            if leader.is_some() && !workers.request.layers.is_empty() {
                return Err((need, "a pod set group cannot have slices".into()));
            }
            units.push(Self { workers, leader });
        }
        Ok(units)
    }
}

impl Shape {
    pub fn of(need: &Need, flavor: &FlavorNodes) -> Result<Self, String> {
        let depth_of = |level: &str| {
            flavor.depth_of(level).ok_or_else(|| format!("no requested topology level: {level}"))
        };
        let (request, lowest) = (&need.request, flavor.levels.len());
        let start = match request.mode.level() {
            Some(level) => depth_of(level)?,
            None if request.layers.is_empty() => lowest,
            None => 1,
        };
        let mut layers: Vec<(usize, i64)> = Vec::new();
        for layer in &request.layers {
            let (level, depth, size) = (&layer.level, depth_of(&layer.level)?, i64::from(layer.size));
            let fault = match layers.last() {
                _ if size < 1 => "slice topology requested, but slice size not provided".into(),
                None if depth < start => {
                    format!(
                        "podset slice topology {level} is above the podset topology {}",
                        flavor.level(start)
                    )
                }
                Some((outer, _)) if depth <= *outer => format!(
                    "additional slice layer topology {level} must be at a lower level than {}",
                    flavor.level(*outer)
                ),
                Some((_, outer)) if outer % size != 0 => {
                    format!("additional slice layer size {size} must evenly divide parent layer size {outer}")
                }
                _ => {
                    layers.push((depth, size));
                    continue;
                }
            };
            return Err(fault);
        }
        let (slice_depth, slice_size) = *layers.first().unwrap_or(&(lowest, 1));
        let (slices, step) = ((need.count + slice_size - 1) / slice_size, layers.get(1).map_or(1, |it| it.1));
        Ok(Self {
            start,
            is_required: request.required_level().is_some(),
            is_tight: request.mode != TopologyMode::Unconstrained,
            layers: if layers.is_empty() { vec![(lowest, 1)] } else { layers },
            slice_depth,
            slice_size,
            slices,
            last_slice: (need.count - (slices - 1) * slice_size + step - 1) / step * step,
        })
    }

    /// In what numbers a domain of this depth, below the slice level, takes pods.
    pub fn step_at(&self, depth: usize) -> i64 {
        let governing = self.layers.iter().find(|(own, _)| depth <= *own);
        governing.filter(|_| depth > self.slice_depth).map_or(1, |(_, size)| *size)
    }
}
