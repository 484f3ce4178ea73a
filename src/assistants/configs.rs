//! The structured files that a client reads, for whoever examines them.

use super::inventory;
use super::mapper::Mapper;
use crate::model::names::{AssistantId, QualifiedId, Site};
use crate::resource::Document;
use crate::resource::disk::Disk;

#[derive(Debug, Clone)]
pub struct ConfigFile {
    pub document: Document,
    /// The keys that lead to each table of servers; `*` is any key.
    pub servers: &'static [&'static [&'static str]],
}

impl ConfigFile {
    pub fn without_servers(document: Document) -> Self {
        Self { document, servers: &[] }
    }

    pub fn with_mcp_servers(document: Document) -> Self {
        Self { document, servers: &[&["mcpServers"]] }
    }
}

/// Those of the assistant's files at `site` that exist, and that no link leads out of the project.
pub fn existing(disk: &Disk<'_>, site: &Site, assistant: AssistantId) -> Vec<ConfigFile> {
    let no_entry = QualifiedId::new("", "");
    let to = Mapper::new(disk, site, &no_entry, assistant);
    let mut configs = to.assistant.configs(&to);
    // Whatever `import` reads is examined too, under whichever key it keeps its servers.
    for document in inventory::documents(disk, site, assistant) {
        if configs.iter().all(|config| config.document.file != document.file) {
            configs.push(ConfigFile { document, servers: &[&["*"]] });
        }
    }
    configs.retain(|config| to.exists(&config.document.file).unwrap_or(false));
    configs
}

/// The reference to `variable`, if the client is known to write values over its references.
pub fn spelt_out_reference(assistant: AssistantId, variable: &str) -> Option<String> {
    (assistant == AssistantId::Gemini).then(|| format!("${{{variable}}}"))
}
