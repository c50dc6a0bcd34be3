//! A place in a parsed document, read by type and reported by path.
//!
//! Serde is not used for this because its errors quote the value, which in a kubeconfig may be a
//! credential. As in Go, `null` and `""` both mean "not set".

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use serde_json::{Map, Value};

use super::duration;

#[derive(Debug, thiserror::Error)]
#[error("{path}: {cause}")]
pub struct FieldError {
    path: String,
    cause: String,
}

pub struct Field<'a> {
    path: String,
    value: &'a Value,
}

impl<'a> Field<'a> {
    pub fn root(value: &'a Value) -> Self {
        Self { path: String::new(), value }
    }

    pub fn path(&self) -> &str {
        if self.path.is_empty() { "the document" } else { &self.path }
    }

    pub fn value(&self) -> &'a Value {
        self.value
    }

    pub fn is_set(&self) -> bool {
        !self.value.is_null() && self.value != ""
    }

    pub fn error(&self, cause: impl Display) -> FieldError {
        FieldError { path: self.path().to_owned(), cause: cause.to_string() }
    }

    pub fn require(&self, holds: bool, cause: impl Display) -> Result<(), FieldError> {
        if holds { Ok(()) } else { Err(self.error(cause)) }
    }

    /// Check first that this is a mapping: every member of anything else reads as not set.
    pub fn get(&self, key: &str) -> Field<'a> {
        let dot = if self.path.is_empty() { "" } else { "." };
        Field { path: format!("{}{dot}{}", self.path, key.escape_debug()), value: &self.value[key] }
    }

    pub fn mapping(&self) -> Result<Option<&'a Map<String, Value>>, FieldError> {
        self.read("a mapping", Value::as_object)
    }

    pub fn entries(&self) -> Result<Vec<(&'a str, Field<'a>)>, FieldError> {
        Ok(self.mapping()?.into_iter().flatten().map(|(key, _)| (key.as_str(), self.get(key))).collect())
    }

    pub fn allow_only(&self, keys: &[&str]) -> Result<(), FieldError> {
        match self.entries()?.into_iter().find(|(key, _)| !keys.contains(key)) {
            Some((_, unknown)) => Err(unknown.error(format!("unknown key; expected {}", keys.join(", ")))),
            None => Ok(()),
        }
    }

    /// The members of a mapping that may have no others.
    pub fn members<const N: usize>(&self, keys: [&str; N]) -> Result<[Field<'a>; N], FieldError> {
        self.allow_only(&keys)?;
        Ok(keys.map(|key| self.get(key)))
    }

    pub fn items(&self) -> Result<Vec<Field<'a>>, FieldError> {
        let items = self.read("a list", Value::as_array)?.into_iter().flatten().enumerate();
        Ok(items.map(|(index, value)| Field { path: format!("{}[{index}]", self.path), value }).collect())
    }

    pub fn text(&self) -> Result<Option<&'a str>, FieldError> {
        Ok(self.read("a string", Value::as_str)?.filter(|text| !text.is_empty()))
    }

    pub fn required_text(&self) -> Result<&'a str, FieldError> {
        self.text()?.ok_or_else(|| self.error("is required"))
    }

    pub fn texts(&self) -> Result<Vec<String>, FieldError> {
        self.items()?.iter().map(|item| item.required_text().map(str::to_owned)).collect()
    }

    /// A string that passes `is_valid`, which `what` describes.
    pub fn name(&self, is_valid: fn(&str) -> bool, what: &str) -> Result<Option<String>, FieldError> {
        let text = self.text()?;
        self.require(text.is_none_or(is_valid), format_args!("must be {what}"))?;
        Ok(text.map(str::to_owned))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>, FieldError> {
        let Some(text) = self.text()? else { return Ok(None) };
        let chosen = choices.iter().find(|(name, _)| *name == text).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            self.error(format!("must be {}", names.join(" or ")))
        })?;
        Ok(Some(chosen.1))
    }

    pub fn boolean(&self) -> Result<Option<bool>, FieldError> {
        self.read("true or false", Value::as_bool)
    }

    pub fn number(&self) -> Result<Option<f64>, FieldError> {
        self.read("a number", Value::as_f64)
    }

    pub fn integer<T>(&self, range: RangeInclusive<T>) -> Result<Option<T>, FieldError>
    where
        T: TryFrom<i64> + PartialOrd + Display,
    {
        // Kubernetes reads `60.0` and `6e1` as whole numbers too.
        let whole = |value: &Value| value.as_f64().filter(|n| n.fract() == 0.0).map(|n| n as i64);
        let Some(number) = self.read("a whole number", whole)? else { return Ok(None) };
        match T::try_from(number) {
            Ok(number) if range.contains(&number) => Ok(Some(number)),
            _ => Err(self.error(format!("must be between {} and {}", range.start(), range.end()))),
        }
    }

    pub fn duration(&self) -> Result<Option<Duration>, FieldError> {
        let text = self.read("a duration with a unit, such as 90s or 1h30m", Value::as_str)?;
        text.map(|text| duration::parse(text).map_err(|cause| self.error(cause))).transpose()
    }

    fn read<T>(&self, expected: &str, get: impl Fn(&'a Value) -> Option<T>) -> Result<Option<T>, FieldError> {
        let found = match self.value {
            Value::Null => return Ok(None),
            Value::Bool(_) => "a boolean",
            Value::Number(number) if number.is_f64() => "a decimal number",
            Value::Number(_) => "a number",
            Value::String(_) => "a string",
            Value::Array(_) => "a list",
            Value::Object(_) => "a mapping",
        };
        get(self.value).map(Some).ok_or_else(|| self.error(format!("expected {expected}, found {found}")))
    }
}
