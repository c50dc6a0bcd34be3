//! Jobs, as far as their Workloads tell.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::state::{JobState, cluster_of};
use crate::api::names::is_dns_subdomain;
use crate::api::{Condition, Meta, Resource, Time, Workload, keys};
use crate::jobs::Job;
use crate::store::Store;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct JobName {
    pub namespace: String,
    pub name: String,
    pub kind: String,
}

pub struct ListedJob<'a> {
    pub name: JobName,
    /// The Workload that has got furthest, and so speaks for the job.
    pub lead: &'a Workload,
    /// With those that are history, oldest first.
    pub workloads: Vec<&'a Workload>,
}

/// The kind of a job that is a group of Pods.
pub const POD_GROUP: &str = "PodGroup";

/// `NAME` or `KIND/NAME`.
#[derive(Clone)]
pub struct JobQuery {
    kind: Option<String>,
    pub name: String,
}

impl JobName {
    pub fn of(workload: &Workload) -> Self {
        let (kind, name) = kind_and_name(workload);
        Self { namespace: workload.metadata.namespace.clone(), name: name.into(), kind: kind.into() }
    }

    pub fn of_object(job: &Job) -> Self {
        let (kind, key) =
            job.group_key().map_or((job.resource().kind, job.metadata.key()), |key| (POD_GROUP, key));
        Self { namespace: key.namespace.to_string(), name: key.name.to_string(), kind: kind.into() }
    }

    /// For a Workload of which the visibility API has told, and that the store may lack.
    pub fn of_pending(workload: &Meta, store: &Store) -> Self {
        let (kind, name) = match (store.get(&workload.key()), &workload.owner_references[..]) {
            (Some(whole), _) => return Self::of(whole),
            (None, []) => (Resource::WORKLOAD.kind, &workload.name),
            (None, [owner]) => (&*owner.kind, &owner.name),
            (None, _) => (POD_GROUP, &workload.name),
        };
        Self { namespace: workload.namespace.clone(), name: name.clone(), kind: kind.into() }
    }
}

fn kind_and_name(workload: &Workload) -> (&str, &str) {
    let meta = &workload.metadata;
    let own_kind = if meta.is_marked(keys::GROUP_WORKLOAD) { POD_GROUP } else { Resource::WORKLOAD.kind };
    meta.annotated_owner()
        .map(|(_, kind, name)| (kind, name))
        .or(meta.controller().map(|owner| (&*owner.kind, &*owner.name)))
        .unwrap_or((own_kind, &meta.name))
}

impl fmt::Display for JobName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.kind.to_lowercase(), self.name)
    }
}

impl<'a> ListedJob<'a> {
    /// In order of namespace and name.
    pub fn all(store: &'a Store, namespace: Option<&str>) -> Vec<Self> {
        let is_within = |it: &&Workload| namespace.is_none_or(|namespace| namespace == it.metadata.namespace);
        Self::among(store.all().filter(is_within))
    }

    pub fn named(store: &'a Store, name: &JobName) -> Option<Self> {
        let is_part = |workload: &Workload| {
            workload.metadata.namespace == name.namespace
                && kind_and_name(workload) == (&name.kind, &name.name)
        };
        Self::among(store.matching(is_part).into_iter()).pop()
    }

    fn among(workloads: impl Iterator<Item = &'a Workload>) -> Vec<Self> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        workloads.for_each(|workload| groups.entry(JobName::of(workload)).or_default().push(workload));
        let assemble = |(name, mut workloads): (_, Vec<&'a Workload>)| {
            workloads.sort_by_key(|workload| workload.metadata.creation_timestamp);
            let lead =
                *workloads.iter().rev().min_by_key(|each| (each.status.is_replaced(), JobState::of(each)))?;
            Some(Self { name, lead, workloads })
        };
        groups.into_iter().filter_map(assemble).collect()
    }

    pub fn state(&self) -> JobState {
        JobState::of(self.lead)
    }

    /// The Workloads that make up the job now: several for a LeaderWorkerSet, or while a job is resized.
    pub fn parts(&self) -> impl Iterator<Item = &'a Workload> {
        let is_part = |each: &&Workload| !each.status.is_finished() || std::ptr::eq(*each, self.lead);
        self.workloads.iter().copied().filter(is_part)
    }

    pub fn clusters(&self) -> BTreeSet<String> {
        self.parts().filter_map(cluster_of).collect()
    }

    /// What ails its pods on a worker or has made them fail, with the Workload that says so.
    pub fn trouble(&self) -> Option<(&'a Workload, &'a Condition)> {
        self.parts().find_map(|part| Some((part, part.status.holding(keys::POD_TROUBLE)?)))
    }

    pub fn created_at(&self) -> Time {
        self.workloads.iter().find_map(|workload| workload.metadata.creation_timestamp).unwrap_or_default()
    }

    pub fn evictions(&self) -> i64 {
        self.workloads.iter().map(|workload| workload.status.attempt()).sum()
    }
}

impl JobQuery {
    pub fn find<'a>(&self, store: &'a Store, namespace: &str) -> Result<Option<ListedJob<'a>>> {
        self.choose(ListedJob::all(store, Some(namespace)), |job| &job.name, |job| self.names_part_of(job))
    }

    /// A job's own name goes before that of a Workload, or of a pod in a group.
    pub(super) fn choose<T>(
        &self,
        jobs: Vec<T>,
        name: fn(&T) -> &JobName,
        has_part: impl Fn(&T) -> bool,
    ) -> Result<Option<T>> {
        let (mut found, mut others): (Vec<_>, Vec<_>) =
            jobs.into_iter().partition(|job| self.matches(&name(job).kind, &name(job).name));
        if found.is_empty() {
            others.retain(has_part);
            found = others;
        }
        if found.len() > 1 {
            let names: Vec<_> = found.iter().map(|job| name(job).to_string()).collect();
            bail!("{self} could mean {}; give one of these", names.join(" or "));
        }
        Ok(found.pop())
    }

    pub fn not_found(&self, namespace: &str) -> String {
        format!("no job named {self} was found in namespace {namespace}")
    }

    /// Takes a kind as kubectl does: in any case, in the plural, and with its group.
    pub fn matches(&self, kind: &str, name: &str) -> bool {
        let is_kind = |given: &str| {
            let plural_stems = [Some(given), given.strip_suffix('s')];
            plural_stems.into_iter().flatten().any(|stem| stem.eq_ignore_ascii_case(kind))
        };
        self.name == name && self.kind.as_deref().is_none_or(is_kind)
    }

    pub(super) fn names_part_of(&self, job: &ListedJob) -> bool {
        job.workloads.iter().map(|workload| &workload.metadata).any(|workload| {
            self.matches(Resource::WORKLOAD.kind, &workload.name)
                || workload.owner_references.iter().any(|owner| self.matches(&owner.kind, &owner.name))
        })
    }
}

impl FromStr for JobQuery {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text.split_once('/').map_or((None, text), |(kind, name)| (Some(kind), name));
        let kind = kind.map(str::to_lowercase);
        if !is_dns_subdomain(name) || !kind.as_deref().is_none_or(is_dns_subdomain) {
            return Err("expected NAME or KIND/NAME");
        }
        let kind = kind.as_deref().and_then(|kind| kind.split('.').next()).map(|kind| match kind {
            "wl" => "workload".to_owned(),
            _ => crate::jobs::expand_short_name(kind).unwrap_or_else(|| kind.to_owned()),
        });
        Ok(Self { kind, name: name.into() })
    }
}

impl fmt::Display for JobQuery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            Some(kind) => write!(f, "{kind}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::{Value, json};

    use super::*;
    use crate::api::FinishReason;
    use crate::store::Change;

    fn store() -> Store {
        let owned = |kind, name, is_controller| json!({"ownerReferences": [{"kind": kind, "name": name, "controller": is_controller}]});
        let ended =
            |reason| json!({"conditions": [{"type": "Finished", "status": "True", "reason": reason}]});
        let serving = json!({"annotations": {keys::OWNER_NAME: "serve", keys::OWNER_KIND: "x.io/v1, Kind=LeaderWorkerSet"}});
        let mut group = owned("Pod", "member", false);
        group["annotations"] = json!({keys::GROUP_WORKLOAD: "true"});
        let mut store = Store::default();
        for (name, mut metadata, status) in [
            ("job-train-1", owned("Job", "train", true), ended("Succeeded")),
            ("job-train-2", owned("Job", "train", true), ended(FinishReason::SliceReplaced.as_str())),
            ("jobset-train-1", owned("JobSet", "train", true), Value::Null),
            ("lws-serve-0", serving.clone(), Value::Null),
            ("lws-serve-1", serving, Value::Null),
            ("group", group, Value::Null),
            ("bare", json!({}), Value::Null),
        ] {
            (metadata["name"], metadata["namespace"]) = (name.into(), "team".into());
            let workload: Workload =
                serde_json::from_value(json!({"metadata": metadata, "status": status})).unwrap();
            store.table(Resource::WORKLOAD).observe(Change::Updated(Arc::new(workload)));
        }
        store
    }

    #[test]
    fn workloads_are_gathered_into_jobs_and_replaced_slices_are_history() {
        let describe = |job: &ListedJob| format!("{} {:?} {}", job.name, job.state(), job.parts().count());
        assert_eq!(
            Vec::from_iter(ListedJob::all(&store(), None).iter().map(describe)),
            [
                "workload/bare Queued 1",
                "podgroup/group Queued 1",
                "leaderworkerset/serve Queued 2",
                "job/train Succeeded 1",
                "jobset/train Queued 1"
            ]
        );
    }

    #[test]
    fn a_job_goes_by_many_names() {
        let store = store();
        let find = |text: &str| match text.parse::<JobQuery>().unwrap().find(&store, "team") {
            Ok(job) => job.map(|job| job.name.to_string()).unwrap_or_default(),
            Err(error) => error.to_string(),
        };
        for (given, meant) in [
            ("train", "train could mean job/train or jobset/train; give one of these"),
            ("Jobs.batch/train", "job/train"),
            ("wl/job-train-2", "job/train"),
            ("lws/serve", "leaderworkerset/serve"),
            ("group", "podgroup/group"),
            ("pod/member", "podgroup/group"),
            ("job/serve", ""),
        ] {
            assert_eq!(find(given), meant);
        }
        for bad in ["", "a/b/c", "/a", "a,b=c"] {
            assert!(bad.parse::<JobQuery>().is_err(), "{bad}");
        }
    }
}
