//! Bringing edits of a running job to its copy.
//!
//! A worker adds to a copy and fills in defaults, so comparing the two would find edits where there
//! are none. The copy carries a fingerprint of each field as it was sent instead.

use std::collections::BTreeSet;

use serde_json::Value;
use sha1::{Digest, Sha1};

use crate::api::keys;
use crate::api::patch::{JsonPath, annotation_path, child, contains, is_equivalent};
use crate::jobs::Job;

const SECTIONS: [&str; 3] = ["/spec", "/metadata/labels", "/metadata/annotations"];
/// These are about queueing, and reach the worker through the Workload if they matter there.
const OWN_PREFIXES: [&str; 2] = ["kueue.x-k8s.io/", "mkhub.dev/"];

pub fn stamp_fingerprints(copy: &mut Value) {
    copy.put(&annotation_path(keys::STAMP_SENT), fingerprints(copy));
}

/// Whether `copy` was last sent exactly what is `wanted` now.
pub fn is_current(copy: &Job, wanted: &Value) -> bool {
    copy.metadata.annotation(keys::STAMP_SENT) == Some(&fingerprints(wanted))
}

/// `held`, which is the JSON of `copy`, with each field that has been edited since it was sent.
pub fn edited(copy: &Job, held: &Value, wanted: &Value) -> Value {
    let (kind, mut new) = (copy.kind, held.clone());
    let mut as_run = wanted.clone();
    let of_the_worker = [kind.suspend_path(), kind.managed_by_path()].map(String::from);
    for path in kind.injected_paths(wanted).iter().chain(&of_the_worker) {
        as_run.put(path, held.at(path).clone());
    }
    let sent: Option<BTreeSet<_>> =
        copy.metadata.annotation(keys::STAMP_SENT).map(|all| all.split(' ').collect());
    for (path, value) in fields(wanted) {
        let is_edited = match &sent {
            Some(sent) => !sent.contains(fingerprint(&path, value).as_str()),
            // The copy is stock Kueue's, or an earlier release's.
            None => path.starts_with("/spec") && !contains(held.at(&path), as_run.at(&path)),
        };
        if is_edited {
            new.put(&path, as_run.at(&path).clone());
        }
    }
    let sent_paths: BTreeSet<_> = sent.iter().flatten().filter_map(|entry| entry.split(':').next()).collect();
    for (path, _) in fields(held).filter(|(path, _)| is_blank(wanted.at(path))) {
        if sent_paths.contains(digest(&path).as_str()) {
            new.put(&path, as_run.at(&path).clone());
        }
    }
    if is_equivalent(&new, held) {
        return held.clone();
    }
    new.put(&annotation_path(keys::STAMP_SENT), fingerprints(wanted));
    new
}

/// A field of `sent` that `stored` lacks, as when a worker's CRD is older than the manager's.
pub fn dropped_field(stored: &Value, sent: &Value) -> Option<String> {
    let below = |name: &str, stored: &Value, sent: &Value| match stored.is_null() {
        true => (!is_blank(sent)).then(|| format!(".{name}")),
        false => dropped_field(stored, sent).map(|rest| format!(".{name}{rest}")),
    };
    match (stored, sent) {
        (Value::Object(stored), Value::Object(sent)) => {
            sent.iter().find_map(|(name, value)| below(name, stored.get(name).unwrap_or(&Value::Null), value))
        }
        (Value::Array(stored), Value::Array(sent)) if stored.len() == sent.len() => stored
            .iter()
            .zip(sent)
            .enumerate()
            .find_map(|(index, (stored, sent))| below(&index.to_string(), stored, sent)),
        _ => None,
    }
}

fn fields(job: &Value) -> impl Iterator<Item = (String, &Value)> {
    SECTIONS.into_iter().flat_map(move |section| {
        let members = job.at(section).as_object().into_iter().flatten();
        let is_users = |name: &str| !OWN_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        members
            .filter(move |(name, value)| is_users(name) && !is_blank(value))
            .map(move |(name, value)| (child(section, name), value))
    })
}

fn fingerprints(job: &Value) -> String {
    Vec::from_iter(fields(job).map(|(path, value)| fingerprint(&path, value))).join(" ")
}

fn fingerprint(path: &str, value: &Value) -> String {
    let mut text = String::new();
    spell(value, &mut text);
    format!("{}:{}", digest(path), digest(&text))
}

/// Leaves out what a round trip through Go adds, drops or retypes.
fn spell(value: &Value, text: &mut String) {
    match value {
        Value::Object(members) => {
            for (name, member) in members.iter().filter(|(_, member)| !is_blank(member)) {
                text.push_str(name);
                spell(member, text);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| spell(item, text)),
        Value::String(word) => text.push_str(word),
        other => text.push_str(&other.to_string()),
    }
    text.push('\0');
}

fn is_blank(value: &Value) -> bool {
    contains(&Value::Null, value)
}

fn digest(text: &str) -> String {
    let [first, second, third, ..] = Sha1::digest(text).0;
    format!("{:06x}", u32::from_be_bytes([0, first, second, third]))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::jobs::KINDS;

    fn submitted() -> Value {
        json!({"metadata": {"labels": {"team": "a", "old": "x"}}, "spec": {"suspend": true, "activeDeadlineSeconds": 60,
            "template": {"spec": {"containers": [{"name": "main"}]}}}})
    }

    /// What a worker makes of `sent`.
    fn running(mut sent: Value) -> Value {
        sent.put("/metadata/labels/workers", "own");
        sent.put("/spec/suspend", false);
        sent.put("/spec/backoffLimit", 6);
        sent.put("/spec/template/spec/nodeSelector", json!({"pool": "a"}));
        sent
    }

    #[test]
    fn the_stored_form_is_fixed() {
        assert_eq!(fingerprints(&json!({"spec": {"a": 1, "blank": {"b": []}}})), "f498d2:e91fe1");
    }

    #[test]
    fn only_what_the_user_edited_is_changed() {
        let mut sent = submitted();
        stamp_fingerprints(&mut sent);
        let held = running(sent);
        let copy = Job::decode(KINDS[0], &held).unwrap();
        assert!(is_current(&copy, &submitted()));
        assert_eq!(edited(&copy, &held, &submitted()), held);

        let mut wanted = submitted();
        wanted.put("/metadata/labels", json!({"team": "b"}));
        wanted.put("/spec/activeDeadlineSeconds", Value::Null);
        wanted.put("/spec/template/spec/hostname", "new");
        let new = edited(&copy, &held, &wanted);
        stamp_fingerprints(&mut wanted);
        assert_eq!(new, running(wanted));
    }

    #[test]
    fn a_copy_without_fingerprints_gets_the_fields_that_differ() {
        let held = running(submitted());
        let (copy, mut wanted) = (Job::decode(KINDS[0], &held).unwrap(), submitted());
        assert_eq!(edited(&copy, &held, &wanted), held);
        wanted.put("/spec/activeDeadlineSeconds", 90);
        assert_eq!(edited(&copy, &held, &wanted)["spec"], running(wanted)["spec"]);
    }

    #[test]
    fn a_pruned_field_is_named() {
        let sent = json!({"jobs": [{"name": "a", "newer": 1, "unset": false}]});
        assert_eq!(dropped_field(&json!({"jobs": [{"name": "a"}]}), &sent).unwrap(), ".jobs.0.newer");
        assert_eq!(dropped_field(&json!({"jobs": [{"name": "a", "newer": 2}]}), &sent), None);
    }
}
