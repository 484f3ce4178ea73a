//! `install`: the named entries, or a source's, join the installed state.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use crate::assistants;
use crate::engine::candidates::{self, Candidate};
use crate::engine::checks::scan::Screening;
use crate::engine::checks::tools;
use crate::engine::selection::{self, Roots, name_clash};
use crate::engine::session::Session;
use crate::engine::team;
use crate::engine::transaction::{self, Proposal, Report};
use crate::model::error::Failure;
use crate::model::names::{AssistantId, Nature, QualifiedId};
use crate::model::text;
use crate::plan::{Desired, Request};
use crate::resolve::answers::Answers;
use crate::resolve::select::{Found, Selection, Selector, Skipped};
use crate::source::Place;
use crate::store::state::State;

#[derive(Debug, Default)]
pub struct Install {
    /// Sources and ids, in any mix.
    pub arguments: Vec<String>,
    pub answers: Answers,
    pub worktree: bool,
}

/// `None` where the user picked nothing.
pub fn install(session: &Session<'_>, install: &Install) -> Result<Option<Report>> {
    session.ensure_confirmable()?;
    let state = session.verified_state()?;
    let roots = selection::named_by(session, &state, &install.arguments, install.worktree)?;
    if roots.entries.is_empty() {
        return Ok(None);
    }
    install_roots(session, &roots, &install.answers).map(Some)
}

fn choose_assistants(session: &Session<'_>, entries: &[Found]) -> Result<Vec<AssistantId>> {
    if let Some(preset) = session.preset_assistants()? {
        return Ok(preset);
    }
    let installable = entries
        .iter()
        .map(Found::entry)
        .filter(|entry| entry.nature() != Nature::Tool || entries.len() == 1);
    let targeted: Vec<_> = installable
        .flat_map(|entry| entry.assistants())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    if targeted.len() == 1 {
        Ok(targeted)
    } else if session.dialog.is_interactive() && !session.options.yes && !targeted.is_empty() {
        session.dialog.choose_assistants(&targeted, &assistants::detected(&session.machine))
    } else {
        Ok(vec![assistants::DEFAULT])
    }
}

pub fn install_roots(session: &Session<'_>, roots: &Roots, answers: &Answers) -> Result<Report> {
    let site = &session.site;
    let assistants = choose_assistants(session, &roots.entries)?;
    let mut adoption = team::Adoption::default();
    let state = adoption.state(session, site)?;
    let is_installed = |id: &QualifiedId, assistant| state.has(site, id, assistant);
    let selector =
        Selector { scope: site.scope(), catalogs: &roots.catalogs, is_installed: &is_installed };
    let mut selection = selector.select(
        roots
            .entries
            .iter()
            .flat_map(|found| assistants.iter().map(|assistant| (found.clone(), *assistant))),
    )?;
    let mut skipped = std::mem::take(&mut selection.skipped);
    let mut candidates = candidates::load(
        session,
        site,
        std::mem::take(&mut selection.entries).into_values().collect(),
        &mut skipped,
    )?;
    check_sources_are_the_same(session, &state, &candidates)?;
    candidates::keep_inherited_requirements(&mut candidates, &state);
    if !candidates.is_empty() {
        candidates::check_flags_are_used(session, answers, &candidates)?;
    }
    candidates::answer(session, &state, answers, &mut candidates)?;
    crate::engine::shared_resources::add(session, &state, &selector, answers, &mut candidates)?;

    let mut screening = Screening::default();
    transaction::run(session, |disk, state| {
        adoption.complete(session, disk, state, site)?;
        let mut skipped = skipped.clone();
        let put = candidates::desire(disk, &candidates, &mut skipped)?;
        check_something_lands(roots, &assistants, &selection, &put, &skipped)?;
        let mut request = Request { put, drop: Vec::new(), overwrite: session.options.overwrite };
        candidates::drop_orphaned_libs(&mut request, state, site);
        let proposal = Proposal::of("install", site, disk, state, &request)?;
        screening.check(session, &proposal.plan, &candidates)?;
        Ok(Proposal {
            skipped,
            tools: tools::checks(&session.machine, selection.tools.values()),
            ..proposal
        })
    })
}

/// Two folders or repositories of one name share a prefix; the second must not replace the first.
fn check_sources_are_the_same(
    session: &Session<'_>,
    state: &State,
    candidates: &[Candidate],
) -> Result<()> {
    for Candidate { record, .. } in candidates.iter().filter(|_| !session.options.overwrite) {
        let Some(former) = state.records.get(&record.key()).map(|former| &former.source) else {
            continue;
        };
        let (old, new) = (&former.location, &record.source.location);
        let is_users_catalog = record.source.registered
            && session.user_config.catalog(&record.id.catalog)
                == session.config.catalog(&record.id.catalog);
        if old == new
            || old.is_empty()
            || is_users_catalog
            || (record.source.registered && record.site.project().is_some())
        {
            continue;
        }
        let real = |location: &str| crate::sys::machine::real_path(location.as_ref());
        let has_moved = matches!(former.locator(&session.machine)?.place, Place::Path(path) if !path.exists() || real(old) == real(new));
        if !has_moved {
            let failure = name_clash(&record.id.catalog, old, new);
            return Err(failure
                .details([format!(
                    "{} was installed from the first; --overwrite replaces it",
                    record.id
                )])
                .into());
        }
    }
    Ok(())
}

/// A named entry that lands nowhere is a failure, and so is a whole source.
fn check_something_lands(
    roots: &Roots,
    assistants: &[AssistantId],
    selection: &Selection,
    put: &[Desired],
    skipped: &[Skipped],
) -> Result<()> {
    let landed: HashSet<_> = put.iter().map(|desired| &desired.record.id).collect();
    let stands_for = |root: &Found| {
        let expansions = assistants
            .iter()
            .filter_map(|assistant| selection.expansions.get(&(root.id(), *assistant)));
        expansions.flatten().collect::<Vec<_>>()
    };
    let lands = |root: &Found| stands_for(root).iter().any(|id| landed.contains(id));
    // A tool is only looked for, so it does not make up for the members that were left out.
    let left_out: HashSet<_> = skipped.iter().map(|skip| &skip.id).collect();
    let is_checked = |root: &Found| {
        let members = root.entry().members().iter();
        let mut members = members.map(|id| QualifiedId::from_reference(id, &root.catalog.name));
        let ids = stands_for(root);
        !ids.is_empty()
            && ids.iter().all(|id| selection.tools.contains_key(*id))
            && !members.any(|id| left_out.contains(&id))
    };
    let lost = roots.entries.iter().filter(|root| !lands(root) && !is_checked(root));
    let lost: Vec<_> = lost.map(Found::id).collect();
    if lost.is_empty() || (!roots.named && roots.entries.iter().any(lands)) {
        return Ok(());
    }
    let lost_set: HashSet<_> = lost.iter().collect();
    let about_lost: Vec<_> = skipped.iter().filter(|skip| lost_set.contains(&skip.id)).collect();
    let reasons = if about_lost.is_empty() { skipped.iter().collect() } else { about_lost };
    Err(Failure::request(format!(
        "{} cannot be installed for {}",
        text::some_of(&lost),
        text::join(assistants, " or ")
    ))
    .details(
        reasons
            .iter()
            .take(20)
            .map(|skip| format!("{} ({}): {}", skip.id, skip.assistant, skip.reason)),
    )
    .hint("choose another --assistant or --scope")
    .into())
}
