//! Claude Code.

pub mod documents;
mod inventory;
mod permissions;
mod plugin;
pub mod registry;
pub mod shelves;
mod tool_filter;

use anyhow::{Context as _, Result};

use crate::assistants::client::{ConfigFile, Plugins};
use crate::assistants::description::*;
use crate::assistants::render::adapter;
use crate::assistants::render::{markdown, name_conflict, own_paths, scripts};
use crate::assistants::shared::{instructions, mcp_json};
use crate::assistants::startup::{self, Environment, Startup};
use crate::catalog::package::{ContextText, Hook};
use crate::catalog::plugin::{PLUGIN_FILE, native};
use crate::formats::frontmatter;
use crate::mcp::server::Server;
use crate::mcp::template::Bound;
use crate::model::effect::Effect;
use crate::model::error::Failure;
use crate::model::text;
use crate::sys::blob::Files;

pub const CLIENT: Client = Client {
    product: documents::PRODUCT,
    tested: TestedAgainst::Program,
    folder_variables: &["CLAUDE_CODE_PLUGIN_CACHE_DIR"],
    servers: Some(Servers {
        filter: ToolFilter::Custom(tool_filter::enforce),
        install: install_server,
        start: start_server,
        ..mcp_json::SERVERS
    }),
    skills: Some(SkillSupport::Custom(skill)),
    agents: Some(Agents::Custom(agent)),
    commands: Some(CommandSupport::Unchanged("commands/{name}.md")),
    naming: Naming { skill: Spelling::File, agent: Spelling::Declared, command: Spelling::File },
    scoped_rules: Some(ScopedRules {
        file: ScopedPath::both(instructions::CLAUDE_RULE),
        header: Header::List("paths", &[]),
    }),
    contexts: Some(Contexts::Custom(context)),
    guardrails: Some(permissions::install),
    permissions: permissions::PERMISSIONS,
    hooks: Some(Hooks::Custom(hook)),
    adapter: Some(ADAPTER),
    plugins: Some(Plugins::Claude(plugin::install)),
    other_configs: configs,
    other_inventory: inventory::take,
    other_shelves: shelves::others,
    sets_variable: |disk, site, name| {
        documents::settings_files(disk.machine, site)
            .any(|settings| disk.value(&settings).is_ok_and(|all| all["env"][name].is_string()))
    },
    hides_agents_md: instructions::hides_agents_md,
    ..Client::NONE
};

const ADAPTER: Adapter = Adapter {
    dialect: HookDialect {
        events: Event::ALL,
        asks_about: |_| true,
        context: Event::WITH_CONTEXT,
        replies: ReplyStyle::Json,
        root_variable: Some("CLAUDE_PROJECT_DIR"),
        ..HookDialect::USUAL
    },
    entries: Entries::Custom(|out, _, entries| {
        let settings = documents::settings(out.machine, out.site);
        entries.iter().for_each(|entry| entry.add_group(out, &settings, 1));
        Ok(())
    }),
    on_windows: WindowsShell::GitBash,
    ..Adapter::USUAL
};

fn configs(at: &ClientSite<'_>) -> Vec<ConfigFile> {
    let servers = vec![vec!["mcpServers"], vec!["projects", "*", "mcpServers"]];
    (documents::settings_files(at.machine, at.site))
        .map(|document| ConfigFile { document, servers: Vec::new() })
        .chain([ConfigFile { document: documents::servers(at.disk, at.site), servers }])
        .collect()
}

fn install_server(
    _: &Servers,
    out: &mut Output<'_>,
    name: &str,
    server: &Server<Bound>,
) -> Result<()> {
    let name = mcp_json::server_name(out, name)?;
    let entry = mcp_json::entry(out, &name, server)?;
    if let Site::Project(root) = out.site {
        if mcp_json::would_hide(out.disk, root).is_some() {
            let failure =
                Failure::request("a new .mcp.json would hide .github/mcp.json from Copilot");
            return Err(failure.hint("move that file to .mcp.json, which both read").into());
        }
        let local = documents::server(out.disk, &Site::Local(root.clone()), &name);
        if documents::has(out.disk, &local) {
            out.caution(format!("your local-scope server {name} wins over it; `claude mcp remove {name} -s local` takes that away"));
        }
        out.next_step("approve the project's servers when Claude Code asks");
    }
    if let Site::Local(root) = out.site
        && let checkout = out.disk.checkout(root)
        && checkout.main_worktree() != root
    {
        let main = out.machine.show(checkout.main_worktree(), &Site::User);
        out.remark(format!("Claude Code offers it in every folder and worktree of {main}"));
    }
    let address = documents::server(out.disk, out.site, &name);
    out.add(documents::delegated(address, entry));
    Ok(())
}

fn start_server(
    servers: &Servers,
    entry: &JsonObject,
    env: &mut Environment<'_>,
) -> Result<Startup> {
    let machine = env.disk.machine;
    let own = documents::settings(machine, &Site::User);
    for document in [own].into_iter().chain(documents::settings_files(machine, env.site)) {
        // Claude Code passes over settings that it cannot read.
        let settings = env.disk.value(&document).unwrap_or_default();
        let pairs = settings["env"].as_object().into_iter().flatten();
        env.variables.extend(
            pairs.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))),
        );
    }
    if !entry.contains_key("command") {
        env.withhold(mcp_json::WITHHELD_FROM_REMOTES);
    }
    let startup = servers.expand(entry, env)?;
    env.withhold(&["CLAUDE_CODE_OAUTH_TOKEN"]);
    let project = env.folder().to_string_lossy().into_owned();
    env.variables.insert("CLAUDE_PROJECT_DIR".into(), project);
    Ok(Startup { header_helper: startup::extra(&startup.server, "headersHelper"), ..startup })
}

fn skill(out: &mut Output<'_>, name: &str, files: &Files) -> Result<()> {
    let (dir, mut files) = (out.path("skills").join(name), files.clone());
    own_paths::relocate(out, &mut files, &dir);
    if let Some(file) = files.get("SKILL.md") {
        markdown::show_effects(out, &String::from_utf8_lossy(&file.bytes()?));
    }
    if files.contains_key(PLUGIN_FILE) {
        out.remark("Claude Code also loads the skill's folder as a plugin");
        let (effects, of_parts) = native::effects_of_folder(name, &files)
            .context("cannot tell what the plugin in the skill's folder would run")?;
        plugin::show_effects(out, &effects, &of_parts);
    }
    out.tree(dir, files);
    Ok(())
}

fn agent(out: &mut Output<'_>, name: &str, text: &str) -> Result<()> {
    let mut parsed = frontmatter::parse(text);
    markdown::description(&parsed, out.title())?;
    let is_refused = markdown::text_field(&parsed.fields, "name")
        .is_some_and(|own| !is_agent_name(own) || !parsed.is_text("name"));
    if is_refused && out.adapts() {
        out.remark(format!("named {name}, since Claude Code does not accept its own name"));
        parsed.fields.shift_remove("name");
    }
    markdown::show_effects(out, text);
    for key in ["mcpServers", "permissionMode"] {
        if let Some(value) = parsed.fields.get(key) {
            out.caution(format!("the agent brings its own {key}: {value}"));
        }
    }
    // Claude Code reads loose YAML itself, so only a missing name calls for a rewrite.
    let is_named = markdown::text_field(&parsed.fields, "name").is_some();
    let named = (!is_named).then(|| markdown::with_name(&parsed, name));
    let (folder, known_as) = (out.path("agents"), markdown::declared_name(&parsed, name));
    let place =
        name_conflict::place(out, folder.join(format!("{name}.md")), known_as, &[folder], false)?;
    out.text_file(place, named.as_deref().unwrap_or(text::without_bom(text)))
}

fn context(out: &mut Output<'_>, name: &str, context: &ContextText) -> Result<()> {
    match out.site {
        Site::Project(root) if instructions::goes_in_agents_md(out, root, context) => {
            instructions::add_to_agents_md(out, root, context)?;
            instructions::show_agents_md_to_claude(out, root, context)
        }
        Site::Project(_) | Site::Local(_) | Site::User => {
            out.text_file(out.path_for(instructions::CLAUDE_RULE, name), &context.text)
        }
    }
}

fn hook(out: &mut Output<'_>, _: &str, hook: &Hook) -> Result<()> {
    let event = hook.spec.event.as_deref().context("the hook names no event")?;
    let folder = scripts::install(out, "hooks", hook);
    let command =
        scripts::command(out, &folder, &hook.main, &hook.files, "\"$CLAUDE_PROJECT_DIR\"")?;
    let matcher = hook.spec.matcher.as_deref().filter(|matcher| !matcher.is_empty());
    out.effect(Effect::hook(event, matcher, Effect::RunsScript(command.clone())));
    let command = if hook.has_borrowers {
        adapter::for_borrowers(out, &hook.spec, command)?
    } else {
        command
    };
    let group = adapter::group(matcher, &command, hook.spec.timeout.map(|it| it.get().into()));
    out.value(
        documents::settings(out.machine, out.site).member(&["hooks", event], &command),
        group,
    );
    Ok(())
}

/// Claude Code passes over an agent with any other name.
pub fn is_agent_name(name: &str) -> bool {
    !name.contains(':') && !name.starts_with('-')
}
