//! `install`: the named entries, or a source's, join the installed state.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;

use super::candidates::{self, Candidate};
use super::dialog::{Choice, Standing};
use super::screening::Screening;
use super::session::{Opening, Session, no_catalog};
use super::transaction::{self, Proposal, Report};
use super::{team, tools};
use crate::assistants;
use crate::catalog::Catalog;
use crate::error::Failure;
use crate::names::{AssistantId, Nature, QualifiedId};
use crate::plan::{Desired, Request};
use crate::resolve::answers::Answers;
use crate::resolve::select::{self, Found, Selection, Selector, Skipped};
use crate::source::{Locator, Place, Want};
use crate::store::record::RecordKey;
use crate::store::state::State;
use crate::text;

#[derive(Debug, Default)]
pub struct Install {
    /// Sources and ids, in any mix.
    pub arguments: Vec<String>,
    pub answers: Answers,
    pub worktree: bool,
}

/// What to install, and whether the user asked for each by name.
pub struct Roots {
    pub catalogs: Vec<Arc<Catalog>>,
    pub entries: Vec<Found>,
    pub named: bool,
}

/// `None` where the user picked nothing.
pub fn install(session: &Session<'_>, install: &Install) -> Result<Option<Report>> {
    session.ensure_confirmable()?;
    let state = session.state()?;
    super::takeover::fetch(session, &state);
    let roots = roots(session, &state, install)?;
    if roots.entries.is_empty() {
        return Ok(None);
    }
    install_roots(session, &roots, &install.answers).map(Some)
}

fn roots(session: &Session<'_>, state: &State, install: &Install) -> Result<Roots> {
    let names_a_catalog = |argument: &str| {
        let is_known = |name| {
            session.config.catalog(name).is_some()
                || state.records.keys().any(|key| key.id.catalog == name)
        };
        QualifiedId::try_from(argument.to_owned()).is_ok_and(|id| {
            argument.split_once('/').is_some_and(|(name, _)| is_known(name))
                && (id.entry.contains(':') || !session.machine.cwd.join(argument).exists())
        })
    };
    // A bare word is an id, unless nothing is configured that it could be an id of.
    let is_folder = |argument: &str| {
        session.config.catalogs().is_empty()
            && !argument.contains(':')
            && session.machine.cwd.join(argument).is_dir()
    };
    let (mut sources, mut ids) = (Vec::new(), Vec::new());
    for argument in &install.arguments {
        if Locator::is_source(argument) && !names_a_catalog(argument) {
            sources.push(argument.clone());
        } else if sources.is_empty() && is_folder(argument) {
            sources.push(format!("./{argument}"));
        } else {
            ids.push(argument.clone());
        }
    }
    let catalogs =
        session.open_each(&openings(session, state, &sources, &ids, install.worktree)?)?;
    let covered =
        catalogs.iter().flat_map(Found::all).filter(|found| session.covers(found.entry().nature()));
    if !ids.is_empty() {
        let entries = select::find_among(&ids, covered)?;
        if let Some(lib) = entries.iter().find(|found| found.entry().nature() == Nature::Lib) {
            return Err(Failure::request(format!(
                "{} is a lib, and comes only with an entry that requires it",
                lib.id()
            ))
            .into());
        }
        return Ok(Roots { catalogs, entries, named: true });
    }
    let all: Vec<_> = covered.filter(|found| found.entry().nature() != Nature::Lib).collect();
    if all.is_empty() {
        let nature = session.options.nature.map(|nature| format!("{nature} ")).unwrap_or_default();
        let why = format!("there is nothing to install: the catalog has no {nature}entries");
        return Err(Failure::request(why).into());
    }
    let usual: Vec<_> = all
        .iter()
        .filter(|found| !found.catalog.on_request.contains(&found.entry().id))
        .cloned()
        .collect();
    let all = if usual.is_empty() { all } else { usual };
    let can_pick = session.dialog.is_interactive() && !session.options.yes;
    match (sources.is_empty(), can_pick && (sources.is_empty() || all.len() > 1)) {
        (_, true) => {
            Ok(Roots { entries: pick(session, state, &catalogs)?, catalogs, named: false })
        }
        (false, false) => Ok(Roots { catalogs, entries: all, named: false }),
        (true, false) => Err(Failure::request("name what to install")
            .hint(
                "`rigger ls` lists the ids; on a terminal, a bare `rigger install` opens a picker",
            )
            .into()),
    }
}

/// The typed sources, and the catalogs that the ids could be in.
fn openings(
    session: &Session<'_>,
    state: &State,
    sources: &[String],
    ids: &[String],
    worktree: bool,
) -> Result<Vec<Opening>> {
    let want = |usual| if worktree { Want::Worktree } else { usual };
    let mut openings: IndexMap<String, Opening> = IndexMap::new();
    for source in sources {
        let locator = session.locator(source)?;
        let opening = Opening {
            name: locator.prefix(),
            locator,
            want: want(Want::Latest),
            registered: false,
        };
        if let Some(other) =
            openings.insert(opening.name.clone(), opening.clone()).filter(|other| *other != opening)
        {
            return Err(name_clash(
                &opening.name,
                &other.locator.location(),
                &opening.locator.location(),
            )
            .into());
        }
    }
    let mut names: BTreeSet<_> = ids.iter().filter_map(|id| Some(id.split_once('/')?.0)).collect();
    if sources.is_empty() && (ids.is_empty() || ids.iter().any(|id| !id.contains('/'))) {
        if session.config.catalogs().is_empty() {
            return Err(no_catalog().into());
        }
        names.extend(session.config.catalogs().iter().map(|catalog| catalog.name.as_str()));
    }
    for name in names.into_iter().filter(|name| !openings.contains_key(*name)).collect::<Vec<_>>() {
        let installed = || {
            state
                .at(&session.site)
                .chain(state.records.values())
                .find(|record| record.id.catalog == name)
        };
        let opening = match (session.config.catalog(name), installed()) {
            (Some(catalog), _) => session.registered(catalog, Want::Released)?,
            (None, Some(record)) => session.upstream(record)?,
            (None, None) => return Err(unknown_catalog(session, name).into()),
        };
        openings.insert(name.to_owned(), Opening { want: want(opening.want.clone()), ..opening });
    }
    Ok(openings.into_values().map(|opening| opening.at(&session.site)).collect())
}

pub fn unknown_catalog(session: &Session<'_>, name: &str) -> Failure {
    let known: Vec<_> =
        session.config.catalogs().iter().map(|catalog| catalog.name.as_str()).collect();
    if known.is_empty() {
        no_catalog()
    } else {
        Failure::request(crate::names::unknown_word("catalog", name, &known))
    }
}

fn name_clash(name: &str, first: &str, second: &str) -> Failure {
    Failure::request(format!("\"{name}\" would stand for two sources: {first} and {second}"))
        .hint("give one a name of its own with `rigger catalog add <name> <source>`")
}

/// The entries that fit the scope and the assistants.
pub fn fitting(session: &Session<'_>, catalogs: &[Arc<Catalog>]) -> Result<Vec<Found>> {
    let assistants = preset_assistants(session)?;
    let fits = |found: &Found| {
        let entry = found.entry();
        entry.nature() != Nature::Lib
            && session.covers(entry.nature())
            && entry.scopes.contains(&session.site.scope())
            && assistants
                .as_ref()
                .is_none_or(|chosen| chosen.iter().any(|assistant| entry.serves(*assistant)))
    };
    Ok(catalogs.iter().flat_map(Found::all).filter(fits).collect())
}

pub fn pick(session: &Session<'_>, state: &State, catalogs: &[Arc<Catalog>]) -> Result<Vec<Found>> {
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
    let choice = |found: &Found| {
        let (id, meta) = (found.id(), &found.catalog.meta);
        let lists = |list: &[String]| {
            list.iter().any(|reference| QualifiedId::from_reference(reference, &id.catalog) == id)
        };
        let standing = match () {
            () if installed.contains(&id) => Standing::Installed,
            () if lists(&meta.required) => Standing::Required,
            () if lists(&meta.recommended) => Standing::Recommended,
            () => Standing::Optional,
        };
        Choice {
            nature: found.entry().nature(),
            description: found.catalog.description(found.entry()),
            standing,
            id,
        }
    };
    let chosen = session.dialog.pick(&offered.iter().map(choice).collect::<Vec<_>>())?;
    Ok(chosen.into_iter().filter_map(|index| offered.get(index).cloned()).collect())
}

/// The flag, else the config, else the only assistant that has a folder here.
pub fn preset_assistants(session: &Session<'_>) -> Result<Option<Vec<AssistantId>>> {
    let only_folder = || {
        let with_folder = |ids: &[AssistantId]| {
            ids.iter()
                .copied()
                .filter(|id| assistants::get(*id).user_dir(&session.machine).is_dir())
                .collect::<Vec<_>>()
        };
        // The first two are asked first, so that a script written for them keeps its meaning.
        let first_two = with_folder(&[AssistantId::Claude, AssistantId::Opencode]);
        Some(if first_two.is_empty() { with_folder(AssistantId::ALL) } else { first_two })
            .filter(|found| found.len() == 1)
    };
    Ok(session
        .flagged_assistants()?
        .or_else(|| session.config.assistants.clone().filter(|configured| !configured.is_empty()))
        .or_else(only_folder))
}

fn choose_assistants(session: &Session<'_>, entries: &[Found]) -> Result<Vec<AssistantId>> {
    if let Some(preset) = preset_assistants(session)? {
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
        Ok(vec![AssistantId::Claude])
    }
}

pub fn install_roots(session: &Session<'_>, roots: &Roots, answers: &Answers) -> Result<Report> {
    let site = &session.site;
    let assistants = choose_assistants(session, &roots.entries)?;
    let mut adoption = team::Adoption::default();
    let state = adoption.state(session, site)?;
    let is_installed = |id: &QualifiedId, assistant| {
        state.records.contains_key(&RecordKey { site: site.clone(), id: id.clone(), assistant })
    };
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
    super::co_owners::add(session, &state, &selector, answers, &mut candidates)?;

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
        let real = |location: &str| crate::machine::real_path(location.as_ref());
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
    let landed: HashSet<_> =
        put.iter().map(|desired| &desired.record.id).chain(selection.tools.keys()).collect();
    let stands_for = |root: &Found| {
        let expansions = assistants
            .iter()
            .filter_map(|assistant| selection.expansions.get(&(root.id(), *assistant)));
        expansions.flatten().collect::<Vec<_>>()
    };
    let lost: Vec<_> = roots
        .entries
        .iter()
        .filter(|root| !stands_for(root).iter().any(|id| landed.contains(id)))
        .map(Found::id)
        .collect();
    if lost.is_empty() || (!roots.named && lost.len() < roots.entries.len()) {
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
