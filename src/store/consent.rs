//! `consent.json`: the tool checks that the user has agreed to run.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::machine::Machine;
use crate::names::QualifiedId;
use crate::{atomic, blob, digest, text};

#[derive(Debug, Serialize, Deserialize)]
pub struct Consent {
    version: u32,
    entries: Vec<Approval>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Approval {
    id: String,
    command_hash: String,
    approved_at: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sha: Option<String>,
}

fn path(machine: &Machine) -> PathBuf {
    machine.own_dir().join("consent.json")
}

impl Consent {
    /// A file that cannot be read approves nothing.
    pub fn load(machine: &Machine) -> Self {
        let text = blob::read_text(&path(machine)).ok().flatten().unwrap_or_default();
        serde_json::from_str(text::without_bom(&text))
            .unwrap_or(Self { version: 1, entries: Vec::new() })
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
            });
        }
    }

    /// The caller holds the run lock.
    pub fn save(&self, machine: &Machine) -> Result<()> {
        atomic::replace(
            &path(machine),
            format!("{}\n", serde_json::to_string_pretty(self)?).as_bytes(),
        )
    }
}
