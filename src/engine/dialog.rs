//! What operations need from the person who runs them.

use anyhow::Result;

use super::transaction::Proposal;
use crate::mcp::input::{Binding, Input};
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::sys::machine::Machine;

/// Only `warn` and `show` are called where there is no terminal.
pub trait Dialog: Sync {
    fn is_interactive(&self) -> bool;

    fn warn(&self, text: &str);

    fn wait_for(&self, lock: &std::path::Path) {
        let lock = lock.display();
        self.warn(&format!("another rigger is running; waiting for it to release {lock}"));
    }

    fn show(&self, machine: &Machine, proposal: &Proposal);

    fn confirm(&self, question: &str) -> Result<bool>;

    /// The answer for a secret or a setting; `None` leaves it to its default.
    fn ask(
        &self,
        machine: &Machine,
        site: &Site,
        entry: &QualifiedId,
        input: &Input,
    ) -> Result<Option<Binding>>;

    /// The indices of the chosen entries.
    fn pick(&self, choices: &[Choice]) -> Result<Vec<usize>>;

    fn choose_assistants(
        &self,
        offered: &[AssistantId],
        ticked: &[AssistantId],
    ) -> Result<Vec<AssistantId>>;
}

/// The person chose nothing, which ends the command and is no failure.
#[derive(Debug, thiserror::Error)]
#[error("Nothing was chosen.")]
pub struct Declined;

/// An entry in the picker.
#[derive(Debug, Clone)]
pub struct Choice {
    pub id: QualifiedId,
    pub nature: crate::model::names::Nature,
    pub description: Option<String>,
    pub standing: Standing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Ticked, and cannot be unticked.
    Required,
    /// Ticked.
    Recommended,
    Optional,
    Installed,
}
