//! Codex CLI.

mod rules;
mod server;
mod shell;
mod startup;

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use crate::assistants::Assistant;
use crate::assistants::configs::ConfigFile;
use crate::assistants::inventory::Inventory;
use crate::assistants::mapper::Mapper;
use crate::assistants::render::hooks::{Holds, HookFormat};
use crate::assistants::render::rule_files;
use crate::assistants::render::subagent::Subagent;
use crate::assistants::shared::{instructions, skills};
use crate::assistants::startup::{Environment, Startup};
use crate::catalog::package::{Context, Hook};
use crate::formats::document::{Format, to_toml};
use crate::mcp::server::Server;
use crate::mcp::template::Bound;
use crate::model::error::skip;
use crate::model::names::AssistantId;
use crate::resource::Document;
use crate::sys::blob::Files;
use crate::sys::machine::Machine;

const TRUST: &str = "trust the folder in Codex; until then it ignores the project's .codex";

const HOOKS: HookFormat = HookFormat {
    assistant: AssistantId::Codex,
    events: &[
        "SessionStart",
        "SessionEnd",
        "UserPromptSubmit",
        "PreToolUse",
        "PermissionRequest",
        "PostToolUse",
        "PreCompact",
        "PostCompact",
        "SubagentStart",
        "SubagentStop",
        "Stop",
        "Interrupt",
    ],
    group_keys: Some(&[("matcher", Holds::Text)]),
    handler_keys: &[
        ("command", Holds::Command),
        ("commandWindows", Holds::Command),
        ("timeout", Holds::Count),
        ("statusMessage", Holds::Text),
        ("async", Holds::Flag),
    ],
    // Codex starts a hook in the session's folder, and names the root in no variable.
    project_root: r#""$(until [ -d .agent-rigger/codex-hooks ] || [ . -ef .. ]; do cd .. || exit; done; pwd)""#,
};

pub struct Codex;

impl Assistant for Codex {
    fn title(&self) -> &'static str {
        "Codex"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["codex"]
    }

    fn user_dir(&self, machine: &Machine) -> PathBuf {
        machine.folder("CODEX_HOME").map_or_else(|| machine.home.join(".codex"), PathBuf::from)
    }

    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()> {
        let dir = found.dir(".codex");
        found.skills(&dir.join("skills"), 2);
        found.shared_skills(&found.machine.home);
        found.servers(&config_in(&dir), &["mcp_servers"], server::in_catalog_terms)
    }

    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile> {
        let dir = to.dir(".codex");
        vec![
            ConfigFile { document: config_in(&dir), servers: &[&["mcp_servers"]] },
            ConfigFile::without_servers(hooks_in(&dir)),
        ]
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        let entry = server::entry(to, name, server)?;
        server::check_other_scope(to, name, &entry);
        to.value(config_in(&to.dir(".codex")).key(&["mcp_servers", name]), entry);
        to.next_step_in_project(TRUST);
        Ok(())
    }

    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        startup::read(entry, env)
    }

    fn skill(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        skills::install(to, &skills::shared_dir(to, &to.machine.home), name, files)
    }

    fn agent(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let agent = Subagent::read(to, name, text)?;
        if agent.body.trim().is_empty() {
            return skip("it has no instructions, and Codex would not load it");
        }
        let mut fields = agent.fields();
        if agent.is_read_only(to) {
            fields.insert("sandbox_mode".to_owned(), "read-only".into());
        }
        fields.insert("developer_instructions".to_owned(), agent.body.into());
        let file = to.dir(".codex").join("agents").join(format!("{name}.toml"));
        to.text_file(file, &to_toml(&fields)?);
        to.next_step_in_project(TRUST);
        Ok(())
    }

    /// Not in `.agents/skills`, where Gemini CLI would find it beside its own command.
    fn command(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let mut files = Files::new();
        skills::keep_manual_in_codex(&mut files)?;
        skills::install_command(to, &to.dir(".codex").join("skills"), name, text, files)
    }

    fn context(&self, to: &mut Mapper<'_>, context: &Context) -> Result<()> {
        let id = to.id.to_string();
        let dir = to.site.project().map_or_else(|| self.user_dir(to.machine), Path::to_owned);
        if to.site.project().is_some() {
            instructions::add_to_agents_md(to, &dir, context)?;
            if !context.uniform {
                to.caution("Codex's own text goes into AGENTS.md, which other assistants read too");
            }
        } else {
            to.block(dir.join("AGENTS.md"), &id, &context.text)?;
        }
        // While this file is there, Codex reads it in place of AGENTS.md.
        let in_its_place = dir.join("AGENTS.override.md");
        if instructions::has_own_text(to, &in_its_place)? {
            to.block(in_its_place, &id, &context.text)?;
        }
        Ok(())
    }

    fn guardrail(&self, to: &mut Mapper<'_>, files: &Files) -> Result<()> {
        to.next_step_in_project(TRUST);
        rule_files::install(to, &to.dir(".codex").join("rules"), "rules", files, rules::describe)
    }

    fn hook(&self, to: &mut Mapper<'_>, hook: &Hook) -> Result<()> {
        // Codex warns at each start where one folder has hooks in both files.
        let (config, json) = (config_in(&to.dir(".codex")), hooks_in(&to.dir(".codex")));
        let in_config = !to.disk.exists(&json.file)
            && (to.read(&config)?["hooks"].as_object())
                .is_some_and(|hooks| hooks.values().any(|event| event.is_array()));
        if in_config {
            to.remark("Codex will warn that hooks.json and config.toml both hold hooks");
        }
        to.next_step_in_project(TRUST);
        to.next_step("approve the hook with /hooks in Codex; until then it does not run");
        HOOKS.add_to(to, &json, hook)
    }
}

fn hooks_in(dir: &Path) -> Document {
    Document::new(dir.join("hooks.json"), Format::Json)
}

fn config_in(dir: &Path) -> Document {
    Document::new(dir.join("config.toml"), Format::Toml)
}
