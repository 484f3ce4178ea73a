//! OpenHands.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product::new("OpenHands", &["openhands"], ".openhands"),
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::user("mcp.json"),
        moved_by: &[("OPENHANDS_PERSISTENCE_DIR", "mcp.json")],
        format: Format::Json,
        entry: EntryKeys { renamed: &[("type", "transport")], ..EntryKeys::USUAL },
        extras: &[("cwd", Holds::Text), ("enabled", Holds::Flag)],
        inherits: SDK_VARIABLES,
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::NEVER_MANUAL)),
    // Kimi Code also reads `.agents/agents`, and has other names for its tools.
    agents: Some(Agents::Markdown {
        file: ScopedPath::both("agents/{name}.md"),
        tools: AgentTools::Required(&[
            ("terminal", &[Tool::Bash]),
            ("file_editor", &[Tool::Read, Tool::Edit, Tool::Write]),
            ("task_tracker", &[Tool::TodoWrite]),
        ]),
    }),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    // A loose file among its skills is in every prompt.
    contexts: Some(Contexts::Files(Instructions::rules("skills/{catalog}-{name}.md", ""))),
    permissions: Permissions { unknown_tools: &["mcp__"], ..Permissions::NONE },
    adapter: Some(Adapter {
        dialect: HookDialect {
            tools: &[("terminal", "Bash"), ("file_editor", "Edit")],
            unseen: &["Grep", "Glob", "WebFetch"],
            context: &[Event::UserPromptSubmit],
            context_as: ContextAs::TopLevel,
            root_variable: Some("OPENHANDS_PROJECT_DIR"),
            reshape: |call| match call["tool_input"]["command"].as_str() {
                _ if call["tool_name"] != "file_editor" => {}
                Some("view") => call["tool_name"] = "Read".into(),
                Some("create") => call["tool_name"] = "Write".into(),
                _ => {}
            },
            ..HookDialect::USUAL
        },
        // Any project's file would hide the user's.
        entries: Entries::Groups(ScopedPath::project("hooks.json"), Format::Json),
        steps: &[Reminder::InProject(
            "note that OpenHands then ignores ~/.openhands/hooks.json here",
        )],
        ..Adapter::USUAL
    }),
    ..Client::NONE
};
