//! Recognises a source that has no `catalog.json`.

use std::path::Path;

use anyhow::{Context, Result};

use super::entry::Entry;
use super::mcp_file::{self, UniqueNames};
use super::plugin::{MARKETPLACE_FILE, MCP_FILE, Marketplace, PLUGIN_FILE};
use super::{CATALOG_FILE, Catalog, Manifest, skills};
use crate::model::error::Failure;
use crate::source::{Content, Snapshot, Tree};
use crate::sys::blob::Blob;

impl Catalog {
    pub(super) fn detect(&mut self) -> Result<()> {
        match self.snapshot.content.clone() {
            Content::Tree(tree) => self.detect_in_folder(&tree)?,
            Content::File(path) => self.detect_in_file(&path)?,
        }
        if self.entries.is_empty() {
            return Err(unrecognised(&self.snapshot).into());
        }
        self.meta.name.clone_from(&self.name);
        Ok(())
    }

    fn detect_in_folder(&mut self, tree: &Tree) -> Result<()> {
        let root_name = self.snapshot.locator.name();
        let marketplace = Marketplace::of_source(tree, &self.name, &root_name)?;
        let skills = skills::find(tree, &root_name, &mut self.snapshot.warnings)?;
        if let Some(marketplace) = marketplace {
            self.add_plugins(tree, &marketplace, skills);
            self.marketplace.get((), || Some(marketplace.into()));
            return Ok(());
        }
        self.add(skills.into_iter().map(skills::Skill::into_entry));
        match self.servers_in(tree) {
            servers if self.entries.is_empty() => self.add(servers?),
            // Beside skills, the file is most likely the set-up of those who work on the repository.
            Ok(servers) => self.add_on_request(servers),
            Err(error) => self.snapshot.warnings.push(format!("left out: {error:#}")),
        }
        Ok(())
    }

    /// A skill that a plugin brings must not be installed a second time beside it.
    fn add_plugins(&mut self, tree: &Tree, marketplace: &Marketplace, skills: Vec<skills::Skill>) {
        self.add(marketplace.entries(tree));
        if skills.is_empty() {
            return;
        }
        let (brought, mut on_request) = (marketplace.skill_names(tree), Vec::new());
        for skill in skills {
            match (brought.contains(&skill.name), skill.is_in_assistant_folder()) {
                // The bare name would be ambiguous, and the plugin gives the same.
                (true, _) if marketplace.plugins.contains_key(&skill.name) => {}
                (false, false) => self.add([skill.into_entry()]),
                _ => on_request.push(skill.into_entry()),
            }
        }
        self.add_on_request(on_request);
    }

    fn add_on_request(&mut self, entries: Vec<Entry>) {
        self.on_request.extend(entries.iter().map(|entry| entry.id.clone()));
        self.add(entries);
    }

    fn servers_in(&mut self, tree: &Tree) -> Result<Vec<Entry>> {
        let Some(text) = tree.text(MCP_FILE)? else { return Ok(Vec::new()) };
        self.servers(&tree.describe(MCP_FILE), Manifest { path: MCP_FILE.to_owned(), text })
    }

    fn detect_in_file(&mut self, path: &Path) -> Result<()> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            let place = path.display().to_string();
            let text = Blob::open(path)?.text().with_context(|| place.clone())?;
            let path = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            let servers = self.servers(&place, Manifest { path, text })?;
            self.add(servers);
        }
        Ok(())
    }

    fn servers(&mut self, place: &str, file: Manifest) -> Result<Vec<Entry>> {
        let (mut entries, mut names) = (Vec::new(), UniqueNames::default());
        for server in mcp_file::read(place, &file.text)? {
            match server.entry(&mut names) {
                Ok(entry) => entries.push(entry),
                Err(reason) => (self.snapshot.warnings)
                    .push(format!("left out of {}: server {}: {reason}", file.path, server.name)),
            }
        }
        self.manifest = Some(file);
        Ok(entries)
    }
}

fn unrecognised(snapshot: &Snapshot) -> Failure {
    let location = snapshot.locator.location();
    let failure = match snapshot.content {
        Content::File(_) => Failure::environment(format!("{location} holds nothing to install"))
            .hint("a single file must be a SKILL.md, a bundle, or a .json file of MCP servers"),
        Content::Tree(_) => Failure::environment(format!(
            "{location} has no {CATALOG_FILE}, and nothing else to install"
        ))
        .details([
            format!("looked for a marketplace: {MARKETPLACE_FILE} that lists a plugin"),
            format!("looked for a plugin: {PLUGIN_FILE}"),
            "looked for skills: SKILL.md here, up to two folders down, or below skills/, \
                     .agents/skills/ or .claude/skills/"
                .to_owned(),
            format!("looked for servers: {MCP_FILE}"),
        ])
        .hint("if it lies in a subfolder, name that: <source>//<folder>"),
    };
    failure.details(&snapshot.warnings)
}
