//! What is remembered about one installed entry.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::assistants::added_keys;
use crate::assistants::launcher::ConfirmedLaunch;
use crate::mcp::input::Bindings;
use crate::mcp::packages::Pins;
use crate::mcp::tools::Limit;
use crate::model::names::{AssistantId, Nature, QualifiedId, Site};
use crate::model::unknown::Unknown;
use crate::resource::{Address, Content, Fingerprint, Resource};
use crate::source::{Locator, Revision};
use crate::sys::digest::Digest;
use crate::sys::machine::Machine;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RecordKey {
    pub site: Site,
    pub id: QualifiedId,
    pub assistant: AssistantId,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub site: Site,
    pub id: QualifiedId,
    pub assistant: AssistantId,
    pub nature: Nature,
    pub source: Origin,
    #[serde(default, skip_serializing_if = "Bindings::is_empty")]
    pub bindings: Bindings,
    /// Every input that the entry had, answered or not, so that an update asks only for new ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub requires: BTreeSet<QualifiedId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launches: Vec<ConfirmedLaunch>,
    /// The hash of what its source holds for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Digest>,
    /// The name that the user gave it, in place of its own.
    #[serde(default, rename = "as", skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
    #[serde(default, skip_serializing_if = "Pins::is_empty")]
    pub pins: Pins,
    #[serde(default, skip_serializing_if = "Limit::is_none")]
    pub limit: Limit,
    /// It is switched off, and so has no claims.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub disabled: bool,
    /// agent-rigger installed it, and rigger has not installed it again since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub migrated: bool,
    pub claims: Vec<Claim>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Record {
    pub fn launches_differently(&self, other: &Self) -> bool {
        self.launches != other.launches
            || (!self.launches.is_empty() && self.bindings != other.bindings)
    }

    pub fn key(&self) -> RecordKey {
        RecordKey { site: self.site.clone(), id: self.id.clone(), assistant: self.assistant }
    }

    pub(super) fn inherit_unknown_keys(&mut self, former: &Self) {
        self.unknown = former.unknown.clone();
        self.source.unknown = former.source.unknown.clone();
        self.source.revision.unknown = former.source.revision.unknown.clone();
        for old in former.claims.iter().filter(|claim| !claim.unknown.0.is_empty()) {
            for claim in self.claims.iter_mut().filter(|claim| claim.address == old.address) {
                claim.unknown = old.unknown.clone();
            }
        }
    }

    pub(super) fn has_unknown_keys(&self) -> bool {
        let own = [&self.unknown, &self.source.unknown, &self.source.revision.unknown];
        self.claims.iter().map(|claim| &claim.unknown).chain(own).any(|keys| !keys.0.is_empty())
    }
}

/// Where an entry came from.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Origin {
    /// A path or a URL without credentials; empty where only the catalog's name is known.
    pub location: String,
    /// The tag, branch, commit or range that updates stay within.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pin: Option<String>,
    /// Whether it was a registered catalog, which follows releases even as a local repository.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub registered: bool,
    pub revision: Revision,
    /// For a plugin that its marketplace lists in another repository without a commit: the commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plugin_commit: Option<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Origin {
    pub fn locator(&self, machine: &Machine) -> Result<Locator> {
        let locator = Locator::parse(&self.location, Path::new("/"), &machine.home)?;
        Ok(Locator { pin: self.pin.clone(), ..locator })
    }
}

/// A record's hold on one resource. A resource goes with its last claim.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    #[serde(rename = "at")]
    pub address: Address,
    #[serde(rename = "hash")]
    pub fingerprint: Fingerprint,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delegated: bool,
    /// The user had it before rigger did, so rigger never changes or removes it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub preexisting: bool,
    /// A plan has kept the user's edits in it, so later plans do too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub merged: bool,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Claim {
    /// Whether it remembers the content of `resource`, whose fingerprint is `wanted`.
    pub fn is_for(&self, resource: &Resource, wanted: &Fingerprint) -> bool {
        self.fingerprint == *wanted
            || matches!(&resource.content, Content::Value(value)
                if self.fingerprint == added_keys::keyless_fingerprint(&resource.address, value))
    }
}
