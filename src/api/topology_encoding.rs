//! The compact form in which a `topologyAssignment` lists its leaves.

use std::sync::Arc;

use super::{
    TopologyAssignment, TopologyAssignmentSlice, TopologyAssignmentSliceLevelIndividualValues,
    TopologyAssignmentSliceLevelValues, TopologyAssignmentSlicePodCounts,
};

/// Stands between the level values of a domain's name. No label value can hold it.
pub const BETWEEN_LEVELS: &str = "/";

const MOST_LEAVES_IN_A_SLICE: usize = 100_000;

/// A leaf's name, and its number of pods.
pub type LeafPods = (Arc<str>, i64);

impl TopologyAssignment {
    pub fn new(levels: Vec<String>, leaves: &[LeafPods]) -> Self {
        let slice = |leaves: &[LeafPods]| {
            let values_at = |level: usize| {
                let values = leaves.iter().map(|(name, _)| name.split(BETWEEN_LEVELS).nth(level));
                compress(&Vec::from_iter(values.map(Option::unwrap_or_default)))
            };
            let counts = Vec::from_iter(leaves.iter().map(|(_, it)| i32::try_from(*it).unwrap_or(i32::MAX)));
            let universal = counts.first().copied().filter(|first| counts.iter().all(|it| it == first));
            TopologyAssignmentSlice {
                domain_count: i32::try_from(leaves.len()).unwrap_or(i32::MAX),
                values_per_level: (0..levels.len()).map(values_at).collect(),
                pod_counts: TopologyAssignmentSlicePodCounts {
                    individual: if universal.is_some() { Vec::new() } else { counts },
                    universal,
                },
            }
        };
        Self { slices: leaves.chunks(MOST_LEAVES_IN_A_SLICE).map(slice).collect(), levels }
    }

    /// In the order that defines ranks.
    pub fn leaves(&self) -> Vec<LeafPods> {
        self.slices.iter().flat_map(TopologyAssignmentSlice::leaves).filter(|(_, pods)| *pods > 0).collect()
    }
}

impl TopologyAssignmentSlice {
    fn leaves(&self) -> impl Iterator<Item = LeafPods> {
        let lists = self.values_per_level.iter().filter_map(|it| Some(it.individual.as_ref()?.roots.len()));
        let counts = &self.pod_counts;
        // Without a list every leaf is the same one, so `domainCount` never decides how much is allocated.
        let listed = lists.chain(counts.universal.is_none().then_some(counts.individual.len())).min();
        let times = if listed.is_some() { 1 } else { i64::from(self.domain_count) };
        (0..listed.unwrap_or(1)).map(move |index| {
            let values = Vec::from_iter(self.values_per_level.iter().map(|values| values.get(index)));
            let pods = counts.universal.or_else(|| counts.individual.get(index).copied()).unwrap_or(0);
            (values.join(BETWEEN_LEVELS).into(), (i64::from(pods) * times).min(i32::MAX.into()))
        })
    }
}

impl TopologyAssignmentSliceLevelValues {
    fn get(&self, index: usize) -> String {
        let Some(values) = &self.individual else { return self.universal.clone().unwrap_or_default() };
        let parts = [values.prefix.as_ref(), values.roots.get(index), values.suffix.as_ref()];
        parts.into_iter().flatten().map(String::as_str).collect()
    }
}

fn compress(values: &[&str]) -> TopologyAssignmentSliceLevelValues {
    let first = values.first().copied().unwrap_or_default();
    if values.iter().all(|value| *value == first) {
        return TopologyAssignmentSliceLevelValues { universal: Some(first.into()), individual: None };
    }
    let (mut prefix, mut suffix) = (first, first);
    for value in values {
        while !value.ends_with(suffix) {
            suffix = &suffix[suffix.ceil_char_boundary(1)..];
        }
    }
    let stems = || values.iter().map(|value| value.strip_suffix(suffix).unwrap_or(value));
    for stem in stems() {
        while !stem.starts_with(prefix) {
            prefix = &prefix[..prefix.floor_char_boundary(prefix.len() - 1)];
        }
    }
    let roots = stems().map(|stem| stem.strip_prefix(prefix).unwrap_or(stem).to_owned()).collect();
    let [prefix, suffix] = [prefix, suffix].map(|part| (!part.is_empty()).then(|| part.to_owned()));
    let individual = Some(TopologyAssignmentSliceLevelIndividualValues { prefix, suffix, roots });
    TopologyAssignmentSliceLevelValues { universal: None, individual }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::api::patch::to_json;

    fn leaves(pairs: &[(&str, i64)]) -> Vec<LeafPods> {
        pairs.iter().map(|(name, pods)| (Arc::from(*name), *pods)).collect()
    }

    #[test]
    fn it_is_stored_as_kueue_stores_it() {
        let assignment = TopologyAssignment::new(
            vec!["host".into()],
            &leaves(&[("n1", 4), ("n2", 3), ("n3", 1), ("n6", 6)]),
        );
        let values = json!([{"individual": {"prefix": "n", "roots": ["1", "2", "3", "6"]}}]);
        let slice =
            json!({"domainCount": 4, "valuesPerLevel": values, "podCounts": {"individual": [4, 3, 1, 6]}});
        assert_eq!(to_json(&assignment), json!({"levels": ["host"], "slices": [slice]}));
    }

    #[test]
    fn any_cutting_is_read_and_a_huge_count_costs_nothing() {
        let stored = json!({"levels": ["block", "rack"], "slices": [
            {"domainCount": 2, "podCounts": {"universal": 3}, "valuesPerLevel": [
                {"universal": "b1"}, {"individual": {"prefix": "r", "suffix": "-x", "roots": ["1", ""]}}]},
            {"domainCount": i32::MAX, "podCounts": {"universal": 1}, "valuesPerLevel": [
                {"universal": "b2"}, {"universal": "r9"}]},
        ]});
        let assignment: TopologyAssignment = serde_json::from_value(stored).unwrap();
        assert_eq!(assignment.leaves(), leaves(&[("b1/r1-x", 3), ("b1/r-x", 3), ("b2/r9", i32::MAX.into())]));
    }

    proptest! {
        #[test]
        fn what_is_written_is_read_back(pairs in vec(("[abé]{0,4}/[ab]{0,4}", 1..3i64), 1..6)) {
            let written = Vec::from_iter(pairs.iter().map(|(name, pods)| (Arc::from(name.as_str()), *pods)));
            let assignment = TopologyAssignment::new(vec!["block".into(), "rack".into()], &written);
            let each_pod = |leaves: &[LeafPods]| {
                Vec::from_iter(leaves.iter().flat_map(|(name, pods)| (0..*pods).map(|_| name.clone())))
            };
            prop_assert_eq!(each_pod(&assignment.leaves()), each_pod(&written));
        }
    }
}
