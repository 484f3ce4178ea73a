//! The special handling that some clients' documents need. The planner asks; it knows no client.

use std::borrow::Cow;

use serde_json::Value;

use super::clients::{claude, continue_dev, opencode};
use super::document_rules::ValueOf;
pub use super::document_rules::{DocumentRules, ExistsAfter, Held, Job};
use super::product::ClientSite;
use super::render::adapter::OffSwitch;
use crate::model::names::{AssistantId, Site};
use crate::resource::disk::Disk;
use crate::resource::{Address, Document, QuirksId};

pub fn of(document: &Document) -> &'static dyn DocumentRules {
    match document.quirks {
        None => &Plain,
        Some(QuirksId::ClaudeState) => &claude::documents::ClaudeServers::User,
        Some(QuirksId::ClaudeProjectServers) => &claude::documents::ClaudeServers::Project,
        Some(QuirksId::ClaudeSettings) => &claude::documents::Settings,
        Some(QuirksId::Opencode) => &opencode::OpencodeConfig,
        Some(QuirksId::Continue) => &continue_dev::ContinueConfig,
    }
}

/// What is left of `value` once the client's own command has written it at `address`.
pub fn normalised(address: &Address, value: &Value) -> Value {
    address.document().map_or_else(|| value.clone(), |document| of(document).normalise(value))
}

/// What `address` holds once `value` is written there.
pub fn as_stored<'v>(address: &Address, value: &'v Value) -> Cow<'v, Value> {
    if is_off_limits(address) {
        Cow::Owned(normalised(address, value))
    } else {
        Cow::Borrowed(value)
    }
}

/// Whether only the client's own command may write at `address`.
pub fn is_off_limits(address: &Address) -> bool {
    address.document().is_some_and(|document| of(document).is_off_limits())
}

/// Whether the client switches the entry off by setting the whole value to `false`.
pub fn is_switch(address: &Address) -> bool {
    address.document().is_some_and(|document| of(document).is_switch(address.keys()))
}

/// Why `assistant` runs no hook, by the first of `sites` whose settings have a say.
pub fn why_hooks_are_off(
    disk: &Disk<'_>,
    assistant: AssistantId,
    sites: &[&Site],
    value_of: &ValueOf<'_>,
) -> Option<String> {
    let client = super::clients::get(assistant);
    let OffSwitch { file, format, keys: [table, key] } =
        client.adapter.as_ref()?.off_switch.as_ref()?;
    let (is_on, file) = sites.iter().find_map(|site| {
        let document =
            Document::new(ClientSite::new(disk, site, &client.product).path(file), *format);
        let is_on = value_of(&document).ok()?[table][key].as_bool()?;
        Some((is_on, disk.machine.show(&document.file, site)))
    })?;
    (!is_on).then(|| format!("{table}.{key} in {file} switches every hook off"))
}

struct Plain;

impl DocumentRules for Plain {}
