//! opencode, versions 1 and 2.

pub mod agent;
pub mod config;
pub mod hooks;
mod inventory;
mod layout;
mod merging;
mod module;
pub mod permission;
mod portable;
pub mod server;
mod version;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use self::config::{add_instructions, config_files, is_server, is_unread};
use crate::assistants::client::{ConfigFile, Plugins};
use crate::assistants::description::*;
use crate::assistants::document_rules::{DocumentRules, Held, ValueOf, reasons};
use crate::assistants::render::{markdown, name_conflict, skill_body, skill_header};
use crate::assistants::shared::instructions;
use crate::catalog::package::ContextText;
use crate::formats::document::Seed;
use crate::formats::frontmatter;
use crate::model::effect::Effect;
use crate::model::limits;
use crate::model::names::Nature;
use crate::resource::disk::Disk;
use crate::sys::blob::{Blob, Files};
use crate::sys::machine::slashed;
use crate::sys::memo::Memo;

/// opencode loads no subfolder of this, so libs can lie there.
const PLUGINS: &str = "plugin";

pub const CLIENT: Client = Client {
    product: config::PRODUCT,
    tested: TestedAgainst::Program,
    servers: Some(server::SERVERS),
    skills: Some(SkillSupport::Custom(skill)),
    agents: Some(Agents::Custom(|out, name, text| {
        let translated = agent::translate_agent(out, text)?;
        add_markdown(out, "agent", name, &translated)
    })),
    commands: Some(CommandSupport::Custom(|out, name, text| {
        let translated = agent::translate_command(out, text);
        add_markdown(out, "command", name, &translated)
    })),
    own_commands: Some(|out, name, text| {
        let checked = agent::own_command(out, text);
        add_markdown(out, "command", name, &checked)
    }),
    naming: Naming { skill: Spelling::Declared, agent: Spelling::File, command: Spelling::File },
    contexts: Some(Contexts::Custom(context)),
    permissions: portable::PERMISSIONS,
    guardrails: Some(permission::install),
    adapter: Some(hooks::ADAPTER),
    plugins: Some(Plugins::Modules { dir: PLUGINS, install: module, why_not_loaded }),
    other_configs: |at| {
        let config = |document| ConfigFile { document, servers: vec![vec!["mcp"]] };
        config_files(at.machine, at.site).into_iter().map(config).collect()
    },
    other_inventory: inventory::take,
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    other_shelves: shelves,
    ..Client::NONE
};

fn shelves(at: &ClientSite<'_>) -> Vec<Shelf> {
    let folders = [
        ("skills", ShelfContent::Skills { depth: limits::NESTING }),
        ("skill", ShelfContent::Skills { depth: limits::NESTING }),
        (
            if at.site.project().is_some() { "./.agents/skills" } else { "~/.agents/skills" },
            ShelfContent::Skills { depth: 2 },
        ),
        ("agent", ShelfContent::Prompts(Nature::Agent)),
        ("command", ShelfContent::Prompts(Nature::Command)),
        ("plugins", ShelfContent::Modules),
    ];
    let is_nested =
        |it: &Document| at.read(it).is_ok_and(|it| !is_server("servers", &it["mcp"]["servers"]));
    let nested = config_files(at.machine, at.site).into_iter().filter(is_nested);
    let nested = nested.map(|it| Shelf::servers(it, &["mcp", "servers"], None));
    folders
        .into_iter()
        .map(|(path, content)| Shelf::new(at.path(path), content))
        .chain(nested)
        .collect()
}

/// opencode goes by a skill's frontmatter, and not by its folder.
fn skill(out: &mut Output<'_>, name: &str, files: &Files) -> Result<()> {
    let mut files = files.clone();
    let text = skill_header::adapt(out, &mut files)?;
    let skill = frontmatter::parse(&text);
    if let Some(repaired) = markdown::repaired(&skill, name) {
        files.insert("SKILL.md".to_owned(), Blob::from_text(&repaired));
    }
    let (folders, known_as) = (both_spellings(out, "skill"), markdown::declared_name(&skill, name));
    let dir = name_conflict::place(out, folders[0].join(name), known_as, &folders, true)?;
    skill_body::adapt(out, &mut files, &dir);
    if let Some(file) = files.get_mut("SKILL.md")
        && let Some(text) =
            frontmatter::with_body(&file.text()?, |body| agent::skill_body(out, body))
    {
        *file = Blob::from_text(&text);
    }
    out.tree(dir, files);
    if skill_header::is_manual(&skill.fields) && out.adapts() {
        // Version 1 ignores the frontmatter. Under this rule it still has the skill as a command.
        out.remark(format!("only you start it: opencode's model is denied the skill {known_as}"));
        let pattern = known_as.replace(['*', '{'], "?");
        permission::add(out, &json!({ "skill": { pattern: "deny" } }))?;
    }
    Ok(())
}

fn context(out: &mut Output<'_>, name: &str, context: &ContextText) -> Result<()> {
    match out.site {
        Site::Project(root) if instructions::goes_in_agents_md(out, root, context) => {
            return instructions::add_to_agents_md(out, root, context);
        }
        Site::Project(_) | Site::Local(_) => {}
        Site::User => {
            // A new AGENTS.md would hide the CLAUDE.md that opencode falls back on.
            let (agents, claude) = (out.path("AGENTS.md"), out.machine.home.join(".claude"));
            if out.disk.exists(&agents) || !out.disk.exists(&claude.join("CLAUDE.md")) {
                return out.entry_block(agents, context);
            }
        }
    }
    let file = out.path_for("context/{catalog}/{name}.md", name);
    add_instructions(out, &slashed(Path::new(&out.machine.show(&file, out.site))))?;
    out.text_file(file, &context.text)
}

fn why_not_loaded(disk: &Disk<'_>, file: &Path) -> Option<&'static str> {
    file.extension().filter(|ending| *ending == "js" || *ending == "ts")?;
    let (version, why) = module::refused_by(&disk.text(file).ok()??)?;
    version.is_installed(disk.machine).then_some(why)
}

fn module(out: &mut Output<'_>, file_name: &str, code: &Blob) -> Result<()> {
    if let Some((version, why)) = code.text().ok().and_then(|code| module::refused_by(&code)) {
        version.cannot_use(out, why)?;
    }
    out.effect(Effect::LoadsModule { file: file_name.to_owned() });
    out.file(out.path(PLUGINS).join(file_name), code.clone());
    Ok(())
}

/// opencode reads both `agents` and `agent`, and so on.
fn both_spellings(out: &Output<'_>, kind: &str) -> [PathBuf; 2] {
    [format!("{kind}s"), kind.to_owned()].map(|folder| out.path(&folder))
}

fn add_markdown(out: &mut Output<'_>, kind: &str, name: &str, text: &str) -> Result<()> {
    let folders = both_spellings(out, kind);
    let place =
        name_conflict::place(out, folders[0].join(format!("{name}.md")), name, &folders, false)?;
    out.text_file(place, text)
}

pub struct OpencodeConfig;

impl DocumentRules for OpencodeConfig {
    /// opencode rewrites a config that has no `$schema`.
    fn seed(&self) -> Seed {
        Seed {
            keys: vec![("$schema".to_owned(), "https://opencode.ai/config.json".into())],
            scalar_key: Some("*".to_owned()),
            ..Seed::default()
        }
    }

    fn is_ordered(&self, parent: &[String]) -> bool {
        parent.first().is_some_and(|key| key == "permission")
    }

    fn position(&self, new: (&str, &Value), siblings: &[(&str, &Value)], usual: usize) -> usize {
        permission::position(new, siblings, usual)
    }

    fn can_be_overridden(&self) -> bool {
        true
    }

    fn overridden(
        &self,
        disk: &Disk<'_>,
        document: &Document,
        value_of: &ValueOf<'_>,
        held: &[Held<'_>],
    ) -> Result<Vec<(usize, String)>> {
        if is_unread(disk.machine, document) {
            let why = "opencode 2 does not read config.json; install the entry again to move it";
            return Ok(reasons(held, |_| Some(why.to_owned())));
        }
        // A planned document is parsed at each call.
        let parsed = Memo::default();
        let value_of: &ValueOf<'_> =
            &|layer| parsed.try_get(layer.file.clone(), || value_of(layer));
        let mut found = permission::defeated(disk, document, value_of, held)?;
        found.extend(merging::replaced(disk, document, value_of, held));
        found.extend(merging::inheriting(disk, document, value_of, held)?);
        Ok(found)
    }
}
