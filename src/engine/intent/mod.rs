//! What a command asks for, and the one builder that turns it into a request for the planner.

mod install;
mod requirements;
mod shared_resources;
mod update;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use super::candidates::{self, Candidate};
use super::checks::tools;
use super::checks::triage::{Essential, Triage};
use super::installed;
use super::selection::Requested;
use super::session::Session;
use super::team::{self, Adoption};
use super::transaction::{self, Kept, Proposal, Report};
use crate::apply::Label;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::plan::{self, Desired, Plan, Request};
use crate::resolve::answers::Answers;
use crate::resolve::select::{Selection, Selector, Skipped};
use crate::resource::disk::Disk;
use crate::store::lockfile::Lock;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

#[derive(Default)]
pub struct Intent<'a> {
    /// Entries and packs to install for these assistants, with what they require.
    pub install: Option<(&'a Requested, Vec<AssistantId>)>,
    /// Which of those must land.
    pub essential: Essential,
    /// The ids of installed entries to move to their newest versions; none means all.
    pub update: Option<&'a [String]>,
    /// The ids of installed entries to remove; none means all.
    pub remove: Option<&'a [String]>,
    /// The project is to have what its lock has, and nothing else.
    pub sync: bool,
    /// Records, of any site, to write again as they were installed.
    pub restore: &'a [&'a Record],
    /// Records, of any site, to drop whoever requires them.
    pub forget: Vec<RecordKey>,
    /// Leftovers that no record claims.
    pub delete: Vec<PathBuf>,
    pub answers: Answers,
}

impl Intent<'_> {
    /// Plans it, and applies the plan once that is checked and confirmed.
    pub fn apply(
        &self,
        session: &Session<'_>,
        command: &'static str,
        site: &Site,
    ) -> Result<Report> {
        let mut builder = Builder::new(session, site, self);
        let mut triage = Triage::default();
        // Fetching and asking come first, so that other runs need not wait for them.
        if self.install.is_some() || self.update.is_some() || self.sync {
            triage =
                builder.resolve(&Disk::new(&session.machine), &mut session.settled_state()?)?;
        }
        transaction::run(session, triage, |disk, state, triage| {
            builder.propose(disk, state, triage, command)
        })
    }

    /// How the files differ from it. That writes nothing, and needs no secret and no assistant.
    pub fn compare(&self, session: &Session<'_>, site: &Site, mut state: State) -> Result<Plan> {
        let (disk, mut builder) = (&Disk::new(&session.machine), Builder::new(session, site, self));
        let mut triage = builder.resolve(disk, &mut state)?;
        let mut request = builder.request(disk, &mut state, &mut triage, &mut Vec::new())?;
        // A CI machine has an empty home; what belongs there counts only where it was installed.
        let unseen = std::mem::take(&mut request.unseen);
        for desired in request.put.iter_mut().filter(|it| unseen.contains(&it.spec.key)) {
            desired.resources.retain(|(claim, _)| claim.address.file().starts_with(&session.root));
        }
        plan::compare(disk, &state, &Request { overwrite: true, ..request })
    }
}

struct Builder<'a> {
    session: &'a Session<'a>,
    site: &'a Site,
    intent: &'a Intent<'a>,
    adoption: Adoption,
    /// The lock that a sync read `candidates` from.
    lock: Option<Lock>,
    selection: Selection,
    candidates: Arc<[Candidate]>,
    /// The installed entries that an update set out to replace, and those that it had to leave.
    updated: HashSet<RecordKey>,
    kept: Vec<Kept>,
}

impl<'a> Builder<'a> {
    fn new(session: &'a Session<'a>, site: &'a Site, intent: &'a Intent<'a>) -> Self {
        Self {
            session,
            site,
            intent,
            adoption: Adoption::past_lost_versions(),
            lock: None,
            selection: Selection::default(),
            candidates: Arc::default(),
            updated: HashSet::new(),
            kept: Vec::new(),
        }
    }

    /// Brings `state` up to the project's lock, and a sync's candidates with it.
    fn follow_lock(&mut self, disk: &Disk<'_>, state: &mut State) -> Result<()> {
        let Self { session, site, intent, .. } = *self;
        if !intent.sync {
            return self.adoption.complete(session, disk, state, site);
        }
        let lock = team::sync::lock(disk, state, &session.root)?;
        if self.lock.as_ref() != Some(&lock) {
            let skipped = &mut self.selection.skipped;
            skipped.clear();
            self.candidates =
                team::sync::read(session, state, &lock, &intent.answers, skipped)?.into();
            self.lock = Some(lock);
        }
        Ok(())
    }

    /// Selects the entries, reads their content and binds their inputs.
    fn resolve(&mut self, disk: &Disk<'_>, state: &mut State) -> Result<Triage> {
        let Self { session, site, intent, .. } = *self;
        self.follow_lock(disk, state)?;
        let mut triage = Triage::default();
        if intent.sync {
            return Ok(triage);
        }
        let (mut roots, mut catalogs) = (Vec::new(), Vec::new());
        if let Some((requested, assistants)) = &intent.install {
            for found in &requested.entries {
                roots.extend(assistants.iter().map(|assistant| (found.clone(), *assistant)));
            }
            catalogs.clone_from(&requested.catalogs);
            triage = Triage::for_install(requested, intent.essential);
        }
        if let Some(ids) = intent.update {
            let records = installed::named(session, state, std::slice::from_ref(site), ids)?;
            self.kept = update::find_newest(session, &records, &mut roots, &mut catalogs);
            self.updated = state.at(site).map(|record| record.key()).collect();
            triage = Triage::for_update(&catalogs, ids);
        }
        let is_installed = &|id: &QualifiedId, assistant| state.has(site, id, assistant);
        let selector = Selector { scope: site.scope(), catalogs: &catalogs, is_installed };
        self.selection = triage.select(&selector, site, roots)?;
        let selected = std::mem::take(&mut self.selection.entries).into_values().collect();
        let mut candidates =
            candidates::load(session, site, selected, &mut self.selection.skipped, &mut triage)?;
        if intent.install.is_some() {
            install::check_sources_are_the_same(session, state, &candidates)?;
        }
        // An install of nothing has a better error coming.
        if intent.install.is_none() || !candidates.is_empty() {
            candidates::check_flags_are_used(session, &intent.answers, &candidates)?;
        }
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
        candidates.append(&mut candidates::as_installed(session, intent.restore)?);
        self.candidates = candidates.into();
        Ok(triage)
    }

    /// The request for the machine as it is now, without the entries that are left out.
    fn request(
        &mut self,
        disk: &Disk<'_>,
        state: &mut State,
        triage: &mut Triage,
        skipped: &mut Vec<Skipped>,
    ) -> Result<Request> {
        let Self { session, site, intent, .. } = *self;
        self.follow_lock(disk, state)?;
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
            delete: intent.delete.clone(),
            overwrite: session.options.overwrite,
            edits_project_servers: intent.sync,
            ..Request::default()
        };
        triage.sift(state, &mut request.put)?;
        if let Some((requested, assistants)) = &intent.install {
            install::check_something_lands(
                requested,
                assistants,
                &self.selection,
                &request.put,
                skipped,
            )?;
        }
        request.put.retain(|Desired { spec, .. }| {
            // Another run may have removed an entry since; an update must not bring it back.
            !self.updated.contains(&spec.key) || state.records.contains_key(&spec.key)
        });
        if let Some(ids) = intent.remove {
            let records = installed::named(session, state, std::slice::from_ref(site), ids)?;
            request.drop.extend(records.into_iter().map(Record::key));
            requirements::check_not_needed(&session.options, state, site, &request.drop)?;
        }
        if let Some(lock) = &self.lock {
            team::sync::complete(session, disk, state, lock, skipped, &mut request)?;
        } else if intent.install.is_some() || intent.update.or(intent.remove).is_some() {
            requirements::drop_orphaned_libs(&mut request, state, site);
        }
        self.adoption.explain_lost(state, &mut request);
        Ok(request)
    }

    fn propose(
        &mut self,
        disk: &Disk<'_>,
        state: &mut State,
        triage: &mut Triage,
        command: &'static str,
    ) -> Result<Proposal> {
        let Self { session, site, intent, .. } = *self;
        let (mut skipped, mut kept) = (Vec::new(), self.kept.clone());
        let mut request = self.request(disk, state, triage, &mut skipped)?;
        for Desired { spec, objections, .. } in &request.put {
            if let Some(objection) = objections.first() {
                let entry = format!("{} for {}", spec.key.id, spec.key.assistant);
                triage.fault(&spec.key, anyhow::Error::from(objection.clone()).context(entry))?;
            }
        }
        crate::migrate::review::review(disk, state, &mut request)?;
        request.project = site.project().map(Into::into);
        let plan = plan::plan(disk, state, &request)?;
        if intent.update.is_some() {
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
            remarks: self.remarks(&plan)?,
            tools: tools::checks(&session.machine, self.selection.tools.values()),
            candidates: Arc::clone(&self.candidates),
            plan,
            skipped,
            left_out: Vec::new(),
            kept,
        })
    }

    fn remarks(&self, plan: &Plan) -> Result<Vec<String>> {
        let Self { session, site, intent, .. } = *self;
        let mut remarks = Vec::new();
        for location in &plan.private_sources {
            remarks.push(format!(
                "{location} is on this machine only, so teammates cannot sync from it; install \
                 from a URL, or a folder in the project"
            ));
        }
        if intent.sync {
            remarks.extend(team::sync::foreign_sources(session, plan)?);
        }
        let is_for_all = intent.update.or(intent.remove).is_some_and(<[_]>::is_empty);
        if is_for_all && *site == Site::User && !session.scope_was_chosen() && session.has_lock() {
            remarks.push(
                "this project's entries are not included; for those, add --scope project".into(),
            );
        }
        Ok(remarks)
    }
}
