//! `rigger.toml` as it is written. `rigger schema manifest` is generated from these types.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::Assistants;
use crate::bundle::manifest::default_values;
use crate::catalog::schema::shape_of;
use crate::formats::shape::Shape;
use crate::mcp::input::Binding;
use crate::mcp::tools::Limit;
use crate::model::names::{AssistantId, QualifiedId};

pub(super) static FILE_SHAPE: LazyLock<Shape> = LazyLock::new(shape_of::<ManifestFile>);
pub(super) static LINE_SHAPE: LazyLock<Shape> = LazyLock::new(shape_of::<ManifestLine>);
/// The keys of a server's table that are a line's, and no part of the server.
pub const SERVER_LINE_KEYS: [&str; 7] =
    ["as", "assistants", "enabled", "pin", "secrets", "launched", "settings"];

/// What rigger installs at one scope.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct ManifestFile {
    /// The assistants of every entry that names none.
    assistants: Option<Vec<String>>,
    /// Where entries come from, by the name that their ids start with.
    sources: Option<BTreeMap<String, Source>>,
    /// Entries, packs and patterns, such as "team/skill:review" or "tools/*".
    entries: Option<BTreeMap<String, ManifestLine>>,
    /// MCP servers that are in no catalog, in the shape of `.mcp.json`.
    servers: Option<BTreeMap<String, serde_json::Map<String, Value>>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    /// Anything that `rigger install` takes. A relative path starts at this file.
    pub url: String,
    /// The tag, branch, commit or version range that updates stay within.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
}

/// What is asked of an entry, or of each entry of a pack or pattern.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "Entry")]
pub struct ManifestLine {
    /// The name that a skill, agent, command or server is installed under, in place of its own.
    #[serde(rename = "as", skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    /// In place of its source's `url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Holds it at this tag, branch, commit or range, whatever its source follows.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    /// In place of the file's `assistants`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<Vec<String>>")]
    pub assistants: Option<Assistants>,
    /// `false` keeps it locked and answered, and out of every assistant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    /// Whether its servers' packages and images are locked to a version. On in `[servers]`.
    #[serde(rename = "pin", skip_serializing_if = "Option::is_none")]
    pub pins_packages: Option<bool>,
    /// The only tools of its servers that assistants may use.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tools: Option<BTreeSet<String>>,
    /// Tools of its servers that assistants may not use.
    #[serde(rename = "excludeTools", skip_serializing_if = "BTreeSet::is_empty")]
    pub excluded_tools: BTreeSet<String>,
    /// Entries that a pack or pattern leaves out, such as "skill:legacy" or "mcp:*".
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub except: Vec<String>,
    /// For each secret, the name of the variable that holds it. Never the value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, String>,
    /// Secrets that each person fetches with a command of their own.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub launched: BTreeSet<String>,
    /// For each setting, its value or its list of values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub settings: BTreeMap<String, Value>,
}

impl ManifestLine {
    pub fn is_held(&self) -> bool {
        self.url.is_some() || self.pin.is_some()
    }

    pub fn limit(&self) -> Limit {
        Limit { kept: self.tools.clone(), excluded: self.excluded_tools.clone() }
    }

    /// Adds `limit` to the line's own.
    pub fn narrow(&mut self, limit: &Limit) {
        Limit { kept: self.tools, excluded: self.excluded_tools } = self.limit().and(limit);
    }

    pub fn excepts(&self, id: &QualifiedId) -> bool {
        self.except.iter().any(|text| {
            let pattern = WildMatch::new(text);
            [&id.entry, id.name(), &id.to_string()].iter().any(|name| pattern.matches(name))
        })
    }

    pub fn answers(&self) -> impl Iterator<Item = (String, Binding)> {
        let secrets = self.secrets.iter().map(|(name, it)| (name, Binding::Variable(it.clone())));
        let launched = self.launched.iter().map(|name| (name, Binding::Launcher));
        let settings =
            self.settings.iter().map(|(name, it)| (name, Binding::Values(default_values(it))));
        secrets.chain(launched).chain(settings).map(|(name, binding)| (name.clone(), binding))
    }

    /// A secret's command is personal, so the line says only that there is one.
    pub fn set_answer(&mut self, name: &str, answer: Option<&Binding>) {
        self.secrets.remove(name);
        self.launched.remove(name);
        self.settings.remove(name);
        let name = name.to_owned();
        match answer {
            None => {}
            Some(Binding::Variable(variable)) => self.secrets.extend([(name, variable.clone())]),
            Some(Binding::Command(_) | Binding::Launcher) => self.launched.extend([name]),
            Some(Binding::Values(values)) => {
                let value = if let [one] = &values[..] { json!(one) } else { json!(values) };
                self.settings.insert(name, value);
            }
        }
    }
}

pub fn json_schema() -> Value {
    let generator = SchemaSettings::draft07().into_generator();
    let mut schema = generator.into_root_schema_for::<ManifestFile>().to_value();
    schema["title"] = "rigger.toml".into();
    let names = json!({ "enum": AssistantId::WORDS });
    schema["properties"]["assistants"]["items"] = names.clone();
    schema["definitions"]["Entry"]["properties"]["assistants"]["items"] = names;
    let (text, texts) = (json!({ "type": "string" }), json!({ "items": { "type": "string" } }));
    let table = json!({ "type": "object", "additionalProperties": text });
    let mut server = json!({
        "type": { "type": "string", "examples": ["stdio", "http", "sse", "ws"] },
        "command": {}, "args": texts, "env": table, "url": text, "headers": table,
    });
    let mut provenance = schemars::schema_for!(super::Provenance);
    provenance.remove("$schema");
    server[super::REGISTRY_KEY] = provenance.to_value();
    for key in SERVER_LINE_KEYS.into_iter().chain(["tools", "excludeTools"]) {
        server[key] = schema["definitions"]["Entry"]["properties"][key].clone();
    }
    schema["properties"]["servers"]["additionalProperties"]["properties"] = server;
    schema
}
