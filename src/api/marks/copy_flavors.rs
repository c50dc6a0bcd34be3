//! `mkhub.dev/flavors` on a Workload copy: by pod set, the worker's flavors that the manager has charged it for.

use std::collections::BTreeMap;

use crate::api::patch::to_json;
use crate::api::{Meta, keys};

#[derive(Debug, Default, PartialEq)]
pub struct CopyFlavors(pub BTreeMap<String, Vec<String>>);

impl CopyFlavors {
    /// A mark that cannot be read rules nothing out.
    pub fn of(copy: &Meta) -> Self {
        Self(
            copy.annotation(keys::FLAVORS)
                .and_then(|text| serde_json::from_str(text).ok())
                .unwrap_or_default(),
        )
    }

    pub fn to_annotation(&self) -> Option<String> {
        (!self.0.is_empty()).then(|| to_json(&self.0).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_form_is_fixed() {
        let (flavors, mut copy) =
            (CopyFlavors([("main".into(), vec!["a100".into()])].into()), Meta::default());
        copy.annotations.insert("mkhub.dev/flavors".into(), r#"{"main":["a100"]}"#.into());
        assert_eq!(flavors.to_annotation().as_deref(), copy.annotation("mkhub.dev/flavors"));
        assert_eq!(CopyFlavors::of(&copy), flavors);
    }
}
