//! One module per client: a mapping from an entry's content to the resources that it wants.
//! A mapping may read the machine; it never writes, diffs or rolls back.

pub mod added_keys;
pub mod clients;
pub mod configs;
pub mod inventory;
mod launched;
pub mod launcher;
pub mod mapper;
pub mod quirks;
pub mod render;
pub mod shared;
pub mod startup;
pub mod version;

use self::clients::claude;
use self::clients::claude_desktop;
use self::clients::codex;
use self::clients::copilot;
use self::clients::cursor;
use self::clients::gemini;
use self::clients::opencode;
use self::clients::unknown;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use self::configs::ConfigFile;
use self::inventory::Inventory;
use self::mapper::Mapper;
use self::startup::{Environment, Startup};
use crate::catalog::package::{ClaudePlugin, Context, Hook};
use crate::mcp::server::Server;
use crate::mcp::template::Bound;
use crate::model::error::skip;
use crate::model::names::{AssistantId, Site};
use crate::resource::disk::Disk;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::Machine;

/// Stands in where nothing chooses an assistant.
pub const DEFAULT: AssistantId = AssistantId::Claude;

pub fn get(id: AssistantId) -> &'static dyn Assistant {
    match id {
        AssistantId::Claude => &claude::Claude,
        AssistantId::Opencode => &opencode::Opencode,
        AssistantId::Codex => &codex::Codex,
        AssistantId::Gemini => &gemini::Gemini,
        AssistantId::Copilot => &copilot::Copilot,
        AssistantId::Cursor => &cursor::Cursor,
        AssistantId::ClaudeDesktop => &claude_desktop::ClaudeDesktop,
        AssistantId::Unknown(_) => &unknown::Unknown,
    }
}

/// The assistants that are on `PATH`, or have a folder in the home.
pub fn detected(machine: &Machine) -> Vec<AssistantId> {
    let is_present = |assistant: &dyn Assistant| {
        assistant.user_dir(machine).is_dir()
            || assistant.programs().iter().any(|name| machine.program(name).is_some())
    };
    AssistantId::ALL.iter().copied().filter(|id| is_present(get(*id))).collect()
}

/// The assistant that has a folder in the home, if there is just one. Claude Code and opencode are
/// asked first, so that a script written for them keeps its meaning.
pub fn only_one_with_folder(machine: &Machine) -> Option<AssistantId> {
    let with_folder = |ids: &[AssistantId]| {
        ids.iter().copied().filter(|id| get(*id).user_dir(machine).is_dir()).collect::<Vec<_>>()
    };
    let first_two = with_folder(&[AssistantId::Claude, AssistantId::Opencode]);
    let found = if first_two.is_empty() { with_folder(AssistantId::ALL) } else { first_two };
    found.first().copied().filter(|_| found.len() == 1)
}

/// How a server learns which project the client has open.
pub enum ProjectFolder {
    /// The client starts it in the folder that was opened, which may lie below the root.
    WorkingFolder,
    /// The client has a variable for the root.
    Variable,
    /// The client knows no projects.
    Absent,
}

/// A method fails with a `Skip` where the client cannot take that content; the plan says why.
pub trait Assistant: Sync {
    /// The product's name, for messages.
    fn title(&self) -> &'static str;

    /// The names of its executable.
    fn programs(&self) -> &'static [&'static str];

    /// The folder that holds its user-scope files.
    fn user_dir(&self, machine: &Machine) -> PathBuf;

    /// Whether a server can be given `default` in place of a variable that is unset at its start.
    fn can_fall_back_on(&self, _default: &str) -> bool {
        true
    }

    fn project_folder(&self) -> ProjectFolder {
        ProjectFolder::WorkingFolder
    }

    /// Whether a skill can be kept from its model, so that only the user starts it.
    fn has_manual_skills(&self) -> bool {
        true
    }

    /// What the user must do before its files are changed.
    fn before_writing(&self) -> Option<&'static str> {
        None
    }

    /// The argument that makes its executable print its version and end.
    fn version_flag(&self) -> Option<&'static str> {
        Some("--version")
    }

    /// The structured files that it reads at the mapper's site.
    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile>;

    /// Whether its own settings at `site` give the variable a value.
    fn sets_variable(&self, _disk: &Disk<'_>, _site: &Site, _name: &str) -> bool {
        false
    }

    /// The file that keeps it from reading the instructions in `file`, in the project at `root`.
    fn read_in_place_of(&self, _disk: &Disk<'_>, _root: &Path, _file: &Path) -> Option<PathBuf> {
        None
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()>;

    /// What the client makes of a server's entry in its config. By default it expands `${NAME}`
    /// and `${NAME:-default}`, and the server inherits every variable.
    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        Ok(env.expand(entry, "${", Environment::read_with_default)?.into())
    }

    /// Lists what the user already has at a site, for `import`.
    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()>;

    fn skill(&self, _to: &mut Mapper<'_>, _name: &str, _files: &Files) -> Result<()> {
        lacks(self, "skills")
    }

    fn agent(&self, _to: &mut Mapper<'_>, _name: &str, _markdown: &str) -> Result<()> {
        lacks(self, "agents")
    }

    fn command(&self, _to: &mut Mapper<'_>, _name: &str, _markdown: &str) -> Result<()> {
        lacks(self, "commands")
    }

    fn context(&self, _to: &mut Mapper<'_>, _context: &Context) -> Result<()> {
        lacks(self, "context")
    }

    fn guardrail(&self, _to: &mut Mapper<'_>, _files: &Files) -> Result<()> {
        lacks(self, "guardrails")
    }

    fn hook(&self, _to: &mut Mapper<'_>, _hook: &Hook) -> Result<()> {
        lacks(self, "hooks")
    }

    /// If the client runs Claude Code's hooks on this event, what the user must do before it will.
    fn runs_claude_hooks(&self, _to: &Mapper<'_>, _event: &str) -> Option<&'static [&'static str]> {
        None
    }

    /// By default a lib lies beside the hook scripts.
    fn lib(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        to.lib_in(to.own_dir(), name, files);
        Ok(())
    }

    fn module(&self, _to: &mut Mapper<'_>, _file_name: &str, _code: &Blob) -> Result<()> {
        lacks(self, "opencode's plugins")
    }

    /// Why the installed version of the client passes over a plugin's `file`, if it does.
    fn why_not_loaded(&self, _disk: &Disk<'_>, _file: &Path) -> Option<&'static str> {
        None
    }

    fn claude_plugin(
        &self,
        _to: &mut Mapper<'_>,
        _name: &str,
        _plugin: &ClaudePlugin,
    ) -> Result<()> {
        lacks(self, "Claude Code's plugins")
    }
}

fn lacks(assistant: &(impl Assistant + ?Sized), what: &str) -> Result<()> {
    skip(format!("{} has no file for {what}", assistant.title()))
}
