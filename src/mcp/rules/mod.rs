//! The one set of rules about a server entry. An error means that the client drops the entry or
//! refuses the file; a warning, that the entry loads but is unsafe or unlikely to work.

mod address;
mod claude;
mod command;
mod hazards;
mod keys;
mod opencode;
mod secrets;
mod variables;

use std::collections::BTreeMap;
use std::path::Path;

pub use address::is_cleartext;
pub use claude::{check_claude_shape, claude_loading, claude_server};
pub use command::{is_container_tool, is_interpreter, is_runner, is_script, is_whole_line};
pub use hazards::{container_hazards, downloads_and_runs, runs_any_code};
pub use opencode::{opencode_loading, opencode_server, opencode_servers};
pub use secrets::credentials_in;
pub use variables::{option_keys, references};

use crate::formats::shape::NodeAt;

/// Where an entry lives. The default is a person's own config.
#[derive(Debug, Clone, Copy, Default)]
pub struct RuleContext<'a> {
    /// Other people get this entry, so it must work on their machines and on a later day.
    pub shared: bool,
    pub plugin: Option<PluginContext<'a>>,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct PluginContext<'a> {
    /// The folder that `${CLAUDE_PLUGIN_ROOT}` stands for, where it is on disk.
    pub root: Option<&'a Path>,
    /// `None` where the manifest could not be read.
    pub options: Option<&'a PluginOptions>,
}

/// The keys that `${user_config.KEY}` may name, each with whether it is sensitive.
#[derive(Debug, Clone, Default)]
pub struct PluginOptions {
    pub common: BTreeMap<String, bool>,
    /// A channel's options count only for the server it names.
    pub by_server: BTreeMap<String, BTreeMap<String, bool>>,
}

impl PluginOptions {
    fn tables<'a>(&'a self, server: &str) -> impl Iterator<Item = &'a BTreeMap<String, bool>> {
        self.by_server.get(server).into_iter().chain([&self.common])
    }

    fn is_sensitive(&self, server: &str, key: &str) -> Option<bool> {
        self.tables(server).find_map(|table| table.get(key).copied())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum FieldRole {
    Command,
    Argument,
    /// The argument that a shell runs.
    Script,
    Variable,
    Url,
    Header,
    HeadersHelper,
    OAuth,
}

/// One string of an entry.
struct Value<'a> {
    role: FieldRole,
    text: &'a str,
    place: NodeAt<'a>,
}

impl<'a> Value<'a> {
    fn of(role: FieldRole, place: NodeAt<'a>) -> Option<Self> {
        Some(Self { role, text: place.node.as_str()?, place })
    }

    fn in_map(role: FieldRole, server: &NodeAt<'a>, key: &str) -> impl Iterator<Item = Self> {
        server.fields_of(key).into_iter().filter_map(move |place| Self::of(role, place))
    }

    /// Those under `keys`, then the headers and the OAuth settings.
    fn of_remote(server: &NodeAt<'a>, keys: &[(&str, FieldRole)]) -> Vec<Self> {
        keys.iter()
            .filter_map(|(key, role)| Self::of(*role, server.get(key)?))
            .chain(Self::in_map(FieldRole::Header, server, "headers"))
            .chain(Self::in_map(FieldRole::OAuth, server, "oauth"))
            .collect()
    }
}

#[cfg(test)]
mod tests;
