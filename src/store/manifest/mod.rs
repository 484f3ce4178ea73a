//! `rigger.toml`: what people want at a site. `rigger.lock` is what that resolved to.

mod layers;
mod merge;
mod pattern;
mod provenance;
mod read;
mod schema;
mod write;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use indexmap::IndexMap;
use serde_json::{Map, Value};

pub use self::layers::{enclosing, nested};
pub use self::pattern::Pattern;
pub use self::provenance::{Provenance, REGISTRY_KEY, without_provenance};
pub use self::schema::{ManifestLine, SERVER_LINE_KEYS, Source, json_schema};
pub use self::write::HEADER;
use crate::mcp::input::Bindings;
use crate::mcp::tools::Limit;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::sys::machine::{LOCAL_MANIFEST_FILE, MANIFEST_FILE, Machine};

/// The source of the servers that a manifest describes itself.
pub const SERVERS: &str = "servers";

pub type Assistants = BTreeSet<AssistantId>;

#[derive(Debug, Clone, Default)]
pub struct Manifest {
    pub path: PathBuf,
    /// `None` where there is no file yet.
    pub text: Option<String>,
    /// For every line that names none.
    pub assistants: Assistants,
    pub sources: IndexMap<String, Source>,
    /// The keys of `[entries]`, and one for each of `[servers]`.
    pub lines: IndexMap<Pattern, ManifestLine>,
    /// What each server runs or connects to.
    pub servers: IndexMap<String, Map<String, Value>>,
    /// About the assistants and keys of a later release.
    pub warnings: Vec<String>,
    /// The lines that would come from the team's manifest, were they not in this one.
    inherited: BTreeSet<Pattern>,
    /// For each of the team's entries, what a personal line means by the keys that it leaves out.
    team_lines: HashMap<Pattern, ManifestLine>,
    /// Whom each personal line was locked for, in case the team's `assistants` are gone.
    locked_for: HashMap<Pattern, Assistants>,
    offsets: HashMap<Pattern, usize>,
}

pub fn path(machine: &Machine, site: &Site) -> PathBuf {
    match site {
        Site::User => machine.own_dir().join(MANIFEST_FILE),
        Site::Project(root) => root.join(MANIFEST_FILE),
        Site::Local(root) => root.join(LOCAL_MANIFEST_FILE),
    }
}

/// Where the relative paths of the site's manifest and lock start.
pub fn dir(machine: &Machine, site: &Site) -> PathBuf {
    site.project().map_or_else(|| machine.own_dir(), Path::to_owned)
}

pub fn server_id(name: &str) -> QualifiedId {
    QualifiedId::new(SERVERS, &format!("mcp:{name}"))
}

impl Manifest {
    pub fn empty(path: &Path) -> Self {
        Self { path: path.to_owned(), ..Self::default() }
    }

    /// Where its relative paths start.
    pub fn dir(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn source(&self, name: &str) -> Option<Source> {
        let own = || Source { url: format!("./{}", self.file_name()), pin: None };
        self.sources.get(name).cloned().or_else(|| (name == SERVERS).then(own))
    }

    /// The source of a line, with the line's own `url` and `ref`.
    pub fn source_of(&self, pattern: &Pattern) -> Option<Source> {
        let source = self.source(&pattern.source)?;
        let Some(line) = self.lines.get(pattern) else { return Some(source) };
        let url = line.url.clone().unwrap_or(source.url);
        Some(Source { url, pin: line.pin.clone().or(source.pin) })
    }

    pub fn assistants_of<'a>(&'a self, line: &'a ManifestLine) -> &'a Assistants {
        line.assistants.as_ref().unwrap_or(&self.assistants)
    }

    pub fn own_line(&self, id: &QualifiedId) -> Option<&ManifestLine> {
        self.lines.get(&Pattern::from(id))
    }

    /// An error about one line, with its place in the file.
    pub fn failure(&self, pattern: &Pattern, why: &str) -> Failure {
        let offset = self.text.as_ref().zip(self.offsets.get(pattern));
        let line = offset.map(|(text, offset)| crate::model::text::position(text, *offset).0);
        let line = line.map(|line| format!(", line {line}")).unwrap_or_default();
        Failure::request(format!("{}{line}: \"{pattern}\": {why}", self.path.display()))
    }

    /// The answers of these lines; a later one wins.
    pub fn answers<'p>(&self, lines: impl IntoIterator<Item = &'p Pattern>) -> Bindings {
        let lines = lines.into_iter().filter_map(|pattern| self.lines.get(pattern));
        lines.flat_map(ManifestLine::answers).collect()
    }

    /// The tools that all of these lines let through.
    pub fn limit<'p>(&self, lines: impl IntoIterator<Item = &'p Pattern>) -> Limit {
        let lines = lines.into_iter().filter_map(|pattern| self.lines.get(pattern));
        lines.fold(Limit::default(), |limit, line| limit.and(&line.limit()))
    }

    /// Whether these lines leave their entry on; a later one wins.
    pub fn is_enabled<'p>(&self, lines: impl IntoIterator<Item = &'p Pattern>) -> bool {
        let said = lines.into_iter().filter_map(|pattern| self.lines.get(pattern)?.enabled);
        said.last().unwrap_or(true)
    }

    pub fn remove_lines(&mut self, is_gone: impl Fn(&Pattern) -> bool) {
        self.lines.retain(|pattern, line| {
            let is_inherited = self.inherited.contains(pattern);
            if is_gone(pattern) && is_inherited {
                line.assistants = Some(Assistants::new());
            }
            is_inherited || !is_gone(pattern)
        });
        self.servers.retain(|name, _| self.lines.contains_key(&Pattern::from(&server_id(name))));
    }

    fn server_name<'p>(&self, pattern: &'p Pattern) -> Option<&'p str> {
        let name = pattern.entry.strip_prefix("mcp:").filter(|_| pattern.source == SERVERS);
        name.filter(|name| self.servers.contains_key(*name))
    }
}
