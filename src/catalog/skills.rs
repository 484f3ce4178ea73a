//! Finds the folders that hold a `SKILL.md`.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::entry::{Body, Entry};
use super::join;
use crate::formats::frontmatter;
use crate::model::{limits, names};
use crate::source::{EntryKind, Tree};

pub const SKILL_FILE: &str = "SKILL.md";
/// Where assistants keep a project's skills. A repository often has a copy in several of them.
const ASSISTANT_FOLDERS: [&str; 7] =
    [".agents", ".claude", ".opencode", ".github", ".codex", ".gemini", ".cursor"];
const NEVER_SEARCHED: [&str; 6] = ["node_modules", "vendor", "target", "test", "tests", "fixtures"];

pub struct Skill {
    pub name: String,
    pub dir: String,
    description: Option<String>,
    text: String,
}

impl Skill {
    /// `root_name` stands in for the name of the tree's own folder.
    pub fn read(tree: &Tree, dir: &str, root_name: &str) -> Self {
        // One unreadable skill must not hide the others; installing it gives the error.
        let text = tree.text(&join(dir, SKILL_FILE)).ok().flatten().unwrap_or_default();
        let fields = frontmatter::parse(&text).fields;
        let field = |key| fields.get(key)?.as_str().map(str::trim).filter(|text| !text.is_empty());
        let folder = dir.rsplit('/').next().filter(|name| !name.is_empty()).unwrap_or(root_name);
        let name = field("name").filter(|name| name.contains(|c: char| c.is_ascii_alphanumeric()));
        Self {
            name: names::slug(name.unwrap_or(folder)),
            dir: dir.to_owned(),
            description: field("description").map(str::to_owned),
            text,
        }
    }

    /// Whether it lies where an assistant loads it for work on the repository itself.
    pub fn is_in_assistant_folder(&self) -> bool {
        self.dir.starts_with('.')
    }

    pub fn into_entry(self) -> Entry {
        let body = Body::Skill { at: Some(self.dir) };
        Entry::universal(format!("skill:{}", self.name), self.description, body)
    }
}

/// The skills of a repository. Of two with one name the first counts, and `warnings` says so
/// unless the other is a copy.
pub fn find(tree: &Tree, root_name: &str, warnings: &mut Vec<String>) -> Result<Vec<Skill>> {
    let mut skills: IndexMap<String, Skill> = IndexMap::new();
    for dir in usual_folders(tree)? {
        let skill = Skill::read(tree, &dir, root_name);
        match skills.get(&skill.name.to_lowercase()) {
            None => {
                skills.insert(skill.name.to_lowercase(), skill);
            }
            Some(first) if first.text == skill.text || skill.is_in_assistant_folder() => {}
            Some(first) => warnings.push(format!(
                "skill:{} is the one in {}; for the other, add //{dir} to the source",
                first.name, first.dir
            )),
        }
    }
    Ok(skills.into_values().collect())
}

fn usual_folders(tree: &Tree) -> Result<Vec<String>> {
    if tree.kind(SKILL_FILE)? == Some(EntryKind::File) {
        return Ok(vec![String::new()]);
    }
    let mut found = folders(tree, "skills", 3)?;
    if found.is_empty() {
        found = folders(tree, "", 2)?;
    }
    for folder in ASSISTANT_FOLDERS {
        // In a clone these are often links to the person's own folders.
        found.extend(folders(tree, &join(folder, "skills"), 2).unwrap_or_default());
    }
    Ok(found)
}

/// The skill folders at `top` or up to `depth` below it, the shallowest first.
pub fn folders(tree: &Tree, top: &str, depth: usize) -> Result<Vec<String>> {
    let (mut found, mut level, mut seen) = (Vec::new(), vec![top.to_owned()], 0);
    for remaining in (0..=depth).rev() {
        for dir in std::mem::take(&mut level) {
            let children = tree.list(&dir)?;
            seen += children.len();
            let limit = limits::TREE_FILES;
            ensure!(seen <= limit, "{} holds more than {limit} files", tree.describe(top));
            if children.iter().any(|(name, kind)| name == SKILL_FILE && *kind == EntryKind::File) {
                found.push(dir);
                continue;
            }
            // Below `skills`, a hidden folder is a group, such as `.curated`.
            let is_searched = |name: &str| {
                !top.is_empty() || !(name.starts_with('.') || NEVER_SEARCHED.contains(&name))
            };
            let inner = children.iter().filter(|(name, kind)| {
                remaining > 0 && *kind == EntryKind::Dir && is_searched(name)
            });
            level.extend(inner.map(|(name, _)| join(&dir, name)));
        }
    }
    Ok(found)
}
