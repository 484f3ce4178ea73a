//! The special handling that some clients' documents need. The planner asks; it knows no client.

use std::borrow::Cow;

use serde_json::Value;

use super::clients::{claude, continue_dev, opencode};
pub use super::document_rules::{DocumentRules, ExistsAfter, Held, Job};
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

struct Plain;

impl DocumentRules for Plain {}
