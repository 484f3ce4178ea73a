//! Decides which entries an install starts from: those typed, a whole source, or those picked.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use indexmap::IndexMap;

use super::catalogs::CatalogRef;
use super::dialog::{Choice, Standing};
use super::manifest::editor::LineChange;
use super::manifest::{self, expand};
use super::session::Session;
use super::team::Adoption;
use super::typed::SourcesAndIds;
use crate::catalog::Catalog;
use crate::model::error::Failure;
use crate::model::names::{Nature, QualifiedId, Site};
use crate::plan;
use crate::resolve::select::{self, FoundEntry};
use crate::resource::disk::Disk;
use crate::source::{Locator, Want};
use crate::store::lockfile;
use crate::store::manifest::{Manifest, ManifestLine, Pattern, SERVERS, Source};
use crate::store::record::Record;
use crate::store::state::State;

/// What to install, and whether the user asked for each by name.
#[derive(Default)]
pub struct Requested {
    pub catalogs: Vec<Arc<Catalog>>,
    pub entries: Vec<FoundEntry>,
    pub named: bool,
    pub lines: RequestedLines,
}

/// What the manifest is to say beyond a line for each entry.
#[derive(Default)]
pub struct RequestedLines {
    /// Each stands for the entries that it matches.
    pub patterns: Vec<Pattern>,
    pub except: Vec<String>,
    /// The name for its one entry.
    pub alias: Option<String>,
    pub pins_packages: bool,
    pub changes: Vec<LineChange>,
}

impl Requested {
    /// Installs its one entry as `name`.
    pub fn rename(&mut self, name: &str) -> Result<(), Failure> {
        let [found] = &self.entries[..] else {
            let ids: Vec<_> = self.entries.iter().map(FoundEntry::id).collect();
            let failure = Failure::request(format!("--as renames one entry, not {}", ids.len()));
            return Err(failure.hint(format!("name one of {}", crate::model::text::some_of(&ids))));
        };
        crate::catalog::rename::check(found.entry().nature(), name)?;
        // Only the entry's own line can hold the name.
        self.lines.patterns.clear();
        self.lines.alias = Some(name.to_owned());
        Ok(())
    }

    /// Leaves `except` out of its packs and patterns.
    pub fn leave_out(&mut self, except: &[String]) -> Result<(), Failure> {
        let is_pack = |found: &FoundEntry| found.entry().nature() == Nature::Pack;
        let has_group = !self.named || self.entries.iter().any(is_pack);
        let line =
            |except: &[String]| ManifestLine { except: except.to_vec(), ..ManifestLine::default() };
        expand::check_except(&line(except), &self.entries)?;
        for typed in except {
            let (line, mut all) =
                (line(std::slice::from_ref(typed)), self.catalogs.iter().flat_map(FoundEntry::all));
            if !has_group || !all.any(|found| line.excepts(&found.id())) {
                let failure = Failure::request(format!("--except {typed} leaves nothing out"));
                return Err(failure.hint("name an entry of a pack, a pattern or a whole source"));
            }
        }
        let line = line(except);
        self.entries.retain(|found| !line.excepts(&found.id()));
        self.lines.except = line.except;
        Ok(())
    }
}

/// The manifest whose names the ids on a command line use.
fn manifest_with(session: &Session<'_>, name: &str) -> Result<Option<Arc<Manifest>>> {
    let manifest = session.manifest(&session.site)?;
    let has_it =
        manifest.sources.contains_key(name) || (manifest.text.is_some() && name == SERVERS);
    Ok(has_it.then_some(manifest))
}

/// Whether `argument` is a source, and no id of a catalog that is known here.
pub fn is_source(session: &Session<'_>, state: &State, argument: &str) -> bool {
    let is_known = |name| {
        session.config.catalog(name).is_some()
            || installed_from(session, state, name).is_some()
            || manifest_with(session, name).is_ok_and(|it| it.is_some())
    };
    let names_a_catalog = Pattern::try_from(argument.to_owned()).is_ok_and(|id| {
        argument.split_once('/').is_some_and(|(name, _)| is_known(name))
            && (id.entry.contains(':') || !session.machine.cwd.join(argument).exists())
    });
    Locator::is_source(argument) && !names_a_catalog
}

/// The catalogs that `arguments`, sources and ids in any mix, lead to, and the entries they name.
pub fn look_up(
    session: &Session<'_>,
    state: &State,
    arguments: &[String],
    worktree: bool,
) -> Result<Requested> {
    // A bare word is an id, unless nothing is configured that it could be an id of.
    let is_folder = |argument: &str| {
        session.config.catalogs().is_empty()
            && !argument.contains(':')
            && session.machine.cwd.join(argument).is_dir()
    };
    let as_source = |argument: &str, is_first| match is_source(session, state, argument) {
        true => Some(argument.to_owned()),
        false => (is_first && is_folder(argument)).then(|| format!("./{argument}")),
    };
    let SourcesAndIds { sources, mut ids } = SourcesAndIds::read(session, arguments, as_source)?;
    for locator in &sources {
        if let Some(name) = declared_name(session, locator)? {
            let prefix = format!("{}/", locator.prefix());
            for id in ids.iter_mut().filter(|id| id.starts_with(&prefix)) {
                *id = format!("{name}/{}", &id[prefix.len()..]);
            }
        }
    }
    let refs = catalog_refs(session, state, &sources, &ids, worktree)?;
    let opened = refs.iter().zip(session.open(&refs)).map(|(wanted, catalog)| {
        catalog.map_err(|error| session.explain_version(wanted, &[], error))
    });
    let catalogs = opened.collect::<Result<Vec<_>>>()?;
    let covered = catalogs
        .iter()
        .flat_map(FoundEntry::all)
        .filter(|found| session.covers(found.entry().nature()));
    let (wildcards, ids): (Vec<_>, Vec<_>) = ids.into_iter().partition(|id| id.contains('*'));
    let mut entries = select::find_among(&ids, covered).map_err(|error| {
        let known: Vec<_> =
            catalogs.iter().flat_map(FoundEntry::all).map(|found| found.id()).collect();
        let missing = ids.iter().find(|typed| !known.iter().any(|id| id.answers_to(typed)));
        refs.iter().fold(error, |error, wanted| {
            match missing.map(|id| id.split_once('/').unwrap_or((&wanted.name, id))) {
                Some((name, id)) if name == wanted.name => {
                    session.explain_version(wanted, &[id], error)
                }
                _ => error,
            }
        })
    })?;
    let mut lines = RequestedLines::default();
    for typed in &wildcards {
        let known = entries.len();
        for catalog in &catalogs {
            let (source, entry) = typed.split_once('/').unwrap_or((&catalog.name, typed));
            let pattern = Pattern { source: source.to_owned(), entry: entry.to_owned() };
            let mut roots = expand::roots(catalog, &pattern).unwrap_or_default();
            roots.retain(|found| session.covers(found.entry().nature()));
            if !roots.is_empty() && session.options.nature.is_none() {
                lines.patterns.push(pattern);
            }
            entries.append(&mut roots);
        }
        if entries.len() == known {
            let failure = Failure::request(format!("no entry matches \"{typed}\""));
            return Err(failure
                .hint("a pattern is matched against whole ids, such as 'team/skill:*'")
                .into());
        }
    }
    Ok(Requested { catalogs, entries, named: !ids.is_empty(), lines })
}

/// `arguments` are sources and ids, in any mix.
pub fn named_by(
    session: &Session<'_>,
    state: &State,
    arguments: &[String],
    worktree: bool,
) -> Result<Requested> {
    let Requested { catalogs, entries, named, mut lines } =
        look_up(session, state, arguments, worktree)?;
    if !entries.is_empty() {
        if let Some(lib) = entries.iter().find(|found| found.entry().nature() == Nature::Lib) {
            return Err(Failure::request(format!(
                "{} is a lib, and comes only with an entry that requires it",
                lib.id()
            ))
            .into());
        }
        return Ok(Requested { catalogs, entries, named, lines });
    }
    let covered = catalogs
        .iter()
        .flat_map(FoundEntry::all)
        .filter(|found| session.covers(found.entry().nature()));
    let mut entries = select::usual(covered);
    let passed_over = catalogs.iter().flat_map(|catalog| catalog.passed_over());
    passed_over.for_each(|line| session.dialog.warn(&line));
    if entries.is_empty() {
        let nature = session.options.nature.map(|nature| format!("{nature} ")).unwrap_or_default();
        let why = format!("there is nothing to install: the catalog has no {nature}entries");
        return Err(Failure::request(why).into());
    }
    if session.may_ask() && (arguments.is_empty() || entries.len() > 1) {
        entries = pick(session, state, &catalogs)?;
    } else if arguments.is_empty() {
        let hint =
            "`rigger ls` lists the ids; on a terminal, a bare `rigger install` opens a picker";
        return Err(Failure::request("name what to install").hint(hint).into());
    }
    // A source that was typed and taken whole is one line, so that its new entries arrive too.
    let chosen: HashSet<_> = entries.iter().map(FoundEntry::id).collect();
    for catalog in catalogs.iter().filter(|catalog| !catalog.registered) {
        let all = select::usual(FoundEntry::all(catalog));
        if all.len() > 1
            && session.options.nature.is_none()
            && all.iter().all(|it| chosen.contains(&it.id()))
        {
            lines.patterns.push(Pattern::all_of(&catalog.name));
        }
    }
    Ok(Requested { catalogs, entries, named: false, lines })
}

/// The typed sources, and the catalogs that the ids could be in.
fn catalog_refs(
    session: &Session<'_>,
    state: &State,
    sources: &[Locator],
    ids: &[String],
    worktree: bool,
) -> Result<Vec<CatalogRef>> {
    let want = |usual| if worktree { Want::Worktree } else { usual };
    let mut refs: IndexMap<String, CatalogRef> = IndexMap::new();
    for locator in sources.iter().cloned() {
        let name = declared_name(session, &locator)?.unwrap_or_else(|| locator.prefix());
        let catalog_ref = CatalogRef::new(&name, locator, want(Want::Latest), false);
        if let Some(other) = refs.insert(catalog_ref.name.clone(), catalog_ref.clone())
            && other != catalog_ref
        {
            let (first, second) = (other.locator.location(), catalog_ref.locator.location());
            return Err(name_clash(&other.name, &first, &second).into());
        }
    }
    let own = session.manifest(&session.site)?;
    let mut names: BTreeSet<_> = ids.iter().filter_map(|id| Some(id.split_once('/')?.0)).collect();
    if sources.is_empty() && (ids.is_empty() || ids.iter().any(|id| !id.contains('/'))) {
        if session.config.catalogs().is_empty() {
            anyhow::ensure!(!own.sources.is_empty(), no_catalog());
            names.extend(own.sources.keys().map(String::as_str));
        }
        names.extend(session.config.catalogs().iter().map(|catalog| catalog.name.as_str()));
    }
    for name in names.into_iter().filter(|name| !refs.contains_key(*name)).collect::<Vec<_>>() {
        let mut catalog_ref =
            match (session.config.catalog(name), installed_from(session, state, name)) {
                _ if let Some(manifest) = manifest_with(session, name)?
                    && let Some(source) = manifest.source(name) =>
                {
                    let lock = plan::lock::read_at(&Disk::new(&session.machine), &session.site)?;
                    let locked = lock.unwrap_or_default().sources().remove(name);
                    let known =
                        locked.map(|it| lockfile::resolve(&it, manifest.dir(), &session.machine));
                    session.declared(&manifest, name, &source, known.transpose()?.as_ref())?
                }
                (Some(catalog), _) => session.registered(catalog, Want::Released)?,
                (None, Some(record)) => session.upstream(record)?,
                (None, None) => {
                    // In a fresh clone, only the lock knows the name.
                    let state = Adoption::default().state(session, &session.site)?;
                    let record = installed_from(session, &state, name);
                    session.upstream(record.ok_or_else(|| unknown_catalog(session, name))?)?
                }
            };
        if let Some(pin) = &session.options.pin {
            catalog_ref.locator.pin = Some(pin.clone());
        }
        refs.insert(
            name.to_owned(),
            CatalogRef { want: want(catalog_ref.want.clone()), ..catalog_ref },
        );
    }
    Ok(refs
        .into_values()
        .map(|catalog_ref| catalog_ref.at(&session.machine, &session.site))
        .collect())
}

/// The name that a person gave this source in the manifest.
fn declared_name(session: &Session<'_>, locator: &Locator) -> Result<Option<String>> {
    let own = session.manifest(&session.site)?;
    let is_it = |(name, source): &(&String, &Source)| {
        let declared = manifest::locator(&session.machine, &own, source);
        session.config.catalog(name).is_none()
            && declared.is_ok_and(|it| it.location() == locator.location())
    };
    let found =
        own.sources.iter().find(is_it).filter(|_| !own.sources.contains_key(&locator.prefix()));
    Ok(found.map(|(name, _)| name.clone()))
}

/// An entry that gives the catalog's name a meaning here. Another project's names are its own.
fn installed_from<'s>(session: &Session<'_>, state: &'s State, name: &str) -> Option<&'s Record> {
    [session.site.clone(), Site::User, session.project(), session.local()].iter().find_map(|site| {
        let mut records = state.records.values().map(AsRef::as_ref);
        records.find(|record: &&Record| record.site == *site && record.id.catalog == name)
    })
}

pub fn unknown_catalog(session: &Session<'_>, name: &str) -> Failure {
    let known: Vec<_> =
        session.config.catalogs().iter().map(|catalog| catalog.name.as_str()).collect();
    if known.is_empty() {
        no_catalog()
    } else {
        Failure::request(crate::model::names::unknown_word("catalog", name, &known))
    }
}

fn no_catalog() -> Failure {
    Failure::request("no catalog configured")
        .hint("`rigger init` sets one up; or name a source: `rigger install <path or URL>`")
}

pub fn name_clash(name: &str, first: &str, second: &str) -> Failure {
    Failure::request(format!("\"{name}\" would stand for two sources: {first} and {second}"))
        .hint("give one a name of its own with `rigger catalog add <name> <source>`")
}

/// The entries that fit the scope and the assistants.
pub fn fitting(session: &Session<'_>, catalogs: &[Arc<Catalog>]) -> Result<Vec<FoundEntry>> {
    let assistants = session.preset_assistants()?;
    let fits = |found: &FoundEntry| {
        let entry = found.entry();
        entry.nature() != Nature::Lib
            && session.covers(entry.nature())
            && entry.allows(session.site.scope())
            && assistants
                .as_ref()
                .is_none_or(|chosen| chosen.iter().any(|assistant| entry.serves(*assistant)))
    };
    Ok(catalogs.iter().flat_map(FoundEntry::all).filter(fits).collect())
}

/// What the entry's catalog asks of those who do not have it.
pub fn standing(found: &FoundEntry) -> Standing {
    let (id, meta) = (found.id(), &found.catalog.meta);
    let is_it = |reference: &String| QualifiedId::from_reference(reference, &id.catalog) == id;
    if meta.required.iter().any(is_it) {
        Standing::Required
    } else if meta.recommended.iter().any(is_it) {
        Standing::Recommended
    } else {
        Standing::Optional
    }
}

pub fn pick(
    session: &Session<'_>,
    state: &State,
    catalogs: &[Arc<Catalog>],
) -> Result<Vec<FoundEntry>> {
    let offered = fitting(session, catalogs)?;
    if offered.is_empty() {
        return Err(Failure::request("no entry fits this scope and these assistants")
            .hint("`rigger ls` lists them; try --scope or --assistant")
            .into());
    }
    let installed: HashSet<_> = state
        .at(&session.site)
        .filter(|record| session.is_flagged(record.assistant))
        .map(|record| &record.id)
        .collect();
    let choice = |found: &FoundEntry| Choice {
        id: found.id(),
        nature: found.entry().nature(),
        description: found.catalog.description(found.entry()),
        standing: match installed.contains(&found.id()) {
            true => Standing::Installed,
            false => standing(found),
        },
    };
    let chosen = session.dialog.pick(&offered.iter().map(choice).collect::<Vec<_>>())?;
    Ok(chosen.into_iter().filter_map(|index| offered.get(index).cloned()).collect())
}
