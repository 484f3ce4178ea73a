//! Loads the selected entries, binds their inputs and maps them to resources.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result};
use foldhash::{HashMap, HashSet};
use indexmap::{IndexMap, IndexSet};

use super::catalogs::origin_of;
use super::checks::triage::Triage;
use super::session::Session;
use crate::assistants;
use crate::assistants::mapper::{Mapped, Mapping};
use crate::catalog::entry::EntryBody;
use crate::catalog::package::Package;
use crate::catalog::prefetch;
use crate::mcp::input::{Binding, Bindings, InputKind};
use crate::model::error::{Failure, Skip, or_skip};
use crate::model::names::{AssistantId, Nature, QualifiedId, Site};
use crate::model::text;
use crate::plan::{Desired, Spec, listings};
use crate::resolve::answers::{self, Answers};
use crate::resolve::select::{FoundEntry, Selected, Skipped};
use crate::resource::disk::Disk;
use crate::source::{Gone, Revision};
use crate::store::record::{Origin, Record, RecordKey};
use crate::store::state::State;
use crate::sys::digest::Digest;
use crate::sys::{parallel, progress};

const PARALLEL_FROM: usize = 16;

/// An entry for one assistant, with its content.
pub struct Candidate {
    pub found: FoundEntry,
    pub spec: Spec,
    /// Shared between the assistants that get the same.
    pub package: Arc<Package>,
    /// Whether it comes from the project's lock.
    pub is_locked: bool,
}

/// Sorts out what an assistant cannot take; any other error is the entry's fault.
fn sift<T>(
    key: &RecordKey,
    result: Result<T>,
    skipped: &mut Vec<Skipped>,
    triage: &mut Triage,
) -> Result<Option<T>> {
    let RecordKey { id, assistant, .. } = key;
    match or_skip(result).with_context(|| format!("{id} for {assistant}")) {
        Ok(Ok(value)) => return Ok(Some(value)),
        Ok(Err(Skip(reason))) => {
            skipped.push(Skipped { id: id.clone(), assistant: *assistant, reason })
        }
        Err(error) => triage.fault(key, error)?,
    }
    Ok(None)
}

pub fn load(
    session: &Session<'_>,
    site: &Site,
    selected: Vec<Selected>,
    skipped: &mut Vec<Skipped>,
    triage: &mut Triage,
) -> Result<Vec<Candidate>> {
    let read = read(session, selected);
    // A lost connection is no fault of an entry, for which that could be left out.
    read.iter().try_for_each(|(it, _)| it.found.catalog.check_fetched())?;
    from_read(site, read, skipped, triage)
}

/// An entry with its package, and the hash of its content.
type Read = (Selected, Result<(Arc<Package>, Digest)>);

fn read(session: &Session<'_>, selected: Vec<Selected>) -> Vec<Read> {
    let wanted = selected.iter().map(|it| (&*it.found.catalog, it.found.entry(), it.assistant));
    prefetch::entries(wanted, &session.sources);
    let read = |Selected { found, assistant, .. }: &Selected| {
        let recipient = assistants::recipient(*assistant);
        let mut package = found.catalog.package(found.entry(), recipient, &session.sources)?;
        let deprecation = found.entry().deprecation();
        package.cautions.extend(deprecation.map(|why| format!("deprecated: {why}")));
        content_hash(found, &package).map(|hash| (Arc::new(package), hash))
    };
    // What is the same for all assistants is read and hashed once.
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for (index, it @ Selected { found, assistant, .. }) in selected.iter().enumerate() {
        let reader = Some(assistant)
            .filter(|_| found.catalog.has_own_form(found.entry(), assistant.reads_as()));
        groups.entry((std::ptr::from_ref(found.entry()), reader)).or_default().push((index, it));
    }
    let groups = Vec::from_iter(groups.into_values());
    let progress = progress::bar(groups.len() as u64, "Reading entries");
    let packages: Vec<_> = parallel::map(&groups, PARALLEL_FROM, |group| {
        let first = read(group[0].1);
        let copy = |it| first.as_ref().map_or_else(|_| read(it), |same| Ok(same.clone()));
        let mut all = Vec::from_iter(group[1..].iter().map(|(index, it)| (*index, copy(it))));
        all.push((group[0].0, first));
        progress.inc(1);
        all
    });
    let mut packages = Vec::from_iter(packages.into_iter().flatten());
    packages.sort_by_cached_key(|(index, _)| *index);
    selected.into_iter().zip(packages.into_iter().map(|(_, package)| package)).collect()
}

fn from_read(
    site: &Site,
    read: Vec<Read>,
    skipped: &mut Vec<Skipped>,
    triage: &mut Triage,
) -> Result<Vec<Candidate>> {
    let mut candidates = Vec::new();
    for (Selected { found, assistant, requires }, package) in read {
        let key = RecordKey { site: site.clone(), id: found.id(), assistant };
        let Some((package, content)) = sift(&key, package, skipped, triage)? else { continue };
        let plugin_commit = package.plugin_commit.clone();
        let spec = Spec {
            key,
            nature: found.entry().nature(),
            source: Origin { plugin_commit, ..origin_of(&found.catalog) },
            bindings: Bindings::new(),
            inputs: package.inputs.iter().map(|input| input.name.clone()).collect(),
            requires,
            content: Some(content),
            alias: None,
            limit: Default::default(),
            pins: Default::default(),
            disabled: false,
        };
        candidates.push(Candidate { found, spec, package, is_locked: false });
    }
    candidates.sort_by(|a, b| a.spec.key.cmp(&b.spec.key));
    Ok(candidates)
}

/// Of what the source says of the entry, and of the files that are read for it. It stays the same
/// where only other entries, line ends or indentation change.
pub fn content_hash(found: &FoundEntry, package: &Package) -> Result<Digest> {
    let file = found.catalog.manifest.as_ref();
    let declared = file.and_then(|file| file.text.get(found.entry().span.clone()));
    let mut text: String = declared.unwrap_or_default().lines().map(str::trim).collect();
    for (path, blob) in &package.read {
        text += &format!("\n{path} {}", Digest::of_blob(blob)?);
    }
    Ok(Digest::of(text))
}

#[derive(Debug, thiserror::Error)]
#[error("{0} does not have {1}")]
struct NoSuchEntry(Revision, QualifiedId);

/// The records' entries at their recorded versions, with their recorded answers. `on_unread` gets
/// the records whose version cannot be read, and decides whether that ends the run.
pub fn as_recorded<'r>(
    session: &Session<'_>,
    records: &[&'r Record],
    skipped: &mut Vec<Skipped>,
    mut on_unread: impl FnMut(&[&'r Record], anyhow::Error) -> Result<()>,
) -> Result<Vec<Candidate>> {
    let mut by_site: BTreeMap<&Site, (Vec<&Record>, Vec<Selected>)> = BTreeMap::new();
    for (records, catalog) in session.open_for(records, Session::as_installed) {
        let catalog = match catalog {
            Ok(catalog) => catalog,
            Err(error) => {
                on_unread(&records, error)?;
                continue;
            }
        };
        for record @ Record { site, id, assistant, requires, .. } in records {
            let Some(found) = FoundEntry::new(&catalog, &id.entry) else {
                let missing = NoSuchEntry(catalog.snapshot.revision.clone(), id.clone());
                on_unread(&[record], anyhow::Error::new(missing).context(Gone))?;
                continue;
            };
            let selected = Selected { found, assistant: *assistant, requires: requires.clone() };
            by_site.entry(site).or_default().extend([(record, selected)]);
        }
    }
    let mut candidates = Vec::new();
    for (site, (records, selected)) in by_site {
        // A version may be cached without the files of these entries.
        let (mut fetched, mut unfetched) = (Vec::new(), IndexMap::new());
        for (record, read) in records.into_iter().zip(read(session, selected)) {
            let catalog = &read.0.found.catalog;
            match catalog.check_fetched() {
                Ok(()) => fetched.push(read),
                Err(failure) => {
                    let key = Arc::as_ptr(catalog);
                    unfetched.entry(key).or_insert((failure, Vec::new())).1.push(record);
                }
            }
        }
        for (failure, records) in unfetched.into_values() {
            on_unread(&records, failure.into())?;
        }
        candidates.append(&mut from_read(site, fetched, skipped, &mut Triage::default())?);
    }
    let records: HashMap<_, _> = records.iter().map(|record| (record.key(), record)).collect();
    for candidate in &mut candidates {
        let record = records[&candidate.spec.key];
        super::registry::ways::map(session, candidate, &record.bindings)?;
        let Candidate { spec, package, .. } = candidate;
        (spec.source, spec.disabled) = (record.source.clone(), record.disabled);
        spec.alias.clone_from(&record.alias);
        spec.limit.clone_from(&record.limit);
        spec.pins.clone_from(&record.pins);
        // Whoever wrote a lock may have altered it; a secret never becomes a value.
        for input in &package.inputs {
            if let Some(binding) = record.bindings.get(&input.name)
                && answers::still_fits(input, binding)
            {
                spec.bindings.insert(input.name.clone(), binding.clone());
            }
        }
    }
    Ok(candidates)
}

/// As [`as_recorded`], for a report: a version that cannot be read is left out, with a warning.
pub fn as_installed(session: &Session<'_>, records: &[&Record]) -> Result<Vec<Candidate>> {
    as_recorded(session, records, &mut Vec::new(), |records, error| {
        // A folder may have lost the entry since, which is for `update` to report.
        if !error.is::<NoSuchEntry>() {
            let name = &records[0].id.catalog;
            let warning = format!("the installed version of \"{name}\" cannot be read: {error:#}");
            session.dialog.warn(&warning);
        }
        Ok(())
    })
}

/// An entry installed through a pack keeps that pack's requirements when it is named alone.
fn keep_inherited_requirements(candidates: &mut [Candidate], state: &State) {
    let mut of_packs: HashMap<String, HashSet<QualifiedId>> = HashMap::default();
    for Candidate { found, spec, .. } in candidates {
        let former = state.records.get(&spec.key);
        let Some(former) = former.filter(|it| !it.requires.is_subset(&spec.requires)) else {
            continue;
        };
        let catalog = &found.catalog;
        let inherited = of_packs.entry(catalog.name.clone()).or_insert_with(|| {
            let packs = catalog
                .entries
                .values()
                .filter(|entry| matches!(entry.body, EntryBody::Pack { .. }));
            packs
                .flat_map(|pack| &pack.requires)
                .map(|reference| QualifiedId::from_reference(reference, &catalog.name))
                .collect()
        });
        spec.requires.extend(former.requires.iter().filter(|id| inherited.contains(id)).cloned());
    }
}

/// Completes each entry from its record, and binds every input: from the flags, else from the
/// manifest, else as before, else by asking.
pub fn complete(
    session: &Session<'_>,
    state: &State,
    flags: &Answers,
    candidates: &mut [Candidate],
    triage: &mut Triage,
) -> Result<()> {
    keep_inherited_requirements(candidates, state);
    let mut missing: IndexMap<RecordKey, Vec<String>> = IndexMap::new();
    let mut asked: HashMap<(QualifiedId, String), Option<Binding>> = HashMap::default();
    for Candidate { spec, package, .. } in
        candidates.iter_mut().filter(|it| !it.spec.inputs.is_empty())
    {
        let key = &spec.key;
        let record_for = |assistant: &AssistantId| {
            state.records.get(&RecordKey { assistant: *assistant, ..key.clone() })
        };
        let former = [key.assistant].iter().chain(AssistantId::ALL).find_map(record_for);
        for input in &package.inputs {
            let name = &input.name;
            let declared = spec.bindings.get(name).cloned();
            let recorded = declared.as_ref().or(former.and_then(|it| it.bindings.get(name)));
            let was_passed_over =
                recorded.is_none() && former.is_some_and(|it| it.inputs.contains(name));
            let recorded = recorded.filter(|binding| answers::still_fits(input, binding));
            let given = flags.for_input(input, &session.machine, &key.site)?.or(recorded.cloned());
            let question = (key.id.clone(), name.clone());
            let binding = match asked.get(&question) {
                _ if given.is_some() => given,
                // What one assistant can do without, another may require.
                Some(known) if known.is_some() || !input.required => known.clone(),
                known => {
                    let is_settled = (was_passed_over && known.is_none())
                        || matches!(input.kind, InputKind::Ambient { .. });
                    let is_essential = triage.is_essential(&key.id);
                    let answer =
                        session.answer((&key.site, &key.id), input, !is_settled, is_essential)?;
                    let answer = answer.unwrap_or_else(|failure| {
                        missing.entry(key.clone()).or_default().push(failure.message);
                        None
                    });
                    asked.insert(question, answer.clone());
                    answer
                }
            };
            if let Some(new) = binding.as_ref().filter(|new| recorded != Some(new)) {
                answers::check_landing(package, input, new)?;
            }
            spec.bindings.extend(binding.map(|binding| (name.clone(), binding)));
        }
    }
    triage.faults(Vec::from_iter(&missing), |_, lines| lines.join("; "), unanswered)
}

/// Every missing answer, each with the entries that need it.
fn unanswered(missing: &[(&RecordKey, &Vec<String>)]) -> Failure {
    let mut needs: IndexMap<&String, IndexSet<_>> = IndexMap::new();
    for (key, lines) in missing {
        lines.iter().for_each(|line| _ = needs.entry(line).or_default().insert(&key.id));
    }
    let mut lines =
        needs.iter().map(|(line, ids)| format!("{line}; needed by {}", text::join(ids, ", ")));
    Failure::request(lines.next().unwrap_or_default()).details(lines)
}

/// A `--set` that reaches nothing is a mistake. Scripts pass one list of secrets to many commands.
pub fn check_flags_are_used(
    session: &Session<'_>,
    flags: &Answers,
    candidates: &[Candidate],
) -> Result<()> {
    let declared: BTreeSet<_> = candidates
        .iter()
        .flat_map(|candidate| &candidate.spec.inputs)
        .map(String::as_str)
        .collect();
    for (name, binding) in flags.iter().filter(|(name, _)| !declared.contains(name)) {
        let near = text::closest(name, declared.iter().copied())
            .map(|near| format!("; did you mean \"{near}\"?"))
            .unwrap_or_default();
        match binding {
            Binding::Values(_) if name == crate::catalog::server_json::VIA => {
                return Err(Failure::request("--via: no selected entry has a server.json").into());
            }
            Binding::Values(_) => {
                return Err(Failure::request(format!(
                    "--set {name}: no selected entry has that setting{near}"
                ))
                .into());
            }
            _ => session.dialog.warn(&format!("no selected entry has a secret \"{name}\"{near}")),
        }
    }
    Ok(())
}

pub fn desire(
    disk: &Disk<'_>,
    candidates: &[Candidate],
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<Desired>> {
    desire_with(disk, candidates, skipped, &mut Triage::default())
}

/// As [`desire`], where some entries are optional.
pub fn desire_with(
    disk: &Disk<'_>,
    candidates: &[Candidate],
    skipped: &mut Vec<Skipped>,
    triage: &mut Triage,
) -> Result<Vec<Desired>> {
    let candidates: Vec<_> =
        candidates.iter().filter(|it| !triage.is_left_out(&it.spec.key)).collect();
    let map = |Candidate { found, spec, package, is_locked }: &Candidate| {
        let RecordKey { site, id, assistant } = &spec.key;
        let package = &*package.pinned(&spec.pins);
        let renamed =
            spec.alias.as_ref().map(|name| package.renamed(spec.nature, name)).transpose()?;
        let package = renamed.as_ref().unwrap_or(package);
        let limit = spec.limit.clone().and(&found.entry().limit);
        let limited = (!limit.is_none()).then(|| Package { limit, ..package.clone() });
        let package = limited.as_ref().unwrap_or(package);
        let mapping =
            Mapping { disk, site, id, assistant: *assistant, package, bindings: &spec.bindings };
        let mapped = if *is_locked { mapping.map_locked()? } else { mapping.map()? };
        let mapped = if spec.disabled { Mapped::default() } else { mapped };
        Desired::new(spec.clone(), mapped, spec.nature == Nature::Guardrail)
    };
    let mapped: Vec<_> = parallel::map(&candidates, PARALLEL_FROM, |it| map(it));
    let sifted = candidates
        .iter()
        .zip(mapped)
        .map(|(Candidate { spec, .. }, mapped)| sift(&spec.key, mapped, skipped, triage));
    let mut desired: Vec<_> = sifted.filter_map(Result::transpose).collect::<Result<_>>()?;
    listings::merge(disk, &mut desired)?;
    Ok(desired)
}
