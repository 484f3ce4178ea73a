//! A server stands in `mcp`, or in version 2's `mcp.servers`. Both versions read both places, but
//! each place has its own spellings, and the other's are passed over or drop the server.

use serde_json::{Map, Value, json};

use crate::mcp::dialect::OAUTH_KEYS;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServerLayout {
    Flat,
    Nested,
}

impl ServerLayout {
    pub const ALL: [Self; 2] = [Self::Flat, Self::Nested];

    pub fn keys(self, name: &str) -> Vec<&str> {
        match self {
            Self::Flat => vec!["mcp", name],
            Self::Nested => vec!["mcp", "servers", name],
        }
    }

    /// Whether `entry` has a setting that only `mcp.servers` can hold.
    pub fn must_nest(entry: &Map<String, Value>) -> bool {
        entry.contains_key("protocol")
            || entry.get("timeout").is_some_and(Value::is_object)
            || entry.get("oauth").is_some_and(|it| it.get("auth_server_metadata_url").is_some())
    }

    /// Gives `entry` this layout's spellings.
    pub fn respell(self, entry: &mut Map<String, Value>) {
        let pick = |[flat, nested]: [&'static str; 2]| match self {
            Self::Flat => (nested, flat),
            Self::Nested => (flat, nested),
        };
        let (other, own) = pick(["enabled", "disabled"]);
        if let Some(flag) = entry.get(other).and_then(Value::as_bool) {
            entry.shift_remove(other);
            entry.entry(own).or_insert((!flag).into());
        }
        if let Some(Value::Object(oauth)) = entry.get_mut("oauth") {
            for (other, own) in OAUTH_KEYS.map(pick) {
                if let Some(value) = oauth.shift_remove(other) {
                    oauth.entry(own).or_insert(value);
                }
            }
        }
        if let Some(timeout) =
            entry.get_mut("timeout").filter(|it| self == Self::Nested && it.is_number())
        {
            *timeout = json!({ "catalog": timeout, "execution": timeout });
        }
    }
}
