//! Holds a plan to the policies.

mod declared;
pub mod report;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashMap;

use crate::assistants;
use crate::assistants::loaded::look_behind_launcher;
use crate::engine::candidates;
use crate::engine::session::Session;
use crate::engine::transaction::Proposal;
use crate::mcp::server::Server;
use crate::model::effect::{Effect, Note};
use crate::model::names::{AssistantId, Nature, Site};
use crate::plan::{Action, Plan, PlanItem};
use crate::policy::{self, Policies, Requirement, Rule, Violation};
use crate::resource::Content;
use crate::source::Locator;
use crate::store::manifest::SERVERS;
use crate::store::record::Record;
use crate::store::state::State;
use crate::sys::machine::is_manifest;

/// Refuses a plan that writes a violation. One that it leaves as it is gets a warning, so that
/// nothing stands in the way of taking violations out one by one.
pub fn check(session: &Session<'_>, state: &State, proposal: &Proposal) -> Result<()> {
    session.policies.are_in_force()?;
    let (mut refused, mut standing, mut others) = (Vec::new(), BTreeSet::new(), HashMap::default());
    for item in &proposal.plan.items {
        // `undo` and `doctor --fix` reach into other projects.
        let policies = match item.key.site.project().filter(|root| *root != session.root) {
            None => &session.policies,
            Some(root) => &*others
                .entry(root)
                .or_insert_with(|| Arc::new(Policies::load(&session.machine, root))),
        };
        if !policies.are_in_force()? {
            continue;
        }
        let Some(after) = item.after.as_deref().filter(|record| !record.disabled) else {
            refused.extend(of_removal(session, policies, state, &proposal.plan, item));
            continue;
        };
        let restored = match proposal.label.undoes {
            Some(_) if policies.has_rules_for_servers() => {
                restored(session, &proposal.plan, item, after)?
            }
            _ => Vec::new(),
        };
        let found = of_record(session, policies, after, effects(&item.notes).chain(&restored));
        let is_same = item.before.as_ref().is_some_and(|before| {
            before.source.location == after.source.location
                && before.content.is_none_or(|hash| Some(hash) == after.content)
        });
        match item.action() {
            Action::Unchanged if is_same => standing.extend(found),
            _ => refused.extend(found),
        }
    }
    policy::refuse(refused)?;
    session.warn_once(standing.iter().map(|it| format!("against policy: {it}")).collect());
    Ok(())
}

fn effects(notes: &[Note]) -> impl Iterator<Item = &Effect> {
    notes.iter().filter_map(|mut note| {
        while let Note::About(_, inner) = note {
            note = inner;
        }
        if let Note::Effect(effect) = note { Some(effect) } else { None }
    })
}

/// Without its subfolder; `None` for a manifest, whose servers have no source.
fn address(session: &Session<'_>, catalog: &str, location: &str, base: &Path) -> Option<String> {
    let address = match Locator::parse(location, base, &session.machine.home) {
        Ok(locator) => locator.address(),
        Err(_) => format!("of \"{catalog}\""),
    };
    (catalog != SERVERS || !is_manifest(Path::new(&address))).then_some(address)
}

fn origin(session: &Session<'_>, record: &Record) -> Option<String> {
    address(session, &record.id.catalog, &record.source.location, Path::new("/"))
}

fn of_record<'e>(
    session: &Session<'_>,
    policies: &Policies,
    record: &Record,
    effects: impl IntoIterator<Item = &'e Effect>,
) -> impl Iterator<Item = Violation> {
    let origin = origin(session, record);
    let mut found = policies.of_effects(effects, origin.as_deref());
    found.extend(origin.iter().flat_map(|origin| policies.of_source(origin)));
    found.into_iter().map(|violation| violation.of(&record.id))
}

/// What an undo brings back. Its log has values and files, and no effects.
fn restored(
    session: &Session<'_>,
    plan: &Plan,
    item: &PlanItem,
    record: &Record,
) -> Result<Vec<Effect>> {
    let (servers, mut found) = (assistants::get(record.assistant).servers.as_ref(), Vec::new());
    for change in item.changes.iter().map(|index| &plan.work.changes[*index]) {
        if let (Some(servers), [.., table, _]) = (servers, change.address.keys())
            && [table, &change.address.keys()[0]].iter().any(|key| *key == servers.key)
            && let Some(Content::Value(value)) = change.after.as_ref().map(|it| &it.content)
        {
            let mut entry = value.as_object().cloned().unwrap_or_default();
            servers.decode_keys(&mut entry);
            let unknown = |_| vec![Effect::UnknownServer(value.clone())];
            let judged = |mut server: Server<String>| {
                look_behind_launcher(&session.machine, &mut server.transport);
                declared::as_declared(&session.machine, server, Some(record))
            };
            found.extend(Server::from_config(&entry).map_or_else(unknown, judged));
        }
    }
    if record.nature != Nature::Mcp && !item.changes.is_empty() {
        let read = candidates::as_recorded(session, &[record], &mut Vec::new(), |_, it| Err(it))?;
        for desired in candidates::desire(&session.disk(), &read, &mut Vec::new())? {
            found.extend(effects(&desired.notes).cloned());
        }
    }
    Ok(found)
}

/// An item that takes a required entry away, or switches it off.
fn of_removal(
    session: &Session<'_>,
    policies: &Policies,
    state: &State,
    plan: &Plan,
    PlanItem { key, before, .. }: &PlanItem,
) -> Vec<Violation> {
    let is_lost = |Requirement { id, is_projects, .. }: &Requirement<'_>| {
        let Some(before) = before.as_ref().filter(|it| it.id == **id && !it.disabled) else {
            return false;
        };
        let changed: HashMap<_, _> =
            plan.items.iter().map(|it| (&it.key, it.after.as_ref())).collect();
        let kept =
            state.records.iter().filter(|(key, _)| !changed.contains_key(key)).map(|it| it.1);
        let left: Vec<_> =
            kept.chain(changed.values().flatten().copied()).filter(|it| !it.disabled).collect();
        let has = |site: &Site, assistant: Option<AssistantId>| {
            left.iter().any(|it| {
                it.site == *site && it.id == **id && assistant.is_none_or(|one| one == it.assistant)
            })
        };
        let leaves_assistant = has(&key.site, None)
            && !left.iter().any(|it| it.site == key.site && it.assistant == key.assistant);
        let is_needed = match &key.site {
            site if *is_projects => site.team().is_some(),
            Site::Local(root) if has(&Site::Project(root.clone()), Some(key.assistant)) => false,
            _ => !has(&Site::User, Some(key.assistant)),
        };
        // A namesake from a forbidden source must be able to make way for the right one.
        let is_genuine =
            origin(session, before).is_none_or(|it| policies.of_source(&it).is_empty());
        is_needed && is_genuine && !leaves_assistant
    };
    let message = || format!("{} is required, and must stay installed and enabled", key.id);
    policies
        .requirements()
        .filter(is_lost)
        .map(|it| Violation::new(it.file, Rule::Require, &message()))
        .collect()
}
