//! What `install` and `update` ask of their sources, line by line.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::{HashMap, HashSet};

use crate::catalog::{Catalog, rename};
use crate::engine::manifest::declaration::Basis;
use crate::engine::manifest::editor::LineChange;
use crate::engine::manifest::expand::{self, Ask};
use crate::engine::manifest::{self, Origins, lines};
use crate::engine::selection::Requested;
use crate::engine::session::Session;
use crate::engine::transaction::Kept;
use crate::engine::{renamed, withdrawn};
use crate::model::error::Failure;
use crate::model::names::{self, AssistantId, Nature, QualifiedId};
use crate::resolve::select::FoundEntry;
use crate::store::lockfile::EntryKey;
use crate::store::manifest::{Assistants, Pattern, Source};
use crate::store::record::Record;
use crate::store::state::State;

#[derive(Default)]
pub struct Asks {
    pub asks: Vec<Ask>,
    pub catalogs: Vec<Arc<Catalog>>,
    pub changes: Vec<LineChange>,
    /// Sources whose version the command line chose.
    pub typed: BTreeSet<String>,
    /// Installed entries that have no newer version to go to.
    pub kept: Vec<Kept>,
    /// Installed entries that are revoked, and gone from their catalogs too.
    pub revoked: HashMap<EntryKey, String>,
}

impl Asks {
    fn add(&mut self, found: FoundEntry, assistants: Assistants) {
        self.asks.push(Ask { pattern: (&found.id()).into(), assistants, roots: vec![found] });
    }

    fn add_line(&mut self, ask: Ask, except: &[String]) {
        let is_group = ask.pattern.id().is_none() || ask.roots.iter().any(is_pack);
        if ask.roots.iter().any(expand::is_installable) {
            let (pattern, assistants) = (ask.pattern.clone(), ask.assistants.clone());
            let except = if is_group { except.to_vec() } else { Vec::new() };
            self.changes.push(LineChange::Ask { pattern, assistants, except });
        }
        self.asks.push(ask);
    }

    pub fn to_install(
        session: &Session<'_>,
        basis: &Basis,
        requested: &Requested,
        assistants: &[AssistantId],
    ) -> Result<Self> {
        let Requested { catalogs, entries, lines, .. } = requested;
        let mut asks = Self { catalogs: catalogs.clone(), ..Self::default() };
        asks.changes.clone_from(&lines.changes);
        let (manifest, assistants) = (&basis.manifest, Assistants::from_iter(assistants.to_vec()));
        let origins = Origins::of(&session.machine, manifest)?;
        for catalog in catalogs {
            let source = manifest::portable(&session.machine, manifest, &catalog.snapshot.locator);
            let is_held = session.options.pin.is_some();
            if is_held {
                let pin = session.config.catalog(&catalog.name).and_then(|it| it.pin.clone());
                let usual = Source { pin, ..source.clone() };
                asks.changes.push(LineChange::Source(catalog.name.clone(), usual));
            }
            if is_held || origins.get(manifest.source(&catalog.name)) != Some(source) {
                asks.typed.insert(catalog.name.clone());
            }
        }
        let mut left = entries.clone();
        for pattern in &lines.patterns {
            let roots = left.extract_if(.., |found| pattern.matches(&found.id())).collect();
            let ask = Ask { pattern: pattern.clone(), assistants: assistants.clone(), roots };
            asks.add_line(ask, &lines.except);
        }
        for found in left {
            let (id, mut assistants) = (found.id(), assistants.clone());
            // An entry has one name and one table, so the assistants that already have it follow.
            let has_table = lines.changes.iter().any(|it| matches!(it, LineChange::Server(..)));
            if has_table || lines.alias.is_some() {
                assistants.extend(basis.lock.assistants_of(&id));
            }
            asks.add_line(
                Ask { pattern: (&id).into(), assistants, roots: vec![found] },
                &lines.except,
            );
            if let Some(name) = &lines.alias {
                let alias = Some(name.clone()).filter(|name| name != id.name());
                asks.changes.push(LineChange::Rename((&id).into(), alias));
            }
        }
        let pinned = asks.asks.iter().filter(|_| lines.pins_packages);
        asks.changes.extend(pinned.map(|ask| LineChange::Pin(ask.pattern.clone())));
        Ok(asks)
    }

    pub fn to_update(
        session: &Session<'_>,
        basis: &Basis,
        state: &State,
        ids: &[String],
    ) -> Result<Self> {
        let mut asks = Self::default();
        let lines::NamedLines { mut lines, mut records } =
            lines::named(session, basis, state, ids)?;
        let (cover, is_for_all) =
            (basis.cover(), ids.is_empty() && session.options.nature.is_none());
        // Until there is a manifest, a catalog's place in the config says where updates come from.
        if basis.file.text.is_none() {
            lines.clear();
        }
        let installed: HashMap<_, _> =
            records.iter().map(|it| (Pattern::from(&it.id), *it)).collect();
        for (patterns, catalog) in lines::open(session, basis, lines.keys(), false)? {
            if let Err(error) = &catalog {
                let is_of_it =
                    |record: &&Record| patterns.iter().any(|it| it.source == record.id.catalog);
                warn(session, &Vec::from_iter(records.iter().copied().filter(is_of_it)), error)?;
            }
            for pattern in patterns {
                let known = catalog.as_ref().ok().zip(installed.get(pattern));
                if let Some(found) = known.and_then(|it| renamed::find(session, it.0, it.1)) {
                    asks.follow_renamed(basis, pattern, found, lines[pattern].clone());
                    continue;
                }
                match catalog.as_ref().map(|catalog| (catalog, expand::roots(catalog, pattern))) {
                    Ok((_, Some(roots))) => {
                        let (pattern, assistants) = (pattern.clone(), lines[pattern].clone());
                        asks.follow(session, Ask { pattern, assistants, roots });
                    }
                    unread => {
                        let id = QualifiedId::new(&pattern.source, &pattern.entry);
                        asks.keep(session, basis, id, unread.ok().map(|(catalog, _)| &**catalog));
                    }
                }
            }
            asks.catalogs.extend(catalog);
        }
        let reached =
            cover.wanted_by(basis.manifest.lines.keys().filter(|it| lines.contains_key(*it)));
        records.retain(|Record { id, assistant, .. }| {
            let key = (id.clone(), *assistant);
            let is_unasked =
                is_for_all && basis.file.text.is_some() && basis.lock.entries.contains_key(&key);
            !reached.contains(&key) && !is_unasked
        });
        for (records, catalog) in session.open_for(&records, Session::upstream) {
            catalog.iter().for_each(|catalog| asks.catalogs.push(Arc::clone(catalog)));
            if let Err(error) = &catalog {
                warn(session, &records, error)?;
            }
            for of_id in records.chunk_by(|a, b| a.id == b.id) {
                let (id, assistants) =
                    (&of_id[0].id, of_id.iter().map(|it| it.assistant).collect());
                match catalog.as_ref().ok().and_then(|catalog| FoundEntry::new(catalog, &id.entry))
                {
                    Some(found) if basis.manifest.own_line(id).is_some() => {
                        asks.follow(
                            session,
                            Ask { pattern: id.into(), assistants, roots: vec![found] },
                        );
                    }
                    Some(found) => asks.add(found, assistants),
                    None => asks.keep(session, basis, id.clone(), catalog.as_deref().ok()),
                }
            }
        }
        if is_for_all && !basis.site.is_local() {
            asks.add_required(session, basis, state);
        }
        Ok(asks)
    }

    /// Asks for a line, or for what its catalog has put in its entry's place.
    fn follow(&mut self, session: &Session<'_>, ask: Ask) {
        // A line is replaced for all of its assistants or for none.
        let is_for_all = session.options.assistants.is_empty();
        let successor =
            ask.roots.first().filter(|_| ask.pattern.id().is_some()).map(FoundEntry::successor);
        match successor.filter(|found| is_for_all && !ask.pattern.is(&found.id())) {
            Some(found) => {
                self.changes.push(LineChange::Replace(ask.pattern, (&found.id()).into()));
                self.add(found, ask.assistants);
            }
            None => self.asks.push(ask),
        }
    }

    /// Moves a line to its entry's new id, under the name that people know it by.
    fn follow_renamed(
        &mut self,
        basis: &Basis,
        old: &Pattern,
        new: FoundEntry,
        assistants: Assistants,
    ) {
        let (id, name) = (new.id(), names::entry_name(&old.entry));
        self.changes.push(LineChange::Replace(old.clone(), (&id).into()));
        if basis.manifest.lines[old].alias.is_none()
            && basis.lock.of_id(&id).next().is_none()
            && rename::check(new.entry().nature(), name).is_ok()
        {
            self.changes.push(LineChange::Rename((&id).into(), Some(name.to_owned())));
        }
        self.add(new, assistants);
    }

    /// `catalog` is `None` where the source could not be read.
    fn keep(
        &mut self,
        session: &Session<'_>,
        basis: &Basis,
        id: QualifiedId,
        catalog: Option<&Catalog>,
    ) {
        let list = catalog.map(|it| withdrawn::revocations(session, it)).unwrap_or_default();
        let known = self.revoked.len();
        self.revoked.extend(basis.lock.of_id(&id).filter_map(|(assistant, locked)| {
            Some(((id.clone(), assistant), withdrawn::reason(&list, &id, &locked.source.revision)?))
        }));
        if self.revoked.len() > known {
            return;
        }
        let reason = match catalog {
            None => "the source could not be read".to_owned(),
            Some(catalog) => format!(
                "{} no longer has it; kept until `rigger remove {id} --scope {}`{}",
                catalog.snapshot.revision,
                basis.site.scope(),
                renamed::other_ids(catalog, &id).map(|it| format!("; {it}")).unwrap_or_default()
            ),
        };
        self.kept.push(Kept { id, reason, is_failure: catalog.is_none() });
    }

    /// What the named catalogs require of everyone, and no line has a say about yet.
    fn add_required(&mut self, session: &Session<'_>, basis: &Basis, state: &State) {
        let (manifest, mut seen) = (&basis.manifest, HashSet::default());
        // The team's set-up must not depend on what one person has.
        let elsewhere = state.records.keys().filter(|key| {
            basis.site.team().is_none()
                && key.site != basis.site
                && key.site.applies_in(&session.root)
        });
        let elsewhere: HashSet<_> = elsewhere.map(|key| (key.id.clone(), key.assistant)).collect();
        let mut catalogs = self.catalogs.clone();
        catalogs.sort_by_key(|catalog| {
            manifest.source(&catalog.name).is_none_or(|it| it.pin != catalog.snapshot.locator.pin)
        });
        for catalog in catalogs.iter().filter(|it| it.registered && seen.insert(&it.name)) {
            let lines = manifest.lines.iter().filter(|(pattern, _)| pattern.source == catalog.name);
            let mut chosen = manifest.assistants.clone();
            chosen.extend(lines.clone().flat_map(|(_, line)| manifest.assistants_of(line)));
            chosen.retain(|assistant| session.is_flagged(*assistant));
            for found in FoundEntry::required(catalog).map(|found| found.successor()) {
                let (id, entry) = (found.id(), found.entry());
                let is_decided = lines.clone().any(|(pattern, line)| {
                    pattern.is(&id)
                        || line.excepts(&id)
                        || (pattern.id().is_none() && pattern.matches(&id))
                });
                let parts =
                    if is_pack(&found) { entry.members() } else { std::slice::from_ref(&entry.id) };
                let mut assistants = chosen.clone();
                assistants.retain(|assistant| {
                    let has = |part: &String| {
                        let key = (QualifiedId::from_reference(part, &id.catalog), *assistant);
                        elsewhere.contains(&key)
                            || (basis.lock.entries.contains_key(&key) && !is_pack(&found))
                    };
                    entry.serves(*assistant) && !parts.iter().all(has)
                });
                if !is_decided && !assistants.is_empty() && entry.allows(basis.site.scope()) {
                    self.add_line(
                        Ask { pattern: (&id).into(), assistants, roots: vec![found] },
                        &[],
                    );
                }
            }
        }
    }
}

fn is_pack(found: &FoundEntry) -> bool {
    found.entry().nature() == Nature::Pack
}

fn warn(session: &Session<'_>, records: &[&Record], error: &anyhow::Error) -> Result<()> {
    if Failure::is_forbidden(error) {
        return Err(Failure::describe(error).into());
    }
    let Failure { message, details, hint, .. } = Failure::describe(error);
    let hint = session.repin_hint(records, error).or(hint);
    [message].iter().chain(&details).chain(&hint).for_each(|line| session.dialog.warn(line));
    Ok(())
}
