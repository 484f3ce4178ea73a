//! Junie.

use crate::assistants::description::*;
use crate::assistants::render::variables::has_shell_reference;

const AGENT: &str = "agents/{name}.md";

pub const CLIENT: Client = Client {
    product: Product::new("Junie", &["junie"], ".junie"),
    servers: Some(Servers {
        file: ScopedPath::both("mcp/mcp.json"),
        entry: EntryKeys::UNTYPED,
        syntax: VarSyntax::Unknown,
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills {
        instead: ScopedPath::both("skills"),
        ..SharedSkills::NEVER_MANUAL
    })),
    agents: Some(Agents::Custom(|out, name, text| {
        let agent = Subagent::read(out, name, text)?;
        if has_shell_reference(agent.body) {
            out.caution("Junie may take each `$word` in the agent's text for an argument");
        }
        let text = agent.render(out, &TOOLS);
        out.text_file(out.path_for(AGENT, name), &text)
    })),
    // In a command's file, every `$word` would be an argument that the user must give.
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Files(Instructions {
        first_of: &[".junie/AGENTS.md", "AGENTS.md", ".junie/guidelines.md"],
        ..Instructions::with_user_file("AGENTS.md")
    })),
    other_inventory: |found| {
        found.agents(ScopedPath::both(AGENT), |_| {});
        Ok(())
    },
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Unnamed);
const BUILT_IN: Equivalents = &[
    ("Read", &[Tool::Read]),
    ("Grep", &[Tool::Grep]),
    ("Glob", &[Tool::Glob]),
    ("Edit", &[Tool::Edit]),
    ("Write", &[Tool::Write]),
    ("Bash", &[Tool::Bash]),
    ("WebSearch", &[Tool::WebSearch]),
];
