//! Devin: the desktop app, formerly Windsurf, and the CLI.

use crate::assistants::description::*;
use crate::mcp::dialect;

const RULE: &str = "rules/{catalog}-{name}.md";

pub const CLIENT: Client = Client {
    product: Product {
        title: "Devin",
        programs: &["devin", "devin-desktop"],
        user_dir: UserDir::InConfigOrApps("devin", "devin"),
        project_dir: Some(".devin"),
    },
    servers: Some(Servers {
        file: ScopedPath::both("mcp_config.json"),
        other_file: |at| at.site.is_local().then(|| at.path("mcp_config.local.json")),
        entry: EntryKeys { renamed: &[("type", "transport")], ..EntryKeys::USUAL },
        extras: &[("disabled", Holds::Flag)],
        // Its makers document variables only for OAuth.
        syntax: VarSyntax::Unknown,
        falls_back_to_sse: true,
        oauth: |oauth| Some(("oauthClientId", oauth["clientId"].clone())),
        import: dialect::from_any,
        filter: ToolFilter::ExcludeKey("disabledTools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::NEVER_MANUAL)),
    agents: Some(Agents::Markdown { file: ScopedPath::both("agents/{name}.md"), tools: TOOLS }),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Rule(RULE, "trigger: always_on")),
        ..Instructions::with_user_file("AGENTS.md")
    })),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::each("~/.devin/rules/{catalog}-{name}.md", RULE),
        header: Header::Joined("globs", &[("trigger", "glob")]),
    }),
    borrowed_skills: ScopedPath::project("./.claude/skills"),
    permissions: Permissions { unknown_tools: &["Read", "Edit"], ..Permissions::NONE },
    adapter: Some(Adapter {
        dialect: HookDialect {
            tools: &[("exec", "Bash")],
            // The arguments of its other tools are not documented.
            unseen: &["Read", "Write", "Edit", "Grep", "Glob", "WebFetch"],
            root_variable: Some("DEVIN_PROJECT_DIR"),
            ..HookDialect::USUAL
        },
        entries: Entries::Groups(ScopedPath::both("config.json"), Format::Jsonc),
        is_caller: |payload| {
            payload.get("cwd").is_none() && std::env::var_os("DEVIN_PROJECT_DIR").is_some()
        },
        ..Adapter::USUAL
    }),
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Each("mcp__{server}__{tool}"));
const BUILT_IN: Equivalents = &[
    ("read", &[Tool::Read]),
    ("grep", &[Tool::Grep]),
    ("glob", &[Tool::Glob]),
    ("edit", &[Tool::Edit, Tool::Write]),
    ("exec", &[Tool::Bash]),
];
