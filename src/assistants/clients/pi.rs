//! Pi.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product {
        title: "Pi",
        programs: &["pi"],
        user_dir: UserDir::MovedBy { variable: "PI_CODING_AGENT_DIR", usual: ".pi/agent" },
        project_dir: Some(".pi"),
    },
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::both("mcp.json"),
        format: Format::Json,
        entry: EntryKeys::UNTYPED,
        extras: &[("cwd", Holds::Text), ("enabled", Holds::Flag)],
        syntax: VarSyntax::Bare,
        expands: in_env_and_headers,
        misreads: |position, text| match position {
            // Such a value is run as a command.
            Position::Env(_) | Position::Header(_) => text.starts_with('!'),
            _ => text == "~" || text.starts_with("~/"),
        },
        steps: &[Reminder::InProject("trust the folder in Pi; until then its servers stay off")],
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    commands: Some(CommandSupport::Markdown(CommandFile {
        file: ScopedPath::both("prompts/{name}.md"),
        has_numbered: true,
        misreads: |text| text.starts_with("$@") || text.starts_with("${@"),
        ..CommandFile::USUAL
    })),
    contexts: Some(Contexts::Files(Instructions {
        first_of: &["AGENTS.override.md", "AGENTS.md", "CLAUDE.md"],
        ..Instructions::with_user_file("AGENTS.md")
    })),
    ..Client::NONE
};
