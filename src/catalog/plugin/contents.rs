//! What the plugins of a source hold together, and the name that each of their parts gets.

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::format::FORMATS;
use super::manifest::Plugin;
use super::marketplace::{Marketplace, PluginListing};
use crate::catalog::entry::{Entry, EntryBody, PartSource};
use crate::catalog::item::{self, SourceItem};
use crate::catalog::naming::{self, AuthorsName};
use crate::catalog::package::Package;
use crate::catalog::{Catalog, parent};
use crate::model::names::{self, AssistantId, Nature};
use crate::source::Tree;
use crate::sys::digest::Digest;
use crate::sys::parallel;

const PARALLEL_FROM: usize = 8;

#[derive(Default)]
pub struct PartNames {
    /// By plugin, nature and written name.
    decided: HashMap<(String, Nature, String), String>,
    taken: HashSet<(Nature, String)>,
    /// Where each part lies in the source, by the same key.
    pub(super) places: HashMap<(String, Nature, String), String>,
}

impl PartNames {
    /// A plugin that took no part in the choice, such as one in another repository, gives way.
    pub fn of(&self, plugin: &str, nature: Nature, written: &str) -> String {
        match self.decided.get(&(plugin.to_owned(), nature, written.to_owned())) {
            Some(name) => name.clone(),
            None if self.taken.contains(&naming::key(nature, written)) => {
                naming::prefixed(plugin, written)
            }
            None => written.to_owned(),
        }
    }

    pub fn find(&self, plugin: &str, nature: Nature, written: &str) -> Option<&str> {
        self.decided.get(&(plugin.to_owned(), nature, written.to_owned())).map(String::as_str)
    }
}

impl Catalog {
    /// The parts of a plugin that lies in a source without a catalog: each one's id as its author
    /// wrote it, and as it is installed.
    pub fn parts_of(&self, plugin: &Entry) -> Vec<[String; 2]> {
        // A catalog reads its marketplace later, and must not find it recorded as absent.
        let is_detected = self.manifest.is_none() && plugin.nature() == Nature::Plugin;
        let all = is_detected.then(|| self.marketplace.get((), || None)).flatten();
        let decided = all.iter().flat_map(|marketplace| &marketplace.names.decided);
        let own = decided.filter(|((owner, ..), _)| owner == plugin.name());
        let mut parts = Vec::from_iter(own.map(|((_, nature, written), name)| {
            [written, name].map(|it| format!("{nature}:{it}"))
        }));
        parts.sort();
        parts
    }
}

#[derive(Default)]
pub struct PluginContents {
    /// An entry for each part, and whether that is internal.
    entries: Vec<(Entry, bool)>,
    written: HashSet<(Nature, String)>,
    /// Of the parts, from the source's top.
    paths: HashSet<String>,
    /// The folders that hold a plugin's agents.
    picked: HashSet<String>,
    /// Each plugin's folders, and whether the plugin lists its skills.
    folders: HashMap<String, bool>,
}

impl PluginContents {
    /// Whether a plugin has a part of that name.
    pub fn bring(&self, item: &SourceItem) -> bool {
        self.hold(item) || self.written.contains(&naming::key(item.nature, &item.written))
    }

    /// Whether a plugin has that very file or folder.
    pub fn hold(&self, item: &SourceItem) -> bool {
        self.paths.contains(&item.path)
    }

    /// Whether the file lies among a plugin's agents, and is none of them.
    pub fn pass_over(&self, file: &str) -> bool {
        self.picked.contains(parent(file)) && !self.paths.contains(file)
    }

    pub fn is_one(&self, folder: &str) -> bool {
        self.folders.contains_key(folder)
    }

    pub fn cover(&self, path: &str) -> bool {
        self.around(path).next().is_some()
    }

    /// Whether a plugin around a part that it does not bring says which ones it ships.
    pub fn leave_out(&self, item: &SourceItem) -> bool {
        self.around(&item.path).any(|lists_skills| lists_skills || item.nature != Nature::Skill)
    }

    pub fn into_entries(self) -> Vec<(Entry, bool)> {
        self.entries
    }

    fn around(&self, path: &str) -> impl Iterator<Item = bool> {
        let ends = path.match_indices('/').map(|(at, _)| at).chain([0]);
        ends.filter_map(|end| self.folders.get(&path[..end]).copied())
    }
}

/// A part in the first form of its plugin that has it.
struct FoundPart {
    offer: AuthorsName,
    home: String,
    content: PartContent,
}

enum PartContent {
    Item { item: Box<SourceItem>, root: Tree, found_for: Option<AssistantId> },
    Server(String),
}

impl Marketplace {
    /// Reads the plugins that lie in the source, and decides the names of their parts. A broken
    /// plugin counts as empty: it fails once it is installed.
    pub fn read_contents(&mut self, tree: &Tree) -> PluginContents {
        let listed: Vec<_> = self.plugins.iter().filter(|(_, it)| !it.is_unlisted).collect();
        let read: Vec<_> = parallel::map(&listed, PARALLEL_FROM, |(name, listing)| {
            self.parts_of(tree, name, listing)
        });
        let (mut contents, mut parts) = (PluginContents::default(), Vec::new());
        for ((_, listing), (found, lists_skills)) in listed.iter().zip(read) {
            parts.extend(found);
            for folder in listing.forms().filter_map(PluginListing::folder) {
                let is_main = Some(folder) == listing.folder();
                *contents.folders.entry(folder.to_owned()).or_default() |= lists_skills && is_main;
            }
        }
        let offers: Vec<_> = parts.iter().map(|part| part.offer.clone()).collect();
        tree.prefetch(naming::namesakes(&offers).filter_map(|at| match &parts[at].content {
            PartContent::Item { item, .. } => Some(item::resolved(&parts[at].home, &item.path)),
            PartContent::Server(_) => None,
        }));
        let names = naming::decide(&offers, |at| parts[at].fingerprint());
        for (FoundPart { offer, home, content }, name) in parts.into_iter().zip(names) {
            let AuthorsName { owner, nature, name: written } = offer;
            if let PartContent::Item { item, found_for, .. } = content {
                contents.written.insert(naming::key(nature, &written));
                let path = item::resolved(&home, &item.path);
                // Elsewhere, a file's folder or ending already says what it is.
                if nature == Nature::Agent
                    && !path.starts_with("agents/")
                    && !item.path.starts_with("../")
                {
                    contents.picked.insert(parent(&path).to_owned());
                }
                self.names.places.insert((owner.clone(), nature, written.clone()), path.clone());
                contents.paths.insert(path);
                let (plugin, written) = (owner.clone(), written.clone());
                let body = EntryBody::Part(Box::new(PartSource::Plugin {
                    plugin,
                    nature,
                    written,
                    found_for,
                }));
                let entry = Entry::universal(format!("{nature}:{name}"), item.description, body);
                contents.entries.push((entry, item.is_internal));
            }
            self.names.taken.insert(naming::key(nature, &name));
            self.names.decided.insert((owner, nature, written), name);
        }
        contents
    }

    /// The parts of all its forms, and whether its main one lists its skills.
    fn parts_of(&self, tree: &Tree, name: &str, main: &PluginListing) -> (Vec<FoundPart>, bool) {
        let (mut parts, mut lists_skills) = (IndexMap::new(), false);
        let clients =
            FORMATS.iter().filter(|format| format.made_for.is_some() && !format.is(main.format));
        for format in [None].into_iter().chain(clients.map(Some)) {
            let found_for = format.and_then(|format| format.made_for);
            let listing = main.for_client(found_for);
            let Some(root) = listing.root(tree) else { continue };
            let has_own = |path: &&str| matches!(root.kind(path), Ok(Some(_)));
            if std::ptr::eq(listing, main)
                && format.is_some_and(|it| !it.manifests.iter().any(has_own))
            {
                continue;
            }
            let Ok(mut plugin) = Plugin::read(self, tree, name, Some(root.clone()), found_for)
            else {
                continue;
            };
            lists_skills |= format.is_none() && plugin.form.declared("skills").next().is_some();
            // The servers before a fault still have their names.
            plugin.load_servers(&mut Package::default()).ok();
            let servers = plugin.servers.iter().map(|(name, config)| {
                (Nature::Mcp, names::slug(name), PartContent::Server(config.to_string()))
            });
            let items = plugin.items.into_iter().map(|item| {
                let (nature, written, item) = (item.nature, item.written.clone(), Box::new(item));
                (nature, written, PartContent::Item { item, root: root.clone(), found_for })
            });
            for (nature, written, content) in items.chain(servers) {
                let offer = AuthorsName { owner: name.to_owned(), nature, name: written.clone() };
                let home = plugin.place.to_owned();
                parts.entry((nature, written)).or_insert(FoundPart { offer, home, content });
            }
        }
        (parts.into_values().collect(), lists_skills)
    }
}

impl FoundPart {
    fn fingerprint(&self) -> Digest {
        match &self.content {
            PartContent::Item { item, root, .. } => {
                // Where two plugins share one file, its links lead to the same places.
                let is_shared =
                    item.path.starts_with("../") && !item.text.contains("CLAUDE_PLUGIN_");
                item.fingerprint(root, if is_shared { "" } else { &self.home })
            }
            PartContent::Server(config) if item::reaches_out(config) => {
                Digest::of(format!("{config}{}", self.home))
            }
            PartContent::Server(config) => Digest::of(config),
        }
    }
}
