//! Takes selected entries to the planner's door: content read, inputs answered, resources mapped.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, Result};

use super::catalogs::origin_of;
use super::session::Session;
use crate::assistants::mapper;
use crate::catalog::entry::Body;
use crate::catalog::package::Package;
use crate::mcp::input::{Binding, Bindings, Input, InputKind};
use crate::model::error::{Failure, Skip, or_skip};
use crate::model::names::{AssistantId, Nature, QualifiedId, Site};
use crate::model::text;
use crate::plan::{Desired, Request};
use crate::resolve::answers::{self, Answers};
use crate::resolve::select::{Found, Selected, Skipped};
use crate::resource::disk::Disk;
use crate::store::record::{Origin, Record, RecordKey};
use crate::store::state::State;
use crate::sys::{parallel, progress};

const PARALLEL_FROM: usize = 16;

/// An entry for one assistant. Its record has no claims yet.
pub struct Candidate {
    pub found: Found,
    pub record: Record,
    pub package: Package,
    /// Whether it comes from the project's lock.
    pub is_locked: bool,
}

/// Sorts out what an assistant cannot take; any other error ends the run, naming the entry.
fn sift<T>(
    id: &QualifiedId,
    assistant: AssistantId,
    result: Result<T>,
    skipped: &mut Vec<Skipped>,
) -> Result<Option<T>> {
    match or_skip(result).with_context(|| format!("{id} for {assistant}"))? {
        Ok(value) => Ok(Some(value)),
        Err(Skip(reason)) => {
            skipped.push(Skipped { id: id.clone(), assistant, reason });
            Ok(None)
        }
    }
}

pub fn load(
    session: &Session<'_>,
    site: &Site,
    selected: Vec<Selected>,
    skipped: &mut Vec<Skipped>,
) -> Result<Vec<Candidate>> {
    let progress = progress::bar(selected.len() as u64, "Reading entries");
    let packages: Vec<_> =
        parallel::map(&selected, PARALLEL_FROM, |Selected { found, assistant, .. }| {
            let package = found.catalog.package(found.entry(), *assistant, &session.sources);
            progress.inc(1);
            package
        });
    let mut candidates = Vec::new();
    for (Selected { found, assistant, requires }, package) in selected.into_iter().zip(packages) {
        let id = found.id();
        let Some(package) = sift(&id, assistant, package, skipped)? else { continue };
        let record = Record {
            site: site.clone(),
            id,
            assistant,
            nature: found.entry().nature(),
            source: Origin {
                plugin_commit: package.plugin_commit.clone(),
                ..origin_of(&found.catalog)
            },
            bindings: Bindings::new(),
            inputs: package.inputs.iter().map(|input| input.name.clone()).collect(),
            requires,
            launches: Vec::new(),
            migrated: false,
            claims: Vec::new(),
            unknown: Default::default(),
        };
        candidates.push(Candidate { found, record, package, is_locked: false });
    }
    candidates.sort_by_cached_key(|candidate| candidate.record.key());
    Ok(candidates)
}

/// The records' entries as their sources give them at the installed revision.
pub fn as_installed(session: &Session<'_>, records: &[&Record]) -> Result<Vec<Candidate>> {
    let mut all = Vec::new();
    for (records, catalog) in session.open_for(records, Session::as_installed) {
        let catalog = match catalog {
            Ok(catalog) => catalog,
            Err(error) => {
                session.dialog.warn(&format!(
                    "the installed version of \"{}\" cannot be read: {error:#}",
                    records[0].id.catalog
                ));
                continue;
            }
        };
        for record in records {
            let selected = Found::new(&catalog, &record.id.entry).map(|found| Selected {
                found,
                assistant: record.assistant,
                requires: record.requires.clone(),
            });
            for candidate in
                load(session, &record.site, selected.into_iter().collect(), &mut Vec::new())?
            {
                all.push(Candidate {
                    record: Record { claims: Vec::new(), migrated: false, ..record.clone() },
                    ..candidate
                });
            }
        }
    }
    Ok(all)
}

/// An entry installed through a pack keeps that pack's requirements when it is named alone.
pub fn keep_inherited_requirements(candidates: &mut [Candidate], state: &State) {
    let mut of_packs: HashMap<String, HashSet<QualifiedId>> = HashMap::new();
    for Candidate { found, record, .. } in candidates {
        let Some(former) = state
            .records
            .get(&record.key())
            .filter(|former| !former.requires.is_subset(&record.requires))
        else {
            continue;
        };
        let catalog = &found.catalog;
        let inherited = of_packs.entry(catalog.name.clone()).or_insert_with(|| {
            let packs =
                catalog.entries.values().filter(|entry| matches!(entry.body, Body::Pack { .. }));
            packs
                .flat_map(|pack| &pack.requires)
                .map(|reference| QualifiedId::from_reference(reference, &catalog.name))
                .collect()
        });
        record.requires.extend(former.requires.iter().filter(|id| inherited.contains(id)).cloned());
    }
}

/// Binds every input: from the flags, else as before, else by asking.
pub fn answer(
    session: &Session<'_>,
    state: &State,
    flags: &Answers,
    candidates: &mut [Candidate],
) -> Result<()> {
    let mut asked: HashMap<(QualifiedId, String), Option<Binding>> = HashMap::new();
    for Candidate { record, package, .. } in
        candidates.iter_mut().filter(|candidate| !candidate.package.inputs.is_empty())
    {
        let record_for = |assistant: &AssistantId| {
            state.records.get(&RecordKey { assistant: *assistant, ..record.key() })
        };
        let former = [record.assistant].iter().chain(AssistantId::ALL).find_map(record_for);
        for input in &package.inputs {
            let recorded = former
                .and_then(|former| former.bindings.get(&input.name))
                .filter(|binding| answers::still_fits(input, binding));
            let binding = match flags
                .for_input(input, &session.machine, &record.site)?
                .or_else(|| recorded.cloned())
            {
                Some(binding) => Some(binding),
                None => match asked.entry((record.id.clone(), input.name.clone())) {
                    std::collections::hash_map::Entry::Occupied(known) => known.get().clone(),
                    std::collections::hash_map::Entry::Vacant(slot) => {
                        let was_passed_over = former.is_some_and(|former| {
                            former.inputs.contains(&input.name)
                                && !former.bindings.contains_key(&input.name)
                        });
                        slot.insert(ask(session, record, input, was_passed_over)?).clone()
                    }
                },
            };
            if let Some(new) = binding.as_ref().filter(|new| recorded != Some(new)) {
                answers::check_landing(package, input, new)?;
            }
            record.bindings.extend(binding.map(|binding| (input.name.clone(), binding)));
        }
    }
    Ok(())
}

fn ask(
    session: &Session<'_>,
    record: &Record,
    input: &Input,
    was_passed_over: bool,
) -> Result<Option<Binding>> {
    let unattended = answers::unattended(input, &session.machine);
    let is_worth_asking = !(session.options.yes
        || was_passed_over
        || matches!(input.kind, InputKind::Ambient { .. }));
    if session.dialog.is_interactive() && (is_worth_asking || unattended.is_err()) {
        return session.dialog.ask(&session.machine, &record.site, &record.id, input);
    }
    Ok(unattended?)
}

/// A `--set` that reaches nothing is a mistake. Scripts pass one list of secrets to many commands.
pub fn check_flags_are_used(
    session: &Session<'_>,
    flags: &Answers,
    candidates: &[Candidate],
) -> Result<()> {
    let declared: BTreeSet<_> = candidates
        .iter()
        .flat_map(|candidate| &candidate.record.inputs)
        .map(String::as_str)
        .collect();
    for (name, binding) in flags.iter().filter(|(name, _)| !declared.contains(name)) {
        let near = text::closest(name, declared.iter().copied())
            .map(|near| format!("; did you mean \"{near}\"?"))
            .unwrap_or_default();
        match binding {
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
    let mapped: Vec<_> = parallel::map(
        candidates,
        PARALLEL_FROM,
        |Candidate { record, package, is_locked, .. }| {
            let map = if *is_locked { mapper::map_locked } else { mapper::map };
            let mapped =
                map(disk, &record.site, &record.id, record.assistant, package, &record.bindings)?;
            Desired::new(record.clone(), mapped)
        },
    );
    let sifted = candidates.iter().zip(mapped).map(|(Candidate { record, .. }, mapped)| {
        sift(&record.id, record.assistant, mapped, skipped)
    });
    sifted.filter_map(Result::transpose).collect()
}

/// A lib lives only as long as something else requires it.
pub fn drop_orphaned_libs(request: &mut Request, state: &State, site: &Site) {
    let in_request: HashSet<_> = request
        .put
        .iter()
        .map(|desired| desired.record.key())
        .chain(request.drop.iter().cloned())
        .collect();
    let retained =
        state.at(site).map(AsRef::as_ref).filter(|record| !in_request.contains(&record.key()));
    let (libs, mut needing): (Vec<&Record>, Vec<&Record>) = request
        .put
        .iter()
        .map(|desired| &desired.record)
        .chain(retained)
        .partition(|record| record.nature == Nature::Lib);
    let mut orphans: HashMap<_, _> =
        libs.into_iter().map(|lib| ((&lib.id, lib.assistant), lib)).collect();
    while let Some(record) = needing.pop().filter(|_| !orphans.is_empty()) {
        needing.extend(
            record.requires.iter().filter_map(|id| orphans.remove(&(id, record.assistant))),
        );
    }
    let orphans: BTreeSet<_> = orphans.into_values().map(Record::key).collect();
    if !orphans.is_empty() {
        request.put.retain(|desired| !orphans.contains(&desired.record.key()));
        request.drop.extend(orphans.into_iter().filter(|key| state.records.contains_key(key)));
    }
}
