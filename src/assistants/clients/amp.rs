//! Amp.

use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product {
        title: "Amp",
        programs: &["amp"],
        user_dir: UserDir::InConfig("amp"),
        project_dir: Some(".amp"),
    },
    servers: Some(Servers {
        file: ScopedPath::both("settings.json"),
        moved_by: &[("AMP_SETTINGS_FILE", "")],
        other_file: |at| {
            let commented = at.path("settings.jsonc");
            let is_used = at.disk.exists(&commented) && !at.disk.exists(&at.path("settings.json"));
            is_used.then_some(commented)
        },
        key: "amp.mcpServers",
        entry: EntryKeys::UNTYPED,
        syntax: VarSyntax::Plain,
        expands: |position, _| matches!(position, Position::Url | Position::Header(_)),
        steps: &[Reminder::InProject("run `amp mcp approve {name}`")],
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills {
        instead: ScopedPath::user("skills"),
        ..SharedSkills::NEVER_MANUAL
    })),
    commands: Some(CommandSupport::Skill(ScopedPath::each("skills", "./.agents/skills"))),
    contexts: Some(Contexts::Files(Instructions::with_user_file("AGENTS.md"))),
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    ..Client::NONE
};
