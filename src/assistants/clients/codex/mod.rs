//! Codex CLI.

mod merging;
mod rules;
mod server;
mod shell;
mod startup;

use anyhow::Result;
use serde_json::{Map, Value};

use self::rules::TRUST;
use crate::assistants::description::*;
use crate::assistants::render::guardrails;
use crate::assistants::render::markdown;
use crate::assistants::shared::instructions;
use crate::assistants::shared::skills;
use crate::catalog::dialect::CODEX_PROMPT;
use crate::catalog::package::ContextText;
use crate::formats::document::to_toml;
use crate::formats::frontmatter;
use crate::model::error::skip;
use crate::sys::blob::Files;

/// While this file is there, Codex reads it in place of AGENTS.md.
const OVERRIDE: &str = "AGENTS.override.md";

pub const CLIENT: Client = Client {
    product: Product::movable("Codex", &["codex"], ".codex", "CODEX_HOME"),
    tested: TestedAgainst::Program,
    servers: Some(Servers { steps: &[TRUST], ..server::SERVERS }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    agents: Some(Agents::Custom(agent)),
    own_agents: Some(|out, name, text| {
        let agent = frontmatter::parse(text);
        markdown::description(&agent, out.title())?;
        let mut fields = agent.fields;
        fields.entry("name").or_insert(name.into());
        write_agent(out, name, fields, agent.body)
    }),
    commands: Some(CommandSupport::Custom(|out, name, text| {
        let mut files = Files::new();
        skills::keep_manual_in_codex(&mut files)?;
        skills::install_command(out, "skills", name, text, files)
    })),
    contexts: Some(Contexts::Custom(context)),
    personal_contexts: Some(Contexts::Custom(personal_context)),
    permissions: rules::PERMISSIONS,
    guardrails: Some(|out, name, files| {
        out.steps(&[TRUST], name);
        guardrails::copy_files(out, "rules", "rules", files, rules::describe)
    }),
    hooks: Some(Hooks::Native(HOOKS)),
    other_shelves: |at| {
        let rules = ShelfContent::RuleFiles { ending: "rules", read: rules::effects };
        let plugins = Shelf::new(at.path("plugins/cache"), ShelfContent::Plugins { depth: 3 });
        let skills = Shelf::new(at.path("skills/.system"), ShelfContent::Skills { depth: 1 });
        let folder = at.site.project().map_or_else(|| at.dir(), Into::into);
        let in_its_place = Shelf::new(folder.join(OVERRIDE), ShelfContent::Instructions);
        vec![Shelf::new(at.path("rules"), rules), plugins, skills, in_its_place]
    },
    adapter: Some(ADAPTER),
    ..Client::NONE
};

const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        more_events: &[Event::PreCompact, Event::SubagentStart, Event::SubagentStop],
        tools: &[("apply_patch", "Edit")],
        // It does these in the shell.
        unseen: &["Read", "Grep", "Glob", "WebFetch"],
        context: Event::WITH_CONTEXT,
        replies: ReplyStyle::Json,
        ..HookDialect::USUAL
    },
    entries: Entries::Custom(|out, _, entries| {
        let document = Document::new(out.path("hooks.json"), Format::Json);
        for entry in entries {
            let mut group = entry.group(1);
            if out.site.team().is_some() && entry.powershell != entry.command {
                group["hooks"][0]["commandWindows"] = entry.powershell.as_str().into();
            }
            out.value(document.member(&["hooks", entry.trigger], &entry.command), group);
        }
        check_config_for_hooks(out)
    }),
    on_windows: WindowsShell::PowerShell,
    steps: HOOKS.steps,
    off_switch: Some(OffSwitch {
        file: "config.toml",
        format: Format::Toml,
        keys: ["features", "hooks"],
    }),
    ..Adapter::USUAL
};

const HOOKS: HookFormat = HookFormat {
    file: HookFile::Shared("hooks.json", Format::Json),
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
    group_keys: &[("matcher", Holds::Text)],
    handler_keys: &[
        ("command", Holds::Command),
        ("commandWindows", Holds::Command),
        ("timeout", Holds::Count),
        ("statusMessage", Holds::Text),
        ("async", Holds::Flag),
    ],
    // Codex starts a hook in the session's folder, and names the root in no variable.
    project_root: r#""$(until [ -d .agent-rigger/codex-hooks ] || [ . -ef .. ]; do cd .. || exit; done; pwd)""#,
    steps: &[
        TRUST,
        Reminder::Always("approve the hook with /hooks in Codex; until then it does not run"),
    ],
    review: Some(check_config_for_hooks),
};

fn agent(out: &mut Output<'_>, name: &str, text: &str) -> Result<()> {
    let agent = Subagent::read(out, name, text)?;
    let fields = agent.fields(out, &AgentTools::ReadOnly("sandbox_mode", || "read-only".into()));
    write_agent(out, name, fields, agent.body)
}

fn write_agent(
    out: &mut Output<'_>,
    name: &str,
    mut fields: Map<String, Value>,
    prompt: &str,
) -> Result<()> {
    if prompt.trim().is_empty() {
        return skip("the agent has no instructions, and Codex would not load it");
    }
    fields.insert(CODEX_PROMPT.to_owned(), prompt.into());
    out.steps(&[TRUST], name);
    out.text_file(out.path_for("agents/{name}.toml", name), &to_toml(&fields)?)
}

fn context(out: &mut Output<'_>, _: &str, context: &ContextText) -> Result<()> {
    let dir = match out.site.project() {
        Some(root) => {
            instructions::add_to_agents_md(out, root, context)?;
            if !context.uniform {
                out.caution(
                    "Codex's own text goes into AGENTS.md, which other assistants read too",
                );
            }
            root.to_owned()
        }
        None => {
            out.entry_block(out.path("AGENTS.md"), context)?;
            out.dir()
        }
    };
    let in_its_place = dir.join(OVERRIDE);
    if instructions::has_own_text(out, &in_its_place)? {
        out.entry_block(in_its_place, context)?;
    }
    Ok(())
}

/// rigger never starts an override: it would hide the AGENTS.md that the team has, or adds later.
fn personal_context(out: &mut Output<'_>, _: &str, context: &ContextText) -> Result<()> {
    let root = out.site.project().unwrap_or(&out.machine.home);
    if instructions::has_own_text(out, &root.join(OVERRIDE))? {
        return out.entry_block(root.join(OVERRIDE), context);
    }
    out.remark("other assistants read AGENTS.md too");
    instructions::add_to_agents_md(out, root, context)
}

/// Codex warns at each start where one folder has hooks in both files.
fn check_config_for_hooks(out: &mut Output<'_>) -> Result<()> {
    if !out.disk.exists(&out.path("hooks.json"))
        && let Some(hooks) = out.read(&server::SERVERS.document(out)?)?["hooks"].as_object()
        && hooks.values().any(|event| event.is_array())
    {
        out.remark("Codex will warn that hooks.json and config.toml both hold hooks");
    }
    Ok(())
}
