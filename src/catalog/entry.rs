//! One typed entry, whichever kind of source it came from.

use std::num::NonZeroU32;
use std::ops::Range;

use super::item::SourceItem;
use super::schema::{InstallHints, Level, TargetAssistant};
use super::server::ServerSpec;
use crate::model::names::{self, AssistantId, Nature, Scope};

#[derive(Debug, Clone)]
pub struct Entry {
    pub id: String,
    pub description: Option<String>,
    pub targets: Vec<TargetAssistant>,
    pub scopes: Vec<Scope>,
    pub requires: Vec<String>,
    /// Why it should no longer be used.
    pub deprecated: Option<String>,
    pub replaced_by: Option<String>,
    pub body: EntryBody,
    pub limit: crate::mcp::tools::Limit,
    /// Where in the catalog's manifest it is declared, if it has one.
    pub span: Range<usize>,
}

#[derive(Debug, Clone)]
pub enum EntryBody {
    Pack {
        members: Vec<String>,
    },
    Mcp(McpSource),
    /// `at` is the place in the source; without it, the catalog layouts are tried.
    Skill {
        at: Option<String>,
    },
    /// A skill, agent, command or rule of a source without a catalog.
    Part(Box<PartSource>),
    Agent,
    Command,
    Guardrail,
    Context,
    Hook(HookSpec),
    Plugin,
    Tool(Tool),
    Lib,
}

#[derive(Debug, Clone)]
pub enum PartSource {
    /// `forms` are the same part as the source has it for single assistants.
    Loose { item: SourceItem, forms: Vec<SourceItem> },
    /// `found_for` is the assistant whose form of the plugin has it, if the main one does not.
    Plugin { plugin: String, nature: Nature, written: String, found_for: Option<AssistantId> },
}

#[derive(Debug, Clone)]
pub enum McpSource {
    Config(Box<ServerSpec>),
    Bundle {
        location: String,
        sha256: Option<String>,
    },
    /// A `server.json`. What runs depends on the way that is chosen, and on the answers.
    Published(std::sync::Arc<super::server_json::ServerJson>),
    /// agent-rigger's schema allows an entry with no config; it cannot be installed.
    Missing,
}

#[derive(Debug, Clone)]
pub struct HookSpec {
    pub event: Option<String>,
    pub matcher: Option<String>,
    pub timeout: Option<NonZeroU32>,
}

/// A program that entries need. rigger looks for it, and never installs it.
#[derive(Debug, Clone)]
pub struct Tool {
    pub check: Option<String>,
    pub level: Level,
    pub install: InstallHints,
}

impl Entry {
    /// An entry for every assistant and scope, as sources without a catalog give them.
    pub fn universal(id: String, description: Option<String>, body: EntryBody) -> Self {
        Self {
            id,
            description,
            targets: vec![TargetAssistant::Any],
            scopes: Scope::DECLARED.to_vec(),
            requires: Vec::new(),
            deprecated: None,
            replaced_by: None,
            body,
            limit: Default::default(),
            span: 0..0,
        }
    }

    pub fn allows(&self, scope: Scope) -> bool {
        self.scopes.contains(if scope == Scope::Local { &Scope::Project } else { &scope })
    }

    pub fn name(&self) -> &str {
        names::entry_name(&self.id)
    }

    /// Whether `id` is what the first release made of a name that is not ASCII.
    pub fn was_called(&self, id: &str) -> bool {
        !self.id.is_ascii() && id == format!("{}:{}", self.nature(), names::former(self.name()))
    }

    pub fn nature(&self) -> Nature {
        match &self.body {
            EntryBody::Part(part) => match &**part {
                PartSource::Loose { item, .. } => item.nature,
                PartSource::Plugin { nature, .. } => *nature,
            },
            EntryBody::Pack { .. } => Nature::Pack,
            EntryBody::Mcp(_) => Nature::Mcp,
            EntryBody::Skill { .. } => Nature::Skill,
            EntryBody::Agent => Nature::Agent,
            EntryBody::Command => Nature::Command,
            EntryBody::Guardrail => Nature::Guardrail,
            EntryBody::Context => Nature::Context,
            EntryBody::Hook(_) => Nature::Hook,
            EntryBody::Plugin => Nature::Plugin,
            EntryBody::Tool(_) => Nature::Tool,
            EntryBody::Lib => Nature::Lib,
        }
    }

    /// What its users should know, if its author has withdrawn it.
    pub fn deprecation(&self) -> Option<String> {
        let successor = self.replaced_by.iter().map(|id| format!("{id} replaces it"));
        let facts: Vec<_> = self.deprecated.iter().cloned().chain(successor).collect();
        (!facts.is_empty()).then(|| facts.join("; "))
    }

    pub fn members(&self) -> &[String] {
        match &self.body {
            EntryBody::Pack { members } => members,
            _ => &[],
        }
    }

    pub fn serves(&self, assistant: AssistantId) -> bool {
        self.targets.contains(&TargetAssistant::Any)
            || self.named_targets().any(|named| named.reads_as() == assistant.reads_as())
    }

    /// Whether the author promised this assistant by name, and not through `*`.
    pub fn names_target(&self, assistant: AssistantId) -> bool {
        self.targets.contains(&TargetAssistant::One(assistant))
    }

    /// The assistants that `targets` names, those of later releases included.
    pub fn named_targets(&self) -> impl Iterator<Item = AssistantId> {
        self.targets.iter().filter_map(|target| match target {
            TargetAssistant::One(assistant) => Some(*assistant),
            TargetAssistant::Any => None,
        })
    }

    pub fn assistants(&self) -> impl Iterator<Item = AssistantId> {
        AssistantId::ALL.iter().copied().filter(|assistant| self.serves(*assistant))
    }
}
