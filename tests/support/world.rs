//! A machine that somebody already uses, a catalog with every nature, and ways to compare them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use rigger::testing::{document, document::Edit, document::Format, document::Step};
use serde_json::{Value, json};

use super::catalog::TestCatalog;
use super::sandbox::{Sandbox, snapshot, write};

/// The user's own files, each in a style that a careless rewrite would lose.
pub const USER_FILES: &[(&str, &str)] = &[
    (
        "my home/.claude/settings.json",
        "{\n\t\"model\": \"mine\",\n\t\"permissions\": {\"deny\": [\"Read(mine)\"]}\n}",
    ),
    ("my home/.config/opencode/opencode.json", "{\r\n  // mine\r\n  \"theme\": \"mine\",\r\n}\r\n"),
    ("my home/.config/opencode/AGENTS.md", "mine, with no line end"),
    ("my home/.codex/config.toml", "model = 'mine' # mine\n\n[tui]\nanimations = false\n"),
    ("my home/.gemini/settings.json", "{ \"ui\": {\"theme\": \"mine\"} }\n"),
    (
        "my app/.mcp.json",
        "{\n    \"mcpServers\": {\n        \"mine\": {\"command\": \"mine\"}\n    }\n}\n",
    ),
    ("my app/opencode.json", "\u{feff}{\"theme\":\"mine\"}"),
    ("my app/AGENTS.md", "# Mine\r\n\r\nmine\r\n"),
];

pub fn move_in(sandbox: &Sandbox) {
    USER_FILES.iter().for_each(|(path, text)| write(sandbox.root.join(path), text));
}

pub const ENTRIES: &[&str] = &[
    "mcp:api",
    "skill:review",
    "agent:helper",
    "command:explain",
    "context:rules",
    "guardrail:careful",
    "hook:guard",
    "plugin:kit",
];

/// Writes [`ENTRIES`] and a lib. Each version changes all of them, and adds and drops parts.
pub fn publish(catalog: &mut TestCatalog, version: usize) {
    let text = format!("Version {version}");
    let everyone = || json!({ "targets": rigger::testing::AssistantId::ALL });
    let _ = fs::remove_dir_all(catalog.dir.join("common"));
    let config = json!({ "command": "server", "args": [text], "env": { "TOKEN": "${TOKEN}" } });
    catalog.secret_server("api").with(json!({ "config": config })).with(everyone());
    catalog.skill("review", &text).with(everyone());
    catalog.script(&format!("common/skills/review/scripts/v{version}.sh"), "#!/bin/sh\n");
    catalog.agent("helper", &text).with(everyone());
    catalog.command("explain", &text).with(everyone());
    catalog.context("rules", &text).with(everyone());
    catalog.guardrail("careful", &["shred", &format!("wipe{version}")]).with(everyone());
    catalog.lib("shared", &format!("// {text}\n"));
    catalog.hook("guard.sh", &format!("# {text}\n"));
    catalog.with(json!({ "requires": ["lib:shared"], "timeout": version }));
    catalog.claude_plugin("kit", &text);
}

pub fn own_dir(sandbox: &Sandbox) -> PathBuf {
    sandbox.home.join(".config/agent-rigger")
}

/// Files by their path below the sandbox's root.
pub type Picture = BTreeMap<String, String>;

/// The home and the project, with what is installed in rigger's own folder. Claude Code's private
/// files count by their meaning.
pub fn picture(sandbox: &Sandbox) -> Picture {
    let mut all = Picture::new();
    for dir in ["my home", "my app", "my home/.config/agent-rigger"] {
        let path = sandbox.root.join(dir);
        let files = if path.exists() { snapshot(&path) } else { Picture::new() };
        all.extend(files.into_iter().map(|(name, text)| (format!("{dir}/{name}"), text)));
    }
    let exclude = "my app/.git/info/exclude";
    all.extend(
        fs::read_to_string(sandbox.root.join(exclude)).map(|text| (exclude.to_owned(), text)),
    );
    let bookkeeping = ["history", "projects", "run.lock", "state.json"];
    all.retain(|name, _| !bookkeeping.iter().any(|own| name.contains(&format!("rigger/{own}"))));
    by_meaning(all, &["/.claude.json", "/installed_plugins.json", "/known_marketplaces.json"])
}

/// Rewrites the JSON files with these endings without their style and their empty sections.
pub fn by_meaning(mut picture: Picture, endings: &[&str]) -> Picture {
    fn essence(value: Value) -> Value {
        let fields = match value {
            Value::Object(fields) => fields,
            Value::Array(mut items) => {
                // A plugin's installations are listed in the order in which they came.
                items.sort_by_key(|item| item["scope"].to_string());
                return items.into();
            }
            value => return value,
        };
        let fields = fields.into_iter().map(|(key, field)| (key, essence(field)));
        let is_default = |key: &str, field: &Value| {
            [json!({}), json!([]), json!("stdio")].contains(field) || key == "version"
        };
        fields.filter(|(key, field)| !is_default(key, field)).collect()
    }
    picture.retain(|name, text| {
        if endings.iter().any(|ending| name.ends_with(ending)) {
            let mut value = essence(serde_json::from_str(text).unwrap());
            value.sort_all_objects();
            *text = value.to_string();
            return text != "{}";
        }
        true
    });
    picture
}

/// A line for each file that differs; empty if none does.
pub fn differences(expected: &Picture, found: &Picture) -> String {
    let names: BTreeSet<_> = expected.keys().chain(found.keys()).collect();
    let differing = names.into_iter().filter(|name| expected.get(*name) != found.get(*name));
    let line = |name: &String| {
        format!("{name}\n  expected {:?}\n  found    {:?}\n", expected.get(name), found.get(name))
    };
    differing.map(line).collect()
}

#[track_caller]
pub fn assert_same(expected: &Picture, found: &Picture, when: &str) {
    assert!(expected == found, "{when}:\n{}", differences(expected, found));
}

pub fn copy_tree(from: &Path, to: &Path) {
    for entry in walkdir::WalkDir::new(from).into_iter().map(Result::unwrap) {
        let copy = to.join(entry.path().strip_prefix(from).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy).unwrap();
        } else {
            fs::copy(entry.path(), copy).unwrap();
        }
    }
}

/// What a JSON or TOML config holds at `keys`; `null` where there is nothing.
pub fn value_at(file: &Path, keys: &[&str]) -> Value {
    value_as(format_of(file), file, keys)
}

/// For a format that the file's name does not tell, such as a list of named tables.
pub fn value_as(format: Format, file: &Path, keys: &[&str]) -> Value {
    let text = fs::read_to_string(file).unwrap_or_default();
    let root = document::read(format, &text).unwrap();
    keys.iter().fold(&root, |value, key| &value[key]).clone()
}

/// Sets one key of a config, as a person or a client would.
pub fn set_key(file: &Path, keys: &[&str], value: Value) {
    set_key_as(format_of(file), file, keys, value);
}

pub fn set_key_as(format: Format, file: &Path, keys: &[&str], value: Value) {
    let step = |key: &&str| key.parse().map_or_else(|_| Step::Key((*key).to_owned()), Step::Index);
    let edit = Edit::Set { path: keys.iter().map(step).collect(), value, before: None };
    let text = fs::read_to_string(file).unwrap();
    let (seed, mut scaffold) = Default::default();
    let edited = document::splice(format, Some(&text), &[edit], &seed, &mut scaffold);
    write(file, edited.unwrap().unwrap());
}

fn format_of(file: &Path) -> Format {
    if file.extension().is_some_and(|ending| ending == "toml") {
        Format::Toml
    } else {
        Format::Jsonc
    }
}
