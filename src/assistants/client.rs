//! The description of a client. Installing, `import`, `doctor` and `mcp test` all derive from it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Serialize;

use super::inventory::ImportSearch;
use super::output::Output;
use super::product::{ClientSite, Product, ScopedPath, UserDir};
use super::render::adapter::Adapter;
use super::render::contexts::{ContextSlot, Instructions};
use super::render::hooks::{ClaudeHooks, HookFormat};
use super::render::markdown::CommandFile;
use super::render::naming::{Naming, Spelling};
use super::render::permissions::Permissions;
use super::render::rules::ScopedRules;
use super::render::servers::Servers;
use super::render::subagent::AgentTools;
use super::shared::skills::SharedSkills;
use super::shelf::Shelf;
use crate::catalog::package::{ClaudePlugin, ContextText, Hook};
use crate::hooks::HookDialect;
use crate::model::error::skip;
use crate::model::names::{Nature, Site};
use crate::resolve::bind::Binder;
use crate::resource::Document;
use crate::resource::disk::Disk;
use crate::sys::blob::{Blob, Files};

/// Adds the resources for named content, or fails with a `Skip` that says why the client cannot
/// take it.
pub type Installer<T> = fn(&mut Output<'_>, &str, &T) -> Result<()>;

/// A nature that is `None` is skipped. Paths are as [`Product::path`] reads them, and may hold
/// `{name}` and `{catalog}`.
pub struct Client {
    pub product: Product,
    pub tested: TestedAgainst,
    /// The folder that shows that the user has it.
    pub found_by: Option<&'static str>,
    /// The variables that move some of its files, besides those of `product` and `servers`.
    pub folder_variables: &'static [&'static str],
    /// The argument that makes its executable print its version and end.
    pub version_flag: Option<&'static str>,
    /// What the user must do before its files are changed.
    pub before_writing: Option<&'static str>,
    pub servers: Option<Servers>,
    pub skills: Option<SkillSupport>,
    pub agents: Option<Agents>,
    /// For an agent that was published in its own format, unless that is [`Agents::Markdown`].
    pub own_agents: Option<Installer<str>>,
    pub commands: Option<CommandSupport>,
    /// For a command that was written in the client's own syntax.
    pub own_commands: Option<Installer<str>>,
    pub naming: Naming,
    pub contexts: Option<Contexts>,
    /// Without them, the text of a context names the paths that it is limited to.
    pub scoped_rules: Option<ScopedRules>,
    /// At local scope, where that differs from `contexts`.
    pub personal_contexts: Option<Contexts>,
    /// For a guardrail in its own format.
    pub guardrails: Option<Installer<Files>>,
    /// For one that is written for all; `adapter` enforces what these cannot.
    pub permissions: Permissions,
    pub hooks: Option<Hooks>,
    /// For hooks that are written once, in Claude Code's format.
    pub adapter: Option<Adapter>,
    pub claude_hooks: Option<ClaudeHooks>,
    pub plugins: Option<Plugins>,
    /// The structured files that it reads, besides those of `servers` and `hooks`.
    pub other_configs: fn(&ClientSite<'_>) -> Vec<ConfigFile>,
    /// Lists what the user has in the places that only custom code knows.
    pub other_inventory: fn(&mut ImportSearch<'_>) -> Result<()>,
    /// Where it loads things from, besides the places that rigger installs in.
    pub other_shelves: fn(&ClientSite<'_>) -> Vec<Shelf>,
    /// Another client's folder of skills that it reads too.
    pub borrowed_skills: ScopedPath,
    /// Whether its own settings give the variable a value.
    pub sets_variable: fn(&Disk<'_>, &Site, &str) -> bool,
    /// The file that hides a project's `AGENTS.md` from it, if its `contexts` are custom.
    pub hides_agents_md: fn(&Disk<'_>, &Path) -> Option<PathBuf>,
}

/// What its description was checked against.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TestedAgainst {
    /// The real program loads what rigger installs.
    Program,
    /// Its makers' documents.
    Documents,
}

pub enum SkillSupport {
    Shared(SharedSkills),
    Custom(Installer<Files>),
}

pub enum Agents {
    Markdown { file: ScopedPath, tools: AgentTools },
    Custom(Installer<str>),
}

pub enum CommandSupport {
    /// A file with Claude Code's frontmatter and arguments.
    Unchanged(&'static str),
    /// A file of plain text, in which the client fills in nothing.
    Prompt(ScopedPath),
    Markdown(CommandFile),
    /// A skill that only the user starts, in this folder.
    Skill(ScopedPath),
    Custom(Installer<str>),
}

pub enum Contexts {
    Files(Instructions),
    Custom(Installer<ContextText>),
}

impl Contexts {
    pub fn install(&self, out: &mut Output<'_>, name: &str, context: &ContextText) -> Result<()> {
        match self {
            Self::Files(instructions) => instructions.install(out, name, context),
            Self::Custom(install) => install(out, name, context),
        }
    }

    /// The user's file, if other clients read it too.
    pub fn shared_file(&self) -> Option<&'static str> {
        match self {
            Self::Files(Instructions { user: Some(ContextSlot::Block(file)), .. }) => {
                Some(*file).filter(|file| file.starts_with("~/"))
            }
            _ => None,
        }
    }
}

pub enum Hooks {
    /// The catalog has a JSON file in the client's own format.
    Native(HookFormat),
    Custom(Installer<Hook>),
}

pub enum Plugins {
    Claude(fn(&mut Output<'_>, &str, &ClaudePlugin, &Binder<'_>) -> Result<()>),
    Modules {
        /// Where they lie, and with them the libs.
        dir: &'static str,
        install: Installer<Blob>,
        /// Why the installed version of the client passes over this file, if it does.
        why_not_loaded: fn(&Disk<'_>, &Path) -> Option<&'static str>,
    },
}

#[derive(Debug, Clone)]
pub struct ConfigFile {
    pub document: Document,
    /// The keys that lead to each table of servers; `*` is any key.
    pub servers: Vec<Vec<&'static str>>,
}

impl Client {
    /// Takes nothing, and so also stands in for an assistant of a later release, whose records
    /// `undo` may still reverse.
    pub const NONE: Self = Self {
        product: Product {
            title: "the assistant that a newer rigger set up",
            programs: &[],
            user_dir: UserDir::Custom(|_| PathBuf::new()),
            project_dir: None,
        },
        tested: TestedAgainst::Documents,
        found_by: Some(""),
        folder_variables: &[],
        version_flag: Some("--version"),
        before_writing: None,
        servers: None,
        skills: None,
        agents: None,
        own_agents: None,
        commands: None,
        own_commands: None,
        naming: Naming { agent: Spelling::Declared, ..Naming::SHARED },
        contexts: None,
        scoped_rules: None,
        personal_contexts: None,
        guardrails: None,
        permissions: Permissions::NONE,
        hooks: None,
        adapter: None,
        claude_hooks: None,
        plugins: None,
        other_configs: |_| Vec::new(),
        other_inventory: |_| Ok(()),
        other_shelves: |_| Vec::new(),
        borrowed_skills: ScopedPath::NOWHERE,
        sets_variable: |_, _, _| false,
        hides_agents_md: |_, _| None,
    };

    pub fn title(&self) -> &'static str {
        self.product.title
    }

    /// Given a project's root and a file of instructions, the file that hides those from it.
    pub fn hides(&self, disk: &Disk<'_>, root: &Path, file: &Path) -> Option<PathBuf> {
        let first = match &self.contexts {
            Some(Contexts::Files(instructions)) => instructions.hides_agents_md(disk, root),
            _ => (self.hides_agents_md)(disk, root),
        };
        first.filter(|_| file == root.join("AGENTS.md"))
    }

    /// The natures that it has a place for, at some scope.
    pub fn natures(&self) -> impl Iterator<Item = Nature> {
        let natures = [
            (Nature::Mcp, self.servers.is_some()),
            (Nature::Skill, self.skills.is_some()),
            (Nature::Agent, self.agents.is_some()),
            (Nature::Command, self.commands.is_some()),
            (Nature::Context, self.contexts.is_some()),
            (Nature::Guardrail, self.guardrails.is_some() || self.adapter.is_some()),
            (Nature::Hook, self.hooks.is_some() || self.adapter.is_some()),
            (Nature::Plugin, self.plugins.is_some()),
        ];
        natures.into_iter().filter_map(|(nature, has)| has.then_some(nature))
    }

    /// A `Skip` if rigger does not know how its hooks work.
    pub fn require_adapter(&self) -> Result<&Adapter> {
        let unknown = || skip(format!("rigger knows no way to run a hook in {}", self.title()));
        self.adapter.as_ref().map_or_else(unknown, Ok)
    }

    pub fn hook_dialect(&self) -> Option<&HookDialect> {
        self.adapter.as_ref().map(|adapter| &adapter.dialect)
    }

    pub fn why_not_loaded(&self, disk: &Disk<'_>, file: &Path) -> Option<&'static str> {
        match self.plugins {
            Some(Plugins::Modules { why_not_loaded, .. }) => why_not_loaded(disk, file),
            _ => None,
        }
    }

    /// Lists what the user already has, for `import`.
    pub fn take_inventory(&self, found: &mut ImportSearch<'_>) -> Result<()> {
        if let Some(SkillSupport::Shared(skills)) = &self.skills {
            skills.list(found);
        }
        if let Some(Agents::Markdown { file, tools }) = &self.agents {
            found.agents(*file, |fields| tools.read_back(fields));
        }
        match &self.commands {
            Some(CommandSupport::Prompt(file)) => found.commands(*file, None),
            Some(CommandSupport::Markdown(command)) => {
                found.commands(command.file, command.arguments)
            }
            _ => {}
        }
        self.servers.iter().try_for_each(|servers| servers.list(found))?;
        (self.other_inventory)(found)
    }
}
