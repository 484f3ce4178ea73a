//! What a command asks for.

mod builder;
mod converge;
mod install;
mod namesakes;
mod requirements;
mod shared_resources;
mod switch;
mod sync;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;

use self::builder::RequestBuilder;
use super::checks::triage::{Essential, Triage};
use super::registry::servers::ServerTables;
use super::selection::Requested;
use super::session::Session;
use super::team::merge::Merge;
use super::transaction::{self, Report};
use crate::model::names::{AssistantId, Site};
use crate::plan::{self, Plan, Request};
use crate::resolve::answers::Answers;
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::store::lockfile::PinnedTools;
use crate::store::record::{Record, RecordKey};
use crate::store::state::State;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sync {
    /// The lines that changed are resolved, and the lock follows.
    Resolving,
    /// The lock must stay as it is.
    Locked,
}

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
    /// The ids of installed entries to switch, and whether to on.
    pub switch: Option<(&'a [String], bool)>,
    /// The site is to have what its manifest and lock have, and nothing else.
    pub sync: Option<Sync>,
    /// What a sync has learnt from resolving git's conflicts.
    pub merge: Merge,
    /// Records, of any site, to write again as they were installed.
    pub restore: &'a [&'a Record],
    /// Records, of any site, to drop whoever requires them.
    pub forget: Vec<RecordKey>,
    /// Leftovers that no record claims.
    pub delete: Vec<PathBuf>,
    /// What the user wrote by hand, and the entries are to take the place of.
    pub replaces: Vec<Address>,
    pub answers: Answers,
    /// The tables of the servers that are to come from a registry.
    pub tables: ServerTables,
    /// What servers have said of their tools, for the lock to keep.
    pub pinned_tools: PinnedTools,
}

impl Intent<'_> {
    /// Plans it, and applies the plan once that is checked and confirmed.
    pub fn apply(
        &self,
        session: &Session<'_>,
        command: &'static str,
        site: &Site,
    ) -> Result<Report> {
        session.policies.are_in_force()?;
        let mut builder = RequestBuilder::new(session, site, self);
        let mut triage = Triage::default();
        let is_enable = self.switch.is_some_and(|(_, is_on)| is_on);
        // Fetching and asking come first, so that other runs need not wait for them.
        if self.install.is_some() || self.update.is_some() || self.sync.is_some() || is_enable {
            triage = builder.resolve(&session.disk(), &mut session.settled_state()?)?;
        }
        transaction::run(session, triage, |disk, state, triage| {
            builder.propose(disk, state, triage, command)
        })
    }

    /// How the files differ from it. That writes nothing, and needs no secret and no assistant.
    pub fn compare(&self, session: &Session<'_>, site: &Site, state: State) -> Result<Plan> {
        Ok(self.differences(session, site, state)?.0)
    }

    /// As [`Self::compare`], and for a sync, how the lock differs from the manifest.
    pub fn differences(
        &self,
        session: &Session<'_>,
        site: &Site,
        mut state: State,
    ) -> Result<(Plan, BTreeSet<String>)> {
        let (disk, mut builder) =
            (&Disk::new(&session.machine), RequestBuilder::new(session, site, self));
        let mut triage = builder.resolve(disk, &mut state)?;
        let mut request = builder.request(disk, &mut state, &mut triage, &mut Vec::new())?;
        // A CI machine has an empty home; what belongs there counts only where it was installed.
        let unseen = std::mem::take(&mut request.unseen);
        for desired in request.put.iter_mut().filter(|it| unseen.contains(&it.spec.key)) {
            desired.resources.retain(|(claim, _)| claim.address.file().starts_with(&session.root));
        }
        let request = Request { overwrite: true, declared: None, ..request };
        Ok((plan::compare(disk, &state, &request)?, builder.unresolved))
    }
}
