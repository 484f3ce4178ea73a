//! Finds in its source what another installer's file names, since a line needs rigger's own id.

use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::assistants;
use crate::catalog::entry::Entry;
use crate::catalog::{self, Catalog};
use crate::engine::catalogs::CatalogRef;
use crate::engine::session::Session;
use crate::formats::frontmatter::yaml;
use crate::migrate::installers::{Dependency, PublishedFiles, Setup};
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId, Nature, Site};
use crate::model::text;
use crate::source::{PARALLEL_FETCHES, Want};
use crate::sys::blob::Files;
use crate::sys::parallel;

#[derive(Clone)]
pub struct Located {
    pub catalog: Arc<Catalog>,
    /// Ids, or `*`.
    pub entries: Vec<String>,
    /// What was asked for and does not come, each with the reason.
    pub missing: Vec<(String, String)>,
}

pub struct SourceLookup<'a> {
    session: &'a Session<'a>,
    site: &'a Site,
    setups: &'a [Setup],
    /// By source and ref.
    opened: HashMap<String, Result<Located, String>>,
}

impl<'a> SourceLookup<'a> {
    pub fn new(session: &'a Session<'a>, site: &'a Site, setups: &'a [Setup]) -> Self {
        let all = setups.iter().flat_map(|setup| &setup.dependencies);
        let sources: IndexSet<_> =
            all.flat_map(|it| [Some(newest(it)), at(&it.source, &it.commit)]).flatten().collect();
        let sources = Vec::from_iter(sources);
        let open =
            |source: &String| open(session, site, source).map_err(|error| format!("{error:#}"));
        let opened = parallel::on_threads(&sources, PARALLEL_FETCHES, open);
        Self { session, site, setups, opened: sources.iter().cloned().zip(opened).collect() }
    }

    pub fn locate(&self, dependency: &Dependency) -> Result<Located> {
        let whole = self.version(dependency);
        if let Some(file) = &dependency.skill_file
            && let Some(located) = self.skill_at(dependency, whole.as_ref().ok(), file)
        {
            return Ok(located);
        }
        let mut located = whole?;
        let catalog = Arc::clone(&located.catalog);
        for written in &dependency.skills {
            let name = written.rsplit('/').next().unwrap_or_default();
            match skill_named(&catalog, name) {
                Some(entry) => located.entries.push(entry.id.clone()),
                None => {
                    let location = catalog.snapshot.locator.location();
                    let why = format!("{location} has no skill of that name any more");
                    located.missing.push((written.clone(), why));
                }
            }
        }
        if dependency.skills.is_empty() && located.entries.is_empty() {
            let only = catalog.entries.keys().next().filter(|_| catalog.entries.len() == 1);
            located.entries.push(only.map_or("*", String::as_str).to_owned());
        }
        if dependency.commit.is_none() {
            located.missing.extend(self.indirect(&catalog, dependency));
        }
        Ok(located)
    }

    /// At its ref while that is still the locked commit, so that `update` goes on following it.
    fn version(&self, dependency: &Dependency) -> Result<Located> {
        let Dependency { label, source, commit, .. } = dependency;
        let opened = |source: &str| self.opened[source].clone().map_err(Failure::request);
        let newest = opened(&newest(dependency));
        let is_locked = |it: &Located| it.catalog.snapshot.revision.commit == *commit;
        let Some(locked) = at(source, commit).filter(|_| !newest.as_ref().is_ok_and(is_locked))
        else {
            return Ok(newest?);
        };
        Ok(opened(&locked).or_else(|error| {
            let mut newest = newest?;
            newest.missing.push((format!("the locked commit of {label}"), error.message));
            Ok::<_, Failure>(newest)
        })?)
    }

    /// The skill with this `SKILL.md`. If the whole source offers none, its folder is the source.
    fn skill_at(
        &self,
        dependency: &Dependency,
        whole: Option<&Located>,
        file: &str,
    ) -> Option<Located> {
        let file = catalog::join("", &file.replace('\\', "/"));
        let name = dependency.skills.first()?;
        if let Some(whole) = whole
            && let Some(entry) = skill_named(&whole.catalog, name)
            && files_of(self.session, &whole.catalog, entry).contains_key(&file)
        {
            return Some(Located { entries: vec![entry.id.clone()], ..whole.clone() });
        }
        let folder = format!("{}//{}", dependency.source, file.rsplit_once('/')?.0);
        let own = open(self.session, self.site, &at(&folder, &dependency.pin)?).ok()?;
        let entries = vec![skill_named(&own.catalog, name)?.id.clone()];
        Some(Located { entries, ..own })
    }

    /// The packages that an apm package needs. Only a lock lists those with the project's own.
    fn indirect(&self, catalog: &Catalog, dependency: &Dependency) -> Vec<(String, String)> {
        let read = || {
            let text = catalog.tree().ok()?.text("apm.yml").ok()??;
            let fields = yaml::read(text::without_bom(&text), yaml::YamlDialect::Exact).ok()?;
            fields.get("dependencies")?["apm"].as_array().cloned()
        };
        let needed = read().filter(|_| dependency.skills.is_empty()).unwrap_or_default();
        let needed = needed.iter().filter_map(|it| it.as_str().or(it["git"].as_str()));
        let known = || self.setups.iter().flat_map(|setup| &setup.dependencies);
        let is_known = |name: &&str| {
            let name = name.split('#').next().unwrap_or_default();
            let last = name.rsplit('/').next().unwrap_or_default();
            known().any(|it| it.label.ends_with(if name.starts_with('.') { last } else { name }))
        };
        let why = format!("{} needs it, and apm's lock does not list it", dependency.label);
        needed.filter(|it| !is_known(it)).map(|name| (name.to_owned(), why.clone())).collect()
    }
}

impl Located {
    pub fn published(&self, session: &Session<'_>) -> PublishedFiles {
        // Reading a plugin may fetch another repository, and its parts are entries too.
        let is_meant = |entry: &&Entry| {
            entry.nature() != Nature::Plugin
                && self.entries.iter().any(|it| it == "*" || *it == entry.id)
        };
        let entries = self.catalog.entries.values().filter(is_meant);
        let files: Vec<_> = entries.map(|it| files_of(session, &self.catalog, it)).collect();
        PublishedFiles::of(files.iter().flat_map(Files::values))
    }
}

fn at(source: &str, pin: &Option<String>) -> Option<String> {
    pin.as_ref().map(|pin| format!("{source}#{pin}"))
}

fn newest(Dependency { source, pin, .. }: &Dependency) -> String {
    at(source, pin).unwrap_or_else(|| source.clone())
}

/// With the entries that the address itself names.
fn open(session: &Session<'_>, site: &Site, source: &str) -> Result<Located> {
    let typed = session.typed_source(source)?;
    let wanted = CatalogRef::new(&typed.locator.prefix(), typed.locator, Want::Released, true);
    let catalog = session.open_one(wanted.at(&session.machine, site))?;
    Ok(Located { catalog, entries: typed.entries, missing: Vec::new() })
}

fn skill_named<'c>(catalog: &'c Catalog, name: &str) -> Option<&'c Entry> {
    let id = format!("skill:{}", names::slug(name));
    catalog.entries.values().find(|entry| entry.id.eq_ignore_ascii_case(&id))
}

fn files_of(session: &Session<'_>, catalog: &Catalog, entry: &Entry) -> Files {
    let package =
        catalog.package(entry, assistants::recipient(AssistantId::Copilot), &session.sources);
    package.map(|package| package.read).unwrap_or_default()
}
