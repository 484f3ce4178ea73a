//! Warp.

use crate::assistants::description::*;
use crate::assistants::launcher;
use crate::mcp::dialect;

pub const CLIENT: Client = Client {
    product: Product::new("Warp", &["warp-terminal"], ".warp"),
    version_flag: None,
    servers: Some(Servers {
        file: ScopedPath::both(".mcp.json"),
        format: Format::Json,
        // It ignores `type`, and finds out a server's protocol by itself.
        entry: EntryKeys {
            remotes: &[(Http, ProtocolMark::Url("url")), (Sse, ProtocolMark::Type("sse"))],
            ..EntryKeys::USUAL
        },
        // It fills in `${NAME}`, but drops the whole file while one variable is unset.
        syntax: VarSyntax::Unknown,
        misreads,
        has_templates: true,
        falls_back_to_sse: true,
        finish: entry::with_args,
        import: dialect::from_warp,
        steps: &[Reminder::InProject("approve {name} in Warp")],
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::NEVER_MANUAL)),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Files(Instructions {
        first_of: &["WARP.md", "AGENTS.md"],
        ..Instructions::SHARED
    })),
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    ..Client::NONE
};

/// Warp makes a template of the entry's JSON. It drops a server with a `{{name}}` of its own, and
/// puts the values of `env` and `headers` back without escaping them.
fn misreads(position: Position<'_>, text: &str) -> bool {
    match position {
        Position::Env(_) | Position::Header(_) => {
            text.contains(|c: char| matches!(c, '"' | '\\') || c.is_control())
        }
        _ => launcher::padded(text) != text,
    }
}
