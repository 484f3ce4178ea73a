//! Crush.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product {
        title: "Crush",
        programs: &["crush"],
        user_dir: UserDir::InConfig("crush"),
        project_dir: Some(".crush"),
    },
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::each("crush.json", "./crush.json"),
        moved_by: &[("CRUSH_GLOBAL_CONFIG", "crush.json")],
        layers: &[ScopedPath::project("./.crush.json")],
        merges: Merges::Everything,
        format: Format::Json,
        key: "mcp",
        entry: EntryKeys { local_type: Some("stdio"), ..EntryKeys::USUAL },
        extras: &[("disabled", Holds::Flag)],
        // It also runs `$(command)`, and later versions do so in every field.
        syntax: VarSyntax::Bare,
        expands: in_env_and_headers,
        misreads: |_, text| text.contains(['`', '\\']),
        // Older versions pass over `enabled_tools`, and would offer every tool.
        filter: ToolFilter::ExcludeKey("disabled_tools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills {
        instead: ScopedPath::user("skills"),
        ..SharedSkills::NEVER_MANUAL
    })),
    commands: Some(CommandSupport::Prompt(ScopedPath::both("commands/{name}.md"))),
    contexts: Some(Contexts::Files(Instructions::with_user_file("CRUSH.md"))),
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    ..Client::NONE
};
