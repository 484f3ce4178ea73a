//! The formats that plugins are published in. Each manifest is read into Claude Code's keys.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::declared::{MARKETPLACE_FILE, MCP_FILE, PLUGIN_FILE, apm_server};
use crate::formats::frontmatter::yaml;
use crate::formats::json::JsonObject;
use crate::formats::json::one_or_many;
use crate::formats::json::{self, JsonDialect, Node};
use crate::model::names::AssistantId;
use crate::model::text;
use crate::source::Tree;

pub struct PluginFormat {
    pub made_for: Option<AssistantId>,
    pub marketplaces: &'static [&'static str],
    pub manifests: &'static [&'static str],
    /// Where the parts under a key are if the manifest does not say. The first that exists counts.
    usual: &'static [(&'static str, &'static str)],
    /// What rigger cannot deliver: its key in the manifest, its usual place, and its name.
    undelivered: &'static [(&'static str, &'static str, &'static str)],
    /// `None` for another tool's file of that name. What is left out goes in the list.
    read: fn(&Tree, &str, &mut Vec<String>) -> Result<Option<JsonObject>>,
}

/// A manifest in Claude Code's keys, plus `rules`.
pub struct PluginManifest {
    pub format: &'static PluginFormat,
    pub path: &'static str,
    pub fields: JsonObject,
    pub left_out: Vec<String>,
}

/// A client that has no form of its own gets the first that a plugin has.
pub const FORMATS: [&PluginFormat; 7] =
    [&CLAUDE, &AGENT_PLUGINS, &COPILOT, &CODEX, &CURSOR, &GEMINI, &APM];

const HOOKS: (&str, &str, &str) = ("hooks", "hooks/hooks.json", "hooks");
const TOP_HOOKS: (&str, &str, &str) = ("hooks", "hooks.json", "hooks");

pub const CLAUDE: PluginFormat = PluginFormat {
    made_for: Some(AssistantId::Claude),
    marketplaces: &[MARKETPLACE_FILE],
    manifests: &[PLUGIN_FILE],
    usual: &[],
    undelivered: &[],
    read: |tree, path, _| read_object(tree, path),
};

const AGENT_PLUGINS: PluginFormat = PluginFormat {
    made_for: None,
    marketplaces: &[],
    manifests: &["plugin.json"],
    read: agent_plugin,
    ..COPILOT
};

const COPILOT: PluginFormat = PluginFormat {
    made_for: Some(AssistantId::Copilot),
    marketplaces: &[".github/plugin/marketplace.json", ".plugin/marketplace.json"],
    manifests: &[".github/plugin/plugin.json", ".plugin/plugin.json"],
    usual: &[
        ("mcpServers", "mcp.json"),
        ("mcpServers", MCP_FILE),
        ("agents", "com.github.copilot/agents"),
        ("commands", "com.github.copilot/commands"),
        ("rules", "com.github.copilot/rules"),
    ],
    undelivered: &[
        HOOKS,
        TOP_HOOKS,
        ("hooks", "com.github.copilot/hooks", "hooks"),
        ("lspServers", "lsp.json", "language servers"),
        ("canvases", "com.github.copilot/extensions", "extensions of the Copilot app"),
    ],
    ..CLAUDE
};

const CODEX: PluginFormat = PluginFormat {
    made_for: Some(AssistantId::Codex),
    marketplaces: &[".agents/plugins/marketplace.json"],
    manifests: &[".codex-plugin/plugin.json"],
    usual: &[("mcpServers", MCP_FILE)],
    undelivered: &[HOOKS, TOP_HOOKS, ("apps", ".app.json", "ChatGPT apps")],
    ..CLAUDE
};

const CURSOR: PluginFormat = PluginFormat {
    made_for: Some(AssistantId::Cursor),
    marketplaces: &[".cursor-plugin/marketplace.json"],
    manifests: &[".cursor-plugin/plugin.json", ".cursor/plugin.json"],
    usual: &[("mcpServers", "mcp.json"), ("mcpServers", MCP_FILE), ("rules", "rules")],
    undelivered: &[HOOKS],
    ..CLAUDE
};

const GEMINI: PluginFormat = PluginFormat {
    made_for: Some(AssistantId::Gemini),
    marketplaces: &[],
    manifests: &["gemini-extension.json"],
    usual: &[("rules", "GEMINI.md")],
    undelivered: &[
        HOOKS,
        ("policies", "policies", "policies"),
        ("excludeTools", "", "list of excluded tools"),
        ("themes", "", "themes"),
        ("plan", "", "settings for plans"),
    ],
    read: gemini_extension,
};

const APM: PluginFormat = PluginFormat {
    made_for: None,
    marketplaces: &[],
    manifests: &["apm.yml"],
    usual: &[
        ("skills", ".apm/skills"),
        ("agents", ".apm/agents"),
        ("agents", ".apm/chatmodes"),
        ("commands", ".apm/prompts"),
        ("rules", ".apm/instructions"),
    ],
    undelivered: &[
        ("hooks", ".apm/hooks", "hooks"),
        ("context", ".apm/context", "context files"),
        ("scripts", "", "scripts"),
    ],
    read: apm_package,
};

impl PluginFormat {
    pub fn is_claude(&self) -> bool {
        self.made_for == CLAUDE.made_for
    }

    pub fn is(&self, other: &Self) -> bool {
        self.manifests == other.manifests
    }

    /// The manifest that the plugin at `root` has in this format.
    pub fn manifest(&'static self, root: &Tree) -> Result<Option<PluginManifest>> {
        for path in self.manifests {
            let mut left_out = Vec::new();
            if let Some(fields) = (self.read)(root, path, &mut left_out)? {
                return Ok(Some(
                    self.complete(root, PluginManifest { format: self, path, fields, left_out }),
                ));
            }
        }
        Ok(None)
    }

    /// For a listed plugin without a manifest.
    pub fn implied(&'static self, root: Option<&Tree>) -> PluginManifest {
        let (path, fields) = (self.manifests[0], JsonObject::new());
        let manifest = PluginManifest { format: self, path, fields, left_out: Vec::new() };
        root.into_iter().fold(manifest, |manifest, root| self.complete(root, manifest))
    }

    fn complete(&self, root: &Tree, mut manifest: PluginManifest) -> PluginManifest {
        let exists = |path: &str| !path.is_empty() && matches!(root.kind(path), Ok(Some(_)));
        for (key, path) in self.usual.iter().filter(|(_, path)| exists(path)) {
            manifest.fields.entry(*key).or_insert_with(|| (*path).into());
        }
        for (key, path, noun) in self.undelivered {
            let declared = manifest.fields.get(*key);
            let reason = format!("the plugin's {noun}, which rigger does not install");
            if declared
                .map_or_else(|| exists(path), |value| *value != json!({}) && *value != json!([]))
                && !manifest.left_out.contains(&reason)
            {
                manifest.left_out.push(reason);
            }
        }
        manifest
    }
}

/// A file that must hold an object.
pub fn read_object(tree: &Tree, path: &str) -> Result<Option<JsonObject>> {
    let value = read_json(tree, path)?;
    ensure!(
        value.as_ref().is_none_or(Value::is_object),
        "{} is not an object",
        tree.describe(path)
    );
    Ok(value.and_then(|mut value| value.as_object_mut().map(std::mem::take)))
}

pub fn read_json(tree: &Tree, path: &str) -> Result<Option<Value>> {
    let Some(text) = tree.text(path)? else { return Ok(None) };
    let root = json::parse(&text, JsonDialect::Jsonc).with_context(|| tree.describe(path))?;
    Ok(root.as_ref().map(Node::to_value))
}

/// Many tools have a `plugin.json`. Without the schema's address, it must look like nobody else's.
fn agent_plugin(tree: &Tree, path: &str, _: &mut Vec<String>) -> Result<Option<JsonObject>> {
    if !tree.text(path).is_ok_and(|text| text.is_some_and(|it| it.contains("agent-plugins.org"))) {
        let foreign = ["$schema", "id", "type", "main", "entry"];
        let is_ours = |fields: &JsonObject| {
            fields.get("name").is_some_and(Value::is_string)
                && !foreign.iter().any(|key| fields.contains_key(*key))
                && ["skills", "agents", "commands", "mcpServers", "mcp.json", MCP_FILE]
                    .iter()
                    .any(|it| fields.contains_key(*it) || matches!(tree.kind(it), Ok(Some(_))))
        };
        return Ok(read_object(tree, path).ok().flatten().filter(is_ours));
    }
    let Some(mut fields) = read_object(tree, path)? else { return Ok(None) };
    let extensions = fields.shift_remove("extensions").unwrap_or_default();
    for (key, paths) in
        extensions.as_object().into_iter().flatten().flat_map(|it| it.1.as_object()).flatten()
    {
        match key.as_str() {
            // A collection keeps these at its own top, and copies them in when it publishes.
            "skills" | "agents" | "commands" => {
                fields.insert(format!("shared {key}"), paths.clone())
            }
            "extensions" => fields.insert("canvases".to_owned(), paths.clone()),
            "hooks" => fields.insert(key.clone(), paths.clone()),
            _ => None,
        };
    }
    Ok(Some(fields))
}

fn gemini_extension(tree: &Tree, path: &str, _: &mut Vec<String>) -> Result<Option<JsonObject>> {
    let Some(mut fields) = read_object(tree, path)? else { return Ok(None) };
    if let Some(files) = fields.shift_remove("contextFileName") {
        fields.insert("rules".to_owned(), files);
    }
    // The settings reach each local server as variables, and may be left empty.
    let settings = fields.shift_remove("settings").unwrap_or_default();
    let variables: Vec<_> =
        one_or_many(&settings).iter().filter_map(|it| it["envVar"].as_str()).collect();
    let servers = fields.get_mut("mcpServers").and_then(Value::as_object_mut);
    for server in servers.into_iter().flat_map(Map::values_mut).filter(|it| it.is_object()) {
        super::servers::brace_variables(server, &variables);
        for name in &variables {
            let is_unused = server["command"].is_string() && !server.to_string().contains(*name);
            if is_unused && (server["env"].is_null() || server["env"].is_object()) {
                server["env"][*name] = format!("${{{name}:-}}").into();
            }
        }
    }
    Ok(Some(fields))
}

/// A project that only uses packages has the same file, and no `.apm`.
fn apm_package(tree: &Tree, path: &str, left_out: &mut Vec<String>) -> Result<Option<JsonObject>> {
    let Some(source) = tree.text(path)? else { return Ok(None) };
    let mut fields = yaml::read(text::without_bom(&source), yaml::YamlDialect::Exact)
        .with_context(|| tree.describe(path))?;
    let needs = fields.shift_remove("dependencies").unwrap_or_default();
    for package in one_or_many(&needs["apm"]) {
        let source = package.as_str().or(package["git"].as_str()).unwrap_or("another");
        left_out
            .push(format!("the package {source}, which it depends on; install that one as well"));
    }
    let mut servers = JsonObject::new();
    for server in one_or_many(&needs["mcp"]) {
        let name = server.as_str().or(server["name"].as_str()).unwrap_or_default();
        match apm_server(server) {
            Some(config) => {
                servers.insert(name.to_owned(), config.into());
            }
            None => {
                left_out.push(format!("server {name}: the package names it only in a registry"))
            }
        }
    }
    let is_package = tree.kind(".apm")?.is_some() || !servers.is_empty();
    fields.insert("mcpServers".to_owned(), servers.into());
    Ok(is_package.then_some(fields))
}
