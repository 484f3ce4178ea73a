//! The shape of a version 1 `state.json`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::model::names::{AssistantId, Nature, QualifiedId, Scope};

#[derive(Deserialize)]
pub struct StateFile {
    pub artifacts: Vec<LegacyRecord>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LegacyRecord {
    pub id: Id,
    pub nature: Nature,
    /// A tag, or the commit again.
    #[serde(rename = "ref", default)]
    pub version: String,
    #[serde(default)]
    pub sha: String,
    pub scope: Scope,
    #[serde(default)]
    pub installed_at: String,
    #[serde(default, deserialize_with = "absolute_paths")]
    pub files: Vec<PathBuf>,
    #[serde(default)]
    pub assistant: Holder,
    #[serde(default)]
    pub requires: Vec<Id>,
    pub applied: Option<Applied>,
}

/// A relative path would name something else in every working folder.
fn absolute_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths = Vec::<PathBuf>::deserialize(deserializer)?;
    let all_absolute = paths.iter().all(|path| path.is_absolute());
    all_absolute.then_some(paths).ok_or_else(|| serde::de::Error::custom("a relative path"))
}

/// An id without a catalog belongs to the one that `init` registers.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Id(pub QualifiedId);

impl TryFrom<String> for Id {
    type Error = String;

    fn try_from(id: String) -> Result<Self, String> {
        QualifiedId::from_reference(&id, "principal").to_string().try_into().map(Self)
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Holder {
    #[default]
    Claude,
    Opencode,
    Shared,
}

impl Holder {
    pub fn id(self) -> AssistantId {
        match self {
            Self::Claude | Self::Shared => AssistantId::Claude,
            Self::Opencode => AssistantId::Opencode,
        }
    }
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Applied {
    Link {},
    Guardrail {
        #[serde(default)]
        deny_rules: Vec<String>,
        #[serde(default)]
        allow_rules: Vec<String>,
    },
    /// A whole file: a context, or an agent for opencode.
    Context {
        block: String,
        previous: Option<String>,
    },
    Hook(LegacyHook),
    OpencodePermission {
        permission: Value,
    },
    OpencodeMcp(LegacyServer),
    ClaudeMcp(LegacyServer),
}

#[derive(Deserialize)]
pub struct LegacyHook {
    pub event: String,
    pub matcher: Option<String>,
    pub command: String,
    pub timeout: Option<u64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LegacyServer {
    pub server: String,
    pub config: Value,
    #[serde(default)]
    pub secret_refs: BTreeMap<String, String>,
}
