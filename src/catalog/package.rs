//! An entry's content, read for one assistant and ready to be mapped to its files.

use std::collections::BTreeMap;

use super::entry::HookSpec;
use super::links::Links;
use super::mentions::MentionTarget;
use crate::bundle::manifest::Platform;
use crate::mcp::input::Input;
use crate::mcp::server::Server;
use crate::mcp::template::Template;
use crate::mcp::tools::Limit;
use crate::model::effect::{Effect, PartName};
use crate::model::names::AssistantId;
use crate::sys::blob::{Blob, Files};

/// The assistant that an entry is read for.
#[derive(Debug, Clone, Copy)]
pub struct Recipient {
    pub assistant: AssistantId,
    pub runs_claude_hooks: bool,
    /// Whether the adapter can run a hook in Claude Code's format for it.
    pub takes_common_hooks: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Package {
    /// One for most entries; a translated plugin has many.
    pub parts: Vec<Part>,
    pub inputs: Vec<Input>,
    /// What was read of a plugin that lies in a repository of its own.
    pub plugin_commit: Option<String>,
    /// Files that the parts run from. They go to the store, and `Folder::Root` names the place.
    pub shipped: Option<Files>,
    /// What cannot carry over to this assistant, each with its reason.
    pub left_out: Vec<String>,
    /// Smaller losses, such as a field, each with the name of its part.
    pub remarks: Vec<(String, String)>,
    /// What the person should know before they agree.
    pub cautions: Vec<String>,
    /// Text to replace in the Markdown of skills, agents and commands, with what it stands for.
    pub placeholders: Vec<(String, Template)>,
    /// Where each skill's links lead out of its folder, by the skill's name.
    pub links: BTreeMap<String, Links>,
    /// What each `plugin:name` in the Markdown may mean, by its [`Mention::key`](super::mentions::Mention::key).
    pub mentioned: BTreeMap<(String, String), Vec<MentionTarget>>,
    /// Whether the entry is a skill or a command, and its catalog has both of that name.
    pub has_namesake: bool,
    /// Everything that was read, by its path in the source, for the scan.
    pub read: BTreeMap<String, Blob>,
    pub needs: Prerequisites,
    /// On the tools of all its servers.
    pub limit: Limit,
    /// What the first release made of the entry, if that had other parts or names.
    pub former: Option<Box<Package>>,
}

/// What the machine must offer before shipped files can run.
#[derive(Debug, Clone, Default)]
pub struct Prerequisites {
    /// The platforms that they are made for, where this is none of them.
    pub other_platforms: Option<Vec<Platform>>,
    pub runtimes: Vec<Runtime>,
    /// Whether another platform would get another command line.
    pub varies_by_platform: bool,
}

/// A program that must be on `PATH`.
#[derive(Debug, Clone)]
pub struct Runtime {
    pub program: String,
    /// The range that its `--version` must be in.
    pub versions: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Part {
    pub name: String,
    pub payload: Payload,
}

#[derive(Debug, Clone)]
pub enum Payload {
    Server(Box<Server<Template>>),
    Skill(Files),
    /// Markdown with Claude Code's frontmatter.
    Agent(String),
    /// An agent in the format of the very client that gets it.
    OwnAgent(String),
    Command(String),
    /// A command whose text is in the syntax of the very client that gets it.
    OwnCommand(String),
    Context(ContextText),
    /// The guardrail's folder for this assistant, in that assistant's own format.
    Guardrail(Files),
    /// Its folder for all assistants, in Claude Code's syntax.
    CommonGuardrail(Files),
    Hook(Hook),
    /// For a client that also reads Claude Code's settings, where the entry has a hook for those.
    SharedHook {
        claude: Hook,
        native: Option<Hook>,
    },
    /// Those of a plugin for Claude Code, for another assistant.
    PluginHooks(Vec<PluginHook>),
    Lib {
        files: Files,
        /// Whether its catalog has hooks for all assistants, which may import it.
        is_for_hooks: bool,
    },
    /// An opencode plugin.
    Module {
        extension: String,
        code: Blob,
    },
    ClaudePlugin(ClaudePlugin),
}

#[derive(Debug, Clone)]
pub struct ContextText {
    /// Its id as an entry of its own, where it may be one of an entry's several parts.
    pub id: Option<String>,
    pub text: String,
    /// Every assistant that the entry gives a text to.
    pub readers: Vec<AssistantId>,
    /// Whether they all get this same text, so that one file can serve them.
    pub uniform: bool,
    /// Whether its source has more contexts than standing text has room for.
    pub is_one_of_many: bool,
}

#[derive(Debug, Clone)]
pub struct Hook {
    pub spec: HookSpec,
    /// The name in `files` of the script, or of another assistant's native `.json` file.
    pub main: String,
    pub files: Files,
    /// Whether it is the script for every assistant, which runs behind the adapter.
    pub is_common: bool,
    /// Whether the entry is also for an assistant that picks up Claude Code's hooks.
    pub has_borrowers: bool,
}

#[derive(Debug, Clone)]
pub struct PluginHook {
    pub spec: HookSpec,
    /// For a shell, with Claude Code's variables in it.
    pub command: String,
    pub is_async: bool,
}

impl PluginHook {
    pub fn needs_root(&self) -> bool {
        self.command.contains(super::references::PLUGIN_ROOT)
    }
}

/// A plugin, and the marketplace that Claude Code installs it from.
#[derive(Debug, Clone)]
pub struct ClaudePlugin {
    pub marketplace: String,
    /// Its `marketplace.json`, in which a plugin with files has the source `./plugins/<name>`.
    pub manifest: Blob,
    /// `None` where Claude Code fetches the plugin itself.
    pub files: Option<Files>,
    /// What it will run or connect to.
    pub effects: Vec<Effect>,
    /// What its skills, commands and agents run or allow.
    pub part_effects: Vec<(PartName, Effect)>,
    /// The options that it cannot do without. Claude Code may have them already.
    pub required_options: Vec<String>,
    /// The options that only its servers read. Nothing else expands a variable in one.
    pub server_options: Vec<String>,
    /// Whether it may run code that needs npm packages, which Claude Code installs for no folder.
    pub needs_packages: bool,
    /// The variables that its servers cannot do without.
    pub variables: Vec<String>,
}

impl Payload {
    /// Lets `edit` replace each Markdown file. It learns whether that is the prompt itself, as
    /// opposed to a supporting page of a skill.
    pub fn edit_markdown(&mut self, mut edit: impl FnMut(bool, &str) -> Option<String>) {
        match self {
            Self::Agent(text)
            | Self::OwnAgent(text)
            | Self::Command(text)
            | Self::OwnCommand(text) => {
                if let Some(new) = edit(true, text) {
                    *text = new;
                }
            }
            Self::Skill(files) => edit_pages(files, edit),
            _ => {}
        }
    }

    pub fn noun(&self) -> &'static str {
        match self {
            Self::Server(_) => "server",
            Self::Skill(_) => "skill",
            Self::Agent(_) | Self::OwnAgent(_) => "agent",
            Self::Command(_) | Self::OwnCommand(_) => "command",
            Self::Context(_) => "context",
            Self::Guardrail(_) | Self::CommonGuardrail(_) => "guardrail",
            Self::Hook(_) | Self::SharedHook { .. } | Self::PluginHooks(_) => "hook",
            Self::Lib { .. } => "lib",
            Self::Module { .. } | Self::ClaudePlugin(_) => "plugin",
        }
    }
}

/// [`Payload::edit_markdown`] for the files of a skill.
pub fn edit_pages(files: &mut Files, mut edit: impl FnMut(bool, &str) -> Option<String>) {
    for (path, blob) in files.iter_mut().filter(|(path, _)| path.ends_with(".md")) {
        if let Some(new) = blob.text().ok().and_then(|text| edit(path == "SKILL.md", &text)) {
            *blob = Blob::new(new.into_bytes(), blob.executable);
        }
    }
}

impl Package {
    pub fn add(&mut self, name: &str, payload: Payload) {
        self.parts.push(Part { name: name.to_owned(), payload });
    }

    pub fn has_command_named_like(&self, skill: &Part) -> bool {
        let is_namesake = |it: &Part| {
            matches!(it.payload, Payload::Command(_) | Payload::OwnCommand(_))
                && it.name.eq_ignore_ascii_case(&skill.name)
        };
        matches!(skill.payload, Payload::Skill(_)) && self.parts.iter().any(is_namesake)
    }

    /// Remembers the files of the source folder `dir` for the scan.
    pub fn note_read(&mut self, dir: &str, files: &Files) {
        self.read.extend(files.iter().map(|(name, blob)| (super::join(dir, name), blob.clone())));
    }
}
