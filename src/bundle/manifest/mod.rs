//! What a manifest says, as far as showing and running the server need it.

mod read;

use std::collections::BTreeMap;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::names::{ValueType, words};
use crate::security::credentials::{self, MASK};

/// The values of `manifest_version`, oldest first.
pub const VERSIONS: [&str; 4] = ["0.1", "0.2", "0.3", "0.4"];
/// The first version that knows [`ServerKind::Uv`].
pub const UV_VERSION: &str = "0.4";

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct BundleManifest {
    pub manifest_version: Option<String>,
    /// Any text at all: never use it as a path.
    pub name: String,
    pub display_name: Option<String>,
    pub version: Option<String>,
    pub description: Option<String>,
    pub author: Option<String>,
    pub license: Option<String>,
    pub homepage: Option<String>,
    pub server: ServerSection,
    pub tools: Vec<Offering>,
    pub prompts: Vec<Offering>,
    pub compatibility: Compatibility,
    /// The `user_config` options by key, in the author's order.
    pub options: IndexMap<String, UserOption>,
}

impl BundleManifest {
    /// Hides what only its name or its option marks as secret, which masking the output would miss.
    pub fn masked(mut self) -> Self {
        for option in self.options.values_mut().filter(|option| option.sensitive) {
            option.default = json!((!option.default_text().is_empty()).then_some(MASK));
        }
        let server = &mut self.server;
        for launch in server.platform_launches.values_mut().chain([&mut server.launch]) {
            let hide = |name: &str, value: &mut String| {
                if credentials::judge(name, value).is_some() {
                    *value = MASK.into();
                }
            };
            launch.env.iter_mut().for_each(|(name, value)| hide(name, value));
            let mut flag = String::new();
            for argument in &mut launch.args {
                hide(&flag, argument);
                flag = credentials::as_flag(argument).to_owned();
            }
        }
        self
    }
}

/// A tool or prompt that the manifest advertises.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Offering {
    pub name: String,
    pub description: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ServerSection {
    #[serde(rename = "type")]
    pub kind: ServerKind,
    /// As written, so it may be empty or point outside the bundle.
    pub entry_point: String,
    pub launch: BundleLaunch,
    /// The whole launch for each platform that overrides a part of it.
    pub platform_launches: BTreeMap<Platform, BundleLaunch>,
}

impl ServerSection {
    pub fn launch_on(&self, platform: Platform) -> &BundleLaunch {
        self.platform_launches.get(&platform).unwrap_or(&self.launch)
    }
}

/// How to start the server, with its [variables](super::variables) still in place.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct BundleLaunch {
    pub command: String,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
}

impl BundleLaunch {
    /// The usual way to start a server of this kind.
    pub fn conventional(kind: ServerKind, entry_point: &str) -> Self {
        let entry = format!("${{__dirname}}/{entry_point}");
        let (command, args) = match kind {
            ServerKind::Node => ("node", vec![entry.as_str()]),
            ServerKind::Python => ("python", vec![entry.as_str()]),
            ServerKind::Binary => (entry.as_str(), vec![]),
            ServerKind::Uv => ("uv", vec!["run", "--directory", "${__dirname}", entry_point]),
        };
        let mut env = IndexMap::new();
        if kind == ServerKind::Python {
            env.insert("PYTHONPATH".into(), "${__dirname}/server/lib".into());
        }
        Self { command: command.into(), args: args.into_iter().map(Into::into).collect(), env }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Compatibility {
    /// `None` means all of them.
    pub platforms: Option<Vec<Platform>>,
    /// A [range](crate::formats::range::VersionRange), as written.
    pub node: Option<String>,
    pub python: Option<String>,
}

/// One value of a bundle's `user_config`, or of a plugin's `userConfig`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct UserOption {
    #[serde(rename = "type")]
    pub kind: ValueType,
    pub title: Option<String>,
    pub description: Option<String>,
    pub required: bool,
    pub multiple: bool,
    pub sensitive: bool,
    /// As written, so it may not fit `kind`.
    pub default: Value,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Only a plugin has these.
    #[serde(rename = "options", skip_serializing)]
    pub choices: Vec<String>,
}

impl UserOption {
    pub fn default_text(&self) -> String {
        default_values(&self.default).join(", ")
    }
}

/// A default as text: one string per value.
pub fn default_values(default: &Value) -> Vec<String> {
    match default {
        Value::Array(items) => items.iter().flat_map(default_values).collect(),
        Value::String(text) => vec![text.clone()],
        Value::Null => Vec::new(),
        other => vec![other.to_string()],
    }
}

words! { ServerKind, "type" { Node = "node", Python = "python", Binary = "binary", Uv = "uv", } }
words! { Platform, "platform" { MacOs = "darwin", Windows = "win32", Linux = "linux", } }

impl Platform {
    pub fn current() -> Self {
        match std::env::consts::OS {
            "macos" => Self::MacOs,
            "windows" => Self::Windows,
            _ => Self::Linux,
        }
    }
}
