//! Maps an entry's content to the resources that a client wants, and reads those back.
//! A mapping may read the machine; it never writes, diffs or rolls back.

pub mod added_keys;
mod client;
pub mod clients;
pub mod configs;
mod document_rules;
pub mod inventory;
pub mod launcher;
pub mod mapper;
mod output;
mod personal;
mod product;
pub mod quirks;
pub mod render;
mod shared;
pub mod startup;
#[cfg(test)]
mod tests;
mod translate;
pub mod version;

use std::collections::HashMap;

use anyhow::Result;

pub use self::clients::get;
use self::inventory::{Findings, Inventory};
use self::product::ClientSite;
use crate::catalog::package::Recipient;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::sys::machine::Machine;

/// Stands in where nothing chooses an assistant.
pub const DEFAULT: AssistantId = AssistantId::Claude;

pub fn recipient(assistant: AssistantId) -> Recipient {
    Recipient { assistant, runs_claude_hooks: get(assistant).claude_hooks.is_some() }
}

/// The variables that move an assistant's files.
pub fn folder_variables() -> impl Iterator<Item = &'static str> {
    AssistantId::ALL.iter().map(|id| get(*id)).flat_map(|client| {
        client.product.folder_variable().into_iter().chain(client.folder_variables.iter().copied())
    })
}

fn has_folder(machine: &Machine, id: AssistantId) -> bool {
    get(id).product.dir(machine, &Site::User).is_dir()
}

/// The assistants that are on `PATH`, or have a folder in the home.
pub fn detected(machine: &Machine) -> Vec<AssistantId> {
    let is_on_path = |id| get(id).product.programs.iter().any(|it| machine.program(it).is_some());
    let all = AssistantId::ALL.iter().copied();
    all.filter(|id| has_folder(machine, *id) || is_on_path(*id)).collect()
}

/// The assistant that has a folder in the home, if there is just one. Claude Code and opencode are
/// asked first, so that a script written for them keeps its meaning.
pub fn only_one_with_folder(machine: &Machine) -> Option<AssistantId> {
    let with_folder = |ids: &[AssistantId]| {
        ids.iter().copied().filter(|id| has_folder(machine, *id)).collect::<Vec<_>>()
    };
    let first_two = with_folder(&[AssistantId::Claude, AssistantId::Opencode]);
    let found = if first_two.is_empty() { with_folder(AssistantId::ALL) } else { first_two };
    found.first().copied().filter(|_| found.len() == 1)
}

/// What `assistants` have at `site`. `claims` is what rigger wrote, with links resolved.
pub fn take_inventory(
    disk: &Disk<'_>,
    site: &Site,
    assistants: &[AssistantId],
    claims: &HashMap<Address, QualifiedId>,
) -> Result<Findings> {
    let mut found = Findings::default();
    for &assistant in assistants {
        let at = ClientSite::new(disk, site, &get(assistant).product);
        get(assistant).take_inventory(&mut Inventory {
            at,
            assistant,
            claims,
            found: &mut found,
        })?;
    }
    Ok(found)
}
