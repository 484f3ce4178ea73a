//! Maps an entry's content to the resources that a client wants, and reads those back.
//! A mapping may read the machine; it never writes, diffs or rolls back.

pub mod added_keys;
mod client;
pub mod clients;
pub mod configs;
mod description;
mod document_rules;
pub mod inventory;
pub mod launcher;
pub mod loaded;
pub mod mapper;
mod output;
pub mod overlap;
mod personal;
mod product;
pub mod quirks;
pub mod relay;
pub mod render;
mod shared;
mod shelf;
pub mod startup;
#[cfg(test)]
mod tests;
mod translate;
pub mod version;
pub mod walk;

use anyhow::Result;
use foldhash::HashMap;

use self::client::Client;
pub use self::client::TestedAgainst;
pub use self::clients::get;
use self::inventory::{ImportSearch, Importables};
pub use self::product::ClientSite;
use crate::catalog::package::Recipient;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::resource::Address;
use crate::resource::disk::Disk;
use crate::sys::machine::Machine;

/// Stands in where nothing chooses an assistant.
pub const DEFAULT: AssistantId = AssistantId::Claude;

pub fn recipient(assistant: AssistantId) -> Recipient {
    let Client { claude_hooks, adapter, .. } = get(assistant);
    Recipient {
        assistant: assistant.reads_as(),
        runs_claude_hooks: claude_hooks.is_some(),
        takes_common_hooks: adapter.is_some(),
    }
}

/// The client other than Claude Code that sent this payload to a hook in Claude Code's settings.
pub fn borrower_of_claude_hooks(payload: &serde_json::Value) -> Option<AssistantId> {
    let has_sent = |id: &_| get(*id).adapter.as_ref().is_some_and(|it| (it.is_caller)(payload));
    AssistantId::ALL.iter().copied().find(has_sent)
}

/// The variables that move an assistant's files.
pub fn folder_variables() -> impl Iterator<Item = &'static str> {
    AssistantId::ALL.iter().map(|id| get(*id)).flat_map(|client| {
        let of_servers = client.servers.iter().flat_map(|it| it.moved_by).map(|it| &it.0);
        let others = client.folder_variables.iter().chain(of_servers).copied();
        client.product.folder_variable().into_iter().chain(others)
    })
}

fn has_folder(machine: &Machine, id: AssistantId) -> bool {
    let folder_of = |id| {
        let Client { product, found_by, .. } = get(id);
        Some(product.path(machine, &Site::User, (*found_by)?))
    };
    let Some(own) = folder_of(id).filter(|folder| folder.is_dir()) else { return false };
    // A folder that holds another client's may be there only for that one.
    let mut others = AssistantId::ALL.iter().filter_map(|id| folder_of(*id));
    let is_shared = others.any(|it| it != own && it.starts_with(&own) && it.is_dir());
    let config = get(id).servers.as_ref().and_then(|servers| servers.file.user);
    !is_shared || config.is_none_or(|file| own.join(file).exists())
}

/// Whether the assistant has a folder in the home, or is on `PATH`.
pub fn is_detected(machine: &Machine, id: AssistantId) -> bool {
    has_folder(machine, id)
        || get(id).product.programs.iter().any(|it| machine.program(it).is_some())
}

pub fn detected(machine: &Machine) -> Vec<AssistantId> {
    AssistantId::ALL.iter().copied().filter(|id| is_detected(machine, *id)).collect()
}

/// The assistant that has a folder in the home, if there is just one. Those of earlier releases are
/// asked first, so that a script written for them keeps its meaning.
pub fn only_one_with_folder(machine: &Machine) -> Option<AssistantId> {
    let with_folder_up_to = |last| {
        let ids = AssistantId::ALL.iter().copied();
        Vec::from_iter(ids.filter(|id| *id <= last && has_folder(machine, *id)))
    };
    let tiers = [AssistantId::Opencode, AssistantId::ClaudeDesktop, AssistantId::Agents];
    let found = tiers.into_iter().map(with_folder_up_to).find(|found| !found.is_empty())?;
    (found.len() == 1).then(|| found[0])
}

/// What `assistants` have at `site`. `claims` is what rigger wrote, with links resolved.
pub fn take_inventory(
    disk: &Disk<'_>,
    site: &Site,
    assistants: &[AssistantId],
    claims: &HashMap<Address, QualifiedId>,
) -> Result<Importables> {
    let (mut found, in_use) = (Importables::default(), detected(disk.machine));
    for &assistant in assistants {
        let at = ClientSite::new(disk, site, &get(assistant).product);
        get(assistant).take_inventory(&mut ImportSearch {
            at,
            assistant,
            is_in_use: in_use.contains(&assistant),
            claims,
            found: &mut found,
        })?;
    }
    Ok(found)
}
