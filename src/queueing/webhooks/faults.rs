//! Collecting what is wrong with an object, so that an update is refused only for what it brings in.

use std::collections::BTreeSet;
use std::fmt::Display;

use crate::api::{Quantity, Toleration, names};

/// Each is a field's path and what is wrong with it.
#[derive(Default)]
pub struct Faults(BTreeSet<(String, String)>);

/// An object that was stored with a fault stays editable, or it could not be stopped or mended in steps.
pub fn refuse_new<T>(old: Option<&T>, new: &T, find: impl Fn(&T, &mut Faults)) -> Result<(), String> {
    let [mut stored, mut found] = [Faults::default(), Faults::default()];
    find(new, &mut found);
    old.into_iter().filter(|_| !found.0.is_empty()).for_each(|old| find(old, &mut stored));
    found.0.difference(&stored.0).next().map_or(Ok(()), |(path, why)| Err(format!("{path}: {why}")))
}

impl Faults {
    pub fn require(&mut self, holds: bool, path: impl Display, why: impl Display) {
        if !holds {
            self.0.insert((path.to_string(), why.to_string()));
        }
    }

    pub fn amount(&mut self, path: impl Display, amount: Quantity) {
        self.require(
            !amount.is_negative(),
            path,
            format_args!("{amount} must be greater than or equal to 0"),
        );
    }

    pub fn key(&mut self, path: impl Display, key: &str) {
        self.require(names::is_qualified_name(key), path, format_args!("{key:?} is not a qualified name"));
    }

    pub fn value(&mut self, path: impl Display, value: &str) {
        self.require(names::is_label_value(value), path, format_args!("{value:?} is not a label value"));
    }

    pub fn label(&mut self, path: impl Display, key: &str, value: &str) {
        self.key(&path, key);
        self.value(&path, value);
    }

    /// Unlike a label's key, this may have capitals in its domain.
    pub fn annotation(&mut self, path: impl Display, key: &str) {
        self.key(path, &key.to_lowercase());
    }

    /// The schema checks all but their keys.
    pub fn tolerations(&mut self, path: impl Display, tolerations: &[Toleration]) {
        for (index, toleration) in tolerations.iter().enumerate() {
            if let Some(key) = toleration.key.as_deref().filter(|key| !key.is_empty()) {
                self.key(format_args!("{path}.tolerations[{index}].key"), key);
            }
        }
    }
}
