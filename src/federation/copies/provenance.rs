//! Proving by UIDs that an object which was read from a worker is a Workload's copy of its job.

use std::collections::BTreeSet;

use crate::api::{Meta, Workload, keys};
use crate::store::Context;

/// All that the proof needs of the manager, so that it can be made away from the store.
pub struct Provenance {
    pub workload: Meta,
    origin: String,
    manager: Option<String>,
    /// The kind and name of its job, or of each Pod of its group.
    jobs: BTreeSet<(String, String)>,
}

impl Provenance {
    pub fn new(context: Context, workload: &Workload) -> Self {
        let owners = workload.metadata.owner_references.iter();
        Self {
            workload: workload.metadata.clone(),
            origin: context.config.multi_kueue.origin.clone(),
            manager: context.store.identity().map(str::to_owned),
            jobs: owners.map(|owner| (owner.kind.clone(), owner.name.clone())).collect(),
        }
    }

    /// Whether the pod says that it runs under the Workload. That picks among a job's pods, and proves nothing.
    pub fn is_named_by(&self, pod: &Meta) -> bool {
        let slice = self.workload.annotation(keys::SLICE_NAME);
        pod.annotation(keys::POD_WORKLOAD) == Some(&self.workload.name)
            || slice.is_some_and(|slice| pod.annotation(keys::SLICE_NAME) == Some(slice))
    }

    /// Stock Kueue's hub writes no UID on a job's copy, so such a one must own the Workload copy.
    pub fn needs_workload_copy(&self, kind: &str, object: &Meta) -> bool {
        self.is_namesake(kind, object) && object.annotation(keys::STAMP_UID).is_none()
    }

    pub fn is_copy(&self, kind: &str, object: &Meta, workload_copy: Option<&Meta>) -> bool {
        let is_tied = match [keys::STAMP_UID, keys::ORIGIN_UID].map(|key| object.annotation(key)) {
            [None, None] => {
                workload_copy.is_some_and(|copy| self.is_this_hubs(copy) && copy.is_owned_by(&object.uid))
            }
            [workload, job] => {
                workload == Some(&self.workload.uid) || job.is_some_and(|uid| self.workload.is_owned_by(uid))
            }
        };
        is_tied && self.is_namesake(kind, object)
    }

    /// Operators name what they make after the job.
    pub fn may_be_made_for_it(&self, name: &str) -> bool {
        self.jobs
            .iter()
            .any(|(_, job)| name.starts_with(job.get(..job.floor_char_boundary(32)).unwrap_or(job)))
    }

    fn is_namesake(&self, kind: &str, object: &Meta) -> bool {
        self.is_this_hubs(object) && self.jobs.contains(&(kind.to_owned(), object.name.clone()))
    }

    fn is_this_hubs(&self, copy: &Meta) -> bool {
        copy.label(keys::ORIGIN) == Some(&self.origin)
            && copy.annotation(keys::STAMP_MANAGER).is_none_or(|uid| Some(uid) == self.manager.as_deref())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::patch::{JsonPath, annotation_path, label_path};

    #[test]
    fn only_a_uid_ties_a_copy_to_its_workload() {
        let meta = |json: Value| serde_json::from_value::<Meta>(json).unwrap();
        let provenance = Provenance {
            workload: meta(json!({"uid": "workload", "ownerReferences": [{"uid": "job"}]})),
            origin: "hub".into(),
            manager: Some("manager".into()),
            jobs: [("Job".into(), "train".into())].into(),
        };
        let labels = json!({keys::ORIGIN: "hub"});
        let stock_workload = meta(json!({"labels": labels, "ownerReferences": [{"uid": "copy"}]}));
        let is_copy = |kind, edits: &[(String, &str)], workload_copy| {
            let mut object = json!({"name": "train", "uid": "copy", "labels": labels});
            edits.iter().for_each(|(path, value)| object.put(path.trim_start_matches("/metadata"), *value));
            provenance.is_copy(kind, &meta(object), workload_copy)
        };
        let [stamp, origin, manager] =
            [keys::STAMP_UID, keys::ORIGIN_UID, keys::STAMP_MANAGER].map(annotation_path);
        let stamped = || (stamp.clone(), "workload");
        assert!(is_copy("Job", &[stamped()], None));
        assert!(is_copy("Job", &[(stamp.clone(), "earlier slice"), (origin.clone(), "job")], None));
        assert!(is_copy("Job", &[], Some(&stock_workload)));

        assert!(!is_copy("Job", &[], None));
        assert!(!is_copy("Job", &[("/uid".into(), "namesake")], Some(&stock_workload)));
        assert!(!is_copy("Job", &[(stamp.clone(), "other"), (origin, "other")], Some(&stock_workload)));
        assert!(!is_copy("Job", &[stamped(), (manager, "another")], None));
        assert!(!is_copy("Job", &[stamped(), (label_path(keys::ORIGIN), "another")], None));
        assert!(!is_copy("Pod", &[stamped()], None));
    }
}
