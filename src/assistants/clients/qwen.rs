//! Qwen Code, which descends from Gemini CLI.

use super::gemini;
use crate::assistants::description::*;

const AGENT: &str = "agents/{name}.md";
const RULE: &str = "rules/{catalog}-{name}.md";

pub const CLIENT: Client = Client {
    product: Product::movable("Qwen Code", &["qwen"], ".qwen", "QWEN_HOME"),
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::both("settings.json"),
        also_reads: &[Foreign::mcp_json(ForeignReading::ReferencesAsText)],
        entry: EntryKeys {
            remotes: &[(Http, ProtocolMark::Url("httpUrl")), (Sse, ProtocolMark::Url("url"))],
            ..EntryKeys::USUAL
        },
        extras: &[("timeout", Holds::Count), ("cwd", Holds::Text)],
        syntax: VarSyntax::Bare,
        spells_out_secrets: true,
        steps: &[Reminder::InProject("run `qwen mcp approve {name}`")],
        filter: ToolFilter::Keys("includeTools", "excludeTools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    agents: Some(Agents::Custom(|out, name, text| {
        let mut agent = Subagent::read(out, name, text)?;
        // One `${word}` makes the agent fail as it starts.
        let body = defuse(out, agent.body, |it| it.strip_prefix('$').is_some_and(is_braced_word));
        agent.body = &body;
        let text = agent.render(out, &TOOLS);
        out.text_file(out.path_for(AGENT, name), &text)
    })),
    commands: Some(CommandSupport::Markdown(CommandFile {
        arguments: Some("{{args}}"),
        misreads: |text| gemini::command::INJECTIONS.iter().any(|it| text.starts_with(it)),
        ..CommandFile::USUAL
    })),
    contexts: Some(Contexts::Files(Instructions::rules(RULE, ""))),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::both(RULE),
        header: Header::List("paths", &[]),
    }),
    other_inventory: |found| {
        found.agents(ScopedPath::both(AGENT), |fields| TOOLS.read_back(fields));
        Ok(())
    },
    adapter: Some(Adapter {
        dialect: HookDialect {
            events: Event::ALL,
            renamed: &[],
            workdir: Some("directory"),
            asks_about: |_| true,
            root_variable: Some("QWEN_PROJECT_DIR"),
            ..gemini::hooks::ADAPTER.dialect
        },
        ..Adapter::USUAL
    }),
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Each("mcp__{server}__{tool}"));
const BUILT_IN: Equivalents = &[
    ("read_file", &[Tool::Read]),
    ("grep_search", &[Tool::Grep]),
    ("glob", &[Tool::Glob]),
    ("edit", &[Tool::Edit]),
    ("write_file", &[Tool::Write]),
    ("run_shell_command", &[Tool::Bash]),
    ("web_fetch", &[Tool::WebFetch]),
    ("todo_write", &[Tool::TodoWrite]),
    ("skill", &[Tool::Skill]),
    NO_TOOL,
];
