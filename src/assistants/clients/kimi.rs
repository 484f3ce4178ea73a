//! Kimi Code.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product::movable("Kimi Code", &["kimi"], ".kimi-code", "KIMI_CODE_HOME"),
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::both("mcp.json"),
        format: Format::Json,
        also_reads: &[Foreign::mcp_json(ForeignReading::ReferencesAsText)],
        entry: EntryKeys {
            remotes: &[
                (Http, ProtocolMark::Url("url")),
                (Http, ProtocolMark::Type("http")),
                (Sse, ProtocolMark::Type("sse")),
            ],
            renamed: &[("type", "transport")],
            ..EntryKeys::USUAL
        },
        extras: &[("cwd", Holds::Text), ("enabled", Holds::Flag)],
        syntax: VarSyntax::None,
        bearer_key: Some("bearerTokenEnvVar"),
        steps: &[Reminder::InProject(
            "trust the folder in Kimi Code; until then its servers stay off",
        )],
        filter: ToolFilter::Keys("enabledTools", "disabledTools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    agents: Some(Agents::Markdown { file: ScopedPath::both("agents/{name}.md"), tools: TOOLS }),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Block("AGENTS.md")),
        ..Instructions::SHARED
    })),
    adapter: Some(Adapter {
        dialect: HookDialect {
            tools: &[("FetchURL", "WebFetch")],
            workdir: Some("cwd"),
            context: &[Event::UserPromptSubmit],
            context_as: ContextAs::PlainText,
            ..HookDialect::USUAL
        },
        entries: Entries::Custom(|out, _, entries| {
            let file = out.path(ScopedPath::user("config.toml").require(out, "hooks")?);
            let config = Document::new(file, Format::Toml);
            for it in entries {
                // A longer time makes it refuse the whole config.
                let timeout = it.timeout.min(600);
                let hook =
                    json!({ "event": it.trigger, "command": it.command, "timeout": timeout });
                out.value(config.member(&["hooks"], &it.command), hook);
            }
            Ok(())
        }),
        ..Adapter::USUAL
    }),
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Each("mcp__{server}__{tool}"));
const BUILT_IN: Equivalents = &[
    ("Read", &[Tool::Read]),
    ("Grep", &[Tool::Grep]),
    ("Glob", &[Tool::Glob]),
    ("Edit", &[Tool::Edit]),
    ("Write", &[Tool::Write]),
    ("Bash", &[Tool::Bash]),
    ("FetchURL", &[Tool::WebFetch]),
    ("WebSearch", &[Tool::WebSearch]),
    ("TodoList", &[Tool::TodoWrite]),
    ("Skill", &[Tool::Skill]),
];
