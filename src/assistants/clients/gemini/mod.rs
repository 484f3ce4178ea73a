//! Gemini CLI, whose own `mcp add` writes the values of secrets to disk, so it is never called.

pub mod command;
pub mod hooks;
mod policy;

use anyhow::Result;
use serde_json::Value;

use self::command::{SETTINGS_FORMAT, TRUST};
use crate::assistants::description::*;
use crate::assistants::launcher;
use crate::assistants::render::guardrails;
use crate::assistants::render::markdown;
use crate::assistants::render::servers;
use crate::assistants::render::variables::has_shell_reference;
use crate::assistants::shared::instructions;
use crate::catalog::package::ContextText;
use crate::formats::json::one_or_many;
use crate::mcp::probe::Revisions;
use crate::mcp::server::Transport;
use crate::model::error::skip;
use crate::model::names;

pub const CLIENT: Client = Client {
    product: Product {
        title: "Gemini CLI",
        programs: &["gemini"],
        user_dir: UserDir::InHomeFrom { variable: "GEMINI_CLI_HOME", name: ".gemini" },
        project_dir: Some(".gemini"),
    },
    tested: TestedAgainst::Program,
    servers: Some(SERVERS),
    skills: Some(SkillSupport::Shared(SharedSkills {
        own_depth: 1,
        keep_manual: Some(command::keep_manual),
        steps: &[TRUST],
        ..SharedSkills::USUAL
    })),
    agents: Some(Agents::Custom(agent)),
    commands: Some(CommandSupport::Custom(command::install)),
    own_commands: Some(command::install_own),
    naming: Naming { command: Spelling::Ascii, ..Naming::SHARED },
    contexts: Some(Contexts::Custom(context)),
    permissions: policy::PERMISSIONS,
    guardrails: Some(|out, _, files| match out.site {
        Site::User => guardrails::copy_files(out, "policies", "toml", files, policy::describe),
        Site::Project(_) | Site::Local(_) => {
            skip("Gemini CLI ignores a project's policies; install it at user scope")
        }
    }),
    hooks: Some(Hooks::Native(HOOKS)),
    other_shelves: |at| match at.site.project() {
        Some(root) => vec![Shelf::new(root.join("GEMINI.md"), ShelfContent::Instructions)],
        None => vec![
            Shelf::new(at.path("GEMINI.md"), ShelfContent::Instructions),
            Shelf::new(at.path("extensions"), ShelfContent::Plugins { depth: 1 }),
            Shelf::new(
                at.path("policies"),
                ShelfContent::RuleFiles { ending: "toml", read: policy::effects },
            ),
        ],
    },
    adapter: Some(hooks::ADAPTER),
    ..Client::NONE
};

const SERVERS: Servers = Servers {
    file: ScopedPath::both("settings.json"),
    format: SETTINGS_FORMAT,
    extras: &[("timeout", Holds::Count), ("cwd", Holds::Text), ("description", Holds::Text)],
    syntax: VarSyntax::ShellTwice,
    inherits: Inherits::AllButSecrets,
    revisions: Revisions::Earlier,
    spells_out_secrets: true,
    steps: &[Reminder::Always(
        "trust your working folder in Gemini CLI; until then it starts no server",
    )],
    garbles: |position, value| {
        let expands = has_shell_reference(value) || value.contains("\\$");
        (expands && VarSyntax::ShellTwice.expands_twice(position))
            .then_some("the value contains a \"$\", which Gemini CLI expands again")
    },
    adjust: |out, transport| {
        if let (Transport::Stdio { env, .. }, Site::Project(_) | Site::Local(_)) =
            (transport, out.site)
        {
            // Gemini CLI withholds a variable that looks secret unless the entry names it.
            for input in launcher::inputs(out) {
                env.entry(input).or_insert_with_key(|input| format!("${{{input}:-}}"));
            }
        }
        Ok(())
    },
    oauth: |oauth| {
        let mut table = json!({ "enabled": true, "clientId": oauth["clientId"] });
        if let Some(scopes) = servers::oauth_scopes(oauth) {
            table["scopes"] = scopes;
        }
        if let Some(port) = oauth["callbackPort"].as_u64() {
            table["redirectUri"] = format!("http://localhost:{port}/oauth/callback").into();
        }
        Some(("oauth", table))
    },
    import: crate::mcp::dialect::from_gemini,
    filter: ToolFilter::Keys("includeTools", "excludeTools"),
    ..Servers::USUAL
};

const TOOLS: AgentTools =
    AgentTools::List(BUILT_IN, ServerTools::EachOrAll("mcp_{server}_{tool}", "mcp_*"));
const BUILT_IN: Equivalents = &[
    ("read_file", &[Tool::Read]),
    ("grep_search", &[Tool::Grep]),
    ("glob", &[Tool::Glob]),
    ("list_directory", &[Tool::Glob]),
    ("replace", &[Tool::Edit]),
    ("write_file", &[Tool::Write]),
    ("run_shell_command", &[Tool::Bash]),
    ("web_fetch", &[Tool::WebFetch]),
    ("google_web_search", &[Tool::WebSearch]),
    ("write_todos", &[Tool::TodoWrite]),
    ("activate_skill", &[Tool::Skill]),
];

const HOOKS: HookFormat = HookFormat {
    file: HookFile::Shared("settings.json", SERVERS.format),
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
    group_keys: &[("matcher", Holds::Text), ("sequential", Holds::Flag)],
    handler_keys: &[
        ("command", Holds::Command),
        ("name", Holds::Text),
        ("description", Holds::Text),
        ("timeout", Holds::Count),
        ("env", Holds::Variables),
    ],
    // A project's settings are read only when Gemini CLI starts in its root.
    project_root: ".",
    steps: hooks::ADAPTER.steps,
    review: None,
};

fn agent(out: &mut Output<'_>, name: &str, text: &str) -> Result<()> {
    let mut agent = Subagent::read(out, name, text)?;
    if !agent.name.is_ascii() && !out.adapts() {
        agent.name = names::former(&agent.name);
    }
    agent.name = markdown::portable_name(&agent.name);
    markdown::note_name(out, name, &agent.name);
    let text = agent.render(out, &TOOLS);
    out.steps(
        &[TRUST, Reminder::InProject("acknowledge the project's agents when Gemini CLI asks")],
        name,
    );
    out.text_file(out.path_for("agents/{name}.md", &agent.name), &text)
}

fn context(out: &mut Output<'_>, name: &str, context: &ContextText) -> Result<()> {
    let names = context_names(out, out.site)?;
    let file = names.first().map_or("GEMINI.md", String::as_str);
    out.steps(&[TRUST], name);
    let root = match out.site {
        Site::User => return out.entry_block(out.path(file), context),
        Site::Project(root) | Site::Local(root) => root,
    };
    let (file, import) = (root.join(file), "@AGENTS.md");
    if !instructions::goes_in_agents_md(out, root, context) {
        return out.entry_block(file, context);
    }
    instructions::add_to_agents_md(out, root, context)?;
    if names.iter().any(|name| name == "AGENTS.md")
        || instructions::is_agents_md_or_imports_it(out, root, &file, import)?
    {
        return Ok(());
    }
    if names.is_empty() {
        check_users_context_names(out);
    }
    // Copilot reads GEMINI.md too, but does not follow its imports.
    out.block(file, instructions::IMPORT_BLOCK, import)
}

/// The files that `context.fileName` has Gemini CLI read.
fn context_names(at: &ClientSite<'_>, site: &Site) -> Result<Vec<String>> {
    let settings = at.read(&SERVERS.document(&ClientSite { site, ..*at })?)?;
    let named = one_or_many(&settings["context"]["fileName"]);
    let is_markdown = |name: &&str| names::is_segment(name) && name.ends_with(".md");
    Ok(named.iter().filter_map(Value::as_str).filter(is_markdown).map(str::to_owned).collect())
}

/// A project's files cannot suit each teammate's own choice of names, but the plan can say so.
fn check_users_context_names(out: &mut Output<'_>) {
    let names = context_names(out, &Site::User).unwrap_or_default();
    let has = |name: &str| names.iter().any(|known| known == name);
    if !names.is_empty() && has("AGENTS.md") == has("GEMINI.md") {
        let outcome = if has("AGENTS.md") { "reads it twice" } else { "does not read it" };
        out.caution(format!(
            "with your context.fileName, Gemini CLI {outcome}; set that in the project's settings"
        ));
    }
}
