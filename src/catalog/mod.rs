//! Reads a source into typed entries. It never touches the machine.

mod bundle;
mod detect;
pub mod dialect;
pub mod entry;
pub mod item;
mod layout;
pub mod links;
mod loose;
pub mod mcp_file;
pub mod mentions;
mod naming;
mod options;
pub mod package;
pub mod parse;
mod pins;
pub mod plugin;
pub mod prefetch;
pub mod references;
pub mod rename;
pub mod rule;
pub mod schema;
pub mod server;
pub mod server_json;
pub mod snippet;
mod survey;
mod unused;

use std::sync::Arc;

use anyhow::{Result, bail};
use foldhash::HashSet;
use indexmap::IndexMap;
use serde_json::Value;

pub use self::detect::Withheld;
pub use self::dialect::CODEX_PROMPT;
use self::entry::{Entry, EntryBody};
use self::schema::Meta;
use crate::formats::frontmatter;
use crate::formats::json::{self, JsonDialect, Node};
use crate::formats::paths;
use crate::model::names::{AssistantId, QualifiedId};
use crate::model::text;
use crate::source::{Snapshot, SourceContent, Tree};
use crate::sys::blob::Files;
use crate::sys::memo::Memo;

pub const CATALOG_FILE: &str = "catalog.json";

pub struct Catalog {
    /// The prefix of its ids: the configured name, or one derived from the source.
    pub name: String,
    /// Whether a config names it, as opposed to the command line.
    pub registered: bool,
    /// Where it is opened for one installed plugin: the commit of that plugin's own repository.
    pub plugin_commit: Option<String>,
    pub snapshot: Snapshot,
    pub meta: Meta,
    pub entries: IndexMap<String, Entry>,
    /// The file that declares the entries, if there is one.
    pub manifest: Option<CatalogText>,
    /// Entries that installing the whole source passes over, such as a skill that one of its
    /// plugins brings too.
    pub on_request: HashSet<String>,
    /// Those among them that nothing else delivers either.
    pub withheld: IndexMap<String, Withheld>,
    /// Those among them that are second ids, kept for what was installed before a namesake came.
    pub former_ids: HashSet<String>,
    marketplace: Memo<(), Option<Arc<plugin::Marketplace>>>,
    top_names: Memo<(), Arc<[String]>>,
    contexts: Memo<String, Arc<layout::ContextFiles>>,
    hook_folders: Memo<String, Arc<Files>>,
    bundles: Memo<String, Result<Arc<package::Package>, crate::model::error::Failure>>,
}

pub struct CatalogText {
    pub path: String,
    pub text: String,
}

impl Catalog {
    /// Without entries.
    pub fn new(name: &str, snapshot: Snapshot) -> Self {
        Self {
            name: name.to_owned(),
            registered: false,
            plugin_commit: None,
            snapshot,
            meta: Meta::default(),
            entries: IndexMap::new(),
            manifest: None,
            on_request: HashSet::default(),
            withheld: IndexMap::new(),
            former_ids: HashSet::default(),
            marketplace: Memo::default(),
            top_names: Memo::default(),
            contexts: Memo::default(),
            hook_folders: Memo::default(),
            bundles: Memo::default(),
        }
    }

    pub fn read(name: &str, snapshot: Snapshot) -> Result<Self> {
        let mut catalog = Self::new(name, snapshot);
        let read = catalog.read_entries();
        catalog.check_fetched()?;
        read.map(|()| catalog)
    }

    fn read_entries(&mut self) -> Result<()> {
        match self.snapshot.content.clone() {
            SourceContent::File(file) if paths::is_bundle(&file) => {
                self.add([bundle::entry(&file, &self.snapshot.locator)?]);
            }
            SourceContent::Tree(tree) if let Some(text) = tree.text(CATALOG_FILE)? => {
                let parse::Parsed { meta, entries, errors } = parse::parse(&text);
                if !errors.is_empty() {
                    if is_another_tools(&text) && self.detect().is_ok() {
                        let warning = format!("{CATALOG_FILE} is another tool's, and is not read");
                        self.snapshot.warnings.push(warning);
                        return Ok(());
                    }
                    return Err(parse::failure(&tree.describe(CATALOG_FILE), &text, &errors).into());
                }
                let targets = entries.values().flat_map(Entry::named_targets);
                self.snapshot
                    .warnings
                    .extend(AssistantId::passed_over(&format!("catalog {}", self.name), targets));
                self.manifest = Some(CatalogText { path: CATALOG_FILE.to_owned(), text });
                (self.meta, self.entries) = (meta, entries);
            }
            _ => self.detect()?,
        }
        Ok(())
    }

    fn add(&mut self, entries: impl IntoIterator<Item = Entry>) {
        self.entries.extend(entries.into_iter().map(|entry| (entry.id.clone(), entry)));
    }

    pub fn tree(&self) -> Result<&Tree> {
        match &self.snapshot.content {
            SourceContent::Tree(tree) => Ok(tree),
            SourceContent::File(file) => bail!("{} is a single file, not a folder", file.display()),
        }
    }

    pub fn qualify(&self, entry: &Entry) -> QualifiedId {
        QualifiedId::new(&self.name, &entry.id)
    }

    /// The entry's own description, else the one in its frontmatter.
    pub fn description(&self, entry: &Entry) -> Option<String> {
        let file = match &entry.body {
            _ if entry.description.is_some() => return entry.description.clone(),
            EntryBody::Skill { .. } => survey::SKILL_FILE,
            EntryBody::Agent | EntryBody::Command => "",
            _ => return None,
        };
        let read = |place: &String| self.tree().ok()?.text(&join(place, file)).ok()?;
        let text = layout::own_places(entry).iter().find_map(read)?;
        Some(frontmatter::parse(&text).fields.get("description")?.as_str()?.to_owned())
    }
}

/// A catalog with a fault in it must fail, so this takes valid JSON with none of a catalog's marks.
pub fn is_another_tools(text: &str) -> bool {
    let is_unlike = |file: Value| {
        !text.contains("\"nature\"") && (file["meta"].is_null() || file["entries"].is_null())
    };
    json::parse(text, JsonDialect::Jsonc)
        .is_ok_and(|root| root.as_ref().map(Node::to_value).is_some_and(is_unlike))
}

/// Joins paths inside a source, where the root is the empty string.
pub fn join(dir: &str, path: &str) -> String {
    text::join(dir.split('/').chain(path.split('/')).filter(|name| !matches!(*name, "" | ".")), "/")
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').unwrap_or_default().0
}

pub fn last_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}
