//! The `registry` key of a manifest's server: what its table was made from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const REGISTRY_KEY: &str = "registry";

/// Where in an MCP registry the server came from. `rigger update` makes the table again from this.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub name: String,
    pub version: String,
    /// Whether `rigger update` stays at this version.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub pinned: bool,
    /// The package or remote that was chosen.
    pub via: String,
    /// The registry, unless it is the public one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The answers that are written into the table, each a value or a list of values.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Value>,
}

impl Provenance {
    pub fn of(table: &Map<String, Value>) -> Option<Self> {
        Self::deserialize(table.get(REGISTRY_KEY)?).ok()
    }
}

/// The server alone, as an assistant is to get it.
pub fn without_provenance(table: &Value) -> Value {
    let mut server = table.as_object().cloned().unwrap_or_default();
    server.shift_remove(REGISTRY_KEY);
    server.into()
}
