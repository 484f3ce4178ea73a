//! The keys that a client accepts in a server or a hook, with the type of each.

use serde_json::Value;

pub type KnownKey = (&'static str, Holds);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Command,
    Text,
    Count,
    Flag,
    Variables,
}

impl Holds {
    /// The error says what was expected.
    pub fn check(self, value: &Value) -> Result<(), &'static str> {
        let (fits, expected) = match self {
            Self::Command => {
                (value.as_str().is_some_and(|text| !text.trim().is_empty()), "a command")
            }
            Self::Text => (value.is_string(), "a string"),
            Self::Count => (value.is_u64(), "a whole number"),
            Self::Flag => (value.is_boolean(), "true or false"),
            Self::Variables => (
                value.as_object().is_some_and(|map| map.values().all(Value::is_string)),
                "a map of strings",
            ),
        };
        if fits { Ok(()) } else { Err(expected) }
    }
}
