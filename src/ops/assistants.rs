//! `assistants`: the clients that rigger knows.

use anyhow::Result;
use serde::Serialize;

use crate::assistants::{self, TestedAgainst};
use crate::model::names::{AssistantId, Nature};
use crate::sys::machine::Machine;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Assistant {
    pub id: AssistantId,
    pub title: &'static str,
    pub detected: bool,
    /// What it has a place for, at some scope.
    pub takes: Vec<Nature>,
    pub tested: TestedAgainst,
    /// The variable that moves its user folder.
    pub folder_variable: Option<&'static str>,
}

pub fn list() -> Result<Vec<Assistant>> {
    let machine = Machine::detect(assistants::folder_variables())?;
    let describe = |&id: &AssistantId| {
        let client = assistants::get(id);
        Assistant {
            id,
            title: client.title(),
            detected: assistants::is_detected(&machine, id),
            takes: client.natures().collect(),
            tested: client.tested,
            folder_variable: client.product.folder_variable(),
        }
    };
    Ok(AssistantId::ALL.iter().map(describe).collect())
}
