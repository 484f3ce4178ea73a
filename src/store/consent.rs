//! `consent.json`: the tool checks that the user has agreed to run.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{ensure_known_version, version_of};
use crate::model::names::QualifiedId;
use crate::model::text;
use crate::model::unknown::Unknown;
use crate::sys::machine::Machine;
use crate::sys::{atomic, blob, digest};

const VERSION: u32 = 1;

#[derive(Debug, Serialize, Deserialize)]
pub struct Consent {
    version: u32,
    entries: Vec<Approval>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Approval {
    id: String,
    command_hash: String,
    approved_at: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sha: Option<String>,
    #[serde(flatten)]
    unknown: Unknown,
}

fn path(machine: &Machine) -> PathBuf {
    machine.own_dir().join("consent.json")
}

impl Consent {
    /// A file that cannot be read approves nothing, and neither does one of a newer version.
    pub fn load(machine: &Machine) -> Self {
        let text = blob::read_text(&path(machine)).ok().flatten().unwrap_or_default();
        let text = text::without_bom(&text);
        let version = version_of(text).unwrap_or(VERSION);
        let empty = Self { version, entries: Vec::new(), unknown: Unknown::default() };
        serde_json::from_str(text).ok().filter(|_| version <= VERSION).unwrap_or(empty)
    }

    pub fn covers(&self, id: &QualifiedId, command: &str) -> bool {
        let (id, hash) = (id.to_string(), digest::sha256(command));
        self.entries.iter().any(|approval| approval.id == id && approval.command_hash == hash)
    }

    pub fn grant(&mut self, id: &QualifiedId, command: &str, commit: Option<String>) {
        if !self.covers(id, command) {
            let approved_at = format!("{:.3}", jiff::Timestamp::now());
            self.entries.push(Approval {
                id: id.to_string(),
                command_hash: digest::sha256(command),
                approved_at,
                sha: commit,
                unknown: Unknown::default(),
            });
        }
    }

    /// The caller holds the run lock.
    pub fn save(&self, machine: &Machine) -> Result<()> {
        ensure_known_version(&path(machine), self.version, VERSION)?;
        atomic::replace(
            &path(machine),
            format!("{}\n", serde_json::to_string_pretty(self)?).as_bytes(),
        )
    }
}
