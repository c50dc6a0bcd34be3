//! Editing raw JSON, and the merge patch between two versions of it.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

/// The API types have only string keys, so they always have a JSON form.
pub fn to_json(value: &impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

/// The RFC 7386 patch that turns `old` into `new`.
pub fn merge_diff(old: &Value, new: &Value) -> Value {
    let (Value::Object(old), Value::Object(new)) = (old, new) else {
        return new.clone();
    };
    let removed = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let changed = new
        .iter()
        .filter(|(key, value)| old.get(*key) != Some(value))
        .map(|(key, value)| (key.clone(), merge_diff(old.get(key).unwrap_or(&Value::Null), value)));
    Value::Object(removed.chain(changed).collect())
}

/// Whether `whole` has all that `part` has. Absent and empty are the same here, as they are after a
/// round trip through Go.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Null) => true,
        (_, Value::Object(members)) => {
            members.iter().all(|(name, value)| contains(whole.get(name).unwrap_or(&Value::Null), value))
        }
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len() && whole.iter().zip(part).all(|(whole, part)| contains(whole, part))
        }
        (Value::Null, _) => *part == "" || *part == false || part.as_array().is_some_and(Vec::is_empty),
        _ => whole == part,
    }
}

pub fn is_equivalent(one: &Value, other: &Value) -> bool {
    contains(one, other) && contains(other, one)
}

/// Access by JSON pointer that cannot panic, whatever shape the document has.
pub trait JsonPath {
    /// `Null` if there is nothing at `pointer`.
    fn at(&self, pointer: &str) -> &Value;
    /// Stores `value` at `pointer`, making objects on the way. `Null` removes the member.
    fn put(&mut self, pointer: &str, value: impl Into<Value>);

    fn text(&self, pointer: &str) -> Option<&str> {
        self.at(pointer).as_str()
    }

    fn count(&self, pointer: &str) -> Option<i32> {
        self.at(pointer).as_i64().and_then(|number| i32::try_from(number).ok())
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    /// Keeps the items of a list that pass `keep`, and removes the list if none does.
    fn retain(&mut self, pointer: &str, keep: impl Fn(&Value) -> bool) {
        let kept: Vec<_> = self.items(pointer).iter().filter(|item| keep(item)).cloned().collect();
        self.put(pointer, Some(kept).filter(|kept| !kept.is_empty()));
    }

    fn push(&mut self, pointer: &str, item: Value) {
        self.put(pointer, [self.items(pointer), &[item]].concat());
    }
}

/// The items of the list at `pointer`, to be edited.
pub fn items_mut<'a>(json: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    descend(json, pointer).and_then(Value::as_array_mut).map_or(&mut [], Vec::as_mut_slice)
}

impl JsonPath for Value {
    fn at(&self, pointer: &str) -> &Value {
        let mut steps = pointer.split('/').skip(1);
        let found = steps.try_fold(self, |node, step| match node {
            Value::Array(items) => items.get(step.parse::<usize>().ok()?),
            _ => node.get(&*unescape(step)),
        });
        found.unwrap_or(&Value::Null)
    }

    fn put(&mut self, pointer: &str, value: impl Into<Value>) {
        store(self, pointer, value.into());
    }
}

fn store(json: &mut Value, pointer: &str, value: Value) {
    let Some((parent, member)) = pointer.rsplit_once('/') else {
        *json = value;
        return;
    };
    match (descend(json, parent), value) {
        (Some(Value::Object(members)), Value::Null) => drop(members.remove(&*unescape(member))),
        (Some(Value::Object(members)), value) => drop(members.insert(unescape(member).into(), value)),
        (_, Value::Null) => {}
        (_, value) => store(json, parent, Map::from_iter([(unescape(member).into(), value)]).into()),
    }
}

/// As `pointer_mut`, which allocates twice for each step.
fn descend<'a>(json: &'a mut Value, pointer: &str) -> Option<&'a mut Value> {
    pointer.split('/').skip(1).try_fold(json, |node, step| match node {
        Value::Array(items) => items.get_mut(step.parse::<usize>().ok()?),
        _ => node.get_mut(&*unescape(step)),
    })
}

/// The pointer to `member` of the object at `parent`. Label names need this, as they hold slashes.
pub fn child(parent: &str, member: &str) -> String {
    let mut pointer = String::with_capacity(parent.len() + member.len() + 2);
    pointer.extend([parent, "/"]);
    for letter in member.chars() {
        match letter {
            '~' => pointer.push_str("~0"),
            '/' => pointer.push_str("~1"),
            _ => pointer.push(letter),
        }
    }
    pointer
}

pub fn label_path(name: &str) -> String {
    child("/metadata/labels", name)
}

pub fn annotation<'a>(object: &'a Value, name: &str) -> Option<&'a str> {
    object.text(&annotation_path(name))
}

pub fn annotation_path(name: &str) -> String {
    child("/metadata/annotations", name)
}

fn unescape(step: &str) -> Cow<'_, str> {
    if step.bytes().any(|byte| byte == b'~') {
        step.replace("~1", "/").replace("~0", "~").into()
    } else {
        step.into()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_diff_applied_to_the_old_gives_the_new() {
        let mut old = json!({"a": {"gone": 1, "kept": 2}, "list": [1, 2], "text": "x"});
        let new = json!({"a": {"kept": 2, "added": {"b": 1}}, "list": [2], "text": "x"});
        let patch = merge_diff(&old, &new);
        assert_eq!(patch, json!({"a": {"gone": null, "added": {"b": 1}}, "list": [2]}));
        json_patch::merge(&mut old, &patch);
        assert_eq!(old, new);
    }

    #[test]
    fn put_replaces_what_is_in_the_way_and_removes_without_creating() {
        let mut document = json!({"metadata": "not an object"});
        document.put("/spec/absent", Value::Null);
        document.put(&label_path("example.com/a~b"), "x");
        assert_eq!(document, json!({"metadata": {"labels": {"example.com/a~b": "x"}}}));
        assert_eq!(document.text(&label_path("example.com/a~b")), Some("x"));
    }
}
