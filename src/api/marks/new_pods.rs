//! `mkhub.dev/new-pods` on a Workload: the pods that the webhook has just counted, each as `POD-SET/UID/TIME`.

use crate::api::{Meta, Time, keys};

#[derive(Debug, PartialEq)]
pub struct NewPod<'a> {
    pub pod_set: &'a str,
    pub uid: &'a str,
    pub allowed_at: Time,
}

pub fn of(workload: &Meta) -> impl Iterator<Item = NewPod<'_>> {
    workload.annotation(keys::NEW_PODS).into_iter().flat_map(|all| all.split(',')).filter_map(|entry| {
        let mut parts = entry.split('/');
        Some(NewPod { pod_set: parts.next()?, uid: parts.next()?, allowed_at: parts.next()?.parse().ok()? })
    })
}

pub fn text(pods: &[NewPod]) -> String {
    Vec::from_iter(pods.iter().map(|it| format!("{}/{}/{}", it.pod_set, it.uid, it.allowed_at))).join(",")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let stored = "web/u1/2026-01-01T00:00:00Z,db/u2/2026-01-01T00:00:01Z";
        let workload =
            serde_json::from_value(json!({"annotations": {"mkhub.dev/new-pods": stored}})).unwrap();
        let pods = Vec::from_iter(of(&workload));
        assert_eq!((pods[1].pod_set, pods[1].uid, &*text(&pods)), ("db", "u2", stored));
    }
}
