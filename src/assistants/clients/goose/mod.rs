//! Goose. Its servers are `extensions`, beside the built-in ones.

mod hooks;

use crate::assistants::description::*;
use crate::formats::variables;
use crate::mcp::dialect;

/// Goose drops these from `envs`, in any case, so the launcher sets them.
const DROPPED: &str = "PATH PATHEXT SYSTEMROOT WINDIR LD_LIBRARY_PATH LD_PRELOAD LD_AUDIT LD_DEBUG \
    LD_BIND_NOW LD_ASSUME_KERNEL DYLD_LIBRARY_PATH DYLD_INSERT_LIBRARIES DYLD_FRAMEWORK_PATH \
    PYTHONPATH PYTHONHOME NODE_OPTIONS RUBYOPT GEM_PATH GEM_HOME CLASSPATH GO111MODULE GOROOT \
    APPINIT_DLLS SESSIONNAME COMSPEC TEMP TMP LOCALAPPDATA USERPROFILE HOMEDRIVE HOMEPATH";

pub const CLIENT: Client = Client {
    product: Product {
        title: "Goose",
        // A program named `goose` is as likely the tool that migrates databases.
        programs: &[],
        user_dir: UserDir::InConfigOrApps("goose", "Block/goose/config"),
        project_dir: Some(".goose"),
    },
    servers: Some(Servers {
        file: ScopedPath::user("config.yaml"),
        moved_by: &[("GOOSE_PATH_ROOT", "config/config.yaml")],
        format: Format::Yaml,
        key: "extensions",
        entry: EntryKeys {
            local_type: Some("stdio"),
            remotes: &[(Http, ProtocolMark::Type("streamable_http"))],
            renamed: &[("command", "cmd"), ("env", "envs"), ("url", "uri")],
            has_name: true,
            ..EntryKeys::USUAL
        },
        extras: &[("cwd", Holds::Text), ("enabled", Holds::Flag)],
        syntax: VarSyntax::Bare,
        expands: |position, _| matches!(position, Position::Url | Position::Header(_)),
        misreads: |position, _| {
            let Position::Env(name) = position else { return false };
            DROPPED.split(' ').any(|dropped| dropped.eq_ignore_ascii_case(name))
        },
        finish,
        import: dialect::from_goose,
        filter: ToolFilter::KeepKey("available_tools"),
        ..Servers::USUAL
    }),
    skills: Some(SkillSupport::Shared(SharedSkills::NEVER_MANUAL)),
    agents: Some(Agents::Markdown {
        file: ScopedPath::each("~/.goose/agents/{name}.md", "agents/{name}.md"),
        tools: AgentTools::Unrestricted,
    }),
    commands: Some(CommandSupport::Skill(ScopedPath::each("~/.agents/skills", "./.agents/skills"))),
    contexts: Some(Contexts::Files(Instructions::SHARED)),
    borrowed_skills: ScopedPath::each("~/.claude/skills", "./.claude/skills"),
    adapter: Some(hooks::ADAPTER),
    ..Client::NONE
};

/// Goose fills in only the variables that `env_keys` lists.
fn finish(entry: &mut JsonObject) {
    let text = json!(entry).to_string();
    let names = variables::references(&text, variables::BRACED).map(|it| it.name);
    let names = indexmap::IndexSet::<_>::from_iter(names);
    entry.extend((!names.is_empty()).then(|| ("env_keys".to_owned(), json!(names))));
    if entry.contains_key("cmd") {
        entry.entry("args").or_insert(json!([]));
    }
    entry.entry("enabled").or_insert(true.into());
}
