//! Factory Droid.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product {
        title: "Droid",
        programs: &["droid"],
        user_dir: UserDir::InHomeFrom { variable: "FACTORY_HOME_OVERRIDE", name: ".factory" },
        project_dir: Some(".factory"),
    },
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::both("mcp.json"),
        extras: &[("disabled", Holds::Flag)],
        expands: in_env_and_headers,
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    agents: Some(Agents::Markdown { file: ScopedPath::both("droids/{name}.md"), tools: TOOLS }),
    commands: Some(CommandSupport::Markdown(CommandFile::USUAL)),
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Block("AGENTS.md")),
        ..Instructions::SHARED
    })),
    permissions: Permissions { unknown_tools: &["mcp__"], ..Permissions::NONE },
    adapter: Some(Adapter {
        dialect: HookDialect {
            more_events: &[Event::SubagentStop, Event::PreCompact, Event::Notification],
            tools: &[
                ("Execute", "Bash"),
                ("Create", "Write"),
                ("ApplyPatch", "Edit"),
                ("LS", "Glob"),
                ("FetchUrl", "WebFetch"),
            ],
            // With a high autonomy it takes a hook's "ask" for consent, so a hook never asks.
            root_variable: Some("FACTORY_PROJECT_DIR"),
            ..HookDialect::USUAL
        },
        hidden_by: Some("hooks.json"),
        ..Adapter::USUAL
    }),
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Unnamed);
const BUILT_IN: Equivalents = &[
    ("Read", &[Tool::Read]),
    ("Grep", &[Tool::Grep]),
    ("Glob", &[Tool::Glob]),
    ("LS", &[Tool::Glob]),
    ("Edit", &[Tool::Edit]),
    ("Create", &[Tool::Write]),
    ("Execute", &[Tool::Bash]),
    ("FetchUrl", &[Tool::WebFetch]),
    ("WebSearch", &[Tool::WebSearch]),
    NO_TOOL,
];
