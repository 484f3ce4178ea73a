//! Compares desired, recorded and actual, and returns plain data. It never writes.

pub mod audit;
pub mod change;
pub mod diff;
mod edits;
pub mod observe;
mod ownership;
mod reconcile;
pub mod reversal;
pub mod work;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;

pub use self::reconcile::{compare, plan};
use self::work::Work;
use crate::assistants::mapper::{Mapped, Note};
use crate::model::error::Failure;
use crate::resource::{Address, Resource};
use crate::store::record::{Claim, Record, RecordKey};

/// An entry as it should be installed. `record.claims` and `resources` go together, by index.
#[derive(Debug, Clone)]
pub struct Desired {
    pub record: Record,
    pub resources: Vec<Resource>,
    pub notes: Vec<Note>,
    /// See [`Mapped::objections`].
    pub objections: Vec<Failure>,
    /// The claims of [`Mapped::unadapted`].
    pub unadapted: Vec<Claim>,
}

impl Desired {
    pub fn new(mut record: Record, mapped: Mapped) -> Result<Self> {
        let claim = |resource: &Resource| {
            let fingerprint = observe::of_content(&resource.address, &resource.content)?;
            Ok(Claim {
                address: resource.address.clone(),
                fingerprint,
                delegated: resource.delegated,
                preexisting: false,
                unknown: Default::default(),
            })
        };
        record.claims = mapped.resources.iter().map(claim).collect::<Result<_>>()?;
        record.launches = mapped.launches;
        let unadapted = mapped.unadapted.iter().map(claim).collect::<Result<_>>()?;
        let Mapped { resources, notes, objections, .. } = mapped;
        let notes = notes.iter().map(|note| note.shown()).collect();
        Ok(Self { record, resources, notes, objections, unadapted })
    }
}

/// How the installed state should change. Every command that writes comes down to one of these.
#[derive(Debug, Default)]
pub struct Request {
    pub put: Vec<Desired>,
    pub drop: Vec<RecordKey>,
    pub overwrite: bool,
}

#[derive(Debug, Default)]
pub struct Plan {
    pub items: Vec<Item>,
    pub conflicts: Vec<Conflict>,
    pub work: Work,
    /// Folders to take away if they are empty afterwards, beside those that the state lists.
    pub folders: Vec<PathBuf>,
}

/// What happens to one entry for one assistant.
#[derive(Debug)]
pub struct Item {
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

impl Item {
    pub fn action(&self) -> Action {
        match (&self.before, &self.after, self.changes.is_empty()) {
            (None, _, false) => Action::Add,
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
    pub cause: Cause,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Cause {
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

impl Cause {
    pub fn yields_to_overwrite(&self) -> bool {
        matches!(self, Self::Foreign | Self::Edited(_) | Self::Taken(_))
    }
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.work.changes.is_empty() && self.items.iter().all(|item| item.before == item.after)
    }

    /// The items that the user would call a change.
    pub fn changed(&self) -> impl Iterator<Item = &Item> {
        self.items.iter().filter(|item| item.action() != Action::Unchanged)
    }
}
