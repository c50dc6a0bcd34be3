//! Noticing that another controller on the manager undoes the status that the hub writes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::api::patch::JsonPath;
use crate::api::{Operation, Plan, Request};
use crate::jobs::Job;

/// Fewer may be conflicts with writes that had nothing to do with the status.
const MOST_REPEATS: u8 = 3;

/// By the name of the job, or of each Pod of a group.
#[derive(Default)]
pub struct Overwrites(BTreeMap<String, LastWrite>);

#[derive(Default)]
struct LastWrite {
    /// A hash of what it was made from, and of the fields that it changed.
    cause: u64,
    /// The version of the job that it was meant for.
    version: String,
    repeats: u8,
}

impl Overwrites {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sends `write`, which shows `source`, unless that has been undone too often. From then on each
    /// change of the source is written once.
    pub fn send(&mut self, job: &Job, source: &str, write: Request, plan: &mut Plan) {
        let Operation::PatchStatus(patch) = &write.operation else { return plan.send(write) };
        let fields = Vec::from_iter(patch.at("/status").as_object().into_iter().flat_map(|it| it.keys()));
        let (meta, last) = (&job.metadata, self.0.entry(job.metadata.name.clone()).or_default());
        let has_given_up = last.repeats == MOST_REPEATS;
        // Once the other controller is known, it makes no difference which fields it has changed.
        let cause = |has_given_up: bool| {
            let made_from = (source, meta.edition(), Some(&fields).filter(|_| !has_given_up));
            BuildHasherDefault::<DefaultHasher>::default().hash_one(made_from)
        };
        if last.cause != cause(has_given_up) {
            let repeats = if has_given_up { MOST_REPEATS } else { 0 };
            *last = LastWrite { cause: cause(has_given_up), version: meta.resource_version.clone(), repeats };
        } else if last.version != meta.resource_version {
            if has_given_up {
                return;
            }
            last.repeats += 1;
            if last.repeats == MOST_REPEATS {
                last.cause = cause(true);
                let why = "Another controller in this cluster keeps overwriting the status that comes from the \
                           worker, so it may be wrong until the job ends. That controller ignores managedBy";
                return plan.events.push(job.warning("StatusOverwritten", why));
            }
            last.version.clone_from(&meta.resource_version);
        }
        plan.send(write);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::KINDS;

    #[test]
    fn a_status_that_keeps_being_undone_is_then_written_once_for_each_change() {
        let mut overwrites = Overwrites::default();
        let mut decide = |source: &str, version: u32| {
            let meta = json!({"name": "train", "generation": 1, "resourceVersion": version.to_string()});
            let (job, mut plan) =
                (Job::decode(KINDS[0], &json!({"metadata": meta})).unwrap(), Plan::default());
            overwrites.send(&job, source, job.edit_status(|_| json!({"active": 1})).unwrap(), &mut plan);
            (plan.requests.len(), plan.events.len())
        };
        // A write that has failed is repeated for the same version, however often.
        assert_eq!([1; 9].map(|version| decide("a", version)), [(1, 0); 9]);
        assert_eq!(
            [2, 3, 4, 4, 5].map(|version| decide("a", version)),
            [(1, 0), (1, 0), (0, 1), (0, 0), (0, 0)]
        );
        assert_eq!([5, 7, 7].map(|version| decide("b", version)), [(1, 0), (0, 0), (0, 0)]);
    }
}
