//! Antigravity: the app, the editor and `agy`.

use crate::assistants::description::*;
use crate::mcp::dialect;

const RULE: &str = "rules/{catalog}-{name}.md";

pub const CLIENT: Client = Client {
    product: Product {
        title: "Antigravity",
        programs: &["agy"],
        user_dir: UserDir::InHome(".gemini/config"),
        project_dir: Some(".agents"),
    },
    servers: Some(Servers {
        file: ScopedPath::both("mcp_config.json"),
        entry: EntryKeys { remotes: &[(Http, ProtocolMark::Url("serverUrl"))], ..EntryKeys::USUAL },
        extras: &[("cwd", Holds::Text), ("disabled", Holds::Flag)],
        syntax: VarSyntax::Unknown,
        import: dialect::from_any,
        filter: ToolFilter::ExcludeKey("disabledTools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills {
        instead: ScopedPath::user("skills"),
        ..SharedSkills::NEVER_MANUAL
    })),
    // It reads `.agent` as well as `.agents`, whose other readers do not know its tools' names.
    agents: Some(Agents::Markdown {
        file: ScopedPath::each("agents/{name}.md", "./.agent/agents/{name}.md"),
        tools: TOOLS,
    }),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Custom(|out, name, context| {
        let mut files = Instructions::rules(RULE, "trigger: always_on");
        // It also reads Gemini CLI's file, so one block there serves both.
        if context.uniform {
            files.user = Some(ContextSlot::Block("~/.gemini/GEMINI.md"));
        }
        files.install(out, name, context)
    })),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::both(RULE),
        header: Header::Joined("globs", &[("trigger", "glob")]),
    }),
    other_inventory: |found| {
        found.agents(ScopedPath::project("agents/{name}.md"), |fields| TOOLS.read_back(fields));
        Ok(())
    },
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Unnamed);
/// An agent does not start with a name that Antigravity does not know.
const BUILT_IN: Equivalents = &[
    ("view_file", &[Tool::Read]),
    ("grep_search", &[Tool::Grep]),
    ("find_by_name", &[Tool::Glob]),
    ("replace_file_content", &[Tool::Edit]),
    ("write_to_file", &[Tool::Write]),
    ("run_command", &[Tool::Bash]),
    ("read_url_content", &[Tool::WebFetch]),
    ("search_web", &[Tool::WebSearch]),
    ("invoke_subagent", &[Tool::Agent]),
];
