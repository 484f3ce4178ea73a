//! GitHub Copilot's CLI. The Copilot agent in VS Code reads the same files.

use anyhow::Result;

use super::claude;
use crate::assistants::description::*;
use crate::assistants::render::adapter;
use crate::assistants::render::guardrails::NativeRule;
use crate::assistants::render::variables;
use crate::assistants::shared::{instructions, mcp_json};
use crate::assistants::startup::{Environment, Startup};
use crate::catalog::package::ContextText;
use crate::guard::RuleTarget;
use crate::mcp::server::{Server, Transport};
use crate::mcp::template::{Bound, Segment, Variable};
use crate::model::effect::Decision;
use crate::model::error::{Failure, skip};
use crate::model::names::{AssistantId, Nature};
use crate::model::text;

/// A reference to one of these reaches the server as its own text.
const HIDDEN_VARIABLES: &[&str] = &[
    "GITHUB_TOKEN",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "COPILOT_GITHUB_TOKEN",
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "AZURE_OPENAI_API_KEY",
];

const TRUST: Reminder =
    Reminder::InProject("trust the folder in Copilot; until then its servers and hooks stay off");

const RULE: &str = "instructions/{catalog}-{name}.instructions.md";
const HOOK_FILE: &str = "hooks/{catalog}-{name}.json";
const DENIED_URLS: &str = "deniedUrls";

const LOCAL_AGENT_HOOKS: &str = "for VS Code's Local agent, turn on chat.useClaudeHooks; it then runs this hook whatever the matcher";

/// Copilot's agents and commands take the place of the project's Claude Code ones of the same
/// name. Copilot lists a skill once although Claude Code's folder has it too.
pub const CLIENT: Client = Client {
    product: Product {
        title: "Copilot",
        programs: &["copilot"],
        user_dir: UserDir::MovedBy { variable: "COPILOT_HOME", usual: ".copilot" },
        project_dir: Some(".github"),
    },
    tested: TestedAgainst::Program,
    servers: Some(SERVERS),
    skills: Some(SkillSupport::Shared(SharedSkills {
        moved_by: Some("COPILOT_HOME"),
        grants_tools: true,
        ..SharedSkills::USUAL
    })),
    agents: Some(Agents::Markdown {
        file: ScopedPath::both("agents/{name}.agent.md"),
        tools: TOOLS,
    }),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::both(RULE),
        header: Header::Joined("applyTo", &[]),
    }),
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Block("copilot-instructions.md")),
        ..Instructions::with_user_file("copilot-instructions.md")
    })),
    personal_contexts: Some(Contexts::Custom(personal_context)),
    permissions: PERMISSIONS,
    hooks: Some(Hooks::Native(HOOKS)),
    adapter: Some(ADAPTER),
    claude_hooks: Some(ClaudeHooks {
        other_events: &["Notification", "PermissionRequest", "PostToolUseFailure", "SubagentStart"],
        for_user: false,
        steps: &[TRUST, Reminder::Always(LOCAL_AGENT_HOOKS)],
    }),
    borrowed_skills: ScopedPath::project("./.claude/skills"),
    other_shelves: shelves,
    ..Client::NONE
};

const SERVERS: Servers = Servers {
    file: ScopedPath::each("mcp-config.json", "mcp.json"),
    also_reads: &[Foreign::mcp_json(ForeignReading::Right)],
    extras: &[("timeout", Holds::Count), ("cwd", Holds::Text)],
    syntax: VarSyntax::Shell,
    steps: &[TRUST],
    withholds: |_, name| {
        HIDDEN_VARIABLES.contains(&name).then_some("Copilot hides it from servers")
    },
    oauth: |oauth| Some(("oauthClientId", oauth["clientId"].clone())),
    import: crate::mcp::dialect::from_copilot,
    install: install_server,
    start: start_server,
    filter: ToolFilter::Keys("tools", "excludeTools"),
    ..Servers::USUAL
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Each("{server}/{tool}"));
const BUILT_IN: Equivalents = &[
    ("read", &[Tool::Read]),
    ("search", &[Tool::Grep, Tool::Glob]),
    ("edit", &[Tool::Edit, Tool::Write]),
    ("execute", &[Tool::Bash]),
    ("web", &[Tool::WebFetch, Tool::WebSearch]),
    ("agent", &[Tool::Agent]),
    ("todo", &[Tool::TodoWrite]),
];

/// Its only rules in a file are the URLs that the user's settings deny.
const PERMISSIONS: Permissions = Permissions {
    nearest: |rule, at| {
        let RuleTarget::Domain(host) = &rule.target else { return None };
        let is_known_form = !host.strip_prefix("*.").unwrap_or(host).contains('*');
        (is_known_form && rule.decision == Decision::Deny && *at.site == Site::User)
            .then(|| rule.clone())
    },
    write: |out, rules| {
        let settings = Document::new(out.path("settings.json"), Format::Jsonc);
        for rule in rules {
            let RuleTarget::Domain(host) = &rule.target else { continue };
            for url in [format!("https://{host}"), format!("http://{host}")] {
                out.value(settings.member(&[DENIED_URLS], &url), url);
            }
        }
        Ok(())
    },
    read: |sites| {
        let Some(at) = sites.iter().find(|at| *at.site == Site::User) else {
            return Ok(Vec::new());
        };
        let settings = Document::new(at.path("settings.json"), Format::Jsonc);
        let found = |url: &str| {
            let host = url.split_once("://").map_or(url, |(_, host)| host);
            let (address, meaning) =
                (settings.member(&[DENIED_URLS], url), format!("WebFetch(domain:{host})"));
            NativeRule::new(address, url, Decision::Deny, &[meaning])
        };
        let value = at.read(&settings)?;
        let urls = value[DENIED_URLS].as_array().into_iter().flatten();
        Ok(urls.filter_map(|url| url.as_str()).map(found).collect())
    },
    ..Permissions::NONE
};

/// Under Claude Code's name for an event, Copilot sends Claude Code's names for its tools.
const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        more_events: &[Event::PostToolUseFailure, Event::PreCompact, Event::SubagentStop],
        // Those of VS Code's Local agent, which reads the same files.
        tools: &[
            ("run_in_terminal", "Bash"),
            ("read_file", "Read"),
            ("create_file", "Write"),
            ("replace_string_in_file", "Edit"),
            ("multi_replace_string_in_file", "Edit"),
            ("insert_edit_into_file", "Edit"),
            ("apply_patch", "Edit"),
            ("fetch_webpage", "WebFetch"),
        ],
        served: ("", "-"),
        asks_about: |_| true,
        context: Event::WITH_CONTEXT,
        // The nested text that goes with it is for VS Code.
        context_as: ContextAs::TopLevel,
        replies: ReplyStyle::Json,
        root_variable: Some("COPILOT_PROJECT_DIR"),
        reshape: |payload| {
            if let Some(edits) = payload["tool_input"]["replacements"].as_array() {
                let paths = edits.iter().map(|edit| edit["filePath"].clone()).collect();
                payload["tool_input"]["paths"] = paths;
            }
        },
        ..HookDialect::USUAL
    },
    entries: Entries::Custom(|out, name, entries| {
        let hooks = adapter::by_trigger(
            entries,
            |it| json!({ "type": "command", "command": it.command, "timeoutSec": it.timeout }),
        );
        let content = json!({ "version": 1, "hooks": hooks });
        out.text_file(out.path_for(HOOK_FILE, name), &format!("{content:#}\n"))
    }),
    fails_closed: true,
    on_windows: WindowsShell::PowerShell,
    shared_with: Some(AssistantId::Copilot),
    is_caller: |payload| {
        payload.get("timestamp").is_some() && std::env::var_os("COPILOT_PROJECT_DIR").is_some()
    },
    steps: &[
        TRUST,
        Reminder::InProject("start Copilot in the project's root; below it, it runs no hook"),
    ],
    ..Adapter::USUAL
};

const HOOKS: HookFormat = HookFormat {
    file: HookFile::Own(HOOK_FILE),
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
    group_keys: &[],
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
    steps: &[TRUST],
    review: None,
};

fn shelves(at: &ClientSite<'_>) -> Vec<Shelf> {
    let (copies, is_project) = (at.path("installed-plugins"), at.site.project().is_some());
    let settings = at.path(if is_project { "copilot/settings.json" } else { "settings.json" });
    let settings = Document::new(settings, Format::Jsonc);
    // A plugin of a marketplace that is a folder is not copied.
    let mut plugins = claude::shelves::plugins(at, [settings.clone()]);
    let is_copied =
        |id: &str| id.split_once('@').is_some_and(|(name, of)| copies.join(of).join(name).is_dir());
    plugins.retain(|plugin| !is_copied(&plugin.name));
    let agents = Shelf::new(at.path("./.claude/agents"), ShelfContent::Prompts(Nature::Agent));
    let own =
        [Shelf::settings(settings), Shelf::new(copies.clone(), ShelfContent::Plugins { depth: 2 })];
    let plugins = plugins.into_iter().map(Shelf::plugin);
    plugins.chain(own).chain(is_project.then(|| agents.borrowed())).collect()
}

/// Copilot reads Claude Code's rules, so it shares that file where the text is the same.
fn personal_context(out: &mut Output<'_>, name: &str, context: &ContextText) -> Result<()> {
    if context.uniform && context.readers.contains(&AssistantId::Claude) {
        let rule = out.path_for(instructions::CLAUDE_RULE, name);
        let folder = claude::documents::PRODUCT.dir(out.machine, out.site);
        return out.text_file(folder.join(rule.strip_prefix(out.dir())?), &context.text);
    }
    let rule = format!("---\napplyTo: \"**\"\n---\n{}", text::without_bom(&context.text));
    out.text_file(out.path_for(RULE, name), &rule)
}

fn install_server(
    servers: &Servers,
    out: &mut Output<'_>,
    name: &str,
    server: &Server<Bound>,
) -> Result<()> {
    let Some(root) = out.site.project() else {
        let protected = server.map(|at, text| protect(out, at, text));
        return servers.add(out, name, &protected);
    };
    let lists = |key: &str| {
        server
            .extras
            .get(key)
            .is_some_and(|it| it.to_json()[0].as_str().is_some_and(|it| it != "*"))
    };
    if lists("tools") && matches!(server.transport, Transport::Remote { .. }) {
        return skip(
            "with `tools` in .mcp.json, Claude Code would drop this remote server; user scope or `excludeTools` would work",
        );
    }
    if lists("tools") || lists("excludeTools") {
        out.remark(mcp_json::OTHER_READERS);
    }
    // The entry must be Claude Code's, but Copilot's own limits hold for it.
    servers.encode(out, server)?;
    server.try_map(|position, bound| check_unprotected(out, position, bound))?;
    let name = mcp_json::server_name(out, name)?;
    let entry = mcp_json::entry(out, &name, server)?;
    let document = match mcp_json::would_hide(out.disk, root) {
        Some(file) => Document::new(file, Format::Jsonc),
        None => Document { format: Format::Jsonc, ..mcp_json::document(root) },
    };
    out.value(document.key(&[servers.key, &name]), entry);
    Ok(())
}

/// Copilot also replaces a value in `env` that is the name of a variable.
fn start_server(
    servers: &Servers,
    entry: &JsonObject,
    env: &mut Environment<'_>,
) -> Result<Startup> {
    env.withhold(HIDDEN_VARIABLES);
    let mut entry = entry.clone();
    for (_, value) in entry.get_mut("env").and_then(|it| it.as_object_mut()).into_iter().flatten() {
        if let Some(name) = value.as_str().filter(|name| env.variables.contains_key(*name)) {
            *value = format!("${{{name}:-}}").into();
        }
    }
    servers.expand(&entry, env)
}

fn protect(out: &Output<'_>, position: Position<'_>, bound: &Bound) -> Bound {
    match variable_name(position, bound) {
        Some(text) if is_capitals(text) || out.machine.is_exported(text) => {
            let (name, fallback) = (variables::NEVER_SET.to_owned(), Some(text.to_owned()));
            Bound::from_iter([Segment::Variable(Variable { name, input: None, fallback })])
        }
        _ => bound.clone(),
    }
}

fn variable_name<'b>(position: Position<'_>, bound: &'b Bound) -> Option<&'b str> {
    bound.as_text().filter(|text| matches!(position, Position::Env(_)) && text::is_identifier(text))
}

fn is_capitals(name: &str) -> bool {
    !name.contains(char::is_lowercase)
}

fn check_unprotected(out: &mut Output<'_>, position: Position<'_>, bound: &Bound) -> Result<()> {
    let expands = |segment: &Segment| matches!(segment, Segment::Text(t) if variables::has_shell_reference(t));
    let (name, place) = (variable_name(position, bound), position.describe());
    if bound.segments().iter().any(expands) {
        return skip(format!(
            "Copilot would put a variable's value for the text of {place}; user scope can prevent that"
        ));
    }
    if let Some(name) = name.filter(|name| out.machine.is_exported(name)) {
        let failure = Failure::request(format!(
            "Copilot would put the value of your variable {name} in {place}"
        ));
        out.object(failure.hint(format!("unset {name}, or install it for Copilot at user scope")));
    } else if let Some(name) = name.filter(|name| is_capitals(name)) {
        out.caution(format!(
            "wherever a variable {name} is set, Copilot puts its value in {place}"
        ));
    }
    Ok(())
}
