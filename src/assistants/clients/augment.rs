//! Augment's CLI, Auggie.

use crate::assistants::description::*;
use crate::assistants::launcher;
use crate::mcp::server::Transport;

pub const CLIENT: Client = Client {
    product: Product::new("Augment", &["auggie"], ".augment"),
    tested: TestedAgainst::Program,
    servers: Some(SERVERS),
    skills: Some(SkillSupport::Shared(SharedSkills::NEVER_MANUAL)),
    agents: Some(Agents::Markdown { file: ScopedPath::both("agents/{name}.md"), tools: TOOLS }),
    commands: Some(CommandSupport::Markdown(CommandFile {
        has_numbered: true,
        // It puts the arguments in place of any of these.
        misreads: |text| text.starts_with("{{") || is_braced_word(text),
        ..CommandFile::USUAL
    })),
    contexts: Some(Contexts::Files(Instructions::rules("rules/{catalog}-{name}.md", ""))),
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    ..Client::NONE
};

const SERVERS: Servers = Servers {
    file: ScopedPath::both("settings.json"),
    other_file: |at| at.site.is_local().then(|| at.path("settings.local.json")),
    entry: EntryKeys { splits: Splits::CommandAndArguments, ..EntryKeys::USUAL },
    extras: &[("cwd", Holds::Text), ("disabled", Holds::Flag)],
    expands: |position, _| !matches!(position, Position::Header(_)),
    // A shell gets the command line, and each system's quotes in its own way. So other words go
    // through the launcher, and only the launcher's own are left to quote.
    misreads: |position, text| {
        matches!(position, Position::Command | Position::Argument) && !entry::is_plain(text)
    },
    install: |_, out, name, server| {
        let mut server = server.clone();
        if let Transport::Stdio { env, .. } = &mut server.transport {
            // It starts no server if a variable that is named like a credential comes out empty.
            let words = ["KEY", "TOKEN", "SECRET", "PASSW", "CREDENTIAL", "AUTH", "BEARER"];
            let mut risky = launcher::variables(out);
            risky.retain(|name| words.iter().any(|word| name.to_uppercase().contains(word)));
            env.retain(|name, value| {
                !risky.contains(name) || value.variables().all(|it| it.fallback.is_none())
            });
        }
        Servers { misreads: |_, _| false, ..SERVERS }.add(out, name, &server)
    },
    inherits: SDK_VARIABLES,
    ..Servers::USUAL
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Unnamed);
const BUILT_IN: Equivalents = &[
    ("view", &[Tool::Read, Tool::Grep, Tool::Glob]),
    ("str-replace-editor", &[Tool::Edit]),
    ("save-file", &[Tool::Write]),
    ("launch-process", &[Tool::Bash]),
    ("web-fetch", &[Tool::WebFetch]),
    ("web-search", &[Tool::WebSearch]),
    NO_TOOL,
];
