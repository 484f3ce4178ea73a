//! Gemini CLI. Its own `mcp add` writes the values of secrets to disk, so it is never called.

mod policy;

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::{Map, Value};

use crate::assistants::configs::ConfigFile;
use crate::assistants::inventory::{Inventory, dialects};
use crate::assistants::mapper::Mapper;
use crate::assistants::render::hooks::{Holds, HookFormat};
use crate::assistants::render::markdown::text_field;
use crate::assistants::render::servers::{self, Spelling};
use crate::assistants::render::subagent::{Subagent, Toolbox};
use crate::assistants::render::{dollars, rule_files};
use crate::assistants::shared::{instructions, skills};
use crate::assistants::startup::{self, Environment, Startup};
use crate::assistants::{Assistant, launched};
use crate::catalog::package::{Context, Hook};
use crate::formats::document::{Format, to_toml};
use crate::formats::frontmatter;
use crate::mcp::probe::Revisions;
use crate::mcp::server::{Position, Protocol, Server, Transport};
use crate::mcp::template::{Bound, Variable};
use crate::model::error::skip;
use crate::model::names::{self, AssistantId};
use crate::resource::Document;
use crate::sys::blob::Files;
use crate::sys::machine::Machine;

const TRUST: &str = "trust the folder in Gemini CLI; until then it loads nothing of the project's";

/// Gemini CLI would run, read or replace these in a command's text.
const INJECTIONS: [&str; 3] = ["!{", "@{", "{{args}}"];

const TOOLS: Toolbox = Toolbox {
    built_in: &[
        ("read_file", &["Read"]),
        ("grep_search", &["Grep"]),
        ("glob", &["Glob"]),
        ("list_directory", &["Glob"]),
        ("replace", &["Edit"]),
        ("write_file", &["Write"]),
        ("run_shell_command", &["Bash"]),
        ("web_fetch", &["WebFetch"]),
        ("google_web_search", &["WebSearch"]),
        ("write_todos", &["TodoWrite"]),
        ("activate_skill", &["Skill"]),
    ],
    served: |server, tool| format!("mcp_{server}_{tool}"),
    all_served: Some("mcp_*"),
};

const HOOKS: HookFormat = HookFormat {
    assistant: AssistantId::Gemini,
    events: &[
        "SessionStart",
        "SessionEnd",
        "BeforeAgent",
        "AfterAgent",
        "BeforeModel",
        "AfterModel",
        "BeforeToolSelection",
        "BeforeTool",
        "AfterTool",
        "PreCompress",
        "Notification",
    ],
    group_keys: Some(&[("matcher", Holds::Text), ("sequential", Holds::Flag)]),
    handler_keys: &[
        ("command", Holds::Command),
        ("name", Holds::Text),
        ("description", Holds::Text),
        ("timeout", Holds::Count),
        ("env", Holds::Variables),
    ],
    // A project's settings are read only when Gemini CLI starts in its root.
    project_root: ".",
};

pub struct Gemini;

impl Assistant for Gemini {
    fn title(&self) -> &'static str {
        "Gemini CLI"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["gemini"]
    }

    fn user_dir(&self, machine: &Machine) -> PathBuf {
        home(machine).join(".gemini")
    }

    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()> {
        let dir = found.dir(".gemini");
        found.skills(&dir.join("skills"), 1);
        found.shared_skills(home(found.machine));
        let settings = Document::new(dir.join("settings.json"), Format::JsonComments);
        found.servers(&settings, &["mcpServers"], |config| {
            dialects::bare_dollars(config);
            if let Some(url) = config.shift_remove("httpUrl") {
                config.insert("url".to_owned(), url);
            }
        })
    }

    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile> {
        vec![ConfigFile::with_mcp_servers(settings(to))]
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        let config = server_config(to, server)?;
        to.value(settings(to).key(&["mcpServers", name]), config);
        to.next_step("trust your working folder in Gemini CLI; until then it starts no server");
        Ok(())
    }

    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        let server = startup::parse_with(entry, |position, text| {
            let once = dollars::expand(env, text);
            // The second pass only takes out escapes, since a name in it may be part of a secret.
            if is_expanded_twice(position) { once.replace("\\$", "$") } else { once }
        })?;
        env.variables.retain(|name, _| !crate::security::credentials::is_sensitive_name(name));
        Ok(Startup {
            cwd: startup::extra(&server, "cwd"),
            revisions: Revisions::Earlier,
            ..server.into()
        })
    }

    fn has_manual_skills(&self) -> bool {
        false
    }

    fn skill(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        to.next_step_in_project(TRUST);
        skills::install(to, &skills::shared_dir(to, home(to.machine)), name, files)
    }

    fn agent(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let mut agent = Subagent::read(to, name, text)?;
        agent.name = skills::portable_name(&agent.name);
        skills::note_name(to, name, &agent.name);
        let file = to.dir(".gemini").join("agents").join(format!("{}.md", agent.name));
        let text = agent.render(to, &TOOLS);
        to.text_file(file, &text);
        to.next_step_in_project(TRUST);
        to.next_step_in_project("acknowledge the project's agents when Gemini CLI asks");
        Ok(())
    }

    fn command(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let command = frontmatter::parse(text);
        if let Some(injection) = INJECTIONS.iter().find(|text| command.body.contains(**text)) {
            return skip(format!("its text holds \"{injection}\", which Gemini CLI would expand"));
        }
        skills::note_losses(to, &command);
        // The space keeps a `!` or `@` before the arguments from opening an injection.
        let prompt = (command.body.replace("$ARGUMENTS", "{{args}}"))
            .replace("!{", "! {")
            .replace("@{", "@ {");
        let description = text_field(&command.fields, "description");
        let mut fields = Map::from_iter(description.map(|t| ("description".to_owned(), t.into())));
        fields.insert("prompt".to_owned(), prompt.into());
        let file = to.dir(".gemini").join("commands").join(format!("{name}.toml"));
        to.text_file(file, &to_toml(&fields)?);
        to.next_step_in_project(TRUST);
        Ok(())
    }

    fn context(&self, to: &mut Mapper<'_>, context: &Context) -> Result<()> {
        let names = context_names(to, &settings(to))?;
        let dir = to.site.project().map_or_else(|| self.user_dir(to.machine), Path::to_owned);
        let file = dir.join(names.first().map_or("GEMINI.md", String::as_str));
        to.next_step_in_project(TRUST);
        if to.site.project().is_none() || !instructions::goes_in_agents_md(to, &dir, context) {
            return to.block(file, &to.id.to_string(), &context.text);
        }
        instructions::add_to_agents_md(to, &dir, context)?;
        let import = "@AGENTS.md";
        if names.iter().any(|name| name == "AGENTS.md")
            || instructions::is_agents_md_or_imports_it(to, &dir, &file, import)?
        {
            return Ok(());
        }
        if names.is_empty() {
            check_users_context_names(to);
        }
        // Copilot reads GEMINI.md too, but does not follow its imports.
        to.block(file, instructions::IMPORT_BLOCK, import)
    }

    fn guardrail(&self, to: &mut Mapper<'_>, files: &Files) -> Result<()> {
        if to.site.project().is_some() {
            return skip("Gemini CLI ignores a project's policies; install it at user scope");
        }
        let policies = self.user_dir(to.machine).join("policies");
        rule_files::install(to, &policies, "toml", files, policy::describe)
    }

    fn hook(&self, to: &mut Mapper<'_>, hook: &Hook) -> Result<()> {
        to.next_step("trust your working folder in Gemini CLI; until then it runs no hook");
        HOOKS.add_to(to, &settings(to), hook)
    }
}

/// `GEMINI_CLI_HOME` replaces the home itself, and so moves `.agents` too.
fn home(machine: &Machine) -> &Path {
    machine.folder("GEMINI_CLI_HOME").unwrap_or(&machine.home)
}

fn settings(to: &Mapper<'_>) -> Document {
    settings_in(&to.dir(".gemini"))
}

/// A trailing comma keeps Gemini CLI from starting.
fn settings_in(dir: &Path) -> Document {
    Document::new(dir.join("settings.json"), Format::JsonComments)
}

/// The files that `context.fileName` has Gemini CLI read.
fn context_names(to: &Mapper<'_>, settings: &Document) -> Result<Vec<String>> {
    let settings = to.read(settings)?;
    let named = &settings["context"]["fileName"];
    let named = named.as_array().map_or(std::slice::from_ref(named), Vec::as_slice);
    let is_markdown = |name: &&str| names::is_segment(name) && name.ends_with(".md");
    Ok(named.iter().filter_map(Value::as_str).filter(is_markdown).map(str::to_owned).collect())
}

/// A project's files cannot suit each teammate's own choice of names, but the plan can say so.
fn check_users_context_names(to: &mut Mapper<'_>) {
    let names = context_names(to, &settings_in(&Gemini.user_dir(to.machine))).unwrap_or_default();
    let has = |name: &str| names.iter().any(|known| known == name);
    if !names.is_empty() && has("AGENTS.md") == has("GEMINI.md") {
        let outcome = if has("AGENTS.md") { "reads it twice" } else { "does not read it" };
        to.caution(format!(
            "with your context.fileName, Gemini CLI {outcome}; set that in the project's settings"
        ));
    }
}

fn is_expanded_twice(position: Position<'_>) -> bool {
    matches!(position, Position::Env(_) | Position::Header(_))
}

fn reference(_: Position<'_>, variable: &Variable) -> Result<String> {
    dollars::reference(variable)
}

fn server_config(to: &mut Mapper<'_>, server: &Server<Bound>) -> Result<Map<String, Value>> {
    if matches!(server.transport, Transport::Remote { protocol: Protocol::WebSocket, .. }) {
        return skip("Gemini CLI has no WebSocket transport");
    }
    servers::check_values(to, server, |position, value| {
        (is_expanded_twice(position) && (dollars::expands(value) || value.contains("\\$")))
            .then_some("its value holds a \"$\", which Gemini CLI expands again")
    });
    let Ok(protected) = server.try_map(|position, bound| {
        let escape = if is_expanded_twice(position) { "\\" } else { "" };
        Ok::<_, Infallible>(dollars::protect(bound, &format!("{escape}{}", dollars::verbatim("$"))))
    });
    let mut server = Spelling { reference: &reference, reserved: &[] }.server(to, &protected)?;
    if let (Transport::Stdio { env, .. }, Some(_)) = (&mut server.transport, to.site.project()) {
        // Gemini CLI withholds a variable that looks secret unless the entry names it.
        for input in launched::inputs(to) {
            env.entry(input).or_insert_with_key(|input| format!("${{{input}:-}}"));
        }
    }
    let mut config = server.to_claude_config();
    servers::carry_extras(to, &server, &mut config, |key, value| {
        let is_list = value.as_array().is_some_and(|tools| tools.iter().all(Value::is_string));
        match key {
            "timeout" if value.is_u64() => Some(value),
            "cwd" | "description" if value.is_string() => Some(value),
            "includeTools" | "excludeTools" if is_list => Some(value),
            _ => None,
        }
    })?;
    Ok(config)
}
