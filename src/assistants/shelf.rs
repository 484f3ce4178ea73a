//! A place that a client loads things from.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use super::render::variables::VarSyntax;
use crate::model::effect::Effect;
use crate::model::names::Nature;
use crate::resource::{Address, Document};

pub struct Shelf {
    pub path: PathBuf,
    pub content: ShelfContent,
    /// It is another program's, or nobody's in particular.
    pub is_borrowed: bool,
    /// It is at local scope, though the client reads it in the project.
    pub is_personal: bool,
}

pub enum ShelfContent {
    /// The table below `keys`, with its syntax if that is another program's.
    Servers {
        document: Document,
        keys: Vec<String>,
        syntax: Option<VarSyntax>,
    },
    /// A config with hooks and allow rules; of a borrowed one, only the hooks count.
    Settings(Document),
    /// JSON files with hooks.
    HookFiles,
    Skills {
        depth: usize,
    },
    /// Agents or commands.
    Prompts(Nature),
    RuleFiles {
        ending: &'static str,
        read: fn(&str) -> Result<Vec<Effect>>,
    },
    /// Scripts that run inside the client.
    Modules,
    /// Each folder this far below is a plugin.
    Plugins {
        depth: usize,
    },
    Plugin(Box<Enabled>),
    /// A file or folder of instructions.
    Instructions,
}

/// A plugin that a setting names.
pub struct Enabled {
    pub name: String,
    pub address: Address,
    pub is_on: bool,
    /// `None` if the plugin's files are not on this machine.
    pub folder: Option<PathBuf>,
    pub source: Option<String>,
    /// Its entry in its marketplace, which may declare parts.
    pub listing: Value,
}

impl Shelf {
    pub fn new(path: PathBuf, content: ShelfContent) -> Self {
        let name = path.file_name().unwrap_or_default();
        let is_personal = name.to_string_lossy().contains(".local.");
        let is_shared = ["skills", "agents"].iter().any(|it| name == *it)
            && path.parent().is_some_and(|folder| folder.ends_with(".agents"));
        Self { path, content, is_borrowed: is_shared, is_personal }
    }

    pub fn servers(document: Document, keys: &[impl ToString], syntax: Option<VarSyntax>) -> Self {
        let (path, keys) = (document.file.clone(), keys.iter().map(ToString::to_string).collect());
        let shelf = Self::new(path, ShelfContent::Servers { document, keys, syntax });
        Self { is_borrowed: syntax.is_some(), ..shelf }
    }

    pub fn settings(document: Document) -> Self {
        Self::new(document.file.clone(), ShelfContent::Settings(document))
    }

    pub fn plugin(plugin: Enabled) -> Self {
        Self::new(plugin.address.file().to_owned(), ShelfContent::Plugin(Box::new(plugin)))
    }

    #[must_use]
    pub fn borrowed(self) -> Self {
        Self { is_borrowed: true, ..self }
    }

    /// What tells it from the other shelves at its path.
    pub fn part(&self) -> String {
        match &self.content {
            ShelfContent::Servers { keys, .. } => format!("servers {}", keys.join(".")),
            ShelfContent::Settings(_) => format!("settings {}", self.is_borrowed),
            ShelfContent::Skills { depth } => format!("skills {depth}"),
            ShelfContent::Prompts(nature) => nature.to_string(),
            ShelfContent::Plugin(plugin) => format!("plugin {}", plugin.name),
            _ => String::new(),
        }
    }
}
