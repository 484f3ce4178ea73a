//! The way back: what an assistant already has, in a catalog's terms.

pub mod dialects;
mod files;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::model::names::{AssistantId, Nature, QualifiedId, Site};
use crate::resource::disk::{Disk, lookup};
use crate::resource::{Address, Document};
use crate::sys::blob::Files;
use crate::sys::machine::Machine;

pub type Config = Map<String, Value>;

#[derive(Debug, Clone)]
pub enum Thing {
    /// In either shape that a catalog's `config` takes. Its values are still the user's own.
    Server(Config),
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

impl Thing {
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
pub struct Item {
    pub assistant: AssistantId,
    pub name: String,
    /// Where it was found, for messages.
    pub origin: String,
    pub thing: Thing,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct LeftOut {
    pub what: String,
    pub reason: String,
}

#[derive(Default)]
pub struct Findings {
    pub items: Vec<Item>,
    pub left_out: Vec<LeftOut>,
    /// The entries that rigger itself installed, among what was seen.
    pub installed: BTreeSet<QualifiedId>,
}

/// The configs that the assistant's inventory would read, without reading anything.
pub fn documents(disk: &Disk<'_>, site: &Site, assistant: AssistantId) -> Vec<Document> {
    let (claims, mut found) = (HashMap::new(), Findings::default());
    let mut inventory = Inventory {
        listed: Some(RefCell::default()),
        ..Inventory::new(disk, site, assistant, &claims, &mut found)
    };
    // A client that fails here has named its files up to there, and `configs` names the broken one.
    let _ = super::get(assistant).inventory(&mut inventory);
    inventory.listed.unwrap_or_default().into_inner()
}

pub struct Inventory<'a> {
    pub disk: &'a Disk<'a>,
    pub machine: &'a Machine,
    pub site: &'a Site,
    assistant: AssistantId,
    /// What rigger wrote, with links resolved.
    claims: &'a HashMap<Address, QualifiedId>,
    found: &'a mut Findings,
    /// If set, documents are listed here, and all files count as empty.
    listed: Option<RefCell<Vec<Document>>>,
}

pub fn take(
    disk: &Disk<'_>,
    site: &Site,
    assistants: &[AssistantId],
    claims: &HashMap<Address, QualifiedId>,
) -> Result<Findings> {
    let mut found = Findings::default();
    for &assistant in assistants {
        let mut inventory = Inventory::new(disk, site, assistant, claims, &mut found);
        super::get(assistant).inventory(&mut inventory)?;
    }
    Ok(found)
}

impl<'a> Inventory<'a> {
    fn new(
        disk: &'a Disk<'a>,
        site: &'a Site,
        assistant: AssistantId,
        claims: &'a HashMap<Address, QualifiedId>,
        found: &'a mut Findings,
    ) -> Self {
        Self { disk, machine: disk.machine, site, assistant, claims, found, listed: None }
    }

    /// The assistant's user folder, or `in_project` below the project's root.
    pub fn dir(&self, in_project: &str) -> std::path::PathBuf {
        let user_dir = || super::get(self.assistant).user_dir(self.machine);
        self.site.project().map_or_else(user_dir, |root| root.join(in_project))
    }

    pub fn read(&self, document: &Document) -> Result<Arc<Value>> {
        if let Some(listed) = &self.listed {
            listed.borrow_mut().push(document.clone());
            return Ok(Arc::new(Config::new().into()));
        }
        self.disk.confine(&document.file, self.site)?;
        self.disk.value(document)
    }

    pub fn describe(&self, address: &Address) -> String {
        address.describe(self.machine, self.site)
    }

    pub fn add(&mut self, name: &str, origin: String, thing: Thing) {
        let (assistant, name) = (self.assistant, name.to_owned());
        self.found.items.push(Item { assistant, name, origin, thing });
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
        translate: fn(&mut Config),
    ) -> Result<()> {
        let value = self.read(document)?;
        for (name, entry) in lookup(&value, keys).and_then(Value::as_object).into_iter().flatten() {
            let address = document.key(&[keys, &[name]].concat());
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
        translate: fn(&mut Config),
    ) {
        let Some(mut config) = entry.as_object().cloned() else {
            return self.leave_out(origin, "it is not a server");
        };
        if entry["enabled"] == false || entry["disabled"] == true {
            return self.leave_out(origin, "it is switched off");
        }
        config.retain(|key, _| !matches!(key.as_str(), "enabled" | "disabled"));
        translate(&mut config);
        self.add(name, origin, Thing::Server(config));
    }
}
