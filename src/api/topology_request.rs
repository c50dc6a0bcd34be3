//! What a pod set's `topologyRequest` asks for.

use super::PodSetTopologyRequest;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct TopologyRequest {
    pub mode: TopologyMode,
    /// Widest first.
    pub layers: Vec<SliceLayer>,
    pub group: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum TopologyMode {
    Required(String),
    Preferred(String),
    #[default]
    Unconstrained,
}

/// Every `size` pods share one domain of `level`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SliceLayer {
    pub level: String,
    pub size: i32,
}

impl PodSetTopologyRequest {
    /// Nothing if it has only index labels, which every indexed job is given.
    pub fn asked(&self) -> Option<TopologyRequest> {
        let layer = |level: &String, size| SliceLayer { level: level.clone(), size };
        let layers = match &self.podset_slice_required_topology_constraints[..] {
            [] => {
                let size = self.pod_set_slice_size.unwrap_or(0);
                Vec::from_iter(self.pod_set_slice_required_topology.iter().map(|level| layer(level, size)))
            }
            layers => layers.iter().map(|it| layer(&it.topology, it.size)).collect(),
        };
        let mode = match (&self.required, &self.preferred) {
            (Some(level), _) => TopologyMode::Required(level.clone()),
            (None, Some(level)) => TopologyMode::Preferred(level.clone()),
            _ if self.unconstrained == Some(true) || !layers.is_empty() => TopologyMode::Unconstrained,
            _ => return None,
        };
        let group = self.pod_set_group_name.clone().filter(|_| mode != TopologyMode::Unconstrained);
        Some(TopologyRequest { mode, layers, group })
    }

    /// Whether it has one of the three annotations by which stock Kueue tells a placed pod from others.
    pub fn has_mode(&self) -> bool {
        self.required.is_some() || self.preferred.is_some() || self.unconstrained.is_some()
    }
}

impl TopologyRequest {
    /// Every level that it names.
    pub fn levels(&self) -> impl Iterator<Item = &str> {
        self.mode.level().into_iter().chain(self.layers.iter().map(|layer| layer.level.as_str()))
    }

    pub fn required_level(&self) -> Option<&str> {
        self.mode.level().filter(|_| matches!(self.mode, TopologyMode::Required(_)))
    }
}

impl TopologyMode {
    pub fn level(&self) -> Option<&str> {
        match self {
            Self::Required(level) | Self::Preferred(level) => Some(level),
            Self::Unconstrained => None,
        }
    }
}
