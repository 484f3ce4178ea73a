//! Cursor: the editor and its CLI.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::claude::Claude;
use crate::assistants::configs::ConfigFile;
use crate::assistants::inventory::{Inventory, dialects};
use crate::assistants::mapper::Mapper;
use crate::assistants::render::hooks::{COMMON_CLAUDE_EVENTS, Holds, HookFormat};
use crate::assistants::render::servers::{self, Spelling};
use crate::assistants::render::subagent::Subagent;
use crate::assistants::shared::{instructions, skills};
use crate::assistants::startup::{Environment, Startup};
use crate::assistants::{Assistant, ProjectFolder};
use crate::catalog::package::{Context, Hook};
use crate::formats::document::{self, Format};
use crate::formats::frontmatter;
use crate::mcp::server::{Position, Protocol, Server, Transport};
use crate::mcp::template::{Bound, Variable};
use crate::model::error::skip;
use crate::model::names::AssistantId;
use crate::resource::Document;
use crate::sys::blob::Files;
use crate::sys::machine::Machine;
use crate::sys::platform;

const HOOKS: HookFormat = HookFormat {
    assistant: AssistantId::Cursor,
    events: &[
        "sessionStart",
        "sessionEnd",
        "preToolUse",
        "postToolUse",
        "postToolUseFailure",
        "subagentStart",
        "subagentStop",
        "beforeShellExecution",
        "afterShellExecution",
        "beforeMCPExecution",
        "afterMCPExecution",
        "beforeReadFile",
        "afterFileEdit",
        "beforeSubmitPrompt",
        "preCompact",
        "stop",
        "afterAgentResponse",
        "afterAgentThought",
        "beforeTabFileRead",
        "afterTabFileEdit",
        "workspaceOpen",
    ],
    group_keys: None,
    handler_keys: &[
        ("command", Holds::Command),
        ("matcher", Holds::Text),
        ("timeout", Holds::Count),
        ("loop_limit", Holds::Count),
        ("failClosed", Holds::Flag),
    ],
    project_root: ".",
};

const PERMISSION_KINDS: [&str; 5] = ["Shell", "Read", "Write", "WebFetch", "Mcp"];

/// Keeps a list in being: the CLI rejects a file that lacks either.
const INERT_RULE: &str = "Mcp(rigger-no-server:no-tool)";

pub struct Cursor;

impl Assistant for Cursor {
    fn title(&self) -> &'static str {
        "Cursor"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["cursor", "cursor-agent"]
    }

    fn user_dir(&self, machine: &Machine) -> PathBuf {
        machine.home.join(".cursor")
    }

    fn can_fall_back_on(&self, _: &str) -> bool {
        false
    }

    fn project_folder(&self) -> ProjectFolder {
        ProjectFolder::Variable
    }

    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()> {
        let dir = found.dir(".cursor");
        found.skills(&dir.join("skills"), 2);
        found.shared_skills(&found.machine.home);
        let servers = Document::new(dir.join("mcp.json"), Format::Jsonc);
        found.servers(&servers, &["mcpServers"], dialects::editor_variables)
    }

    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile> {
        vec![
            ConfigFile::with_mcp_servers(json_file(to, "mcp.json")),
            ConfigFile::without_servers(json_file(to, "hooks.json")),
        ]
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        if matches!(server.transport, Transport::Remote { protocol: Protocol::WebSocket, .. }) {
            return skip("Cursor has no WebSocket transport");
        }
        let server = Spelling { reference: &reference, reserved: &["${"] }.server(to, server)?;
        let mut config = server.to_claude_config();
        // Cursor finds out for itself which protocol a URL speaks.
        if config.shift_remove("type").is_none() {
            config.shift_insert(0, "type".to_owned(), "stdio".into());
        }
        servers::carry_extras(to, &server, &mut config, |_, _| None)?;
        to.value(json_file(to, "mcp.json").key(&["mcpServers", name]), config);
        to.next_step(format!("approve the server in Cursor, or run `agent mcp enable {name}`"));
        Ok(())
    }

    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        let server = env.expand(entry, "${", |env, reference| match reference {
            "userHome" => env.read(platform::HOME_VARIABLE, None),
            "workspaceFolder" => {
                env.site.project().unwrap_or(env.folder()).to_string_lossy().into_owned()
            }
            _ => env.read_or_blank(reference.trim_start_matches("env:")),
        })?;
        Ok(Startup { falls_back_to_sse: true, ..server.into() })
    }

    fn skill(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        skills::install(to, &skills::shared_dir(to, &to.machine.home), name, files)
    }

    /// It outranks an agent of the same name in Claude Code's or Codex's folder.
    fn agent(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let agent = Subagent::read(to, name, text)?;
        let mut fields = agent.fields();
        fields.extend(agent.is_read_only(to).then(|| ("readonly".to_owned(), true.into())));
        let file = to.dir(".cursor").join("agents").join(format!("{name}.md"));
        to.text_file(file, &frontmatter::render(&fields, agent.body));
        Ok(())
    }

    fn command(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let prompt = skills::plain_prompt(to, &frontmatter::parse(text));
        to.text_file(to.dir(".cursor").join("commands").join(format!("{name}.md")), &prompt);
        Ok(())
    }

    fn context(&self, to: &mut Mapper<'_>, context: &Context) -> Result<()> {
        let Some(root) = to.site.project() else {
            return skip("Cursor keeps a user's rules in its settings, not in a file");
        };
        if instructions::goes_in_agents_md(to, root, context) {
            return instructions::add_to_agents_md(to, root, context);
        }
        let fields = Map::from_iter([("alwaysApply".to_owned(), true.into())]);
        let rules = to.dir(".cursor").join("rules").join(&to.id.catalog);
        let rule = frontmatter::render(&fields, crate::model::text::without_bom(&context.text));
        to.text_file(rules.join(format!("{}.mdc", to.id.name())), &rule);
        Ok(())
    }

    fn guardrail(&self, to: &mut Mapper<'_>, files: &Files) -> Result<()> {
        let Permissions { allow, deny } = permissions(files).context("cli.json")?;
        let config = match to.site.project() {
            Some(_) => json_file(to, "cli.json"),
            None => Document::new(cli_dir(to.machine).join("cli-config.json"), Format::Jsonc),
        };
        for (list, rules) in [("allow", &allow), ("deny", &deny)] {
            if rules.is_empty() {
                to.value(config.member(&["permissions", list], INERT_RULE), INERT_RULE);
            }
        }
        for rule in deny {
            to.effect(format!("deny: {rule}"));
            to.value(config.member(&["permissions", "deny"], &rule), rule);
        }
        for rule in allow {
            to.caution(format!("widens permissions: allows {rule} without asking"));
            to.value(config.member(&["permissions", "allow"], &rule), rule);
        }
        to.caution("these rules bind Cursor's CLI, and not its editor");
        Ok(())
    }

    fn hook(&self, to: &mut Mapper<'_>, hook: &Hook) -> Result<()> {
        let hooks = json_file(to, "hooks.json");
        to.value(hooks.key(&["version"]), 1);
        to.next_step_in_project("trust the workspace in Cursor; until then its hooks do not run");
        HOOKS.add_to(to, &hooks, hook)
    }

    fn runs_claude_hooks(&self, to: &Mapper<'_>, event: &str) -> Option<&'static [&'static str]> {
        // Cursor does not follow CLAUDE_CONFIG_DIR.
        let is_in_sight = to.site.project().is_some()
            || Claude.user_dir(to.machine) == to.machine.home.join(".claude");
        (is_in_sight && COMMON_CLAUDE_EVENTS.contains(&event)).then_some(&[
            "let Cursor include third-party configs; until then this hook does not run",
        ])
    }
}

/// These variables move the CLI's own config, and nothing else of Cursor's.
fn cli_dir(machine: &Machine) -> PathBuf {
    let xdg = platform::app_settings_variable().filter(|name| *name == "XDG_CONFIG_HOME");
    (machine.folder("CURSOR_CONFIG_DIR").map(PathBuf::from))
        .or_else(|| Some(machine.folder(xdg?)?.join("cursor")))
        .unwrap_or_else(|| Cursor.user_dir(machine))
}

fn json_file(to: &Mapper<'_>, name: &str) -> Document {
    Document::new(to.dir(".cursor").join(name), Format::Jsonc)
}

fn reference(_: Position<'_>, variable: &Variable) -> Result<String> {
    Ok(match variable.name.as_str() {
        platform::HOME_VARIABLE => "${userHome}".to_owned(),
        _ if variable.is_project() => "${workspaceFolder}".to_owned(),
        name => format!("${{env:{name}}}"),
    })
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CliConfig {
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Permissions {
    allow: Vec<String>,
    deny: Vec<String>,
}

fn permissions(files: &Files) -> Result<Permissions> {
    let text = files.get("cli.json").context("the guardrail has no such file")?.text()?;
    let CliConfig { permissions } =
        serde_path_to_error::deserialize(document::read(Format::Jsonc, &text)?)?;
    let mut rules = permissions.allow.iter().chain(&permissions.deny).peekable();
    ensure!(rules.peek().is_some(), "it holds no rules");
    let is_rule = |rule: &str| {
        let call = rule.strip_suffix(')').and_then(|rule| rule.split_once('('));
        call.is_some_and(|(kind, _)| PERMISSION_KINDS.contains(&kind))
    };
    if let Some(rule) = rules.find(|rule| !is_rule(rule)) {
        bail!("\"{rule}\" is not one of {}(…)", PERMISSION_KINDS.join("(…), "));
    }
    Ok(permissions)
}
