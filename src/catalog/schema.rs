//! `catalog.json` as it is written. `rigger schema catalog` is generated from these types.

use std::num::NonZeroU32;
use std::sync::LazyLock;

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::formats::shape::{self, ANY_OBJECT, Shape};
use crate::model::names::{AssistantId, Nature, Scope, ValueType, words};

words! {
    #[schemars(rename = "Scope")]
    EntryScope, "scope" {
        User = "user",
        Project = "project",
    }
}

impl From<EntryScope> for Scope {
    fn from(scope: EntryScope) -> Self {
        match scope {
            EntryScope::User => Self::User,
            EntryScope::Project => Self::Project,
        }
    }
}

pub static META_SHAPE: LazyLock<Shape> = LazyLock::new(shape_of::<Meta>);
pub static ENTRY_SHAPE: LazyLock<Shape> = LazyLock::new(shape_of::<RawEntry>);

/// What `T` is read from, by its schema. The shape is leaked.
pub fn shape_of<T: JsonSchema>() -> Shape {
    let settings = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<T>().to_value();
    shape_in(Box::leak(Box::new(schema)))
}

fn shape_in(schema: &'static Value) -> Shape {
    let words = |key| schema[key].as_array().into_iter().flatten().filter_map(Value::as_str);
    let key = |(name, inner): (&'static String, _)| {
        let is_required = words("required").any(|required| required == name);
        (if is_required { shape::required } else { shape::optional })(name, shape_in(inner))
    };
    // An optional value has a list of types, with `null` last.
    match schema["type"].as_str().or(words("type").next()) {
        _ if schema["enum"].is_array() => Shape::OneOf(Vec::from_iter(words("enum")).leak()),
        _ if let Some(keys) = schema["properties"].as_object() => {
            Shape::Closed(Vec::from_iter(keys.iter().map(key)).leak())
        }
        Some("object") if schema["additionalProperties"].is_object() => {
            Shape::Map(Box::leak(Box::new(shape_in(&schema["additionalProperties"]))))
        }
        Some("object") => ANY_OBJECT,
        Some("array") => Shape::List(Box::leak(Box::new(shape_in(&schema["items"])))),
        Some("string") => Shape::Text,
        Some("boolean") => Shape::Bool,
        Some("integer") => Shape::UpTo(u32::MAX.into()),
        Some("number") => Shape::Number,
        _ => Shape::Any,
    }
}

/// A rigger catalog.
#[derive(JsonSchema)]
#[expect(dead_code, reason = "only its schema is used")]
pub struct CatalogFile {
    pub meta: Meta,
    pub entries: Vec<RawEntry>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct Meta {
    #[schemars(length(min = 1))]
    pub name: String,
    #[expect(dead_code, reason = "it is checked, and shown by the schema")]
    pub description: Option<String>,
    /// Entries that everyone must have; `rigger check` reports a missing one.
    #[serde(default)]
    pub required: Vec<String>,
    /// Entries that the picker ticks.
    #[serde(default)]
    pub recommended: Vec<String>,
    /// Entries or versions that must go; `rigger update` removes them, whatever the pin.
    #[serde(default)]
    pub revoked: Vec<Revoked>,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Revoked {
    /// `id`, or `id@versions`.
    Short(String),
    Full(Revocation),
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revocation {
    /// An entry's id, or `*` for every entry.
    pub id: String,
    /// A tag, a commit or a range; without it, every version.
    pub versions: Option<String>,
    pub reason: Option<String>,
}

impl From<&Revoked> for Revocation {
    fn from(revoked: &Revoked) -> Self {
        match revoked {
            Revoked::Full(revocation) => revocation.clone(),
            Revoked::Short(text) => {
                let (id, versions) = text.split_once('@').unzip();
                let (id, versions) = (id.unwrap_or(text).to_owned(), versions.map(str::to_owned));
                Self { id, versions, reason: None }
            }
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(rename = "EntryKind")]
pub enum RawKind {
    Artifact,
    Pack,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct RawEntry {
    pub kind: RawKind,
    /// `nature:name`.
    #[schemars(regex(
        pattern = r"^([A-Za-z0-9._-]|[^\u0000-\u007f])+(:([A-Za-z0-9._-]|[^\u0000-\u007f])+)?$"
    ))]
    pub id: String,
    /// Required for an artifact.
    pub nature: Option<Nature>,
    pub description: Option<String>,
    /// Required, except for a lib.
    pub targets: Option<Vec<TargetAssistant>>,
    /// Required, except for a lib.
    pub scopes: Option<Vec<EntryScope>>,
    /// Entries installed with this one; `other/id` names another catalog's.
    #[serde(default)]
    pub requires: Vec<String>,
    /// Why it should no longer be used.
    pub deprecated: Option<String>,
    /// The entry of this catalog that `rigger update` installs in its place.
    #[serde(rename = "replacedBy")]
    pub replaced_by: Option<String>,
    /// pack: its entries.
    pub members: Option<Vec<String>>,
    /// hook: the event that runs it.
    pub event: Option<String>,
    /// hook: the tools that it applies to.
    pub matcher: Option<String>,
    /// hook: in seconds.
    pub timeout: Option<NonZeroU32>,
    /// mcp: the server, in Claude Code's shape or opencode's.
    pub config: Option<Map<String, Value>>,
    /// mcp: a bundle in place of `config`, as a path in the catalog or a URL.
    pub bundle: Option<String>,
    /// mcp: the bundle's SHA-256; required with a URL.
    pub sha256: Option<String>,
    /// mcp, plugin: the only tools that assistants may use.
    pub tools: Option<std::collections::BTreeSet<String>>,
    /// mcp, plugin: tools that they may not use.
    #[serde(default, rename = "excludeTools")]
    pub exclude_tools: std::collections::BTreeSet<String>,
    /// mcp: values passed by reference.
    #[serde(default)]
    pub secrets: Vec<RawSecret>,
    /// mcp: values written into the config.
    #[serde(default)]
    pub settings: Vec<RawSetting>,
    /// tool: a shell command that succeeds when the tool is present.
    pub check: Option<String>,
    /// tool: how much it matters.
    pub level: Option<Level>,
    /// tool: its name in each package manager.
    pub install: Option<InstallHints>,
}

/// An assistant, or `*` for every assistant that can take the entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub enum TargetAssistant {
    Any,
    One(AssistantId),
}

impl TryFrom<String> for TargetAssistant {
    type Error = String;

    fn try_from(word: String) -> Result<Self, String> {
        if word == "*" { Ok(Self::Any) } else { word.try_into().map(Self::One) }
    }
}

impl JsonSchema for TargetAssistant {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Target".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let words: Vec<_> = AssistantId::words().chain(["windsurf", "*"]).collect();
        schemars::json_schema!({ "enum": words })
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Secret")]
pub struct RawSecret {
    /// The name that `config` refers to as `${NAME}`.
    #[serde(rename = "ref")]
    pub name: String,
    pub prompt: Option<String>,
    #[serde(default)]
    pub required: bool,
    pub example: Option<String>,
    pub help: Option<String>,
    /// Text put before the secret, such as `Bearer `.
    #[serde(default)]
    pub prefix: String,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Setting")]
pub struct RawSetting {
    /// The name that `config` refers to as `${NAME}`.
    #[serde(rename = "ref")]
    pub name: String,
    pub prompt: Option<String>,
    pub help: Option<String>,
    #[serde(rename = "type", default)]
    pub value_type: ValueType,
    pub default: Option<Value>,
    #[serde(default)]
    pub required: bool,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Takes several values; as a whole argument it gives one argument each.
    #[serde(default)]
    pub multiple: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Required,
    Recommended,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
pub struct InstallHints {
    pub brew: Option<String>,
    pub npm: Option<String>,
    pub pnpm: Option<String>,
    pub mise: Option<String>,
}

/// The events that Claude Code runs hooks on.
pub const HOOK_EVENTS: &[&str] = &[
    "ConfigChange",
    "CwdChanged",
    "DirectoryAdded",
    "Elicitation",
    "ElicitationResult",
    "FileChanged",
    "InstructionsLoaded",
    "Interrupt",
    "MessageDisplay",
    "Notification",
    "PermissionDenied",
    "PermissionRequest",
    "PostCompact",
    "PostModelSwitch",
    "PostToolBatch",
    "PostToolUse",
    "PostToolUseFailure",
    "PreCompact",
    "PreModelSwitch",
    "PreSkillShellCommand",
    "PreToolUse",
    "SessionEnd",
    "SessionStart",
    "Setup",
    "Stop",
    "StopFailure",
    "SubagentStart",
    "SubagentStop",
    "TaskCompleted",
    "TaskCreated",
    "TeammateIdle",
    "UserPromptExpansion",
    "UserPromptSubmit",
    "WorktreeCreate",
    "WorktreeRemove",
];
