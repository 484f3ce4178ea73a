//! What an entry will run or allow, as data, and the other notes that a plan has about it.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names::words;

words! {
    /// In order of strictness.
    Decision, "decision" {
        Allow = "allow",
        Ask = "ask",
        Deny = "deny",
    }
}

/// The text holds references to secrets, and never their values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Effect {
    /// A command line, each word quoted as in a shell.
    Runs(Vec<String>),
    /// A command that the client hands to a shell.
    RunsScript(String),
    Connects {
        url: String,
    },
    PassesVariable {
        name: String,
        value: String,
    },
    SendsHeader {
        name: String,
        value: String,
    },
    /// A key of a server or hook that only its client gives a meaning.
    Sets {
        key: String,
        value: Value,
    },
    Fetches {
        input: String,
        command: String,
    },
    Hooks {
        event: String,
        matcher: Option<String>,
        action: Box<Effect>,
    },
    Permits(Decision, Permission),
    LoadsModule {
        file: String,
    },
    EnablesPlugin {
        id: String,
    },
    /// What a named part of a plugin does, such as `server db`.
    InPart {
        part: String,
        action: Box<Effect>,
    },
    InBackground(Box<Effect>),
    RunsHeaderHelper(String),
    RunsBundle(String),
    Posts {
        url: String,
    },
    AsksModel,
    /// Claude Code gets the plugin itself, from this source.
    Downloads(String),
    ExtendsPath,
    /// A server or a handler that rigger cannot read, and that the client may still run.
    UnknownServer(Value),
    UnknownAction(Value),
}

/// What a rule decides about.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permission {
    /// As the client spells it.
    Native(String),
    /// The first words of a command, which runs outside the sandbox if it is allowed.
    Command(String),
    Tool {
        tool: String,
        pattern: String,
    },
}

impl Effect {
    pub fn hook(event: &str, matcher: Option<&str>, action: Self) -> Self {
        let matcher = matcher.filter(|matcher| !matcher.is_empty()).map(str::to_owned);
        Self::Hooks { event: event.to_owned(), matcher, action: Box::new(action) }
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use Permission::{Command, Native, Tool};
        match self {
            Self::Runs(words) => write!(f, "runs: {}", words.join(" ")),
            Self::RunsScript(script) => write!(f, "runs: {script}"),
            Self::Connects { url } => write!(f, "connects to: {url}"),
            Self::PassesVariable { name, value } => write!(f, "env: {name} = {value}"),
            Self::SendsHeader { name, value } => write!(f, "header: {name}: {value}"),
            Self::Sets { key, value } => write!(f, "{key}: {value}"),
            Self::Fetches { input, command } => {
                write!(f, "at each start, fetches {input} with: {command}")
            }
            Self::Hooks { event, matcher: None, action } => write!(f, "on {event}, {action}"),
            Self::Hooks { event, matcher: Some(matcher), action } => {
                write!(f, "on {event} ({matcher}), {action}")
            }
            Self::Permits(decision, Tool { tool, pattern }) => {
                write!(f, "{decision} {tool} \"{pattern}\"")
            }
            Self::Permits(Decision::Allow, Native(rule)) => {
                write!(f, "allows {rule} without asking")
            }
            Self::Permits(Decision::Allow, Command(words)) => {
                write!(f, "allows {words} without asking, outside the sandbox")
            }
            Self::Permits(decision, Native(rule) | Command(rule)) => {
                write!(f, "{decision}: {rule}")
            }
            Self::LoadsModule { file } => write!(f, "runs {file} inside opencode, at every start"),
            Self::EnablesPlugin { id } => write!(f, "enables the plugin {id}"),
            Self::InPart { part, action } => write!(f, "{part} {action}"),
            Self::InBackground(action) => write!(f, "in the background, {action}"),
            Self::RunsHeaderHelper(command) => write!(f, "for its headers, runs: {command}"),
            Self::RunsBundle(bundle) => write!(f, "runs the bundle {bundle}"),
            Self::Posts { url } => write!(f, "posts to: {url}"),
            Self::AsksModel => f.write_str("asks the model"),
            Self::Downloads(source) => write!(f, "Claude Code gets it from {source}"),
            Self::ExtendsPath => {
                f.write_str("puts its bin folder on the PATH of Claude Code's shell")
            }
            Self::UnknownServer(config) => write!(f, "is declared as: {config}"),
            Self::UnknownAction(handler) => write!(f, "does: {handler}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Note {
    Effect(Effect),
    /// Something that was left out or changed on the way.
    Remark(String),
    /// A widened permission, or something that will not work as it stands.
    Caution(String),
    /// What the user must still do.
    NextStep(String),
}

/// How a note is shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    Effect,
    Remark,
    Caution,
    NextStep,
}

/// A note as people and scripts read it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ShownNote {
    pub kind: NoteKind,
    pub text: String,
}

impl Note {
    pub fn shown(&self) -> ShownNote {
        let (kind, text) = match self {
            Self::Effect(effect @ Effect::Permits(Decision::Allow, _)) => {
                (NoteKind::Caution, format!("widens permissions: {effect}"))
            }
            Self::Effect(effect) => (NoteKind::Effect, effect.to_string()),
            Self::Remark(text) => (NoteKind::Remark, text.clone()),
            Self::Caution(text) => (NoteKind::Caution, text.clone()),
            Self::NextStep(text) => (NoteKind::NextStep, text.clone()),
        };
        ShownNote { kind, text }
    }
}
