//! Compares desired, recorded and actual, and returns plain data. It never writes.

pub mod audit;
pub mod change;
pub mod diff;
mod edits;
pub mod listings;
pub mod local_edits;
pub mod lock;
pub mod observe;
mod ownership;
mod reconcile;
pub mod reversal;
pub mod unmerged;
pub mod work;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use foldhash::HashSet;
use serde::Serialize;

use self::local_edits::Originals;
pub use self::reconcile::{compare, plan};
use self::work::Work;
use crate::assistants::launcher::ConfirmedLaunch;
use crate::assistants::mapper::Mapped;
use crate::mcp::input::Bindings;
use crate::mcp::packages::Pins;
use crate::mcp::tools::Limit;
use crate::model::effect::Note;
use crate::model::error::Failure;
use crate::model::names::{Nature, QualifiedId};
use crate::resource::{Address, Resource};
use crate::store::record::{Claim, Origin, Record, RecordKey};
use crate::sys::blob::Blob;
use crate::sys::digest::Digest;

/// An entry as it is asked for, for one assistant.
#[derive(Debug, Clone)]
pub struct Spec {
    pub key: RecordKey,
    pub nature: Nature,
    pub source: Origin,
    pub bindings: Bindings,
    pub inputs: Vec<String>,
    pub requires: BTreeSet<QualifiedId>,
    pub content: Option<Digest>,
    pub alias: Option<String>,
    pub pins: Pins,
    /// What its lines in the manifest say of tools.
    pub limit: Limit,
    pub disabled: bool,
}

impl From<&Record> for Spec {
    fn from(record: &Record) -> Self {
        Self {
            key: record.key(),
            nature: record.nature,
            source: record.source.clone(),
            bindings: record.bindings.clone(),
            inputs: record.inputs.clone(),
            requires: record.requires.clone(),
            content: record.content,
            alias: record.alias.clone(),
            pins: record.pins.clone(),
            limit: record.limit.clone(),
            disabled: record.disabled,
        }
    }
}

impl Spec {
    pub fn record(self, claims: Vec<Claim>, launches: Vec<ConfirmedLaunch>) -> Record {
        let Self {
            key,
            nature,
            source,
            bindings,
            inputs,
            requires,
            content,
            alias,
            pins,
            limit,
            disabled,
        } = self;
        Record {
            site: key.site,
            id: key.id,
            assistant: key.assistant,
            nature,
            source,
            bindings,
            inputs,
            requires,
            launches,
            content,
            alias,
            pins,
            limit,
            disabled,
            migrated: false,
            claims,
            unknown: Default::default(),
        }
    }
}

/// An entry as it should be installed.
#[derive(Debug)]
pub struct Desired {
    pub spec: Spec,
    pub resources: Vec<(Claim, Resource)>,
    pub launches: Vec<ConfirmedLaunch>,
    pub notes: Vec<Note>,
    /// See [`Mapped::objections`].
    pub objections: Vec<Failure>,
    /// The claims of [`Mapped::unadapted`].
    pub unadapted: Vec<Claim>,
    /// Its resources limit what the assistant may do, so a change to one is pointed out.
    pub restricts: bool,
}

impl Desired {
    pub fn new(spec: Spec, mapped: Mapped, restricts: bool) -> Result<Self> {
        let claim = |resource: &Resource| {
            Ok(Claim {
                address: resource.address.clone(),
                fingerprint: observe::of_content(&resource.address, &resource.content)?,
                delegated: resource.delegated,
                preexisting: false,
                merged: false,
                unknown: Default::default(),
            })
        };
        let unadapted = mapped.unadapted.iter().map(claim).collect::<Result<_>>()?;
        let Mapped { resources, launches, notes, objections, .. } = mapped;
        let resources = resources.into_iter().map(|resource| Ok((claim(&resource)?, resource)));
        let resources = resources.collect::<Result<_>>()?;
        Ok(Self { spec, resources, launches, notes, objections, unadapted, restricts })
    }

    pub fn record(&self) -> Record {
        let claims = self.resources.iter().map(|(claim, _)| claim.clone()).collect();
        self.spec.clone().record(claims, self.launches.clone())
    }
}

/// How the installed state should change. Every command that writes comes down to one of these.
#[derive(Debug, Default)]
pub struct Request {
    pub put: Vec<Desired>,
    pub drop: Vec<RecordKey>,
    /// Leftovers that no record claims.
    pub delete: Vec<PathBuf>,
    /// The manifest and the lock that follow the plan.
    pub declared: Option<lock::ManifestOutcome>,
    pub overwrite: bool,
    /// Places where the user's own content is to become an entry's, with links resolved.
    pub replaces: HashSet<Address>,
    /// Whether a project's `.mcp.json` is edited even where `claude` could do that.
    pub edits_project_servers: bool,
    /// Entries that were just adopted from a clone, and so are new to this person.
    pub unseen: HashSet<RecordKey>,
    /// Entries whose installed version cannot be read, so that what looks like an edit may be none.
    pub lost: HashSet<RecordKey>,
    /// Places whose recorded hash may include an edit, so that a change there keeps a backup.
    pub unverified: HashSet<Address>,
    /// Whether edits are kept in an entry that stays at its version, as in one that moves.
    pub keeps_edits: bool,
    /// The bases from which edits are merged.
    pub originals: Originals,
    /// What the caller knows to be in the way, or worth a warning.
    pub conflicts: Vec<Conflict>,
    pub cautions: Vec<(RecordKey, String)>,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub items: Vec<PlanItem>,
    pub conflicts: Vec<Conflict>,
    pub work: Work,
    /// Folders to take away if they are empty afterwards, beside those that the state lists.
    pub folders: Vec<PathBuf>,
    /// The sources that the lock comes to name, and that teammates cannot reach.
    pub private_sources: BTreeSet<String>,
    /// The texts to save for later merges, since their sources keep no former version.
    pub originals: BTreeMap<Digest, Blob>,
}

/// What happens to one entry for one assistant.
#[derive(Debug)]
pub struct PlanItem {
    pub key: RecordKey,
    pub before: Option<Arc<Record>>,
    pub after: Option<Arc<Record>>,
    /// Indices into the work's changes.
    pub changes: Vec<usize>,
    pub notes: Vec<Note>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Add,
    /// All of it is there already; only the record is new.
    Adopt,
    Update,
    /// Its files stay as they are; its record may name a newer version.
    Unchanged,
    Remove,
    /// Nothing of it is left to remove, or others still need all of it.
    Purge,
}

impl PlanItem {
    pub fn action(&self) -> Action {
        match (&self.before, &self.after, self.changes.is_empty()) {
            (None, _, false) => Action::Add,
            (None, Some(after), true) if after.disabled => Action::Unchanged,
            (None, _, true) => Action::Adopt,
            (_, Some(_), false) => Action::Update,
            // What the launcher may do is confirmed like a change to a file.
            (Some(before), Some(after), true) if before.launches_differently(after) => {
                Action::Update
            }
            (_, Some(_), true) => Action::Unchanged,
            (_, None, false) => Action::Remove,
            (_, None, true) => Action::Purge,
        }
    }
}

impl Action {
    pub fn sign(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Update => "~",
            Self::Adopt | Self::Unchanged => "=",
            Self::Remove | Self::Purge => "-",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Conflict {
    /// The entry that cannot go ahead, where one is to blame.
    pub key: Option<RecordKey>,
    pub address: Address,
    pub cause: ConflictCause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ConflictCause {
    /// Something that rigger did not install is there.
    Foreign,
    /// rigger installed it, and it was edited since; for a folder, these files.
    Edited(Vec<String>),
    /// Another installed entry holds it, with other content.
    Taken(Box<RecordKey>),
    /// Another entry of this request wants other content there.
    Contested(Box<RecordKey>),
    /// It could be written, but something else would undo or distort it.
    Ineffective(String),
}

impl ConflictCause {
    pub fn yields_to_overwrite(&self) -> bool {
        matches!(self, Self::Foreign | Self::Edited(_) | Self::Taken(_))
    }
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.work.is_empty() && self.items.iter().all(|item| item.before == item.after)
    }

    /// The items that the user would call a change.
    pub fn changed(&self) -> impl Iterator<Item = &PlanItem> {
        self.items.iter().filter(|item| item.action() != Action::Unchanged)
    }
}
