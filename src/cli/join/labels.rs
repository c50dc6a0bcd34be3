//! `--label`: the labels of a MultiKueueCluster, by which selectors and preferences choose it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::Value;

use super::marks;
use crate::api::keys;
use crate::api::names::{is_label_value, is_qualified_name};
use crate::api::patch::{JsonPath, label_path};

/// `join` finds its objects by the first two, and the last is always the worker's name.
const RESERVED: [&str; 3] = [marks::MANAGED_BY, marks::WORKER, keys::NAME_LABEL];

#[derive(Clone, Debug, PartialEq)]
pub struct LabelEdit {
    pub key: String,
    /// `None` removes the label.
    pub value: Option<String>,
}

pub fn parse(text: &str) -> Result<LabelEdit, &'static str> {
    let (key, value) = match text.split_once('=') {
        Some((key, value)) => (key, Some(value)),
        None => (text.strip_suffix('-').ok_or("expected KEY=VALUE, or KEY- to remove a label")?, None),
    };
    if !is_qualified_name(key) {
        return Err("a key is up to 63 letters, digits and inner -_. with an optional DOMAIN/ in front");
    }
    if RESERVED.contains(&key) {
        return Err("mkhub sets this label itself");
    }
    if !value.is_none_or(is_label_value) {
        return Err("a value is up to 63 letters, digits and inner -_.");
    }
    Ok(LabelEdit { key: key.into(), value: value.map(Into::into) })
}

/// The labels to apply. Those of an earlier `join` go in as `cluster` has them now, so that neither they nor
/// an edit by hand are lost.
pub fn wanted(
    earlier: &BTreeMap<String, String>,
    cluster: Option<&Value>,
    edits: &[LabelEdit],
) -> Result<BTreeMap<String, String>> {
    let current = |key: &String| Some((key.clone(), cluster?.text(&label_path(key))?.to_owned()));
    let (mut labels, mut seen) = (BTreeMap::from_iter(earlier.keys().filter_map(current)), BTreeSet::new());
    for LabelEdit { key, value } in edits {
        ensure!(seen.insert(key), "--label names {key} twice");
        match value {
            Some(value) => labels.insert(key.clone(), value.clone()),
            None => labels.remove(key),
        };
    }
    Ok(labels)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_label_is_written_as_for_kubectl() {
        let edit =
            |key: &str, value: Option<&str>| Ok(LabelEdit { key: key.into(), value: value.map(Into::into) });
        assert_eq!(parse("example.com/gpu=H_100"), edit("example.com/gpu", Some("H_100")));
        assert_eq!(parse("spot="), edit("spot", Some("")));
        assert_eq!(parse("spot-"), edit("spot", None));
        for bad in ["", "-", "spot", "=a", "a=b=c", "a=b,c=d", "a b=c", "a=b-", "é=a", "mkhub.dev/worker-"] {
            assert!(parse(bad).is_err(), "{bad:?}");
        }
    }

    #[test]
    fn earlier_labels_stay_as_they_are_now() {
        let earlier = ["kept", "edited", "deleted", "dropped"].map(|key| (key.into(), "1".into())).into();
        let cluster =
            json!({"metadata": {"labels": {"kept": "1", "edited": "2", "dropped": "1", "other": "1"}}});
        let edits = ["dropped-", "new=3"].map(|text| parse(text).unwrap());
        let labels = wanted(&earlier, Some(&cluster), &edits).unwrap();
        assert_eq!(json!(labels), json!({"kept": "1", "edited": "2", "new": "3"}));
        assert!(wanted(&earlier, None, &["a=1", "a=2"].map(|text| parse(text).unwrap())).is_err());
    }
}
