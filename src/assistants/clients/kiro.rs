//! Kiro: the editor and the CLI. `KIRO_HOME` is not followed, since the editor ignores it.

use crate::assistants::description::*;
use crate::formats::variables::{self, BRACED};
use crate::mcp::server::Transport;

const RULE: &str = "steering/{catalog}-{name}.md";

pub const CLIENT: Client = Client {
    product: Product::new("Kiro", &["kiro-cli", "kiro"], ".kiro"),
    servers: Some(Servers {
        file: ScopedPath::both("settings/mcp.json"),
        entry: EntryKeys::UNTYPED,
        extras: &[("disabled", Holds::Flag)],
        syntax: VarSyntax::Plain,
        expands: in_env_and_headers,
        // What else a server inherits is not documented, so the launcher's variables are named.
        inherits: SDK_VARIABLES,
        adjust: |out, transport| {
            let (Transport::Stdio { env: values, .. } | Transport::Remote { headers: values, .. }) =
                transport;
            for found in values.values().flat_map(|it| variables::references(it, BRACED)) {
                out.next_step(format!("approve the variable {} in Kiro's editor; until then a server gets the reference as text", found.name));
            }
            Ok(())
        },
        filter: ToolFilter::ExcludeKey("disabledTools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills {
        instead: ScopedPath::both("skills"),
        ..SharedSkills::NEVER_MANUAL
    })),
    agents: Some(Agents::Markdown { file: ScopedPath::both("agents/{name}.md"), tools: TOOLS }),
    // Only the CLI reads `prompts`.
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Files(Instructions::rules(RULE, "inclusion: always"))),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::both(RULE),
        header: Header::List("fileMatchPattern", &[("inclusion", "fileMatch")]),
    }),
    ..Client::NONE
};

const TOOLS: AgentTools =
    AgentTools::List(BUILT_IN, ServerTools::EachOrAll("@{server}/{tool}", "@mcp"));
const BUILT_IN: Equivalents = &[
    ("read", &[Tool::Read, Tool::Grep, Tool::Glob]),
    ("write", &[Tool::Edit, Tool::Write]),
    ("shell", &[Tool::Bash]),
    ("web", &[Tool::WebFetch, Tool::WebSearch]),
    ("subagent", &[Tool::Agent]),
    ("todo_list", &[Tool::TodoWrite]),
];
