//! The way back: what an assistant already has, in a catalog's terms.

mod files;
mod prompts;

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use anyhow::Result;
use foldhash::{HashMap, HashSet};
use serde::Serialize;
use serde_json::Value;

use super::product::ClientSite;
use super::startup::{is_switch, is_switched_off};
use crate::formats::json::JsonObject;
use crate::model::names::{AssistantId, Nature, QualifiedId};
use crate::resource::disk::lookup;
use crate::resource::{Address, Document};
use crate::sys::blob::Files;

#[derive(Debug, Clone)]
pub enum Component {
    /// In either shape that a catalog's `config` takes. Its values are still the user's own.
    Server(JsonObject),
    Skill(Files),
    /// Markdown with Claude Code's frontmatter.
    Agent(String),
    Command(String),
    /// One file of the assistant's guardrail folder.
    DenyRules {
        file: &'static str,
        content: Value,
    },
}

impl Component {
    pub fn nature(&self) -> Nature {
        match self {
            Self::Server(_) => Nature::Mcp,
            Self::Skill(_) => Nature::Skill,
            Self::Agent(_) => Nature::Agent,
            Self::Command(_) => Nature::Command,
            Self::DenyRules { .. } => Nature::Guardrail,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Importable {
    pub assistant: AssistantId,
    pub name: String,
    /// Where it was found, for messages.
    pub origin: String,
    pub component: Component,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct LeftOut {
    pub what: String,
    pub reason: String,
}

#[derive(Default)]
pub struct Importables {
    pub items: Vec<Importable>,
    pub left_out: Vec<LeftOut>,
    /// The entries that rigger itself installed, among what was seen.
    pub installed: BTreeSet<QualifiedId>,
    read: HashSet<PathBuf>,
}

pub struct ImportSearch<'a> {
    pub at: ClientSite<'a>,
    pub assistant: AssistantId,
    /// Whether the user has this assistant.
    pub is_in_use: bool,
    /// What rigger wrote, with links resolved.
    pub claims: &'a HashMap<Address, QualifiedId>,
    pub found: &'a mut Importables,
}

impl<'a> Deref for ImportSearch<'a> {
    type Target = ClientSite<'a>;

    fn deref(&self) -> &ClientSite<'a> {
        &self.at
    }
}

impl ImportSearch<'_> {
    pub fn describe(&self, address: &Address) -> String {
        address.describe(self.machine, self.site)
    }

    /// Many clients read some places. One that is not in use lists those only if no other has.
    pub fn takes(&mut self, place: &Path) -> bool {
        self.found.read.insert(place.to_owned()) || self.is_in_use
    }

    pub fn add(&mut self, name: &str, origin: String, component: Component) {
        let (assistant, name) = (self.assistant, name.to_owned());
        self.found.items.push(Importable { assistant, name, origin, component });
    }

    pub fn leave_out(&mut self, what: impl Into<String>, reason: impl Into<String>) {
        self.found.left_out.push(LeftOut { what: what.into(), reason: reason.into() });
    }

    /// Whether rigger installed what stands at `address`. If so, it is counted.
    pub fn is_riggers(&mut self, address: &Address) -> bool {
        let resolved = self.disk.resolve(address, self.site).ok();
        let owner = resolved.and_then(|resolved| self.claims.get(&resolved));
        self.found.installed.extend(owner.cloned());
        owner.is_some()
    }

    /// The servers below `keys`. `translate` turns the client's own spellings into a catalog's.
    pub fn servers(
        &mut self,
        document: &Document,
        keys: &[&str],
        translate: &dyn Fn(&mut JsonObject),
    ) -> Result<()> {
        let config = self.read(document)?;
        for (name, entry) in lookup(&config, keys).and_then(Value::as_object).into_iter().flatten()
        {
            let address = document.key(&[keys, &[name.as_str()]].concat());
            if !self.is_riggers(&address) {
                self.server(name, self.describe(&address), entry, translate);
            }
        }
        Ok(())
    }

    pub fn server(
        &mut self,
        name: &str,
        origin: String,
        entry: &Value,
        translate: &dyn Fn(&mut JsonObject),
    ) {
        let Some(mut config) = entry.as_object().cloned() else {
            return self.leave_out(origin, "the entry is not a server");
        };
        if config.iter().any(|(key, value)| is_switched_off(key, value)) {
            return self.leave_out(origin, "the server is switched off");
        }
        config.retain(|key, _| !is_switch(key));
        translate(&mut config);
        if config.is_empty() {
            let reason =
                format!("the entry only configures a part or an extension of {}", self.title());
            return self.leave_out(origin, reason);
        }
        self.add(name, origin, Component::Server(config));
    }
}
