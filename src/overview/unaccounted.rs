//! A worker's unaccounted copies, as people are shown them.

use std::fmt;

use serde::Serialize;

use super::job::JobName;
use super::wording::{NAMES_SHOWN, listed};
use crate::api::{MultiKueueCluster, Unaccounted};

#[derive(Serialize)]
pub struct UnaccountedCopies {
    #[serde(skip)]
    cluster: String,
    count: usize,
    /// The first of them.
    copies: Vec<JobName>,
}

impl UnaccountedCopies {
    pub fn of(cluster: &MultiKueueCluster) -> Option<Self> {
        let Unaccounted { count, listed } = Unaccounted::of(cluster);
        let copies = listed.into_iter().map(|copy| JobName {
            namespace: copy.key.namespace.to_string(),
            name: copy.key.name.to_string(),
            kind: copy.kind,
        });
        (count > 0).then(|| Self { cluster: cluster.metadata.name.clone(), count, copies: copies.collect() })
    }

    pub fn fix(&self) -> String {
        format!("let them end, or: mkhub discard {} NAMESPACE/NAME, or --all", self.cluster)
    }
}

impl fmt::Display for UnaccountedCopies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = self.copies.iter().map(|copy| format!("{} {}/{}", copy.kind, copy.namespace, copy.name));
        let names = listed(names.take(NAMES_SHOWN).collect(), self.count).unwrap_or_default();
        let noun = if self.count == 1 { "copy" } else { "copies" };
        write!(f, "{} runs {} {noun} that the manager has no record of: {names}", self.cluster, self.count)
    }
}
