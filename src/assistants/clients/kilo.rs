//! Kilo Code, which descends from opencode.

use super::opencode;
use crate::assistants::description::*;

pub const CLIENT: Client = Client {
    product: Product {
        title: "Kilo Code",
        programs: &["kilo", "kilocode"],
        user_dir: UserDir::InConfig("kilo"),
        project_dir: Some(".kilo"),
    },
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::each("kilo.json", "kilo.jsonc"),
        layers: &[
            ScopedPath::each("kilo.jsonc", "kilo.json"),
            ScopedPath::each("config.json", "./kilo.json"),
            ScopedPath::each("opencode.json", "./kilo.jsonc"),
            ScopedPath::project("./.kilocode/kilo.json"),
        ],
        merges: Merges::Variables,
        key: "mcp",
        also_reads: &[of_opencode("./opencode.json"), of_opencode("./opencode.jsonc")],
        entry: opencode::server::ENTRY,
        syntax: VarSyntax::Opencode,
        // One reference makes it discard a project's whole file.
        expands: |_, site| *site == Site::User,
        garbles: opencode::server::SERVERS.garbles,
        other_extra: opencode::server::SERVERS.other_extra,
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::NEVER_MANUAL)),
    agents: Some(Agents::Custom(|out, name, text| {
        let agent = opencode::agent::translate_agent(out, text)?;
        out.text_file(out.path_for("agents/{name}.md", name), &agent)
    })),
    commands: Some(CommandSupport::Custom(|out, name, text| {
        let command = opencode::agent::translate_command(out, text);
        out.text_file(out.path_for("commands/{name}.md", name), &command)
    })),
    naming: Naming { agent: Spelling::File, command: Spelling::File, ..Naming::SHARED },
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Rule("rules/{catalog}-{name}.md", "")),
        ..Instructions::with_user_file("AGENTS.md")
    })),
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    adapter: Some(opencode::hooks::ADAPTER),
    ..Client::NONE
};

const fn of_opencode(file: &'static str) -> Foreign {
    let (syntax, reading) = (VarSyntax::Opencode, ForeignReading::NotWithReferences);
    Foreign { file: ScopedPath::project(file), key: "mcp", syntax, reading }
}
