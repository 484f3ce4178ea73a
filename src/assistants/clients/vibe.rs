//! Mistral Vibe.

use crate::assistants::description::*;
use crate::formats::document::to_toml;

pub const CLIENT: Client = Client {
    product: Product::movable("Mistral Vibe", &["vibe"], ".vibe", "VIBE_HOME"),
    tested: TestedAgainst::Program,
    servers: Some(Servers {
        file: ScopedPath::both("config.toml"),
        format: Format::NamedToml,
        key: "mcp_servers",
        entry: EntryKeys {
            local_type: Some("stdio"),
            remotes: &[
                (Http, ProtocolMark::Type("streamable-http")),
                (Http, ProtocolMark::Type("http")),
            ],
            renamed: &[("type", "transport"), ("headers", "auth.headers")],
            has_name: true,
            splits: Splits::Command,
            ..EntryKeys::USUAL
        },
        extras: &[("cwd", Holds::Text), ("disabled", Holds::Flag)],
        syntax: VarSyntax::None,
        bearer_key: Some("auth.api_key_env"),
        header_keys: Some(["auth.api_key_header", "auth.api_key_format"]),
        inherits: SDK_VARIABLES,
        steps: &[Reminder::InProject("trust the folder in Mistral Vibe")],
        finish: |entry| {
            if entry.contains_key("auth") {
                entry::put(entry, "auth.type", "static".into());
            }
        },
        import: |entry| {
            if entry.get("auth").is_some_and(|auth| auth["type"] == "static") {
                entry::take(entry, "auth.type");
            }
        },
        filter: ToolFilter::ExcludeKey("disabled_tools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::USUAL)),
    agents: Some(Agents::Custom(agent)),
    naming: Naming { agent: Spelling::File, ..Naming::SHARED },
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    contexts: Some(Contexts::Files(Instructions::with_user_file("AGENTS.md"))),
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Unnamed);
const BUILT_IN: Equivalents = &[
    ("read_file", &[Tool::Read]),
    ("grep", &[Tool::Grep]),
    ("edit", &[Tool::Edit]),
    ("write_file", &[Tool::Write]),
    ("bash", &[Tool::Bash]),
    NO_TOOL,
];

fn agent(out: &mut Output<'_>, name: &str, text: &str) -> anyhow::Result<()> {
    let agent = Subagent::read(out, name, text)?;
    let mut fields = agent.fields(out, &TOOLS);
    fields.shift_remove("name");
    let tools = fields.shift_remove("tools").map(|tools| ("enabled_tools", tools));
    let own = [("agent_type", "subagent".into()), ("instructions", agent.body.into())];
    fields.extend(tools.into_iter().chain(own).map(|(key, value)| (key.to_owned(), value)));
    out.text_file(out.path_for("agents/{name}.toml", name), &to_toml(&fields)?)
}
