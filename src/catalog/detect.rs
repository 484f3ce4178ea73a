//! Recognises a source that has no `catalog.json`, and decides what installing it whole means.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::entry::{Entry, EntryBody};
use super::item::SourceItem;
use super::loose::{self, Loose, PlaceRank};
use super::mcp_file;
use super::plugin::{MCP_FILE, Marketplace, PluginContents};
use super::snippet::SnippetServer;
use super::survey::{DEPTH, Survey};
use super::{CATALOG_FILE, Catalog, CatalogText, parent, server_json};
use crate::model::error::{Failure, FailureKind};
use crate::model::names::Nature;
use crate::model::{limits, text};
use crate::source::{Snapshot, SourceContent, Tree};
use crate::sys::blob::Blob;

/// The first that a folder has counts.
pub const SERVER_FILES: [&str; 4] = [MCP_FILE, "mcp.json", ".vscode/mcp.json", ".cursor/mcp.json"];

/// Why installing a whole source does not deliver an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Withheld {
    Internal,
    Unlisted,
    Unpublished,
}

impl Withheld {
    fn reason(self) -> &'static str {
        match self {
            Self::Internal => "marked internal",
            Self::Unlisted => "not listed by the author",
            Self::Unpublished => "a sample, or for work on the repository itself",
        }
    }
}

impl Catalog {
    /// What installing the whole source does not deliver: a line for each reason.
    pub fn passed_over(&self) -> Vec<String> {
        let mut by_reason = BTreeMap::<_, Vec<_>>::new();
        self.withheld.iter().for_each(|(id, why)| by_reason.entry(*why).or_default().push(id));
        let line = |(why, ids): (Withheld, Vec<_>)| {
            format!("installed only by name ({}): {}", why.reason(), text::some_of(&ids))
        };
        by_reason.into_iter().map(line).collect()
    }

    pub(super) fn detect(&mut self) -> Result<()> {
        match self.snapshot.content.clone() {
            SourceContent::Tree(tree) => self.detect_in_folder(&tree)?,
            SourceContent::File(path) => self.detect_in_file(&path)?,
        }
        if self.entries.is_empty() {
            return Err(unrecognised(&self.snapshot).into());
        }
        self.meta.name.clone_from(&self.name);
        Ok(())
    }

    fn detect_in_folder(&mut self, tree: &Tree) -> Result<()> {
        let survey = Survey::of(tree, "", DEPTH);
        let Snapshot { locator, warnings, .. } = &mut self.snapshot;
        let root_name = locator.name();
        if survey.is_partial {
            warnings.push(format!("only the first {} files were searched", limits::TREE_FILES));
        }
        let mut marketplace = Marketplace::of_source(tree, &survey, &self.name, locator, warnings);
        let plugins = marketplace.read_contents(tree);
        warnings.extend(stray_hooks(&survey, &plugins));
        warnings.extend(nested_servers(&survey, &plugins));
        let mut found = loose::skills(tree, &survey, &root_name);
        // A repository may be called `commands` too, and its clone anything.
        let is_repository =
            locator.subdir.is_none() && matches!(tree.kind("README.md"), Ok(Some(_)));
        let folder = if is_repository { "" } else { &root_name };
        found.extend(loose::files(tree, &survey, folder, warnings));
        let is_bare = marketplace.plugins.is_empty() && !found.iter().any(is_published);
        let unknown = survey.files.iter().filter(|file| match is_bare {
            true => PlaceRank::of(parent(file)).is_published(),
            false => plugins.pass_over(file),
        });
        found.extend(loose::by_content(tree, &Vec::from_iter(unknown), warnings));
        // A namesake of a plugin's part is that part in another form. Such a skill keeps its id.
        found.retain(|it| {
            it.place == PlaceRank::Usual && it.item.nature == Nature::Skill
                || !plugins.bring(&it.item)
        });
        let found = loose::settle(tree, found, warnings);
        self.add_plugins(tree, &marketplace);
        let is_skill = |it: &Loose| it.item.nature == Nature::Skill && it.place != PlaceRank::Aside;
        let has_parts = found.iter().any(|it| is_published(it) || is_skill(it));
        let plain = self.add_loose(found, &plugins);
        self.add_parts(plugins);
        let is_new = |entry: &&Entry| !self.entries.contains_key(&entry.id);
        self.former_ids = plain.iter().filter(is_new).map(|entry| entry.id.clone()).collect();
        self.add_on_request(plain);
        let published = server_json::in_folder(tree).transpose();
        if marketplace.plugins.is_empty() {
            self.add_servers(tree, has_parts || matches!(published, Some(Ok(_))))?;
        }
        match published {
            Some(Ok(entry)) => self.add_published(entry, !marketplace.plugins.is_empty()),
            Some(Err(error)) if self.entries.is_empty() => return Err(error),
            Some(Err(error)) => self.snapshot.warnings.push(format!("left out: {error:#}")),
            None => {}
        }
        self.on_request.extend(self.withheld.keys().cloned());
        self.marketplace.get((), || Some(marketplace.into()));
        Ok(())
    }

    fn add_plugins(&mut self, tree: &Tree, marketplace: &Marketplace) {
        self.add(marketplace.entries(tree));
        for (name, listing) in &marketplace.plugins {
            let id = format!("plugin:{name}");
            self.withheld.extend(listing.is_unlisted.then(|| (id.clone(), Withheld::Unlisted)));
            self.on_request.extend(listing.is_alias.then_some(id));
        }
    }

    /// The plugin whose manifest is at the top, if the source has other plugins too.
    pub fn own_plugin(&self) -> Option<String> {
        let marketplace = self.marketplace.get((), || None).filter(|it| it.plugins.len() > 1)?;
        let mut plugins = marketplace.plugins.iter();
        let (name, _) =
            plugins.find(|(_, it)| it.folder() == Some("") && it.fields["skills"].is_null())?;
        Some(format!("plugin:{name}"))
    }

    /// Returns the skills that may get another name, under their plain one.
    fn add_loose(&mut self, found: Vec<Loose>, plugins: &PluginContents) -> Vec<Entry> {
        let has_plugins = !self.entries.is_empty();
        let has_published = has_plugins || found.iter().any(is_published);
        let has_better = has_plugins || found.iter().any(|it| it.place != PlaceRank::Aside);
        let mut plain = Vec::new();
        for loose in found {
            let Loose { item, place, .. } = &loose;
            let is_skill = item.nature == Nature::Skill;
            if is_skill && item.name != item.written {
                plain.push(plain_entry(item));
            }
            if plugins.bring(item) {
                // Its plugin gives the entry, unless this is a copy beside the plugin.
                if plugins.hold(item) {
                    plain.push(plain_entry(item));
                    continue;
                }
                self.on_request.insert(item.id());
            }
            let withheld = match place {
                _ if item.is_internal && !item.path.is_empty() => Some(Withheld::Internal),
                _ if plugins.bring(item) => None,
                PlaceRank::Aside if has_better => Some(Withheld::Unpublished),
                PlaceRank::Assistant if has_plugins || has_published && !is_skill => {
                    Some(Withheld::Unpublished)
                }
                PlaceRank::Deep if has_plugins => Some(Withheld::Unlisted),
                _ => plugins.leave_out(item).then_some(Withheld::Unlisted),
            };
            self.withheld.extend(withheld.map(|why| (item.id(), why)));
            self.add([loose.into_entry()]);
        }
        plain
    }

    /// A part of a plugin can be named alone, and must not be installed a second time beside it.
    fn add_parts(&mut self, plugins: PluginContents) {
        for (entry, is_internal) in plugins.into_entries() {
            if is_internal {
                self.withheld.insert(entry.id.clone(), Withheld::Internal);
            }
            self.add_on_request([entry]);
        }
    }

    /// An id that is taken stays as it is.
    fn add_on_request(&mut self, entries: impl IntoIterator<Item = Entry>) {
        for entry in entries {
            if !self.entries.contains_key(&entry.id) {
                self.on_request.insert(entry.id.clone());
                self.add([entry]);
            }
        }
    }

    /// A plugin beside a `server.json` most likely brings that server itself.
    fn add_published(&mut self, mut entry: Entry, has_plugins: bool) {
        if self.entries.contains_key(&entry.id) {
            entry.id += "-published";
        }
        if has_plugins { self.add_on_request([entry]) } else { self.add([entry]) }
    }

    fn add_servers(&mut self, tree: &Tree, is_beside_parts: bool) -> Result<()> {
        let is_there = |path: &&str| !matches!(tree.kind(path), Ok(None));
        let mut paths = SERVER_FILES.into_iter().filter(is_there);
        let Some(path) = paths.next() else { return Ok(()) };
        self.snapshot.warnings.extend(paths.filter_map(|other| unread_servers(tree, path, other)));
        let servers = tree.text(path).and_then(|text| {
            let file = CatalogText { path: path.to_owned(), text: text.unwrap_or_default() };
            self.servers(&tree.describe(path), file)
        });
        match servers {
            servers if self.entries.is_empty() && !is_beside_parts => self.add(servers?),
            Ok(servers) if !is_beside_parts => self.add(servers),
            // Beside parts, the file is most likely the set-up of those who work on the repository.
            Ok(servers) => {
                self.withheld
                    .extend(servers.iter().map(|it| (it.id.clone(), Withheld::Unpublished)));
                self.add(servers);
            }
            Err(error) => self.snapshot.warnings.push(format!("left out: {error:#}")),
        }
        Ok(())
    }

    fn detect_in_file(&mut self, path: &Path) -> Result<()> {
        let name =
            |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (file, place) = (name(path), path.display().to_string());
        let text = || Blob::open(path)?.text().with_context(|| place.clone());
        match file.rsplit_once('.').map(|(_, ending)| ending.to_ascii_lowercase()).as_deref() {
            Some("json") => {
                let text = text()?;
                let servers = match server_json::entry(&place, &text)? {
                    Some(entry) => vec![entry],
                    None => self
                        .servers(&place, CatalogText { path: file, text })
                        .map_err(as_request)?,
                };
                self.add(servers);
            }
            Some("md" | "mdc" | "toml") => {
                let found = loose::single(&name(path.parent().unwrap_or(path)), &file, text()?)?;
                self.add(found.map(Loose::into_entry));
            }
            _ => {}
        }
        Ok(())
    }

    fn servers(&mut self, place: &str, file: CatalogText) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in mcp_file::entries(place, &file.text)? {
            match entry {
                Ok(entry) => entries.push(entry),
                Err(why) => {
                    self.snapshot.warnings.push(format!("left out of {}: {why}", file.path))
                }
            }
        }
        self.manifest = Some(file);
        Ok(entries)
    }
}

/// A token in a file that the user named is theirs to take out.
fn as_request(error: anyhow::Error) -> anyhow::Error {
    error
        .downcast()
        .map_or_else(|other| other, |it| Failure { kind: FailureKind::Request, ..it }.into())
}

/// Names the file `other`, unless `first` has all its servers.
fn unread_servers(tree: &Tree, first: &str, other: &str) -> Option<String> {
    let read = |path| mcp_file::read(path, &tree.text(path).ok()??).ok();
    let known = read(first).unwrap_or_default();
    let is_known = |it: &SnippetServer| known.iter().any(|own| own.name == it.name);
    if read(other).is_some_and(|servers| servers.iter().all(is_known)) {
        return None;
    }
    let remedy = match parent(other) {
        "" => "install that file from a clone".to_owned(),
        dir => format!("add //{dir} to the source"),
    };
    Some(format!(
        "left out: the servers in {other}, since only {first} is read; for those, {remedy}"
    ))
}

fn is_published(loose: &Loose) -> bool {
    loose.place.is_published()
}

fn stray_hooks(survey: &Survey, plugins: &PluginContents) -> Option<String> {
    let is_stray =
        |file: &&String| !plugins.cover(file) && PlaceRank::of(parent(file)).is_published();
    let files = Vec::from_iter(survey.hooks.iter().filter(is_stray));
    (!files.is_empty())
        .then(|| format!("left out: hooks outside a plugin: {}", text::some_of(&files)))
}

fn nested_servers(survey: &Survey, plugins: &PluginContents) -> Option<String> {
    let is_apart = |dir: &&String| !plugins.is_one(dir) && PlaceRank::of(dir).is_published();
    let dirs = Vec::from_iter(survey.servers.iter().filter(is_apart));
    let (first, all) = (dirs.first()?, text::some_of(&dirs));
    Some(format!("left out: the server.json in {all}; for that, add //{first} to the source"))
}

/// A skill that was installed before another took its name keeps its id, and so its updates.
fn plain_entry(item: &SourceItem) -> Entry {
    let body = EntryBody::Skill { at: Some(item.path.clone()) };
    Entry::universal(format!("skill:{}", item.written), item.description.clone(), body)
}

fn unrecognised(snapshot: &Snapshot) -> Failure {
    let location = snapshot.locator.location();
    let failure = match snapshot.content {
        SourceContent::File(_) => Failure::environment(format!("{location} holds nothing to install"))
            .hint("a single file must be a SKILL.md, an agent, a command, a rule, a bundle, or a .json file of MCP servers"),
        SourceContent::Tree(_) => Failure::environment(format!(
            "{location} has no {CATALOG_FILE}, and nothing else to install"
        ))
        .details([
            "looked for a marketplace: a marketplace.json that lists a plugin",
            "looked for a plugin: plugin.json, gemini-extension.json or apm.yml",
            "looked for skills: SKILL.md, outside tests and dependencies",
            "looked for agents, commands and rules",
            "looked for servers: server.json, .mcp.json or mcp.json",
        ])
        .hint("for an MCP server, paste the block from its README into `rigger install -`; for a subfolder, name that: <source>//<folder>"),
    };
    failure.details(&snapshot.warnings)
}
