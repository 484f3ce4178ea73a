//! Which keys of a value rigger wrote, so that those which others add can be told apart and kept.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The names of an object's keys at every depth, without their values. An object in a list, such
/// as a hook's handler, is named by its index.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct KeyTree(BTreeMap<String, KeyTree>);

/// One value that is not an object with keys of its own, and the way to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Leaf {
    pub path: Vec<String>,
    pub value: Value,
}

impl KeyTree {
    pub fn of(value: &Value) -> Self {
        Self(match value {
            Value::Object(fields) => {
                fields.iter().map(|(key, field)| (key.clone(), Self::of(field))).collect()
            }
            Value::Array(items) => (items.iter().enumerate())
                .filter(|(_, item)| item.is_object())
                .map(|(index, item)| (index.to_string(), Self::of(item)))
                .collect(),
            _ => BTreeMap::new(),
        })
    }

    pub fn contains(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The part of `value` under these keys, and everything else in it.
    pub fn split(&self, value: &Value) -> (Value, Vec<Leaf>) {
        let mut others = Vec::new();
        (self.select(value, &[], &mut others), others)
    }

    fn select(&self, value: &Value, path: &[String], others: &mut Vec<Leaf>) -> Value {
        let below = |key: &str| [path, &[key.to_owned()]].concat();
        match value {
            Value::Object(fields) => {
                let mut own = Map::new();
                for (key, field) in fields {
                    match self.0.get(key) {
                        Some(keys) => {
                            own.insert(key.clone(), keys.select(field, &below(key), others));
                        }
                        None if field.as_object().is_some_and(|inner| !inner.is_empty()) => {
                            Self::default().select(field, &below(key), others);
                        }
                        None => others.push(Leaf { path: below(key), value: field.clone() }),
                    }
                }
                own.into()
            }
            Value::Array(items) => (items.iter().enumerate())
                .map(|(index, item)| match self.0.get_key_value(&index.to_string()) {
                    Some((key, keys)) => keys.select(item, &below(key), others),
                    None => item.clone(),
                })
                .collect(),
            _ => value.clone(),
        }
    }
}

impl Leaf {
    /// The leaf's place in `root`, made as `null` if it is missing. `None` if something that is
    /// not an object stands in the way.
    pub fn place_in<'v>(&self, root: &'v mut Value) -> Option<&'v mut Value> {
        self.path.iter().try_fold(root, |parent, key| match parent {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            Value::Object(_) | Value::Null => Some(&mut parent[key]),
            _ => None,
        })
    }

    pub fn is_in(&self, root: &Value) -> bool {
        let found = self.path.iter().try_fold(root, |parent, key| match parent {
            Value::Array(items) => items.get(key.parse::<usize>().ok()?),
            _ => parent.get(key),
        });
        found == Some(&self.value)
    }

    pub fn name(&self) -> String {
        self.path.join(".")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_other_keys_split_off_at_any_depth_and_go_back_where_they_were() {
        let written = json!({ "env": { "A": "1" }, "hooks": [{ "command": "x" }], "args": ["a"] });
        let found = json!({
            "env": { "A": "1", "B": "2" },
            "hooks": [{ "command": "x", "async": true }],
            "args": ["a"],
            "tools": { "t": { "mode": "ask" } },
        });
        let (mut own, others) = KeyTree::of(&written).split(&found);
        assert_eq!(own, written);
        let names: Vec<_> = others.iter().map(Leaf::name).collect();
        assert_eq!(names, ["env.B", "hooks.0.async", "tools.t.mode"]);
        for leaf in others {
            *leaf.place_in(&mut own).unwrap() = leaf.value.clone();
        }
        assert_eq!(own, found);
    }
}
