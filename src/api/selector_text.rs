//! Label selectors as `kubectl --selector` takes them.

use std::str::FromStr;

use super::{LabelSelector, LabelSelectorRequirement, Meta, MultiKueueCluster, keys};

/// A selector is read again for each decision about its job.
const LONGEST: usize = 4096;

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        check_length(text)?;
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let mut is_in_list = false;
        let terms = text.split(|letter| {
            is_in_list = letter == '(' || (is_in_list && letter != ')');
            letter == ',' && !is_in_list
        });
        let match_expressions = terms.map(|term| requirement(term.trim())).collect::<Result<_, _>>()?;
        Ok(Self { match_expressions, ..Self::default() })
    }
}

fn check_length(text: &str) -> Result<(), String> {
    if text.len() > LONGEST { Err(format!("it is longer than {LONGEST} bytes")) } else { Ok(()) }
}

fn requirement(term: &str) -> Result<LabelSelectorRequirement, String> {
    let malformed =
        || format!("{term:?} is none of KEY, !KEY, KEY=VALUE, KEY!=VALUE, KEY in (A, B), KEY notin (A, B)");
    let (key, operator, values) = if let Some((head, list)) = term.split_once('(') {
        let list = list.strip_suffix(')').filter(|list| !list.trim().is_empty()).ok_or_else(malformed)?;
        match head.trim_end().rsplit_once(char::is_whitespace) {
            Some((key, "in")) => (key, "In", list.split(',').collect()),
            Some((key, "notin")) => (key, "NotIn", list.split(',').collect()),
            _ => return Err(malformed()),
        }
    } else if let Some((key, value)) = term.split_once("!=") {
        (key, "NotIn", vec![value])
    } else if let Some((key, value)) = term.split_once("==").or(term.split_once('=')) {
        (key, "In", vec![value])
    } else if let Some(key) = term.strip_prefix('!') {
        (key, "DoesNotExist", Vec::new())
    } else if term.is_empty() || term.contains([' ', '<', '>']) {
        return Err(malformed());
    } else {
        (term, "Exists", Vec::new())
    };
    let values = values.into_iter().map(|value| value.trim().to_owned()).collect();
    let requirement = LabelSelectorRequirement { key: key.trim().into(), operator: operator.into(), values };
    requirement.validate().map(|()| requirement)
}

impl Meta {
    /// The clusters that this job, ClusterQueue or ResourceFlavor is confined to, if it is.
    pub fn cluster_selector(&self) -> Result<Option<LabelSelector>, String> {
        let selector = self.annotation(keys::CLUSTER_SELECTOR).map(str::parse).transpose();
        selector.map_err(|why| format!("annotation {}: {why}", keys::CLUSTER_SELECTOR))
    }

    /// The clusters that this job or ClusterQueue would rather use, the best first.
    pub fn cluster_preference(&self) -> Result<Option<Vec<LabelSelector>>, String> {
        let tiers = |text: &str| {
            check_length(text)?;
            text.split(';').map(str::parse).collect()
        };
        let preference = self.annotation(keys::CLUSTER_PREFERENCE).map(tiers).transpose();
        preference.map_err(|why: String| format!("annotation {}: {why}", keys::CLUSTER_PREFERENCE))
    }
}

impl MultiKueueCluster {
    pub fn is_selected_by(&self, selector: &LabelSelector) -> bool {
        let meta = &self.metadata;
        selector
            .matches_with(|key| if key == keys::NAME_LABEL { Some(&meta.name) } else { meta.labels.get(key) })
    }
}

#[cfg(test)]
mod tests {

    use proptest::prelude::*;

    use super::*;
    use crate::api::Marks;

    #[test]
    fn each_form_selects_as_in_kubectl() {
        let labels =
            Marks::from_iter([("region".into(), "eu".into()), ("example.com/gpu".into(), String::new())]);
        for (text, is_selected) in [
            ("", true),
            ("region=eu", true),
            ("region == us", false),
            ("region!=eu", false),
            ("tier!=spot", true),
            ("region in (eu, asia)", true),
            ("region in(us)", false),
            ("region notin (us,asia), example.com/gpu", true),
            ("region in (us,eu),!example.com/gpu", false),
            ("example.com/gpu=", true),
            ("tier", false),
        ] {
            assert_eq!(text.parse::<LabelSelector>().unwrap().matches(&labels), is_selected, "{text}");
        }
    }

    #[test]
    fn a_fault_is_named() {
        for (text, fault) in [
            ("region in (eu", "is none of"),
            ("region in ()", "is none of"),
            ("region in eu", "is none of"),
            ("region is (eu)", "is none of"),
            ("region=eu,", "is none of"),
            ("gpus>2", "is none of"),
            ("=eu", "not a valid label key"),
            ("region=e u", "not a valid label value"),
            ("region in ((eu))", "not a valid label value"),
            (&"a,".repeat(LONGEST), "longer than"),
        ] {
            assert!(text.parse::<LabelSelector>().unwrap_err().contains(fault), "{text}");
        }
    }

    #[test]
    fn a_preference_is_read_tier_by_tier_and_can_name_a_cluster() {
        let mut cluster = MultiKueueCluster::default();
        cluster.metadata.name = "eu-1".into();
        let mut matches = |text: &str| {
            cluster.metadata.annotations.insert(keys::CLUSTER_PREFERENCE.into(), text.into());
            let tiers = cluster.metadata.cluster_preference()?.unwrap();
            Ok::<_, String>(Vec::from_iter(tiers.iter().map(|tier| cluster.is_selected_by(tier))))
        };
        let named = "pool in (a, b);\r\n kubernetes.io/metadata.name=eu-1; kubernetes.io/metadata.name=us-1";
        assert_eq!(matches(named), Ok(vec![false, true, false]));
        assert!(
            matches("a=b; pool in (a").unwrap_err().starts_with("annotation mkhub.dev/cluster-preference")
        );
        assert!(matches(&"a;".repeat(LONGEST)).unwrap_err().contains("longer than"));
    }

    proptest! {
        #[test]
        fn whatever_is_accepted_is_valid(text in "([a-c(),=! é]|in|notin){0,12}") {
            prop_assert!(text.parse::<LabelSelector>().map_or(true, |selector| selector.validate().is_ok()));
        }
    }
}
