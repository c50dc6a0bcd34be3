//! The topology annotations that a job's pods may have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::faults::Faults;
use crate::api::{PodSetTopologyRequest, PodsetSliceRequiredTopologyConstraint, keys};
use crate::jobs::topology::go_boolean;
use crate::jobs::{Job, PodSetSource};

const MOST_LAYERS: usize = 3;
const MODES: [&str; 3] = [keys::REQUIRED_TOPOLOGY, keys::PREFERRED_TOPOLOGY, keys::UNCONSTRAINED_TOPOLOGY];

/// As in Kueue, these are checked only through their Pods, or not at all.
const UNCHECKED: [&str; 3] = ["AppWrapper", "Deployment", "StatefulSet"];
/// The kinds in which both pod sets of a group are known at once.
const WITH_GROUPS: [&str; 6] = ["JobSet", "MPIJob", "LeaderWorkerSet", "RayJob", "RayCluster", "RayService"];

pub fn find_faults(job: &Job, faults: &mut Faults) {
    let kind = job.resource().kind;
    if UNCHECKED.contains(&kind) || !job.mentions("kueue.x-k8s.io/podset-") {
        return;
    }
    let (sources, mut groups) =
        (job.kind.pod_set_sources(&job.to_value(), &Value::Null), BTreeMap::<_, Vec<_>>::new());
    for source in &sources {
        check_modes(source, job.is_elastic(), faults);
        // A Pod is one of a group whose size it does not decide, and an elastic job may grow.
        check_slices(source, (job.pod.is_none() && !job.is_elastic()).then_some(source.count), faults);
        if let Some(name) = source.annotation(keys::POD_SET_GROUP) {
            check_member(source, name, faults);
            groups.entry(name).or_default().push(source);
        }
    }
    groups.values().filter(|_| WITH_GROUPS.contains(&kind)).for_each(|members| check_group(members, faults));
}

/// For the request in a Workload.
pub fn check_request(path: &str, request: &PodSetTopologyRequest, faults: &mut Faults) {
    let (level, size) = (request.pod_set_slice_required_topology.is_some(), request.pod_set_slice_size);
    let path = format_args!("{path}.podSetSliceSize");
    faults.require(level == size.is_some(), path, "must be set together with podSetSliceRequiredTopology");
    faults.require(size.is_none_or(|size| size >= 1), path, "must be greater than or equal to 1");
}

fn path(source: &PodSetSource, key: &str) -> String {
    format!("{}.metadata.annotations[{key}]", source.path.replace('/', ".")).trim_start_matches('.').into()
}

fn check_modes(source: &PodSetSource, is_elastic: bool, faults: &mut Faults) {
    let given = Vec::from_iter(MODES.into_iter().filter_map(|key| Some((key, source.annotation(key)?))));
    for (key, value) in &given {
        let path = path(source, key);
        faults.require(
            given.len() == 1,
            &path,
            format_args!("must not contain more than one of {}", MODES.join(", ")),
        );
        if *key == keys::UNCONSTRAINED_TOPOLOGY {
            faults.require(go_boolean(value).is_some(), path, "must be true or false");
        } else {
            faults.key(&path, value);
            faults.require(!is_elastic, path, "an elastic job may only be unconstrained");
        }
    }
}

fn check_slices(source: &PodSetSource, count: Option<i32>, faults: &mut Faults) {
    let [level, size, layers] =
        [keys::SLICE_TOPOLOGY, keys::SLICE_SIZE, keys::SLICE_LAYERS].map(|key| source.annotation(key));
    let together = format_args!("must be set together with {}", keys::SLICE_TOPOLOGY);
    faults.require(level.is_some() == size.is_some(), path(source, keys::SLICE_SIZE), together);
    let check_size = |key, size: Option<i32>, faults: &mut Faults| {
        faults.require(size >= Some(1), path(source, key), "a size must be a whole number of at least 1");
        let why = format_args!("a size must not be greater than the pod set's count, {}", count.unwrap_or(0));
        faults.require(count.is_none_or(|count| size <= Some(count)), path(source, key), why);
    };
    level.into_iter().for_each(|level| faults.key(path(source, keys::SLICE_TOPOLOGY), level));
    size.into_iter().for_each(|size| check_size(keys::SLICE_SIZE, size.parse().ok(), faults));
    let Some(layers) = layers else { return };
    let path = path(source, keys::SLICE_LAYERS);
    faults.require(
        level.or(size).is_none(),
        &path,
        format_args!("may not be set beside {}", keys::SLICE_TOPOLOGY),
    );
    let layers = match serde_json::from_str::<Vec<PodsetSliceRequiredTopologyConstraint>>(layers) {
        Ok(layers) if (1..=MOST_LAYERS).contains(&layers.len()) => layers,
        Ok(_) => {
            return faults.require(false, path, format_args!("must have from 1 to {MOST_LAYERS} entries"));
        }
        Err(error) => {
            return faults.require(
                false,
                path,
                format_args!("must be a JSON list of topology and size: {error}"),
            );
        }
    };
    let (mut seen, mut outer) = (BTreeSet::new(), None::<i32>);
    for layer in &layers {
        faults.key(&path, &layer.topology);
        faults.require(
            seen.insert(&layer.topology),
            &path,
            format_args!("duplicate level {:?}", layer.topology),
        );
        check_size(keys::SLICE_LAYERS, Some(layer.size), faults);
        let divides = outer.replace(layer.size).is_none_or(|outer| outer.checked_rem(layer.size) == Some(0));
        faults.require(divides || layer.size < 1, &path, "each size must divide the one before it");
    }
}

fn check_member(source: &PodSetSource, name: &str, faults: &mut Faults) {
    let (path, has) = (path(source, keys::POD_SET_GROUP), |key| source.annotation(key).is_some());
    faults.require(name.parse::<u64>().is_err(), &path, "must not be a number");
    let has_slices = [keys::SLICE_TOPOLOGY, keys::SLICE_SIZE, keys::SLICE_LAYERS].into_iter().any(has);
    faults.require(!has_slices, &path, "may not be set beside slices");
    let why = format_args!("needs {} or {}", keys::REQUIRED_TOPOLOGY, keys::PREFERRED_TOPOLOGY);
    faults.require(has(keys::REQUIRED_TOPOLOGY) || has(keys::PREFERRED_TOPOLOGY), path, why);
}

fn check_group(members: &[&PodSetSource], faults: &mut Faults) {
    let Some(path) = members.first().map(|first| path(first, keys::POD_SET_GROUP)) else { return };
    let [one, other] = members else {
        return faults.require(false, path, "a group must have exactly two pod sets");
    };
    faults.require(
        one.count == 1 || other.count == 1,
        &path,
        "one pod set of a group must have a single pod",
    );
    let is_alike = MODES.into_iter().all(|key| one.annotation(key) == other.annotation(key));
    faults.require(is_alike, path, "both pod sets of a group must ask for the same topology");
}
