//! The violations in what is installed, for `sync --check` and `audit`.

use std::collections::BTreeSet;

use anyhow::Result;

use super::declared::as_declared;
use super::{address, effects, origin};
use crate::engine::inventory::{self, Inventory, Kind, Standing, Unread};
use crate::engine::session::Session;
use crate::model::effect::{Decision, Effect};
use crate::model::names::Site;
use crate::model::text;
use crate::plan::{self, Plan, PlanItem};
use crate::policy::{Requirement, Rule, Violation};
use crate::resource::disk::Disk;
use crate::store::manifest;

/// Something that an assistant loads, whoever put it there.
pub fn of_item(session: &Session<'_>, item: &inventory::InventoryItem) -> Vec<Violation> {
    if !item.is_on {
        return Vec::new();
    }
    let record = item.record.as_deref().filter(|_| item.standing == Standing::Managed);
    let served = match (&item.server, item.kind) {
        (Some(server), _) => as_declared(&session.machine, server.clone(), record),
        (None, Kind::Server) => vec![Effect::UnknownServer(Default::default())],
        (None, _) => item.effects.clone(),
    };
    let origin = record.and_then(|record| origin(session, record));
    let mut found = session.policies.of_effects(&served, origin.as_deref());
    let acts = |effect: &Effect| {
        use Effect::{Hooks, InPart, LoadsModule, Permits, UnknownAction, UnknownServer};
        matches!(
            effect,
            Hooks { .. }
                | InPart { .. }
                | LoadsModule { .. }
                | UnknownAction(_)
                | UnknownServer(_)
                | Permits(Decision::Allow, _)
        )
    };
    let counts = match item.kind {
        Kind::Server | Kind::Hook | Kind::AllowRule => true,
        // Without its files, what it brings is not known.
        Kind::Plugin if item.files.is_empty() => true,
        _ => item.effects.iter().any(acts),
    };
    let why = if item.record.is_some() {
        "the entry differs from what rigger installed"
    } else {
        "no lock explains it"
    };
    let denying = session.policies.denying_unmanaged().filter(|_| counts && record.is_none());
    found.extend(denying.map(|file| Violation::new(file, Rule::Unmanaged, why)));
    found
}

/// A config that rigger cannot read may hold anything.
pub fn of_unread<'s>(
    session: &'s Session<'_>,
    unread: &Unread,
) -> impl Iterator<Item = Violation> + 's {
    let why = format!("the config cannot be read: {}", unread.reason);
    session
        .policies
        .denying_unmanaged()
        .map(move |file| Violation::new(file, Rule::Unmanaged, &why))
}

/// The sources that the lock of `site` names. They need not be reachable.
pub fn of_lock(session: &Session<'_>, site: &Site) -> Result<BTreeSet<Violation>> {
    let lock = plan::lock::read_at(&session.disk(), site)?.unwrap_or_default();
    let dir = manifest::dir(&session.machine, site);
    let enabled = lock.entries.iter().filter(|(_, locked)| !locked.disabled);
    let sources = enabled.map(|((id, _), locked)| (&id.catalog, &locked.source.location));
    let addresses = BTreeSet::from_iter(sources)
        .into_iter()
        .filter_map(|(name, location)| address(session, name, location, &dir));
    Ok(addresses.flat_map(|address| session.policies.of_source(&address)).collect())
}

/// The session's site, where `plan` compares it with its lock.
pub fn of_compared(session: &Session<'_>, plan: &Plan) -> Result<Vec<Violation>> {
    let judge = |item: &PlanItem| {
        let record = item.after.as_deref()?;
        let found =
            session.policies.of_effects(effects(&item.notes), origin(session, record).as_deref());
        Some(Vec::from_iter(found.into_iter().map(|violation| violation.of(&record.id))))
    };
    let mut found: Vec<_> = plan.items.iter().filter_map(judge).flatten().collect();
    let mut state = session.state()?;
    state.records.retain(|key, _| key.site != session.site);
    plan.items.iter().filter_map(|item| item.after.clone()).for_each(|it| state.insert(it));
    let sites = std::slice::from_ref(&session.site);
    let inventory = inventory::with_state(session, &state, sites);
    found.extend(of_requirements(session, &inventory, sites)?);
    // The plan has spoken for what rigger installed.
    let others = inventory.items.iter().filter(|item| item.standing != Standing::Managed);
    for item in others {
        let plugin = String::from_iter(item.plugin.iter().map(|plugin| format!(" of {plugin}")));
        let file = session.machine.show(&item.file, &item.site);
        let subject = format!("{} {}{plugin} in {file}", item.kind, item.shown_name());
        found.extend(of_item(session, item).into_iter().map(|it| it.of(&subject)));
    }
    for unread in &inventory.unread {
        let file = session.machine.show(&unread.file, &unread.site);
        found.extend(of_unread(session, unread).map(|it| it.of(&file)));
    }
    Ok(found)
}

/// The required entries that are not in force at `sites`, for each assistant that has entries there.
pub fn of_requirements(
    session: &Session<'_>,
    inventory: &Inventory,
    sites: &[Site],
) -> Result<Vec<Violation>> {
    let (disk, mut found) = (&Disk::new(&session.machine), Vec::new());
    let state = session.state()?;
    let at = |site: &Site| {
        let users = state.at(&Site::User).filter(|_| !sites.contains(&Site::User));
        Vec::from_iter(
            inventory.records.iter().chain(users).filter(|it| it.site == *site && !it.disabled),
        )
    };
    for Requirement { id, file, is_projects } in session.policies.requirements() {
        let is_subject = |site: &&Site| !is_projects || site.team().is_some();
        let subjects: Vec<_> = sites.iter().filter(is_subject).collect();
        let providers = subjects.iter().copied().chain((!is_projects).then_some(&Site::User));
        let providers = BTreeSet::from_iter(providers.filter(|_| !subjects.is_empty()));
        let records = subjects.iter().flat_map(|site| at(site));
        let mut lacking: BTreeSet<_> = records.map(|record| record.assistant).collect();
        let (mut is_anywhere, mut say) = (subjects.is_empty(), |text: String| {
            found.push(Violation::new(file, Rule::Require, &text))
        });
        for site in providers {
            for record in at(site).into_iter().filter(|it| it.id == *id) {
                let assistant = record.assistant;
                is_anywhere = true;
                lacking.remove(&assistant);
                if !plan::audit::audit(disk, &[record])?.concat().is_empty() {
                    say(format!("{id} is required, and is not intact for {assistant}"));
                }
            }
            // It was asked for these, and they cannot take it.
            let lock = plan::lock::read_at(disk, site)?.unwrap_or_default();
            let asked =
                lock.requests.iter().filter(|(line, it)| line.is(id) || it.members.contains(id));
            for assistant in asked.flat_map(|(_, it)| &it.assistants) {
                if !lock.entries.contains_key(&(id.clone(), *assistant)) {
                    lacking.remove(assistant);
                }
            }
        }
        if !is_anywhere {
            say(format!("{id} is required, and is not installed and enabled"));
        } else if !lacking.is_empty() {
            say(format!(
                "{id} is required, and is not installed for {}",
                text::join(lacking, ", ")
            ));
        }
    }
    Ok(found)
}
