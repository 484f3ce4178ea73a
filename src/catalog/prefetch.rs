//! Says beforehand which files of a source will be read, so that they are fetched together. A file
//! that is forgotten here costs a round trip, and changes no result.

use super::detect::SERVER_FILES;
use super::entry::{Entry, EntryBody, McpSource, PartSource};
use super::item::nature_by_ending;
use super::layout::{common, own_places};
use super::plugin::format::FORMATS;
use super::survey::{PART_FOLDERS, SKILL_FILE};
use super::{CATALOG_FILE, Catalog, last_name, plugin};
use crate::model::error::Failure;
use crate::model::names::AssistantId;
use crate::source::{PARALLEL_FETCHES, Sources};
use crate::sys::parallel;

const DECLARING: [&str; 6] =
    [CATALOG_FILE, SKILL_FILE, "server.json", "hooks.json", "lsp.json", "GEMINI.md"];

/// Whether listing a source's entries is likely to read the file at `path`.
pub fn declares_entries(path: &str) -> bool {
    let (name, folders) = (last_name(path), || path.rsplit('/').skip(1));
    let manifests = FORMATS.iter().flat_map(|it| it.manifests.iter().chain(it.marketplaces));
    let is_part = [".md", ".toml"].iter().any(|ending| name.ends_with(ending))
        && folders().any(|folder| PART_FOLDERS.contains(&folder))
        && folders().all(|folder| folder != "skills");
    is_part
        || nature_by_ending(name).is_some()
        || manifests.chain(&SERVER_FILES).chain(&DECLARING).any(|known| last_name(known) == name)
}

/// Fetches the entries' files: one batch for each source, and the sources side by side.
pub fn entries<'a>(
    wanted: impl IntoIterator<Item = (&'a Catalog, &'a Entry, AssistantId)>,
    sources: &Sources,
) {
    enum Job<'a> {
        Own(&'a Catalog, Vec<(&'a Entry, AssistantId)>),
        Elsewhere(&'a Catalog, &'a Entry),
    }
    let mut jobs = indexmap::IndexMap::new();
    for (catalog, entry, assistant) in wanted {
        let key = std::ptr::from_ref(catalog);
        if plugin::is_elsewhere(catalog, entry) {
            jobs.insert((key, Some(&entry.id)), Job::Elsewhere(catalog, entry));
        } else if let Job::Own(_, entries) =
            jobs.entry((key, None)).or_insert(Job::Own(catalog, Vec::new()))
        {
            entries.push((entry, assistant));
        }
    }
    let jobs = Vec::from_iter(jobs.into_values());
    parallel::on_threads(&jobs, PARALLEL_FETCHES, |job| match job {
        Job::Elsewhere(catalog, entry) => plugin::prefetch(catalog, entry, sources),
        Job::Own(catalog, entries) => {
            if let Ok(tree) = catalog.tree() {
                tree.prefetch(entries.iter().flat_map(|(entry, to)| catalog.places(entry, *to)));
            }
        }
    });
}

impl Catalog {
    /// Fails if a file could not be fetched. Readers pass over what they cannot read, so what they
    /// gave since may be incomplete.
    pub fn check_fetched(&self) -> Result<(), Failure> {
        self.snapshot.check_fetched()
    }

    /// The files and folders that `entry` may be read from, for `assistant`.
    pub fn places(&self, entry: &Entry, assistant: AssistantId) -> Vec<String> {
        let (nature, name) = (entry.nature(), entry.name());
        let for_anyone = |path: &str| {
            let own = AssistantId::ALL.iter().map(|assistant| format!("{assistant}/{path}"));
            own.chain(common(path)).collect()
        };
        match &entry.body {
            EntryBody::Mcp(McpSource::Bundle { location, .. }) => vec![location.clone()],
            EntryBody::Pack { .. } | EntryBody::Tool(_) | EntryBody::Mcp(_) => Vec::new(),
            EntryBody::Part(part) => match &**part {
                PartSource::Loose { item, forms } => {
                    forms.iter().chain([item]).map(|it| it.path.clone()).collect()
                }
                PartSource::Plugin { plugin, written, .. } => {
                    Vec::from_iter(plugin::place_of_part(self, plugin, nature, written))
                }
            },
            EntryBody::Skill { .. } | EntryBody::Agent | EntryBody::Command | EntryBody::Lib => {
                own_places(entry)
            }
            EntryBody::Guardrail | EntryBody::Context => for_anyone(&format!("{nature}s/{name}")),
            EntryBody::Hook(_) => for_anyone("hooks"),
            EntryBody::Plugin => {
                [plugin::places(self, entry, assistant), vec![format!("{assistant}/plugins")]]
                    .concat()
            }
        }
    }
}
