//! Cursor: the editor and its CLI.

mod hooks;
mod permissions;

use crate::assistants::description::*;
use crate::assistants::render::servers;

const RULE: &str = "rules/{catalog}/{name}.mdc";

pub const CLIENT: Client = Client {
    product: Product::new("Cursor", &["cursor", "cursor-agent"], ".cursor"),
    folder_variables: &["CURSOR_CONFIG_DIR"],
    servers: Some(Servers {
        file: ScopedPath::both("mcp.json"),
        entry: EntryKeys {
            local_type: Some("stdio"),
            // Cursor finds out for itself which protocol a URL speaks.
            remotes: &[(Http, ProtocolMark::Url("url")), (Sse, ProtocolMark::Url("url"))],
            ..EntryKeys::USUAL
        },
        falls_back_to_sse: true,
        other_extra: |_, key, value| (key == "auth" && value.is_object()).then_some(value),
        oauth: |oauth| {
            let mut auth = json!({ "CLIENT_ID": oauth["clientId"] });
            if let Some(scopes) = servers::oauth_scopes(oauth) {
                auth["scopes"] = scopes;
            }
            Some(("auth", auth))
        },
        import: crate::mcp::dialect::from_cursor,
        syntax: VarSyntax::Editor,
        steps: &[Reminder::Always(
            "approve the server in Cursor, or run `agent mcp enable {name}`",
        )],
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    // An agent here outranks one of the same name in Claude Code's or Codex's folder.
    agents: Some(Agents::Markdown {
        file: ScopedPath::both("agents/{name}.md"),
        tools: AgentTools::ReadOnly("readonly", || true.into()),
    }),
    commands: Some(CommandSupport::Prompt(ScopedPath::both("commands/{name}.md"))),
    naming: Naming { agent: Spelling::Declared, command: Spelling::File, ..Naming::SHARED },
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::project(RULE),
        header: Header::Lines("globs: {globs}\nalwaysApply: false"),
    }),
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Rule(RULE, "alwaysApply: true")),
        ..Instructions::AGENTS_MD
    })),
    permissions: permissions::PERMISSIONS,
    guardrails: Some(permissions::install),
    hooks: Some(Hooks::Native(HOOKS)),
    adapter: Some(hooks::ADAPTER),
    claude_hooks: Some(ClaudeHooks {
        other_events: &[],
        for_user: true,
        steps: &[Reminder::Always(
            "let Cursor include third-party configs; until then this hook does not run",
        )],
    }),
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    other_shelves: |at| {
        let editor = Document::new(at.path("permissions.json"), Format::Jsonc);
        let plugins = Shelf::new(at.path("plugins/local"), ShelfContent::Plugins { depth: 1 });
        vec![Shelf::settings(permissions::config(at)), Shelf::settings(editor), plugins]
    },
    ..Client::NONE
};

const HOOKS: HookFormat = HookFormat {
    file: HookFile::Versioned("hooks.json"),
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
    group_keys: &[],
    handler_keys: &[
        ("command", Holds::Command),
        ("matcher", Holds::Text),
        ("timeout", Holds::Count),
        ("loop_limit", Holds::Count),
        ("failClosed", Holds::Flag),
    ],
    project_root: ".",
    steps: &[hooks::TRUST],
    review: None,
};
