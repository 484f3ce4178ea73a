//! Trae. Its makers do not document where a user's servers and rules lie.

use crate::assistants::description::*;
use crate::assistants::shared::instructions::goes_in_agents_md;

const RULE: &str = "rules/{catalog}-{name}.md";

pub const CLIENT: Client = Client {
    product: Product::new("Trae", &["trae"], ".trae"),
    servers: Some(Servers {
        file: ScopedPath::project("mcp.json"),
        entry: EntryKeys::UNTYPED,
        syntax: VarSyntax::Unknown,
        misreads: |position, text| position == Position::Command && text.contains(' '),
        steps: &[Reminder::InProject("turn on Project MCP in Trae's settings")],
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills {
        instead: ScopedPath::both("skills"),
        ..SharedSkills::NEVER_MANUAL
    })),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Custom(|out, name, context| {
        if out.site.project().is_some_and(|root| goes_in_agents_md(out, root, context)) {
            out.next_step("turn on \"Include AGENTS.md in the context\" in Trae's settings");
        }
        Instructions {
            project: Some(ContextSlot::Rule(RULE, "alwaysApply: true")),
            ..Instructions::AGENTS_MD
        }
        .install(out, name, context)
    })),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::project(RULE),
        header: Header::Lines("globs: {globs}\nalwaysApply: false"),
    }),
    ..Client::NONE
};
