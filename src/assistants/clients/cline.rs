//! Cline: the CLI and the editor extension, which read the same files.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product::movable("Cline", &["cline"], ".cline", "CLINE_DIR"),
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::user("data/settings/cline_mcp_settings.json"),
        moved_by: &[
            ("CLINE_DATA_DIR", "settings/cline_mcp_settings.json"),
            ("CLINE_MCP_SETTINGS_PATH", ""),
        ],
        format: Format::Json,
        entry: EntryKeys {
            // The type "http" would invalidate the whole file.
            remotes: &[
                (Http, ProtocolMark::Type("streamableHttp")),
                (Sse, ProtocolMark::Type("sse")),
                (Sse, ProtocolMark::Url("url")),
            ],
            ..EntryKeys::USUAL
        },
        extras: &[("cwd", Holds::Text), ("disabled", Holds::Flag)],
        // The extension fills in `${env:NAME}`, and the CLI does not.
        syntax: VarSyntax::Unknown,
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::NEVER_MANUAL)),
    agents: Some(Agents::Markdown { file: ScopedPath::both("agents/{name}.yaml"), tools: TOOLS }),
    commands: Some(CommandSupport::Prompt(ScopedPath::both("workflows/{name}.md"))),
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Rule("./.clinerules/{catalog}-{name}.md", "")),
        ..Instructions::SHARED
    })),
    borrowed_skills: ScopedPath::project("./.claude/skills"),
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Unnamed);
const BUILT_IN: Equivalents = &[
    ("read_files", &[Tool::Read]),
    ("search_codebase", &[Tool::Grep]),
    ("run_commands", &[Tool::Bash]),
    ("editor", &[Tool::Edit, Tool::Write]),
    ("fetch_web_content", &[Tool::WebFetch]),
    ("skills", &[Tool::Skill]),
];
