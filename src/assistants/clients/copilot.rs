//! GitHub Copilot: the CLI and VS Code, which read the same files.

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::claude;
use crate::assistants::Assistant;
use crate::assistants::configs::ConfigFile;
use crate::assistants::inventory::{Config, Inventory, dialects};
use crate::assistants::mapper::Mapper;
use crate::assistants::render::dollars;
use crate::assistants::render::hooks::{COMMON_CLAUDE_EVENTS, Holds, HookFormat};
use crate::assistants::render::servers::{self, Spelling};
use crate::assistants::render::subagent::{Subagent, Toolbox};
use crate::assistants::shared::{instructions, skills};
use crate::assistants::startup::{self, Environment, Startup};
use crate::catalog::package::{Context, Hook};
use crate::formats::document::Format;
use crate::mcp::server::{Position, Protocol, Server, Transport};
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::error::{Failure, skip};
use crate::model::names::AssistantId;
use crate::model::text;
use crate::resource::Document;
use crate::sys::blob::Files;
use crate::sys::machine::Machine;

/// A reference to one of these reaches the server as its own text.
const HIDDEN_VARIABLES: &[&str] = &[
    "GITHUB_TOKEN",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "COPILOT_GITHUB_TOKEN",
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
];

const TRUST: &str = "trust the folder in Copilot; until then its servers and hooks stay off";

const LOCAL_AGENT_HOOKS: &str = "for VS Code's Local agent, turn on chat.useClaudeHooks; it then runs this hook whatever the matcher";

const TOOLS: Toolbox = Toolbox {
    built_in: &[
        ("read", &["Read"]),
        ("search", &["Grep", "Glob"]),
        ("edit", &["Edit", "Write"]),
        ("execute", &["Bash"]),
        ("web", &["WebFetch", "WebSearch"]),
        ("agent", &["Agent"]),
        ("todo", &["TodoWrite"]),
    ],
    served: |server, tool| format!("{server}/{tool}"),
    all_served: None,
};

const HOOKS: HookFormat = HookFormat {
    assistant: AssistantId::Copilot,
    events: &[
        "sessionStart",
        "sessionEnd",
        "userPromptSubmitted",
        "userPromptTransformed",
        "preToolUse",
        "preMcpToolCall",
        "postToolUse",
        "postToolUseFailure",
        "permissionRequest",
        "agentStop",
        "subagentStart",
        "subagentStop",
        "preCompact",
        "notification",
        "errorOccurred",
    ],
    group_keys: None,
    handler_keys: &[
        ("bash", Holds::Command),
        ("powershell", Holds::Command),
        ("command", Holds::Command),
        ("matcher", Holds::Text),
        ("cwd", Holds::Text),
        ("env", Holds::Variables),
        ("timeoutSec", Holds::Count),
    ],
    project_root: ".",
};

const USER_SERVERS: &str = "mcp-config.json";

pub struct Copilot;

impl Assistant for Copilot {
    fn title(&self) -> &'static str {
        "Copilot"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["copilot", "code"]
    }

    fn user_dir(&self, machine: &Machine) -> PathBuf {
        machine.folder("COPILOT_HOME").map_or_else(|| machine.home.join(".copilot"), PathBuf::from)
    }

    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()> {
        let dir = found.dir(".github");
        found.skills(&dir.join("skills"), 2);
        found.shared_skills(&found.machine.home);
        let jsonc = |file| Document::new(file, Format::Jsonc);
        let Some(root) = found.site.project() else {
            return found.servers(
                &jsonc(dir.join(USER_SERVERS)),
                &["mcpServers"],
                in_catalog_terms,
            );
        };
        found.servers(&jsonc(dir.join("mcp.json")), &["mcpServers"], in_catalog_terms)?;
        // Read as Claude Code reads it, or one server would become two entries.
        found.servers(&jsonc(root.join(".mcp.json")), &["mcpServers"], |_| {})?;
        let editors = jsonc(root.join(".vscode").join("mcp.json"));
        found.servers(&editors, &["servers"], dialects::editor_variables)
    }

    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile> {
        let file = match to.site.project() {
            Some(root) => {
                file_that_mcp_json_would_hide(to, root).unwrap_or_else(|| root.join(".mcp.json"))
            }
            None => self.user_dir(to.machine).join(USER_SERVERS),
        };
        vec![ConfigFile::with_mcp_servers(Document::new(file, Format::Jsonc))]
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        if matches!(server.transport, Transport::Remote { protocol: Protocol::WebSocket, .. }) {
            return skip("Copilot has no WebSocket transport");
        }
        let Ok(protected) = server
            .try_map(|position, bound| Ok::<_, Infallible>(protect(to.machine, position, bound)));
        let spelt = Spelling { reference: &reference, reserved: &[] }.server(to, &protected)?;
        warn_of_local_agent(to, server);
        let mut config = spelt.to_claude_config();
        servers::carry_extras(to, &spelt, &mut config, |key, value| {
            let is_list = value.as_array().is_some_and(|tools| tools.iter().all(|t| t.is_string()));
            match key {
                "timeout" if value.is_u64() => Some(value),
                "cwd" if value.is_string() => Some(value),
                "tools" if is_list => Some(value),
                _ => None,
            }
        })?;
        if let Some(root) = to.site.project() {
            return project_server(to, root, name, server);
        }
        let file = self.user_dir(to.machine).join(USER_SERVERS);
        to.value(Document::new(file, Format::Jsonc).key(&["mcpServers", name]), config);
        Ok(())
    }

    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        env.withhold(HIDDEN_VARIABLES);
        let server = startup::parse_with(entry, |position, text| match position {
            Position::Env(_) if env.variables.contains_key(text) => env.read(text, Some("")),
            _ => dollars::expand(env, text),
        })?;
        Ok(Startup { cwd: startup::extra(&server, "cwd"), ..server.into() })
    }

    /// Copilot lists a skill once although Claude Code's folder has it too.
    fn skill(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        let dir = match (to.site.project(), to.machine.folder("COPILOT_HOME")) {
            (None, Some(moved)) => moved.join("skills"),
            _ => skills::shared_dir(to, &to.machine.home),
        };
        skills::install(to, &dir, name, files)
    }

    /// It takes the place of the project's Claude Code agent of the same name.
    fn agent(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let agent = Subagent::read(to, name, text)?.render(to, &TOOLS);
        to.text_file(to.dir(".github").join("agents").join(format!("{name}.agent.md")), &agent);
        Ok(())
    }

    /// It takes the place of the project's Claude Code command of the same name.
    fn command(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        // A skill in Copilot's own folder hides the one of that name in the shared folder.
        let suffix = if to.has_skill_namesake && to.adapts() { "-command" } else { "" };
        let name = &format!("{name}{suffix}");
        skills::install_command(to, &to.dir(".github").join("skills"), name, text, Files::new())
    }

    fn context(&self, to: &mut Mapper<'_>, context: &Context) -> Result<()> {
        if let Some(root) = to.site.project() {
            if instructions::goes_in_agents_md(to, root, context) {
                return instructions::add_to_agents_md(to, root, context);
            }
            to.remark("Copilot also reads the text that this entry gives other assistants here");
        }
        let file = to.dir(".github").join("copilot-instructions.md");
        to.block(file, &to.id.to_string(), &context.text)
    }

    fn hook(&self, to: &mut Mapper<'_>, hook: &Hook) -> Result<()> {
        let content = json!({ "version": 1, "hooks": HOOKS.read(to, hook)? });
        let name = format!("{}-{}.json", to.id.catalog, to.id.name());
        to.text_file(to.dir(".github").join("hooks").join(name), &format!("{content:#}\n"));
        to.next_step_in_project(TRUST);
        Ok(())
    }

    fn runs_claude_hooks(&self, to: &Mapper<'_>, event: &str) -> Option<&'static [&'static str]> {
        let others = ["Notification", "PermissionRequest", "PostToolUseFailure", "SubagentStart"];
        let is_fired = COMMON_CLAUDE_EVENTS.contains(&event) || others.contains(&event);
        (to.site.project().is_some() && is_fired).then_some(&[TRUST, LOCAL_AGENT_HOOKS])
    }
}

fn reference(_: Position<'_>, variable: &Variable) -> Result<String> {
    if HIDDEN_VARIABLES.contains(&variable.name.as_str()) {
        return Err(servers::unusable_variable(variable, "Copilot hides it from servers"));
    }
    dollars::reference(variable)
}

/// VS Code's Local agent finds these servers too, and fills in no variable.
fn warn_of_local_agent(to: &mut Mapper<'_>, server: &Server<Bound>) {
    let mut names = IndexSet::new();
    server.visit(|_, text| names.extend(text.variables().map(|it| format!("${{{}}}", it.name))));
    if !names.is_empty() {
        to.caution(format!(
            "VS Code's Local agent sends {} as text, not the value; use Copilot CLI or VS Code's Copilot agent",
            text::join(names, ", ")
        ));
    }
}

/// Copilot also replaces a value in `env` that is the name of a variable.
fn protect(machine: &Machine, position: Position<'_>, bound: &Bound) -> Bound {
    match variable_name(position, bound) {
        Some(name) if is_capitals(name) || machine.is_exported(name) => {
            Bound::text(dollars::verbatim(name))
        }
        _ => dollars::protect(bound, &dollars::verbatim("$")),
    }
}

fn variable_name<'b>(position: Position<'_>, bound: &'b Bound) -> Option<&'b str> {
    bound.as_text().filter(|text| matches!(position, Position::Env(_)) && text::is_identifier(text))
}

fn is_capitals(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

/// `.mcp.json` is Claude Code's file too, so the entry must be Claude Code's to the byte.
fn project_server(
    to: &mut Mapper<'_>,
    root: &Path,
    name: &str,
    server: &Server<Bound>,
) -> Result<()> {
    server.try_map(|position, bound| check_unprotected(to, position, bound))?;
    let name = claude::server_name(to, name)?;
    let config = claude::server_config(to, &name, server)?;
    let document = match file_that_mcp_json_would_hide(to, root) {
        Some(file) => Document::new(file, Format::Jsonc),
        None => Document { format: Format::Jsonc, ..claude::documents::servers(to.disk, to.site) },
    };
    to.value(document.key(&["mcpServers", &name]), config);
    to.next_step(TRUST);
    Ok(())
}

/// Copilot reads `.github/mcp.json` only while there is no `.mcp.json`.
pub(super) fn file_that_mcp_json_would_hide(to: &Mapper<'_>, root: &Path) -> Option<PathBuf> {
    Some(root.join(".github").join("mcp.json"))
        .filter(|file| to.disk.exists(file) && !to.disk.exists(&root.join(".mcp.json")))
}

fn check_unprotected(to: &mut Mapper<'_>, position: Position<'_>, bound: &Bound) -> Result<()> {
    let expands = |segment: &Segment| matches!(segment, Segment::Text(t) if dollars::expands(t));
    let (name, place) = (variable_name(position, bound), position.describe());
    if bound.segments().iter().any(expands) {
        return skip(format!(
            "Copilot would put a variable's value for the text of {place}; user scope can prevent that"
        ));
    }
    if let Some(name) = name.filter(|name| to.machine.is_exported(name)) {
        let failure = Failure::request(format!(
            "Copilot would put the value of your variable {name} in {place}"
        ));
        to.object(failure.hint(format!("unset {name}, or install it for Copilot at user scope")));
    } else if let Some(name) = name.filter(|name| is_capitals(name)) {
        to.caution(format!("wherever a variable {name} is set, Copilot puts its value in {place}"));
    }
    Ok(())
}

fn in_catalog_terms(config: &mut Config) {
    dialects::bare_dollars(config);
    config.retain(|key, value| key != "tools" || *value != serde_json::json!(["*"]));
}
