//! `info`: all that is known about one entry, from its source and from the records, or what a
//! source holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexSet;
use serde::Serialize;

use crate::assistants;
use crate::catalog::Catalog;
use crate::catalog::entry::EntryBody;
use crate::catalog::package::{Package, Part, Payload};
use crate::engine::catalogs::CatalogRef;
use crate::engine::selection::Requested;
use crate::engine::session::Session;
use crate::engine::{installed, selection, team};
use crate::mcp::input::{Bindings, Input, InputKind};
use crate::mcp::server::Transport;
use crate::model::error::{Failure, or_skip};
use crate::model::names::{AssistantId, Nature, QualifiedId, Scope};
use crate::model::text;
use crate::resolve::select::{self, FoundEntry};
use crate::source::{Revision, Want};
use crate::store::record::Record;

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum InfoSubject {
    Entry(Box<Info>),
    Source(SourceSummary),
}

#[derive(Debug, Serialize)]
pub struct SourceSummary {
    /// The prefix of its ids.
    pub catalog: String,
    pub source: String,
    pub revision: Revision,
    pub entries: BTreeMap<Nature, Vec<String>>,
}

#[derive(Debug, Serialize)]
pub struct Info {
    pub id: QualifiedId,
    pub nature: Nature,
    pub source: String,
    /// `None` where only the records know the entry.
    #[serde(flatten)]
    pub declared: Option<EntryDetails>,
    pub installed: Vec<InstallationDetails>,
}

#[derive(Debug, Serialize)]
pub struct EntryDetails {
    pub description: Option<String>,
    pub revision: Revision,
    pub targets: Vec<AssistantId>,
    pub scopes: Vec<Scope>,
    pub requires: Vec<QualifiedId>,
    pub members: Vec<QualifiedId>,
    /// The parts of a plugin, as `<kind>:<name>`.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub brings: BTreeSet<String>,
    pub inputs: Vec<Asked>,
    /// Commands, addresses and code that installing it sets to work.
    pub runs: IndexSet<String>,
}

#[derive(Debug, Serialize)]
pub struct Asked {
    pub name: String,
    /// `secret`, `variable`, or the type of a setting.
    pub kind: &'static str,
    pub required: bool,
    pub prompt: String,
    pub help: Option<String>,
    pub default: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct InstallationDetails {
    pub assistant: AssistantId,
    pub scope: Scope,
    pub revision: Revision,
    pub bindings: Bindings,
    pub places: Vec<String>,
}

/// `arguments` are an id, or a source and perhaps an id of it.
pub fn info(session: &Session<'_>, arguments: &[String]) -> Result<InfoSubject> {
    let (state, sites) = team::reported_state(session)?;
    let records = installed::all(session, &state, &sites);
    // In a fresh clone, only the lock knows a catalog's name.
    let is_id = |typed: &str| {
        !selection::is_source(session, &state, typed)
            || records.iter().any(|it| it.id.answers_to(typed))
    };
    match arguments {
        [typed] if is_id(typed) => {
            return Ok(InfoSubject::Entry(by_id(session, records, typed)?.into()));
        }
        [typed, _] if is_id(typed) => {
            let hint = "name one entry, or a source and one of its entries";
            return Err(Failure::request(format!("\"{typed}\" is not a source")).hint(hint).into());
        }
        _ => {}
    }
    let Requested { catalogs, mut entries, named, .. } =
        selection::look_up(session, &state, arguments, false)?;
    let [catalog] = &catalogs[..] else {
        return Err(Failure::request("info shows one source at a time").into());
    };
    if !named {
        entries.extend(
            FoundEntry::all(catalog).filter(|found| session.covers(found.entry().nature())),
        );
    }
    let (source, revision) =
        (catalog.snapshot.locator.location(), catalog.snapshot.revision.clone());
    if let [found] = &entries[..] {
        let own = records.iter().filter(|it| it.id == found.id() && it.source.location == source);
        return Ok(InfoSubject::Entry(Box::new(Info {
            id: found.id(),
            nature: found.entry().nature(),
            declared: Some(declared(session, found)),
            installed: own.map(|record| installation(session, record)).collect(),
            source,
        })));
    }
    let mut by_nature = BTreeMap::<_, Vec<_>>::new();
    for entry in entries.iter().map(FoundEntry::entry) {
        by_nature.entry(entry.nature()).or_default().push(entry.name().to_owned());
    }
    Ok(InfoSubject::Source(SourceSummary {
        catalog: catalog.name.clone(),
        source,
        revision,
        entries: by_nature,
    }))
}

fn by_id(session: &Session<'_>, mut records: Vec<&Record>, typed: &str) -> Result<Info> {
    let (catalogs, unread) = open_catalogs(session, typed)?;
    let offered: Vec<_> = (catalogs.iter().flat_map(FoundEntry::all))
        .filter(|found| session.covers(found.entry().nature()))
        .collect();
    let offered_ids: Vec<_> = offered.iter().map(FoundEntry::id).collect();
    let known = offered_ids.iter().chain(records.iter().map(|record| &record.id)).collect();
    let Some(id) = installed::one_named(typed, &known)? else {
        return Err(unread.unwrap_or_else(|| unknown(session, typed, &known).into()));
    };
    unread.iter().for_each(|error| session.dialog.warn(&format!("{error:#}")));
    records.retain(|record| record.id == *id);
    let found = (offered.into_iter().find(|found| found.id() == *id))
        .or_else(|| as_installed(session, records.first()?));
    let (nature, source) = match (&found, records.first()) {
        (Some(found), _) => (found.entry().nature(), found.catalog.snapshot.locator.location()),
        (None, Some(record)) => (record.nature, record.source.location.clone()),
        (None, None) => return Err(unknown(session, typed, &known).into()),
    };
    Ok(Info {
        id: id.clone(),
        nature,
        source,
        declared: found.map(|found| declared(session, &found)),
        installed: records.iter().map(|record| installation(session, record)).collect(),
    })
}

fn unknown(session: &Session<'_>, typed: &str, known: &BTreeSet<&QualifiedId>) -> Failure {
    let names_no_catalog = |name: &&str| {
        session.config.catalog(name).is_none() && known.iter().all(|id| id.catalog != *name)
    };
    match typed.split_once('/').map(|(name, _)| name).filter(names_no_catalog) {
        Some(name) => selection::unknown_catalog(session, name),
        None => select::unknown(typed, known.iter().copied()),
    }
}

/// The catalogs that `typed` could be in, from the cache where the source cannot be reached, and
/// why one could not be read at all.
fn open_catalogs(
    session: &Session<'_>,
    typed: &str,
) -> Result<(Vec<Arc<Catalog>>, Option<anyhow::Error>)> {
    let is_wanted = |catalog: &str| typed.split_once('/').is_none_or(|(name, _)| name == catalog);
    let (mut catalogs, mut unread) = (Vec::new(), None);
    for (opening, opened) in super::open_registered(session, is_wanted)? {
        match opened {
            Ok(catalog) => catalogs.push(catalog),
            Err(error) => {
                catalogs.extend(session.open_one(CatalogRef { want: Want::Cached, ..opening }));
                unread = Some(error);
            }
        }
    }
    Ok((catalogs, unread))
}

fn as_installed(session: &Session<'_>, record: &Record) -> Option<FoundEntry> {
    let catalog = session.as_installed(record).and_then(|source| session.open_one(source));
    let catalog = catalog.inspect_err(|error| {
        session.dialog.warn(&format!("only what was recorded is shown: {error:#}"));
    });
    FoundEntry::new(&catalog.ok()?, &record.id.entry)
}

fn declared(session: &Session<'_>, found: &FoundEntry) -> EntryDetails {
    let (catalog, entry) = (&found.catalog, found.entry());
    let qualified = |references: &[String]| {
        references.iter().map(|it| QualifiedId::from_reference(it, &catalog.name)).collect()
    };
    let packages = packages(session, found);
    let mut runs: IndexSet<_> = packages
        .iter()
        .flat_map(|it| &it.parts)
        .filter_map(|part| runs(&part.name, &part.payload))
        .collect();
    if let EntryBody::Tool(tool) = &entry.body {
        runs.extend(tool.check.clone());
    }
    let is_part =
        |part: &&Part| entry.nature() == Nature::Plugin && part.payload.noun() != "plugin";
    let parts = packages.iter().flat_map(|it| &it.parts).filter(is_part);
    let mut named = BTreeSet::new();
    let inputs = packages.iter().flat_map(|it| &it.inputs).filter(|it| named.insert(&it.name));
    EntryDetails {
        description: catalog.description(entry),
        revision: catalog.snapshot.revision.clone(),
        targets: entry.assistants().collect(),
        scopes: entry.scopes.clone(),
        requires: qualified(&entry.requires),
        members: qualified(entry.members()),
        brings: parts.map(|part| format!("{}:{}", part.payload.noun(), part.name)).collect(),
        inputs: inputs.map(asked).collect(),
        runs,
    }
}

/// The entry's content for each assistant, where its nature can hold something that runs.
fn packages(session: &Session<'_>, found: &FoundEntry) -> Vec<Package> {
    // A server is the same for every assistant, and its bundle may be large.
    let wanted = match found.entry().nature() {
        Nature::Mcp => 1,
        Nature::Hook | Nature::Plugin => usize::MAX,
        _ => 0,
    };
    let mut problems = IndexSet::new();
    let read = |assistant| {
        let package = or_skip(found.catalog.package(
            found.entry(),
            assistants::recipient(assistant),
            &session.sources,
        ));
        package.map_err(|error| problems.insert(format!("{error:#}"))).ok()?.ok()
    };
    let assistants = found.entry().assistants().filter(|it| session.is_flagged(*it));
    let packages = assistants.filter_map(read).take(wanted).collect();
    problems.iter().for_each(|problem| session.dialog.warn(problem));
    packages
}

fn runs(name: &str, payload: &Payload) -> Option<String> {
    Some(match payload {
        Payload::Server(server) => match &server.transport {
            Transport::Stdio { command, args, .. } => {
                let word = |template: &crate::mcp::template::Template| {
                    let word = template.to_string();
                    if word.contains(' ') { text::shell_word(&word).into_owned() } else { word }
                };
                text::join([command].into_iter().chain(args).map(word), " ")
            }
            Transport::Remote { protocol, url, .. } => format!("{url} ({})", protocol.as_str()),
        },
        Payload::Hook(hook) => {
            let event = hook.spec.event.as_ref().map(|event| format!(" on {event}"));
            let matcher = hook.spec.matcher.as_ref().map(|matcher| format!(" ({matcher})"));
            format!("{}{}{}", hook.main, event.unwrap_or_default(), matcher.unwrap_or_default())
        }
        Payload::Module { extension, .. } => {
            format!("{name}.{}, inside opencode", extension.trim_start_matches('.'))
        }
        Payload::ClaudePlugin(plugin) => {
            format!("{name}@{}, inside Claude Code", plugin.marketplace)
        }
        _ => return None,
    })
}

fn asked(input: &Input) -> Asked {
    let (kind, default) = match &input.kind {
        InputKind::Secret { .. } => ("secret", Vec::new()),
        InputKind::Ambient { fallback } => ("variable", Vec::from_iter(fallback.clone())),
        InputKind::Setting(setting) => (
            setting.value_type.as_str(),
            setting.default.iter().flatten().map(ToString::to_string).collect(),
        ),
    };
    let Input { name, prompt, help, required, .. } = input.clone();
    Asked { name, kind, required, prompt, help, default }
}

fn installation(session: &Session<'_>, record: &Record) -> InstallationDetails {
    let places =
        record.claims.iter().map(|claim| session.machine.show(claim.address.file(), &record.site));
    InstallationDetails {
        assistant: record.assistant,
        scope: record.site.scope(),
        revision: record.source.revision.clone(),
        bindings: record.bindings.clone(),
        places: places.collect::<IndexSet<_>>().into_iter().collect(),
    }
}
