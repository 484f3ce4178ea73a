//! The one decision of the planner: what to do at an address, given three views of it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::observe::{Observed, Observer, has_folder};
use crate::machine::slashed;
use crate::resource::{Address, Content, Fingerprint};

#[derive(Debug, Clone)]
pub struct Wanted {
    pub content: Content,
    pub fingerprint: Fingerprint,
}

impl Wanted {
    fn is_met_by(&self, found: &Observed) -> bool {
        match self.content {
            // What is put back gets its modes back too.
            Content::Saved(_) => found.fingerprint == self.fingerprint,
            _ => found.is(&self.fingerprint),
        }
    }

    /// Whether it is a folder that has nothing in the place of `extra`, and no file on the way.
    fn has_room_for(&self, extra: &Path) -> bool {
        self.fingerprint.files().is_some_and(|files| {
            extra.ancestors().all(|place| !files.contains_key(&slashed(place)))
                && !has_folder(files, &slashed(extra))
        })
    }
}

#[derive(Debug, Clone)]
pub struct Change {
    /// With its links resolved.
    pub address: Address,
    pub before: Option<Observed>,
    pub after: Option<Wanted>,
    /// What the user added to a folder; it moves into the replacement.
    pub keep: Vec<PathBuf>,
    pub delegated: bool,
    /// It replaces something of the user's, as `--overwrite` allows.
    pub overwrites: bool,
    /// It puts back something of the user's, which may hold a secret.
    pub restores: bool,
}

#[derive(Debug)]
pub enum Verdict {
    /// It is as wanted already.
    Settled,
    Change(Box<Change>),
    /// The user's work is in the way. The change is what `--overwrite` would do.
    Blocked(Box<Change>),
}

/// `ours` is what rigger last put at the address, if it owns it.
pub fn decide(
    observer: &Observer<'_>,
    address: &Address,
    ours: &[&Fingerprint],
    wanted: Option<Wanted>,
    delegated: bool,
) -> Result<Verdict> {
    let known: Vec<_> =
        ours.iter().copied().chain(wanted.as_ref().map(|wanted| &wanted.fingerprint)).collect();
    let before = observer.observe(address, &known)?;
    let (is_free, mut keep) = match (&before, &wanted) {
        (None, None) => return Ok(Verdict::Settled),
        (Some(found), Some(wanted)) if wanted.is_met_by(found) => {
            return Ok(Verdict::Settled);
        }
        (Some(found), None) if holds_only_extras(found) => return Ok(Verdict::Settled),
        (None, Some(_)) => (true, Vec::new()),
        // A folder that holds none of the wanted files is no rival; what it does hold stays.
        (Some(found), Some(wanted)) if ours.is_empty() => {
            let is_free = found.fingerprint.files().is_some_and(|files| files.is_empty())
                && wanted.fingerprint.files().is_some();
            (is_free, if is_free { found.extras.clone() } else { Vec::new() })
        }
        (Some(found), _) => (found.is_accounted_for(&known), found.extras.clone()),
    };
    let after = match wanted {
        None if !keep.is_empty() => Some(Wanted {
            content: Content::Tree(Default::default()),
            fingerprint: Fingerprint::Tree(Default::default()),
        }),
        wanted => wanted,
    };
    let extras = keep.len();
    keep.retain(|extra| after.as_ref().is_some_and(|after| after.has_room_for(extra)));
    let is_free = is_free && keep.len() == extras;
    let change = Box::new(Change {
        address: address.clone(),
        before,
        after,
        keep,
        delegated,
        overwrites: !is_free,
        restores: false,
    });
    Ok(if is_free { Verdict::Change(change) } else { Verdict::Blocked(change) })
}

fn holds_only_extras(found: &Observed) -> bool {
    found.fingerprint.files().is_some_and(|files| files.is_empty()) && !found.extras.is_empty()
}

impl Change {
    /// Whether nothing of rigger's is left at the address afterwards.
    pub fn is_removal(&self) -> bool {
        self.after
            .as_ref()
            .is_none_or(|after| after.fingerprint.files().is_some_and(|files| files.is_empty()))
    }

    pub fn value_after(&self) -> Option<&serde_json::Value> {
        match &self.after.as_ref()?.content {
            Content::Value(value) => Some(value),
            _ => None,
        }
    }
}
