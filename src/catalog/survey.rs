//! One walk over a source, which notes whatever may be a part or a plugin.

use std::collections::VecDeque;

use super::join;
use super::plugin::format::FORMATS;
use crate::model::limits;
use crate::source::{EntryKind, Tree};

pub const SKILL_FILE: &str = "SKILL.md";
/// How far below its top a source is searched.
pub const DEPTH: usize = 8;
/// The folders that hold parts. Below one, any name is a part's or a group's.
pub const PART_FOLDERS: [&str; 7] =
    ["skills", "agents", "subagents", "commands", "prompts", "rules", "instructions"];
const NEVER_SEARCHED: [&str; 9] =
    ["node_modules", "vendor", "target", "test", "tests", "testdata", "fixtures", ".venv", "venv"];

/// Paths, the shallowest first.
#[derive(Default)]
pub struct Survey {
    pub skills: Vec<String>,
    /// Markdown and TOML files outside skills.
    pub files: Vec<String>,
    /// The folders that may have a plugin's manifest.
    pub plugins: Vec<String>,
    pub hooks: Vec<String>,
    /// The folders below the top that have a `server.json`.
    pub servers: Vec<String>,
    /// Whether the walk ended at the limit of files.
    pub is_partial: bool,
}

impl Survey {
    /// What lies at `top` or up to `depth` folders below it. A folder that cannot be read, such as
    /// a link to the person's own, counts as empty.
    pub fn of(tree: &Tree, top: &str, depth: usize) -> Self {
        let (mut survey, mut seen) = (Self::default(), 0);
        let mut pending = VecDeque::from([(top.to_owned(), depth, !top.is_empty())]);
        while let Some((dir, depth, holds_parts)) = pending.pop_front() {
            let children = tree.list(&dir).unwrap_or_default();
            seen += children.len();
            if seen > limits::TREE_FILES {
                survey.is_partial = true;
                break;
            }
            if children.iter().any(|(name, _)| begins_manifest(name)) {
                survey.plugins.push(dir.clone());
            }
            if children.iter().any(|(name, kind)| name == SKILL_FILE && *kind == EntryKind::File) {
                survey.skills.push(dir);
                continue;
            }
            for (name, kind) in &children {
                let name = name.as_str();
                if *kind == EntryKind::Dir {
                    if depth > 0 && (holds_parts || !NEVER_SEARCHED.contains(&name)) {
                        let holds_parts = holds_parts || PART_FOLDERS.contains(&name);
                        pending.push_back((join(&dir, name), depth - 1, holds_parts));
                    }
                } else if [".md", ".mdc", ".toml"].iter().any(|ending| name.ends_with(ending)) {
                    survey.files.push(join(&dir, name));
                } else if name == "hooks.json" {
                    survey.hooks.push(join(&dir, name));
                } else if name == "server.json" && dir != top {
                    survey.servers.push(dir.clone());
                }
            }
        }
        survey
    }
}

fn begins_manifest(name: &str) -> bool {
    let mut manifests = FORMATS.iter().flat_map(|format| format.manifests);
    manifests.any(|path| path.split('/').next() == Some(name))
}
