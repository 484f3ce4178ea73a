//! What an install refuses.

use anyhow::Result;
use foldhash::HashSet;

use crate::engine::candidates::Candidate;
use crate::engine::selection::{Requested, name_clash};
use crate::engine::session::Session;
use crate::model::error::Failure;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::model::text;
use crate::plan::{Desired, Spec};
use crate::resolve::select::{FoundEntry, Selection, Skipped};
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::source::SourcePlace;
use crate::store::state::State;
use crate::sys::machine::real_path;

/// Two folders or repositories of one name share a prefix; the second must not replace the first.
pub fn check_sources_are_the_same(
    session: &Session<'_>,
    state: &State,
    candidates: &[Candidate],
) -> Result<()> {
    for Candidate { spec: Spec { key, source, .. }, .. } in candidates {
        let Some(former) = state.records.get(key).map(|former| &former.source) else { continue };
        let (name, old, new) = (&key.id.catalog, &former.location, &source.location);
        // A cloned project's catalog must not take the place of what the user installed.
        let may_redirect = match key.site {
            Site::User => session.user_config.catalog(name) == session.config.catalog(name),
            Site::Project(_) | Site::Local(_) => true,
        };
        if old == new
            || old.is_empty()
            || (source.registered && may_redirect)
            || session.options.overwrite
        {
            continue;
        }
        let has_moved = match former.locator(&session.machine)?.place {
            SourcePlace::Path(path) => {
                !path.exists() || real_path(old.as_ref()) == real_path(new.as_ref())
            }
            _ => false,
        };
        if !has_moved {
            let detail =
                format!("{} was installed from the first; --overwrite replaces it", key.id);
            return Err(name_clash(name, old, new).details([detail]).into());
        }
    }
    Ok(())
}

/// A named entry that lands nowhere is a failure, and so is a whole source.
pub fn check_something_lands(
    roots: &Requested,
    assistants: &[AssistantId],
    selection: &Selection,
    put: &[Desired],
    skipped: &[Skipped],
) -> Result<()> {
    let landed: HashSet<_> = put.iter().map(|desired| &desired.spec.key.id).collect();
    let stands_for = |root: &FoundEntry| {
        let expansions = assistants
            .iter()
            .filter_map(|assistant| selection.expansions.get(&(root.id(), *assistant)));
        expansions.flatten().collect::<Vec<_>>()
    };
    let lands = |root: &FoundEntry| stands_for(root).iter().any(|id| landed.contains(id));
    // A tool is only looked for, so it does not make up for the members that were left out.
    let left_out: HashSet<_> = skipped.iter().map(|skip| &skip.id).collect();
    let is_checked = |root: &FoundEntry| {
        let members = root.entry().members().iter();
        let mut members = members.map(|id| QualifiedId::from_reference(id, &root.catalog.name));
        let ids = stands_for(root);
        !ids.is_empty()
            && ids.iter().all(|id| selection.tools.contains_key(*id))
            && !members.any(|id| left_out.contains(&id))
    };
    let lost = roots.entries.iter().filter(|root| !lands(root) && !is_checked(root));
    let lost: Vec<_> = lost.map(FoundEntry::id).collect();
    if lost.is_empty() || (!roots.named && roots.entries.iter().any(lands)) {
        return Ok(());
    }
    let lost_set: HashSet<_> = lost.iter().collect();
    let about_lost: Vec<_> = skipped.iter().filter(|skip| lost_set.contains(&skip.id)).collect();
    let reasons = if about_lost.is_empty() { skipped.iter().collect() } else { about_lost };
    let line = |skip: &&Skipped| format!("{} ({}): {}", skip.id, skip.assistant, skip.reason);
    let lost = text::some_of(&lost);
    let assistants = match assistants.len() {
        ..=7 => text::join(assistants, " or "),
        count => format!("any of {count} assistants"),
    };
    let failure = Failure::request(format!("{lost} cannot be installed for {assistants}"));
    let failure = failure.details(reasons.iter().take(20).map(line));
    let hint = match reasons.is_empty() {
        true => "if an `except` in rigger.toml leaves it out, install it by name",
        false => "choose another --assistant or --scope",
    };
    Err(failure.hint(hint).into())
}

/// `replaced` with links resolved. One that no entry takes would stay beside its successor.
pub fn places_taken(
    disk: &Disk<'_>,
    site: &Site,
    replaced: &[Address],
    put: &[Desired],
) -> Result<HashSet<Address>> {
    let resolve = |address: &Address| {
        let (own, mut claims) =
            (disk.resolve(address, site)?, put.iter().flat_map(|it| &it.resources));
        if claims.any(|(it, _)| disk.resolve(&it.address, site).is_ok_and(|it| it == own)) {
            return Ok(own);
        }
        let place = address.describe(disk.machine, site);
        let failure = Failure::request(format!(
            "rigger would not write the server at {place}, so that would stay"
        ));
        Err(failure.hint("add it with `rigger mcp add`, and then take it out of that file").into())
    };
    replaced.iter().map(resolve).collect()
}
