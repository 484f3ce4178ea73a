//! GitHub Copilot's CLI. The Copilot agent in VS Code reads the same files.

mod hooks;
mod permissions;
mod server;
mod trust;

use anyhow::Result;

use self::trust::TRUST;
use super::claude;
use crate::assistants::description::*;
use crate::assistants::shared::instructions;
use crate::catalog::package::ContextText;
use crate::model::names::{AssistantId, Nature};
use crate::model::text;

const RULE: &str = "instructions/{catalog}-{name}.instructions.md";

const LOCAL_AGENT_HOOKS: &str = "for VS Code's Local agent, turn on chat.useClaudeHooks; it then runs this hook whatever the matcher";

/// Copilot's agents and commands take the place of the project's Claude Code ones of the same
/// name. Copilot lists a skill once although Claude Code's folder has it too.
pub const CLIENT: Client = Client {
    product: Product {
        title: "Copilot",
        programs: &["copilot"],
        user_dir: UserDir::MovedBy { variable: "COPILOT_HOME", usual: ".copilot" },
        project_dir: Some(".github"),
    },
    tested: TestedAgainst::Program,
    servers: Some(server::SERVERS),
    skills: Some(SkillSupport::Shared(SharedSkills {
        moved_by: Some("COPILOT_HOME"),
        grants_tools: true,
        ..SharedSkills::USUAL
    })),
    agents: Some(Agents::Markdown {
        file: ScopedPath::both("agents/{name}.agent.md"),
        tools: TOOLS,
    }),
    commands: Some(CommandSupport::Skill(ScopedPath::both("skills"))),
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::both(RULE),
        header: Header::Joined("applyTo", &[]),
    }),
    contexts: Some(Contexts::Files(Instructions {
        project: Some(ContextSlot::Block("copilot-instructions.md")),
        ..Instructions::with_user_file("copilot-instructions.md")
    })),
    personal_contexts: Some(Contexts::Custom(personal_context)),
    permissions: permissions::PERMISSIONS,
    hooks: Some(Hooks::Native(hooks::HOOKS)),
    adapter: Some(hooks::ADAPTER),
    claude_hooks: Some(ClaudeHooks {
        other_events: &["Notification", "PermissionRequest", "PostToolUseFailure", "SubagentStart"],
        for_user: false,
        steps: &[TRUST, Reminder::Always(LOCAL_AGENT_HOOKS)],
    }),
    borrowed_skills: ScopedPath::project("./.claude/skills"),
    other_shelves: shelves,
    ..Client::NONE
};

const TOOLS: AgentTools = AgentTools::List(BUILT_IN, ServerTools::Each("{server}/{tool}"));
const BUILT_IN: Equivalents = &[
    ("read", &[Tool::Read]),
    ("search", &[Tool::Grep, Tool::Glob]),
    ("edit", &[Tool::Edit, Tool::Write]),
    ("execute", &[Tool::Bash]),
    ("web", &[Tool::WebFetch, Tool::WebSearch]),
    ("agent", &[Tool::Agent]),
    ("todo", &[Tool::TodoWrite]),
];

fn shelves(at: &ClientSite<'_>) -> Vec<Shelf> {
    let (copies, is_project) = (at.path("installed-plugins"), at.site.project().is_some());
    let settings = at.path(if is_project { "copilot/settings.json" } else { "settings.json" });
    let settings = Document::new(settings, Format::Jsonc);
    // A plugin of a marketplace that is a folder is not copied.
    let mut plugins = claude::shelves::plugins(at, [settings.clone()]);
    let is_copied =
        |id: &str| id.split_once('@').is_some_and(|(name, of)| copies.join(of).join(name).is_dir());
    plugins.retain(|plugin| !is_copied(&plugin.name));
    let agents = Shelf::new(at.path("./.claude/agents"), ShelfContent::Prompts(Nature::Agent));
    let own =
        [Shelf::settings(settings), Shelf::new(copies.clone(), ShelfContent::Plugins { depth: 2 })];
    let plugins = plugins.into_iter().map(Shelf::plugin);
    plugins.chain(own).chain(is_project.then(|| agents.borrowed())).collect()
}

/// Copilot reads Claude Code's rules, so it shares that file where the text is the same.
fn personal_context(out: &mut Output<'_>, name: &str, context: &ContextText) -> Result<()> {
    if context.uniform && context.readers.contains(&AssistantId::Claude) {
        let rule = out.path_for(instructions::CLAUDE_RULE, name);
        let folder = claude::documents::PRODUCT.dir(out.machine, out.site);
        return out.text_file(folder.join(rule.strip_prefix(out.dir())?), &context.text);
    }
    let rule = format!("---\napplyTo: \"**\"\n---\n{}", text::without_bom(&context.text));
    out.text_file(out.path_for(RULE, name), &rule)
}
