//! The lenient reader. It stops only where a guess could change how the server runs.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde_json::Value;

use super::{
    BundleLaunch, BundleManifest, Compatibility, Offering, ServerKind, ServerSection, UserOption,
};
use crate::formats::json::{self, JsonDialect, JsonField, Node, NodeKind, SyntaxError};
use crate::model::names::ValueType;

type ReadResult<T> = std::result::Result<T, SyntaxError>;

impl BundleManifest {
    /// Reads a manifest in order to use it; [`check`](crate::bundle::check) is for its author.
    pub fn parse(source: &str) -> ReadResult<Self> {
        let root = json::parse(source, JsonDialect::Jsonc)?
            .ok_or_else(|| SyntaxError::at(source, 0, "the manifest is empty"))?;
        BundleManifestReader { source }.manifest(&root)
    }
}

struct BundleManifestReader<'a> {
    source: &'a str,
}

impl BundleManifestReader<'_> {
    fn manifest(&self, root: &Node) -> ReadResult<BundleManifest> {
        let author = member(root, "author");
        let mut options = IndexMap::new();
        for field in self.fields(root, "user_config")? {
            options.insert(field.key.to_string(), self.option(&field.value)?);
        }
        Ok(BundleManifest {
            manifest_version: label(root, "manifest_version").or(label(root, "dxt_version")),
            name: label(root, "name").ok_or_else(|| self.error(root, "`name` is missing"))?,
            display_name: label(root, "display_name"),
            version: label(root, "version"),
            description: label(root, "description"),
            author: author.and_then(|author| scalar(author).or(label(author, "name"))),
            license: label(root, "license"),
            homepage: label(root, "homepage"),
            server: self.server(
                member(root, "server").ok_or_else(|| self.error(root, "`server` is missing"))?,
            )?,
            tools: offerings(root, "tools"),
            prompts: offerings(root, "prompts"),
            compatibility: member(root, "compatibility").map(compatibility).unwrap_or_default(),
            options,
        })
    }

    fn server(&self, node: &Node) -> ReadResult<ServerSection> {
        let kind = label(node, "type").and_then(|word| word.parse().ok());
        let kind = kind.ok_or_else(|| self.unknown_type(node, ServerKind::WORDS))?;
        let entry_point = label(node, "entry_point").unwrap_or_default();
        let mut platform_launches = BTreeMap::new();
        let launch = match member(node, "mcp_config") {
            Some(config) => {
                let base = self.launch(config, &BundleLaunch::default())?;
                for field in self.fields(config, "platform_overrides")? {
                    if let Ok(platform) = field.key.parse() {
                        platform_launches.insert(platform, self.launch(&field.value, &base)?);
                    }
                }
                if base.command.is_empty() && platform_launches.is_empty() {
                    return Err(self.error(config, "`mcp_config` has no `command`"));
                }
                base
            }
            None if kind == ServerKind::Uv && !entry_point.is_empty() => {
                BundleLaunch::conventional(kind, &entry_point)
            }
            None => return Err(self.error(node, "`server` has no `mcp_config`")),
        };
        Ok(ServerSection { kind, entry_point, launch, platform_launches })
    }

    /// Each part that `node` gives replaces that part of `base`.
    fn launch(&self, node: &Node, base: &BundleLaunch) -> ReadResult<BundleLaunch> {
        let mut launch = base.clone();
        if let Some(command) = member(node, "command").filter(|it| it.as_str() != Some("")) {
            launch.command = self.word(command)?;
        }
        if let Some(args) = member(node, "args") {
            launch.args = self.words(args)?;
        }
        if member(node, "env").is_some() {
            let pair = |field: &JsonField| Ok((field.key.to_string(), self.word(&field.value)?));
            launch.env = self.fields(node, "env")?.iter().map(pair).collect::<ReadResult<_>>()?;
        }
        Ok(launch)
    }

    fn option(&self, node: &Node) -> ReadResult<UserOption> {
        let kind = label(node, "type").map_or(Some(ValueType::String), |it| it.parse().ok());
        let number = |key| label(node, key)?.parse().ok();
        Ok(UserOption {
            kind: kind.ok_or_else(|| self.unknown_type(node, ValueType::WORDS))?,
            title: label(node, "title"),
            description: label(node, "description"),
            required: self.flag(node, "required")?,
            multiple: self.flag(node, "multiple")?,
            sensitive: self.flag(node, "sensitive")?,
            default: node.get("default").map_or(Ok(Value::Null), |value| self.value(value))?,
            min: number("min"),
            max: number("max"),
            choices: Vec::new(),
        })
    }

    fn value(&self, node: &Node) -> ReadResult<Value> {
        match node.kind {
            NodeKind::Array(_) => self.words(node).map(Value::from),
            NodeKind::Object(_) => Err(self.mismatch(node, "a string")),
            _ => Ok(node.to_value()),
        }
    }

    fn flag(&self, parent: &Node, key: &str) -> ReadResult<bool> {
        let Some(node) = member(parent, key) else { return Ok(false) };
        let flag = scalar(node).and_then(|word| word.parse().ok());
        flag.ok_or_else(|| self.error(node, format!("`{key}` must be true or false")))
    }

    fn word(&self, node: &Node) -> ReadResult<String> {
        scalar(node).ok_or_else(|| self.mismatch(node, "a string"))
    }

    fn words(&self, node: &Node) -> ReadResult<Vec<String>> {
        let items = node.as_array().ok_or_else(|| self.mismatch(node, "a list"))?;
        items.iter().map(|item| self.word(item)).collect()
    }

    fn fields<'n, 't>(&self, parent: &'n Node<'t>, key: &str) -> ReadResult<&'n [JsonField<'t>]> {
        let Some(node) = member(parent, key) else { return Ok(&[]) };
        node.as_object().ok_or_else(|| self.mismatch(node, "an object"))
    }

    fn unknown_type(&self, parent: &Node, words: &[&str]) -> SyntaxError {
        let message = format!("`type` must be one of {}", words.join(", "));
        self.error(member(parent, "type").unwrap_or(parent), message)
    }

    fn mismatch(&self, node: &Node, expected: &str) -> SyntaxError {
        self.error(node, format!("expected {expected}, found {}", node.type_name()))
    }

    fn error(&self, node: &Node, message: impl Into<String>) -> SyntaxError {
        SyntaxError::at(self.source, node.span.start, message)
    }
}

/// `null` counts as absent.
fn member<'n, 't>(parent: &'n Node<'t>, key: &str) -> Option<&'n Node<'t>> {
    parent.get(key).filter(|node| !matches!(node.kind, NodeKind::Null))
}

fn scalar(node: &Node) -> Option<String> {
    match &node.kind {
        NodeKind::String(text) => Some(text.to_string()),
        NodeKind::Number(number) => Some(number.to_string()),
        NodeKind::Bool(boolean) => Some(boolean.to_string()),
        _ => None,
    }
}

/// Text that is dropped where it is empty or of another shape.
fn label(parent: &Node, key: &str) -> Option<String> {
    parent.get(key).and_then(scalar).filter(|text| !text.is_empty())
}

fn offerings(root: &Node, key: &str) -> Vec<Offering> {
    let items = root.get(key).and_then(Node::as_array).unwrap_or_default();
    let offering = |item: &Node| {
        let name = label(item, "name").or(scalar(item))?;
        Some(Offering { name, description: label(item, "description") })
    };
    items.iter().filter_map(offering).collect()
}

fn compatibility(node: &Node) -> Compatibility {
    let runtime = |name| label(node.get("runtimes")?, name);
    let listed = node.get("platforms").and_then(Node::as_array).filter(|items| !items.is_empty());
    let known = |items: &[Node]| items.iter().filter_map(|it| it.as_str()?.parse().ok()).collect();
    Compatibility { platforms: listed.map(known), node: runtime("node"), python: runtime("python") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::bundle::manifest::Platform;

    fn with_server(server: &str, rest: &str) -> ReadResult<BundleManifest> {
        BundleManifest::parse(&format!(
            "\u{feff}{{\"name\": \"a\",\r\n\"server\": {server}, {rest}}}"
        ))
    }

    const UV: &str = r#"{"type": "uv", "entry_point": "main.py"}"#;

    #[test]
    fn slips_that_do_not_affect_running_are_accepted() {
        let rest = r#""author": "Ada", "version": 2, "extra": 1, "tools": ["t", 3.5, {}],
            "license": null, "user_config": {"key": {"sensitive": "true", "max": "9"}}"#;
        let manifest = with_server(UV, rest).unwrap();
        assert_eq!(manifest.author.as_deref(), Some("Ada"));
        assert_eq!(manifest.server.launch.args, ["run", "--directory", "${__dirname}", "main.py"]);
        let option = &manifest.options["key"];
        assert_eq!(
            (option.kind, option.sensitive, option.max),
            (ValueType::String, true, Some(9.))
        );
    }

    #[test]
    fn slips_that_affect_running_are_refused_with_their_place() {
        for (server, rest, message) in [
            (r#"{"type": "node"}"#, "", "line 2, column 11: `server` has no `mcp_config`"),
            (r#"{"type": "deno"}"#, "", "`type` must be one of node,"),
            (r#"{"type": "node", "mcp_config": {"command": ""}}"#, "", "has no `command`"),
            (r#"{"type": "node", "mcp_config": {"args": "a b"}}"#, "", "expected a list"),
            (UV, r#""user_config": {"k": {"type": "password"}}"#, "must be one of string,"),
            (UV, r#""user_config": {"k": {"sensitive": "yes"}}"#, "must be true or false"),
        ] {
            let error = with_server(server, rest).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }

    #[test]
    fn an_override_replaces_only_the_parts_it_gives() {
        let server = r#"{"type": "binary", "mcp_config": {
            "command": "a", "args": ["x", 1], "env": {"A": "1"},
            "platform_overrides": {"win32": {"command": "", "env": {"B": "2"}}, "linux": {"args": []}}
        }}"#;
        let server = with_server(server, "").unwrap().server;
        let shown = |platform| {
            let BundleLaunch { command, args, env } = server.launch_on(platform);
            format!("{command} {args:?} {env:?}")
        };
        assert_eq!(shown(Platform::MacOs), r#"a ["x", "1"] {"A": "1"}"#);
        assert_eq!(shown(Platform::Windows), r#"a ["x", "1"] {"B": "2"}"#);
        assert_eq!(shown(Platform::Linux), r#"a [] {"A": "1"}"#);
    }
}
