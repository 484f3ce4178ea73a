//! Continue.

use crate::assistants::description::*;
use crate::assistants::document_rules::DocumentRules;
use crate::formats::document::Seed;
use crate::model::error::skip;

const RULE: &str = "rules/{catalog}-{name}.md";

pub const CLIENT: Client = Client {
    product: Product::movable("Continue", &["cn"], ".continue", "CONTINUE_GLOBAL_DIR"),
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        // Its CLI ignores the files in `mcpServers`, so a project has no place.
        file: ScopedPath::user("config.yaml"),
        format: Format::NamedYaml,
        quirks: Some(QuirksId::Continue),
        entry: EntryKeys {
            remotes: &[
                (Http, ProtocolMark::Type("streamable-http")),
                (Sse, ProtocolMark::Type("sse")),
            ],
            renamed: &[("headers", "requestOptions.headers")],
            has_name: true,
            ..EntryKeys::USUAL
        },
        extras: &[("cwd", Holds::Text)],
        syntax: VarSyntax::Secrets,
        install: |servers, out, name, server| {
            let has = |file| out.disk.exists(&out.path(file));
            if *out.site == Site::User && has("config.json") && !has("config.yaml") {
                return skip(
                    "a new config.yaml would hide your config.json from Continue; convert that to config.yaml first",
                );
            }
            servers.add(out, name, server)
        },
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills {
        instead: ScopedPath::both("skills"),
        doubled_by: ScopedPath::project("./.claude/skills"),
        ..SharedSkills::NEVER_MANUAL
    })),
    // Its CLI reads no `prompts` folder, but offers each skill as a command.
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Files(Instructions::rules(RULE, ""))),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::both(RULE),
        header: Header::List("globs", &[]),
    }),
    borrowed_skills: ScopedPath::project("./.claude/skills"),
    ..Client::NONE
};

pub struct ContinueConfig;

impl DocumentRules for ContinueConfig {
    /// Continue rejects a file that lacks one of these.
    fn seed(&self) -> Seed {
        let keys = [("name", "Local"), ("version", "1.0.0"), ("schema", "v1")];
        Seed { keys: keys.map(|(key, value)| (key.into(), value.into())).into(), ..Seed::default() }
    }
}
