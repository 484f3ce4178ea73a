//! `server.json` as it is written. Files mix the snake case of early schemas with camel case.

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Debug, Deserialize)]
pub struct ServerJsonFile {
    pub name: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub version: Option<String>,
    /// Read one by one, so that a malformed package does not spoil the others.
    #[serde(default, deserialize_with = "or_default")]
    pub packages: Vec<Value>,
    #[serde(default, deserialize_with = "or_default")]
    pub remotes: Vec<Value>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RegistryPackage {
    #[serde(alias = "registry_type")]
    pub registry_type: String,
    pub identifier: String,
    pub version: Option<String>,
    pub transport: Option<RegistryTransport>,
    #[serde(alias = "registry_base_url")]
    pub registry_base_url: Option<String>,
    #[serde(alias = "file_sha256")]
    pub file_sha256: Option<String>,
    #[serde(alias = "runtime_hint")]
    pub runtime_hint: Option<String>,
    #[serde(default, alias = "runtime_arguments", deserialize_with = "or_default")]
    pub runtime_arguments: Vec<RegistryField>,
    #[serde(default, alias = "package_arguments", deserialize_with = "or_default")]
    pub package_arguments: Vec<RegistryField>,
    #[serde(default, alias = "environment_variables", deserialize_with = "or_default")]
    pub environment_variables: Vec<RegistryField>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct RegistryTransport {
    #[serde(rename = "type")]
    pub kind: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct RegistryRemote {
    #[serde(rename = "type", alias = "transport_type")]
    pub kind: String,
    pub url: String,
    #[serde(default, deserialize_with = "or_default")]
    pub headers: Vec<RegistryField>,
    #[serde(default, deserialize_with = "or_default")]
    pub variables: IndexMap<String, RegistryField>,
}

/// An argument, an environment variable, a header, or a variable inside one of those.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RegistryField {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub name: String,
    pub description: Option<String>,
    pub placeholder: Option<String>,
    #[serde(alias = "value_hint")]
    pub value_hint: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub value: Option<String>,
    #[serde(deserialize_with = "scalar")]
    pub default: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub choices: Vec<String>,
    pub format: Option<String>,
    #[serde(alias = "is_required", alias = "required")]
    pub is_required: Option<bool>,
    #[serde(alias = "is_secret", alias = "secret", deserialize_with = "or_default")]
    pub is_secret: bool,
    #[serde(alias = "is_repeated", deserialize_with = "or_default")]
    pub is_repeated: bool,
    #[serde(deserialize_with = "or_default")]
    pub variables: IndexMap<String, RegistryField>,
}

impl RegistryField {
    pub fn is_named(&self) -> bool {
        self.kind.as_deref().map_or(self.name.starts_with('-'), |kind| kind == "named")
    }

    /// What the file itself puts there.
    pub fn written(&self) -> Option<&str> {
        self.value.as_deref().or(self.default.as_deref())
    }
}

/// A registry writes `null` for an empty list.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    from: D,
) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn scalar<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    match Value::deserialize(from)? {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(text).filter(|text| !text.is_empty())),
        value @ (Value::Bool(_) | Value::Number(_)) => Ok(Some(value.to_string())),
        _ => Err(serde::de::Error::custom("expected a string")),
    }
}
