//! Zed.

use crate::assistants::description::*;
use crate::mcp::dialect;

pub const CLIENT: Client = Client {
    product: Product {
        title: "Zed",
        // `zed` is also the name of ZFS's daemon.
        programs: &["zeditor", "zed-editor"],
        user_dir: UserDir::InConfigOrApps("zed", "Zed"),
        project_dir: Some(".zed"),
    },
    servers: Some(Servers {
        file: ScopedPath::both("settings.json"),
        key: "context_servers",
        entry: EntryKeys::UNTYPED,
        extras: &[("enabled", Holds::Flag)],
        syntax: VarSyntax::None,
        // The user's shell gets the command line, with its variables respelt for that shell.
        misreads: |position, text| {
            matches!(position, Position::Command | Position::Argument) && text.contains('$')
        },
        finish: entry::with_args,
        import: dialect::from_zed,
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    commands: Some(CommandSupport::Skill(ScopedPath::each("~/.agents/skills", "./.agents/skills"))),
    contexts: Some(Contexts::Files(Instructions {
        first_of: &[
            ".rules",
            ".cursorrules",
            ".windsurfrules",
            ".clinerules",
            ".github/copilot-instructions.md",
            "AGENT.md",
            "AGENTS.md",
            "CLAUDE.md",
            "GEMINI.md",
        ],
        ..Instructions::with_user_file("AGENTS.md")
    })),
    ..Client::NONE
};
