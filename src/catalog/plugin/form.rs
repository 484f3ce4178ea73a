//! One form of a plugin: a folder, as the manifest for one client describes it.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::HOOKS_FILE;
use super::format::{CLAUDE, FORMATS, PluginFormat, PluginManifest};
use super::marketplace::PluginListing;
use super::origin::inner_path;
use super::servers;
use crate::catalog::item::{self, PromptDialect, SourceItem};
use crate::catalog::parent;
use crate::catalog::survey::{DEPTH, Survey};
use crate::formats::frontmatter;
use crate::formats::json::one_or_many;
use crate::model::names::{AssistantId, Nature};
use crate::source::{EntryKind, Tree};

/// How far above a plugin a collection may keep the parts that its plugins share.
const SHARED_LEVELS: usize = 3;

pub struct Form {
    pub format: &'static PluginFormat,
    /// `None` where only Claude Code can fetch the files.
    pub root: Option<Tree>,
    pub manifest_path: &'static str,
    /// The manifest, then the listing, which adds to it.
    pub manifests: [Value; 2],
    /// Whether `skills` holds some that are not this plugin's: plugins that are all the top of one
    /// repository share the folder, and each lists its own.
    pub picks_skills: bool,
    /// Whether the folder is a plugin for Claude Code, if not only that.
    pub has_claude_form: bool,
    /// Whether other clients get another form of the folder.
    pub is_special: bool,
    pub left_out: Vec<String>,
    reader: Option<AssistantId>,
}

impl Form {
    /// The form for `assistant`, else the listing's. The latter supplies the keys that the former
    /// lacks.
    pub fn read(
        root: Option<Tree>,
        listing: &PluginListing,
        assistant: Option<AssistantId>,
    ) -> Result<Self> {
        let picks_skills = listing.folder() == Some("") && !listing.fields["skills"].is_null();
        let in_format = |format: &'static PluginFormat| {
            root.as_ref().map_or(Ok(None), |it| format.manifest(it))
        };
        let mut main = in_format(listing.format)?;
        if main.is_none() && !listing.format.is_claude() {
            main = FORMATS.iter().find_map(|format| in_format(format).transpose()).transpose()?;
        }
        let main = main.unwrap_or_else(|| listing.format.implied(root.as_ref()));
        let own = FORMATS.iter().find(|it| assistant.is_some() && it.made_for == assistant);
        // A faulty second manifest leaves the first to go by.
        let own = own.filter(|own| !picks_skills && !own.is(main.format));
        let own = own.and_then(|own| in_format(own).ok().flatten());
        let has_claude_form = main.format.is_claude() || matches!(in_format(&CLAUDE), Ok(Some(_)));
        let is_special = own.is_some();
        let PluginManifest { format, path, fields, mut left_out } = match own {
            Some(own) if own.format.is_claude() => own,
            Some(own) => completed(own, main),
            None => main,
        };
        if has_claude_form
            && root.as_ref().is_some_and(|it| matches!(it.kind(HOOKS_FILE), Ok(Some(_))))
        {
            // Claude Code's hooks stand in for them.
            left_out.retain(|reason| !reason.contains("hooks"));
        }
        let mut listed = listing.fields.clone();
        if format.is_claude() && !listing.format.is_claude() {
            listed = Value::Null;
        }
        Ok(Self {
            format,
            root,
            manifest_path: path,
            manifests: [fields.into(), listed],
            picks_skills,
            has_claude_form,
            is_special,
            left_out,
            reader: assistant,
        })
    }

    /// Each value under `key`, which may hold one or a list.
    pub fn declared<'s>(&'s self, key: &'s str) -> impl Iterator<Item = &'s Value> {
        self.tables().flat_map(move |table| one_or_many(&table[key]))
    }

    /// The objects that may declare a component.
    pub fn tables(&self) -> impl Iterator<Item = &Value> {
        self.manifests.iter().flat_map(|fields| [fields, &fields["experimental"]])
    }

    /// The paths under `key` that stay inside the plugin.
    pub fn paths<'s>(&'s self, key: &'s str) -> impl Iterator<Item = String> {
        self.declared(key).filter_map(Value::as_str).filter_map(inner_path)
    }

    /// Its parts of one nature. What cannot be read goes to `left_out`.
    pub fn items(
        &self,
        nature: Nature,
        plugin: &str,
        left_out: &mut Vec<String>,
    ) -> Vec<SourceItem> {
        let Some(root) = &self.root else { return Vec::new() };
        let mut items = match nature {
            Nature::Skill => self.skills(root, plugin, left_out),
            Nature::Agent => self.files(root, nature, "agents", left_out),
            Nature::Command => {
                let mut commands = self.files(root, nature, "commands", left_out);
                commands.extend(self.named_commands(root, left_out));
                commands
            }
            _ if self.format.is_claude() => Vec::new(),
            _ => self.files(root, nature, "rules", left_out),
        };
        for item in &mut items {
            item.dialect =
                if self.format.is_claude() { PromptDialect::Claude } else { PromptDialect::Any };
            item.address_to(self.reader);
            if nature != Nature::Skill && !self.format.is_claude() {
                // Gemini CLI's extensions name their own folder by where it is installed.
                let installed = format!("~/.gemini/extensions/{plugin}/");
                item.text = servers::respelt(&item.text.replace(&installed, "${PLUGIN_ROOT}/"));
            }
            if nature == Nature::Context && self.format.made_for == Some(AssistantId::Gemini) {
                item.text = with_imports(root, &item.text);
                (item.written, item.name) = (plugin.to_owned(), plugin.to_owned());
            }
        }
        items
    }

    /// For Claude Code, listed folders add to `skills`. A plugin with neither may be one skill.
    fn skills(&self, root: &Tree, plugin: &str, left_out: &mut Vec<String>) -> Vec<SourceItem> {
        let is_replaced = !self.format.is_claude() && self.paths("skills").next().is_some();
        let usual = (!self.picks_skills && !is_replaced).then(|| "skills".to_owned());
        let depth = if self.has_claude_form { 1 } else { 3 };
        let mut dirs = IndexSet::new();
        for top in usual
            .into_iter()
            .chain(self.paths("skills"))
            .chain(self.shared(root, "skills", left_out))
        {
            dirs.extend(Survey::of(root, &top, depth).skills);
        }
        if dirs.is_empty() {
            dirs.extend(Survey::of(root, "", 0).skills);
        }
        dirs.iter().map(|dir| SourceItem::skill(root, dir, plugin)).collect()
    }

    /// Paths under `key` replace the folder of that name.
    fn files(
        &self,
        root: &Tree,
        nature: Nature,
        key: &str,
        left_out: &mut Vec<String>,
    ) -> Vec<SourceItem> {
        let usual = nature != Nature::Context && self.declared(key).next().is_none();
        let tops = usual.then(|| key.to_owned()).into_iter().chain(self.paths(key));
        let prefers_toml = self.format.made_for == Some(AssistantId::Gemini);
        let mut found = IndexMap::new();
        for top in tops.chain(self.shared(root, key, left_out)) {
            let (dir, mut paths) = match root.kind(&top) {
                Ok(Some(EntryKind::Dir)) => (top.as_str(), Survey::of(root, &top, DEPTH).files),
                Ok(None) => continue,
                _ => (parent(&top), vec![top.clone()]),
            };
            paths.sort_by_key(|path| (path.ends_with(".toml") != prefers_toml, path.clone()));
            for path in paths {
                let Some(stem) = item::stem(&path, nature) else { continue };
                let name = stem[dir.len()..].to_owned();
                // Of one file in two formats, the first counts.
                found.entry(stem.to_owned()).or_insert((path, name));
            }
        }
        let read = |(path, name): (String, String)| {
            let item = SourceItem::file(root, nature, &path, &name);
            item.map_err(|error| left_out.push(format!("{nature} {path}: {error:#}"))).ok()
        };
        found.into_values().filter_map(read).collect()
    }

    /// The parts that the manifest takes from a folder above the plugin's.
    fn shared(&self, root: &Tree, key: &str, left_out: &mut Vec<String>) -> Vec<String> {
        let locate = |path: String| {
            let spellings = [path.clone(), path.replace(".md", ".agent.md")];
            let levels = (0..=SHARED_LEVELS).map(|level| "../".repeat(level));
            let mut places =
                levels.flat_map(|up| spellings.clone().map(|path| format!("{up}{path}")));
            let found = places.find(|place| matches!(root.kind(place), Ok(Some(_))));
            left_out.extend(found.is_none().then(|| format!("{key} at {path}: not found")));
            found
        };
        self.paths(&format!("shared {key}")).filter_map(locate).collect()
    }

    /// The manifest may also name each command, with its text or its file.
    fn named_commands(&self, root: &Tree, left_out: &mut Vec<String>) -> Vec<SourceItem> {
        let mut commands = Vec::new();
        for (name, command) in self.declared("commands").filter_map(Value::as_object).flatten() {
            let path = command["source"].as_str().and_then(inner_path);
            let text = match &path {
                Some(path) => root.text(path).ok().flatten(),
                None => command["content"].as_str().map(str::to_owned),
            };
            let described = text.map(|text| {
                let mut markdown = frontmatter::parse(&text);
                let fields = &mut markdown.fields;
                fields.extend(
                    command.get("description").map(|it| ("description".into(), it.clone())),
                );
                if fields.is_empty() {
                    text.clone()
                } else {
                    frontmatter::render(fields, markdown.body)
                }
            });
            let path = path.unwrap_or_else(|| format!("{}#{name}", self.manifest_path));
            match described
                .and_then(|text| SourceItem::of_text(Nature::Command, &path, name, text).ok())
            {
                Some(item) => commands.push(item),
                None => left_out.push(format!("command {name}: its text is not in the plugin")),
            }
        }
        commands
    }
}

/// `own`, with what only `main` declares.
fn completed(mut own: PluginManifest, main: PluginManifest) -> PluginManifest {
    for (key, value) in main.fields {
        own.fields.entry(key).or_insert(value);
    }
    own
}

/// Gemini CLI puts a file in place of a line that is `@` and its path.
fn with_imports(root: &Tree, text: &str) -> String {
    let line = |line: &str| {
        let path = line.trim().strip_prefix('@').and_then(inner_path);
        let imported = path.and_then(|path| root.text(&path).ok()?);
        imported.map_or_else(
            || line.to_owned(),
            |text| format!("{}\n", frontmatter::parse(&text).body.trim()),
        )
    };
    text.split_inclusive('\n').map(line).collect()
}
