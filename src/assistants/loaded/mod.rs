//! All that the clients load, whoever put it there. Nothing that is found is run.

mod folders;
mod item;
mod settings;
mod shelves;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::HashMap;

use self::item::Harvest;
pub use self::item::{Kind, Loaded, masked, shown_line};
pub use self::settings::look_behind_launcher;
use super::product::ClientSite;
use super::shelf::{Shelf, ShelfContent};
use super::{clients, quirks, walk};
use crate::model::names::{AssistantId, Site};
use crate::resource::Document;
use crate::resource::disk::Disk;
use crate::sys::blob;

pub struct Sighting {
    pub loaded: Loaded,
    pub site: Site,
    /// Each client that would load it, in use or not.
    pub readers: BTreeSet<AssistantId>,
    /// The client whose own file it is in.
    pub keeper: Option<AssistantId>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Unread {
    pub site: Site,
    pub file: PathBuf,
    pub reason: String,
}

#[derive(Default)]
pub struct Sightings {
    pub sightings: Vec<Sighting>,
    pub unread: Vec<Unread>,
    /// The configs and instructions that are no items of their own.
    pub files: Vec<(Site, PathBuf)>,
    /// Those of `files` that are configs.
    pub configs: Vec<(Site, Document)>,
}

/// `sites` are the user's and projects'; a project's includes its local one. Faults and files are
/// given for the clients that `is_wanted`.
pub fn survey(
    disk: &Disk<'_>,
    sites: &[Site],
    is_wanted: impl Fn(AssistantId) -> bool,
) -> Sightings {
    let mut all = Vec::new();
    for (site, &id) in sites.iter().flat_map(|it| AssistantId::ALL.iter().map(move |id| (it, id))) {
        let at = ClientSite::new(disk, site, &clients::get(id).product);
        all.extend(shelves::of(clients::get(id), &at).into_iter().map(|shelf| (at, id, shelf)));
    }
    // A file is read as its own client reads it.
    all.sort_by_key(|(_, _, shelf)| shelf.is_borrowed);
    let (mut survey, mut read, mut known) =
        (Sightings::default(), HashMap::default(), HashMap::default());
    for (at, id, shelf) in &all {
        if matches!(blob::look_at(&shelf.path), Ok(None)) {
            continue;
        }
        // Whatever its name, a file that is committed reaches every teammate.
        let is_shared = |root| disk.checkout(root).tracks(&shelf.path).unwrap_or(true);
        let site = match at.site {
            Site::Project(root) if shelf.is_personal && !is_shared(root) => {
                Site::Local(root.clone())
            }
            site => site.clone(),
        };
        let (indices, faults) =
            read.entry((disk.real(&shelf.path), shelf.part())).or_insert_with(|| {
                let mut harvest = Harvest::default();
                if let Err(error) = take(at, *id, shelf, &mut harvest) {
                    harvest.faults.push((shelf.path.clone(), format!("{error:#}")));
                }
                // Links and deeper searches lead to the same item from several shelves.
                let mut added = Vec::new();
                let index = |loaded: Loaded| {
                    let key = (walk::real(disk, &loaded.file), loaded.identity());
                    known.get(&key).copied().unwrap_or_else(|| {
                        let (site, readers) = (site.clone(), BTreeSet::new());
                        added.push((key, survey.sightings.len()));
                        survey.sightings.push(Sighting { loaded, site, readers, keeper: None });
                        survey.sightings.len() - 1
                    })
                };
                let indices = Vec::from_iter(harvest.items.into_iter().map(index));
                known.extend(added);
                (indices, harvest.faults)
            });
        for &index in &*indices {
            let sighting = &mut survey.sightings[index];
            sighting.readers.insert(*id);
            sighting.keeper = sighting.keeper.or(Some(*id).filter(|_| !shelf.is_borrowed));
        }
        if is_wanted(*id) {
            let unread = |(file, why): (_, String)| Unread::new(&site, file, &why);
            let is_whole = faults.is_empty();
            survey.unread.extend(faults.iter().cloned().map(unread));
            let own = own_file(shelf).filter(|_| is_whole);
            if let (Some(_), ShelfContent::Settings(document)) = (own, &shelf.content) {
                survey.configs.push((site.clone(), document.clone()));
            }
            survey.files.extend(own.map(|it| (site, it.into())));
        }
    }
    let mut seen = BTreeSet::new();
    survey.files.retain(|(_, file)| seen.insert(disk.real(file)));
    survey.configs.retain(|(_, document)| seen.remove(&disk.real(&document.file)));
    survey.unread.sort();
    survey.unread.dedup();
    survey
}

impl Unread {
    pub fn new(site: &Site, file: PathBuf, reason: &str) -> Self {
        let reason = reason.strip_prefix(&*file.to_string_lossy()).unwrap_or(reason);
        let reason = masked("", reason.trim_start_matches([':', ' ']).trim_start_matches("is "));
        Self { site: site.clone(), file, reason }
    }
}

/// A client's live state holds its own sign-in, which is no fault.
fn own_file(shelf: &Shelf) -> Option<&Path> {
    match &shelf.content {
        ShelfContent::Settings(document) if !quirks::of(document).is_off_limits() => {
            Some(&shelf.path)
        }
        ShelfContent::Instructions => Some(&shelf.path),
        _ => None,
    }
}

fn take(at: &ClientSite<'_>, id: AssistantId, shelf: &Shelf, out: &mut Harvest) -> Result<()> {
    let path = &shelf.path;
    match &shelf.content {
        ShelfContent::Servers { document, keys, syntax } => {
            settings::servers(at, clients::get(id), document, keys, *syntax, out)?;
        }
        ShelfContent::Settings(document) => {
            settings::hooks(at, document, out)?;
            if !shelf.is_borrowed {
                settings::others(at, document, out)?;
            }
        }
        ShelfContent::HookFiles => folders::hook_files(at, path, out),
        ShelfContent::Skills { depth } => folders::skills(at, path, *depth, out),
        ShelfContent::Prompts(nature) => folders::prompts(at, path, *nature, out),
        ShelfContent::RuleFiles { ending, read } => folders::rules(at, path, ending, *read, out),
        ShelfContent::Modules => folders::modules(at, path, out),
        ShelfContent::Plugins { depth } => folders::plugins(at, id, path, *depth, out),
        ShelfContent::Plugin(plugin) => folders::plugin(id, plugin, out),
        ShelfContent::Instructions => drop(at.disk.confine(path, at.site)?),
    }
    Ok(())
}
