//! The one builder that turns an intent into a request for the planner.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;

use super::converge::Asks;
use super::sync::Synced;
use super::{Intent, Sync, install, namesakes, requirements, shared_resources, switch, sync};
use crate::apply::Label;
use crate::assistants;
use crate::assistants::mapper::Mapped;
use crate::engine::candidates::{self, Candidate};
use crate::engine::checks::tools;
use crate::engine::checks::triage::Triage;
use crate::engine::manifest::declaration::{Basis, Declaration};
use crate::engine::manifest::editor::LineChange;
use crate::engine::manifest::expand::{Expanded, Expander};
use crate::engine::manifest::lines;
use crate::engine::personal;
use crate::engine::pinning::PinLookup;
use crate::engine::registry::servers::ServerTables;
use crate::engine::registry::ways;
use crate::engine::session::Session;
use crate::engine::team::merge;
use crate::engine::team::{self, Adoption};
use crate::engine::transaction::{Kept, Proposal};
use crate::model::error::Failure;
use crate::model::names::{QualifiedId, Site};
use crate::plan::{Desired, Plan, Request, Spec};
use crate::resolve::select::{Selection, Selector, Skipped};
use crate::resource::disk::Disk;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;
use crate::sys::machine::{LOCAL_MANIFEST_FILE, LOCK_FILE};

pub(super) struct RequestBuilder<'a> {
    session: &'a Session<'a>,
    site: &'a Site,
    intent: &'a Intent<'a>,
    adoption: Adoption,
    basis: Option<Arc<Basis>>,
    declaration: Declaration,
    /// The candidates of a sync that are just what the lock says, and where that is out of date.
    as_locked: HashSet<RecordKey>,
    pub unresolved: BTreeSet<String>,
    selection: Selection,
    candidates: Arc<[Candidate]>,
    /// The installed entries that an update set out to replace, and those that it had to leave.
    updated: HashSet<RecordKey>,
    kept: Vec<Kept>,
}

impl<'a> RequestBuilder<'a> {
    pub fn new(session: &'a Session<'a>, site: &'a Site, intent: &'a Intent<'a>) -> Self {
        Self {
            session,
            site,
            intent,
            adoption: Adoption::past_lost_versions(),
            basis: None,
            declaration: Declaration::default(),
            as_locked: HashSet::default(),
            unresolved: BTreeSet::new(),
            selection: Selection::default(),
            candidates: Arc::default(),
            updated: HashSet::default(),
            kept: Vec::new(),
        }
    }

    /// Reads manifest and lock, and brings `state` up to them, and a sync's candidates too.
    fn follow_lock(&mut self, disk: &Disk<'_>, state: &mut State) -> Result<Arc<Basis>> {
        let Self { session, site, intent, .. } = *self;
        if intent.sync.is_none() {
            self.adoption.complete(session, disk, state, site)?;
        }
        // A project's lock goes with its last entry, so a teammate's pull may have taken it away.
        let trusts_records = intent.sync.is_none() || site.team().is_none();
        let is_current = |basis: &Basis| {
            anyhow::Ok((basis.has_lock_file() || !trusts_records) && basis.is_on(disk)?)
        };
        let known = match &self.basis {
            Some(basis) if is_current(basis)? => Some(Arc::clone(basis)),
            _ => None,
        };
        let basis = match &known {
            Some(basis) => Arc::clone(basis),
            None => Arc::new(Basis::read(session, disk, trusts_records.then_some(state), site)?),
        };
        self.basis = Some(Arc::clone(&basis));
        let Some(mode) = intent.sync else { return Ok(basis) };
        // This person's secret commands are in their records, which may be under the old name.
        if let Some(root) = site.team() {
            team::follow_move(disk, state, root, &basis.lock)?;
        }
        if known.is_none() {
            let Synced { mut candidates, selection, declaration, as_locked, differences, .. } =
                sync::read(session, &basis, state, mode == Sync::Locked)?;
            team::sync::take_commands(session, &intent.answers, &mut candidates)?;
            (self.candidates, self.selection) = (candidates.into(), selection);
            (self.declaration, self.as_locked, self.unresolved) =
                (declaration, as_locked, differences);
        }
        Ok(basis)
    }

    /// Selects the entries, reads their content and binds their inputs.
    pub fn resolve(&mut self, disk: &Disk<'_>, state: &mut State) -> Result<Triage> {
        let Self { session, site, intent, .. } = *self;
        let basis = &*self.follow_lock(disk, state)?;
        let (mut triage, mut asks) = (Triage::default(), Asks::default());
        if intent.sync.is_some() {
            return Ok(triage);
        }
        if let Some((ids, true)) = intent.switch {
            let (records, changes) = switch::records(session, basis, state, ids, true)?;
            let (records, skipped) = (Vec::from_iter(&records), &mut self.selection.skipped);
            let mut candidates =
                candidates::as_recorded(session, &records, skipped, |_, it| Err(it))?;
            self.declaration.changes = changes;
            self.declaration.pin(session, basis, &mut candidates, PinLookup::New)?;
            self.candidates = candidates.into();
            return Ok(triage);
        }
        if let Some((requested, assistants)) = &intent.install {
            asks = Asks::to_install(session, basis, requested, assistants)?;
            triage = Triage::for_install(requested, intent.essential);
        }
        let mut tables = intent.tables.clone();
        if let Some(ids) = intent.update {
            asks = Asks::to_update(session, basis, state, ids)?;
            tables = ServerTables::update(
                session,
                site,
                &mut asks.asks,
                &intent.answers,
                &mut asks.kept,
            )?;
            self.updated = state.at(site).map(|record| record.key()).collect();
            triage = Triage::for_update(&asks.catalogs, ids);
        }
        asks.changes.extend(tables.redirect(&basis.manifest, &mut asks.asks)?);
        let Asks { asks, catalogs, changes, typed, kept, revoked: vanished } = asks;
        for change in &changes {
            let LineChange::Unanswer(line) = change else { continue };
            for record in
                state.records.values_mut().filter(|it| it.site == *site && line.is(&it.id))
            {
                let record = Arc::make_mut(record);
                record.bindings.clear();
                record.inputs.clear();
            }
        }
        let is_installed = &|id: &QualifiedId, assistant| state.has(site, id, assistant);
        let selector = Selector { scope: site.scope(), catalogs: &catalogs, is_installed };
        let (manifest, typed) = (&basis.changed(&changes), &typed);
        let expander = Expander {
            lock: &basis.lock,
            keeps_versions: false,
            session,
            site,
            manifest,
            selector: &selector,
            typed,
        };
        let Expanded { selection, lines, mut revoked } = expander.expand(&asks, &mut triage)?;
        revoked.extend(vanished);
        let is_whole = session.options.nature.is_none() && session.options.assistants.is_empty();
        let prunes_all = is_whole && intent.update.is_some_and(<[_]>::is_empty);
        self.declaration = Declaration {
            changes,
            lines,
            revoked,
            prunes_all,
            describes_entries: intent.restore.is_empty(),
            displaced: Vec::new(),
        };
        (self.selection, self.kept) = (selection, kept);
        let selected = std::mem::take(&mut self.selection.entries).into_values().collect();
        let mut candidates =
            candidates::load(session, site, selected, &mut self.selection.skipped, &mut triage)?;
        if intent.install.is_some() {
            install::check_sources_are_the_same(session, state, &candidates)?;
        }
        ways::settle(session, basis, &intent.answers, &mut candidates)?;
        // An install of nothing has a better error coming.
        if intent.install.is_none() || !candidates.is_empty() {
            candidates::check_flags_are_used(
                session,
                &tables.rest_of(&intent.answers),
                &candidates,
            )?;
        }
        self.declaration.answer(session, basis, state, &mut candidates)?;
        tables.complete(&mut candidates);
        candidates::complete(session, state, &intent.answers, &mut candidates, &mut triage)?;
        shared_resources::add(
            session,
            state,
            site,
            &selector,
            &intent.answers,
            &mut candidates,
            &mut triage,
        )?;
        let lookup = if intent.update.is_some() { PinLookup::All } else { PinLookup::Unresolved };
        self.kept.extend(self.declaration.pin(session, basis, &mut candidates, lookup)?);
        candidates.append(&mut candidates::as_installed(session, intent.restore)?);
        self.candidates = candidates.into();
        Ok(triage)
    }

    /// The request for the machine as it is now, without the entries that are left out.
    pub fn request(
        &mut self,
        disk: &Disk<'_>,
        state: &mut State,
        triage: &mut Triage,
        skipped: &mut Vec<Skipped>,
    ) -> Result<Request> {
        let Self { session, site, intent, .. } = *self;
        let basis = &*self.follow_lock(disk, state)?;
        state.open_if(disk.machine, |project| {
            intent.forget.iter().any(|key| key.site.project() == Some(&project.root))
        })?;
        skipped.clone_from(&self.selection.skipped);
        let mut request = Request {
            put: candidates::desire_with(disk, &self.candidates, skipped, triage)?,
            drop: intent
                .forget
                .iter()
                .filter(|it| state.records.contains_key(it))
                .cloned()
                .collect(),
            keeps_edits: intent.update.is_some(),
            originals: intent.merge.originals.clone(),
            delete: intent.delete.clone(),
            overwrite: session.options.overwrite,
            edits_project_servers: intent.sync.is_some(),
            ..Request::default()
        };
        triage.sift(state, &mut request.put)?;
        personal::skip_taken(disk, state, &session.root, &mut request, skipped);
        if let Some((requested, assistants)) = &intent.install {
            install::check_something_lands(
                requested,
                assistants,
                &self.selection,
                &request.put,
                skipped,
            )?;
            self.declaration.keep_answers(basis, &self.candidates, &request);
        }
        request.replaces = install::places_taken(disk, site, &intent.replaces, &request.put)?;
        request.put.retain(|Desired { spec, .. }| {
            // Another run may have removed an entry since; an update must not bring it back.
            !self.updated.contains(&spec.key) || state.records.contains_key(&spec.key)
        });
        if let Some(ids) = intent.remove {
            let lines::NamedLines { lines, records } = lines::named(session, basis, state, ids)?;
            request.drop.extend(records.into_iter().map(Record::key));
            let drop = |(pattern, assistants)| LineChange::Drop(pattern, assistants);
            self.declaration.changes = lines.into_iter().map(drop).collect();
        }
        if let Some((ids, false)) = intent.switch {
            let (records, changes) = switch::records(session, basis, state, ids, false)?;
            let keys: Vec<_> = records.iter().map(Record::key).collect();
            requirements::check_not_needed(&session.options, state, site, &keys, "disable")?;
            for record in &records {
                request.put.push(Desired::new(Spec::from(record), Mapped::default(), false)?);
            }
            self.declaration.changes = changes;
        }
        if intent.sync.is_some() {
            let keys = request
                .put
                .iter()
                .map(|desired| &desired.spec.key)
                .filter(|_| site.team().is_some());
            request.unseen = keys.filter(|key| !state.records.contains_key(key)).cloned().collect();
            // What is to change or go must first be known as rigger's.
            if self.as_locked.len()
                < basis.lock.entries.keys().filter(|key| key.1.is_known()).count()
            {
                self.adoption.complete(session, disk, state, site)?;
            }
            team::sync::complete(disk, state, basis, &self.as_locked, skipped, &mut request)?;
        } else if intent.install.is_some() || intent.update.or(intent.remove).is_some() {
            requirements::drop_orphaned_libs(&mut request, state, site);
        }
        let starts_manifest = site.team().is_none() && basis.file.text.is_none();
        let keeps_manifest =
            intent.sync.is_some_and(|mode| mode == Sync::Locked || !starts_manifest)
                || (!intent.pinned_tools.is_empty() && basis.file.text.is_some());
        let held_back = &|key: &RecordKey| triage.is_left_out(key);
        self.declaration.complete(
            session,
            basis,
            state,
            keeps_manifest,
            held_back,
            &mut request,
        )?;
        if let Some(declared) = &mut request.declared {
            declared.is_written_anyway = intent.sync.is_some() && !keeps_manifest;
            declared.tools.clone_from(&intent.pinned_tools);
        }
        if intent.remove.is_some() {
            requirements::check_not_needed(&session.options, state, site, &request.drop, "remove")?;
        }
        self.adoption.explain_lost(state, &mut request);
        Ok(request)
    }

    pub fn propose(
        &mut self,
        disk: &Disk<'_>,
        state: &mut State,
        triage: &mut Triage,
        command: &'static str,
    ) -> Result<Proposal> {
        let Self { session, site, intent, .. } = *self;
        let (mut skipped, mut kept) = (Vec::new(), self.kept.clone());
        let mut request = self.request(disk, state, triage, &mut skipped)?;
        if !self.unresolved.is_empty() {
            let failure =
                Failure::request(format!("{LOCK_FILE} is out of date, and --locked keeps it so"));
            let hint = "run `rigger sync` without --locked, and commit the lock";
            return Err(failure.details(&self.unresolved).hint(hint).into());
        }
        personal::make_way(session, disk, state, &mut request)?;
        namesakes::refuse_case_clashes(&session.machine, state, &self.candidates, &mut request);
        namesakes::note_doubles(state, &self.candidates, &mut request);
        for Desired { spec, objections, .. } in &request.put {
            if let Some(objection) = objections.first() {
                let entry = format!("{} for {}", spec.key.id, spec.key.assistant);
                triage.fault(&spec.key, anyhow::Error::from(objection.clone()).context(entry))?;
            }
        }
        crate::migrate::review::review(disk, state, &mut request)?;
        let overlaps = overlaps(disk, site, &request);
        let plan = crate::engine::local_edits::plan(session, disk, state, &mut request)?;
        // Only the plan tells which entries lose all that they had to another.
        let named: HashSet<_> = request.drop.iter().chain(&self.declaration.displaced).collect();
        let leaving = plan.items.iter().filter(|item| item.after.is_none()).map(|item| &item.key);
        let displaced: Vec<_> =
            leaving.filter(|key| key.site == *site && !named.contains(key)).cloned().collect();
        if !displaced.is_empty() && intent.sync.is_none() {
            self.declaration.displaced.extend(displaced);
            return self.propose(disk, state, triage, command);
        }
        if intent.update.is_some() {
            let (revoked, lock) =
                (&self.declaration.revoked, self.basis.as_ref().map(|it| &it.lock));
            // That an assistant still cannot take an installed entry is no news.
            skipped.retain(|Skipped { id, assistant, .. }| match state.has(site, id, *assistant) {
                true => !revoked.contains_key(&(id.clone(), *assistant)),
                false => lock.is_none_or(|lock| lock.of_id(id).next().is_none()),
            });
            let unfit = skipped.extract_if(.., |skip| state.has(site, &skip.id, skip.assistant));
            kept.extend(unfit.map(|Skipped { id, assistant, reason }| {
                let reason = format!("kept as it is for {assistant}: {reason}");
                Kept { id, reason, is_failure: false }
            }));
            kept.dedup_by(|a, b| a.id == b.id);
        }
        self.adoption.drop_placeholders(state);
        Ok(Proposal {
            label: Label { command, site: site.clone(), undoes: None },
            remarks: [self.remarks(disk, &plan)?, overlaps].concat(),
            tools: tools::checks(&session.machine, self.selection.tools.values()),
            candidates: Arc::clone(&self.candidates),
            plan,
            skipped,
            left_out: Vec::new(),
            kept,
        })
    }

    fn remarks(&self, disk: &Disk<'_>, plan: &Plan) -> Result<Vec<String>> {
        let Self { session, site, intent, .. } = *self;
        let mut remarks = intent.merge.remarks.clone();
        for location in &plan.private_sources {
            remarks.push(format!(
                "{location} is on this machine only, so teammates cannot sync from it; install \
                 from a URL, or a folder in the project"
            ));
        }
        if intent.sync.is_some() {
            remarks.extend(team::sync::foreign_sources(session, plan)?);
            remarks.extend(merge::left_in_own_text(session, disk, plan)?);
        }
        let is_for_all = intent.update.or(intent.remove).is_some_and(<[_]>::is_empty);
        if is_for_all && *site == Site::User && !session.scope_was_chosen() && session.has_lock() {
            remarks.push(
                "this project's entries are not included; for those, add --scope project".into(),
            );
        }
        let has_own = || crate::store::manifest::path(&session.machine, &Site::User).exists();
        if is_for_all && site.team().is_some() && !session.scope_was_chosen() && has_own() {
            remarks.push("your own entries are not included; for those, add --scope user".into());
        }
        if site.team().is_some()
            && intent.sync.is_none()
            && plan.changed().next().is_some()
            && crate::store::manifest::path(&session.machine, &session.local()).exists()
        {
            remarks.push(format!(
                "what {LOCAL_MANIFEST_FILE} installs follows at the next `rigger sync`"
            ));
        }
        let is_off = |it: &&Candidate| it.spec.disabled && intent.install.is_some();
        let off: BTreeSet<_> =
            self.candidates.iter().filter(is_off).map(|it| &it.spec.key.id).collect();
        remarks.extend(
            off.iter()
                .map(|id| format!("{id} stays disabled; `rigger enable {id}` switches it on")),
        );
        Ok(remarks)
    }
}

/// What another assistant of the user's would make of the requested servers.
fn overlaps(disk: &Disk<'_>, site: &Site, request: &Request) -> Vec<String> {
    let resources = request.put.iter().flat_map(|desired| &desired.resources);
    let resources = Vec::from_iter(resources.map(|(_, resource)| resource));
    let is_in_use = |id| {
        request.put.iter().any(|it| it.spec.key.assistant == id)
            || assistants::is_detected(disk.machine, id)
    };
    let problems = assistants::overlap::problems(disk, site, Some(&resources), is_in_use);
    problems.into_iter().map(|problem| problem.text).collect()
}
