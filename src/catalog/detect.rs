//! Recognises a source that has no `catalog.json`.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::entry::Entry;
use super::mcp_file::{self, MCP_FILE};
use super::plugin::{MARKETPLACE_FILE, Marketplace, PLUGIN_FILE};
use super::schema::Meta;
use super::{CATALOG_FILE, Catalog, Manifest, skills};
use crate::model::error::Failure;
use crate::source::{Content, Snapshot, Tree};
use crate::sys::blob::Blob;

#[derive(Default)]
struct Contents {
    entries: Vec<Entry>,
    /// Entries that a whole-source install passes over.
    on_request: Vec<Entry>,
    manifest: Option<Manifest>,
    marketplace: Option<Marketplace>,
    warnings: Vec<String>,
}

pub(super) fn read(name: &str, mut snapshot: Snapshot) -> Result<Catalog> {
    let mut contents = Contents::default();
    match &snapshot.content {
        Content::Tree(tree) => contents.read_folder(tree, name, &snapshot.locator.name())?,
        Content::File(path) => contents.read_file(path)?,
    }
    let Contents { entries, on_request, manifest, marketplace, warnings } = contents;
    if entries.is_empty() && on_request.is_empty() {
        return Err(unrecognised(&snapshot, warnings).into());
    }
    snapshot.warnings.extend(warnings);
    let meta = Meta { name: name.to_owned(), ..Meta::default() };
    let on_request_ids = on_request.iter().map(|entry| entry.id.clone()).collect();
    let entries = entries.into_iter().chain(on_request).map(|entry| (entry.id.clone(), entry));
    let mut catalog = Catalog::new(name, snapshot, meta, entries.collect(), manifest);
    catalog.on_request = on_request_ids;
    catalog.marketplace.get((), || marketplace.map(Into::into));
    Ok(catalog)
}

impl Contents {
    fn read_folder(&mut self, tree: &Tree, catalog: &str, root_name: &str) -> Result<()> {
        let marketplace = Marketplace::of_source(tree, catalog, root_name)?;
        let skills = skills::find(tree, root_name, &mut self.warnings)?;
        if let Some(marketplace) = marketplace {
            self.add_plugins(tree, &marketplace, skills);
            self.marketplace = Some(marketplace);
            return Ok(());
        }
        self.entries.extend(skills.into_iter().map(skills::Skill::into_entry));
        if self.entries.is_empty() {
            self.entries = self.servers_in(tree)?;
            return Ok(());
        }
        // Beside skills, the file is most likely the set-up of those who work on the repository.
        match self.servers_in(tree) {
            Ok(servers) => self.on_request = servers,
            Err(error) => self.warnings.push(format!("left out: {error:#}")),
        }
        Ok(())
    }

    /// A skill that a plugin brings must not be installed a second time beside it.
    fn add_plugins(&mut self, tree: &Tree, marketplace: &Marketplace, skills: Vec<skills::Skill>) {
        self.entries = marketplace.entries(tree);
        if skills.is_empty() {
            return;
        }
        let plugins: HashSet<_> = self.entries.iter().map(|e| e.name().to_owned()).collect();
        let brought = marketplace.skill_names(tree);
        for skill in skills {
            match (brought.contains(&skill.name), skill.is_in_assistant_folder()) {
                // The bare name would be ambiguous, and the plugin gives the same.
                (true, _) if plugins.contains(&skill.name) => {}
                (false, false) => self.entries.push(skill.into_entry()),
                _ => self.on_request.push(skill.into_entry()),
            }
        }
    }

    fn servers_in(&mut self, tree: &Tree) -> Result<Vec<Entry>> {
        let Some(text) = tree.text(MCP_FILE)? else { return Ok(Vec::new()) };
        self.servers(&tree.describe(MCP_FILE), Manifest { path: MCP_FILE.to_owned(), text })
    }

    fn read_file(&mut self, path: &Path) -> Result<()> {
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json")) {
            let place = path.display().to_string();
            let text = Blob::open(path)?.text().with_context(|| place.clone())?;
            let path = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            self.entries = self.servers(&place, Manifest { path, text })?;
        }
        Ok(())
    }

    fn servers(&mut self, place: &str, file: Manifest) -> Result<Vec<Entry>> {
        let servers = mcp_file::entries(place, &file.text)?;
        let warning = |reason| format!("left out of {}: {reason}", file.path);
        self.warnings.extend(servers.left_out.iter().map(warning));
        self.manifest = Some(file);
        Ok(servers.entries)
    }
}

fn unrecognised(snapshot: &Snapshot, reasons: Vec<String>) -> Failure {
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
    failure.details(reasons).details(&snapshot.warnings)
}
