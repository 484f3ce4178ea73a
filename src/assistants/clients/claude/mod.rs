//! Claude Code.

pub mod documents;
mod inventory;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::{Map, Value, json};

use super::copilot::file_that_mcp_json_would_hide;
use crate::assistants::configs::ConfigFile;
use crate::assistants::inventory::Inventory;
use crate::assistants::mapper::Mapper;
use crate::assistants::render::servers::{self, Spelling};
use crate::assistants::render::{markdown, name_conflict, scripts};
use crate::assistants::shared::instructions;
use crate::assistants::startup::{self, Environment, Startup};
use crate::assistants::{Assistant, launcher};
use crate::catalog::package::{ClaudePlugin, Context, Hook};
use crate::formats::document::{self, Format};
use crate::formats::frontmatter;
use crate::mcp::rules;
use crate::mcp::server::{Position, Server, Shape, Transport};
use crate::mcp::template::{Bound, Variable};
use crate::model::error::{Failure, skip};
use crate::model::names::Site;
use crate::model::text;
use crate::resource::disk::Disk;
use crate::resource::{Address, Content, Resource};
use crate::sys::blob::Files;
use crate::sys::machine::Machine;

const RESERVED_SERVERS: &[&str] = &["workspace", "claude-in-chrome", "computer-use", "__proto__"];

/// Claude Code sends these to no remote server: a reference to one arrives empty.
const WITHHELD_FROM_REMOTES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "ANTHROPIC_AUTH_TOKEN",
    "CLAUDE_CODE_OAUTH_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "AWS_BEARER_TOKEN_BEDROCK",
    "AZURE_CLIENT_SECRET",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "NPM_TOKEN",
    "CARGO_REGISTRY_TOKEN",
];

pub struct Claude;

impl Assistant for Claude {
    fn title(&self) -> &'static str {
        "Claude Code"
    }

    fn programs(&self) -> &'static [&'static str] {
        &["claude"]
    }

    fn user_dir(&self, machine: &Machine) -> PathBuf {
        machine
            .folder("CLAUDE_CONFIG_DIR")
            .map_or_else(|| machine.home.join(".claude"), PathBuf::from)
    }

    fn inventory(&self, found: &mut Inventory<'_>) -> Result<()> {
        inventory::take(found)
    }

    fn configs(&self, to: &Mapper<'_>) -> Vec<ConfigFile> {
        let servers: &[&[&str]] = &[&["mcpServers"], &["projects", "*", "mcpServers"]];
        let settings =
            documents::settings_files(to.machine, to.site).map(ConfigFile::without_servers);
        settings
            .chain([ConfigFile { document: documents::servers(to.disk, to.site), servers }])
            .collect()
    }

    fn sets_variable(&self, disk: &Disk<'_>, site: &Site, name: &str) -> bool {
        documents::settings_files(disk.machine, site)
            .any(|settings| disk.value(&settings).is_ok_and(|all| all["env"][name].is_string()))
    }

    fn read_in_place_of(&self, disk: &Disk<'_>, root: &Path, file: &Path) -> Option<PathBuf> {
        instructions::hides_agents_md(disk, root).filter(|_| file == root.join("AGENTS.md"))
    }

    fn server(&self, to: &mut Mapper<'_>, name: &str, server: &Server<Bound>) -> Result<()> {
        let name = server_name(to, name)?;
        let config = server_config(to, &name, server)?;
        if to.site.project().is_some_and(|root| file_that_mcp_json_would_hide(to, root).is_some()) {
            let failure =
                Failure::request("a new .mcp.json would hide .github/mcp.json from Copilot");
            return Err(failure.hint("move that file to .mcp.json, which both read").into());
        }
        to.next_step_in_project("approve the project's servers when Claude Code asks");
        if to.site.project().is_some_and(|root| documents::has_local_server(to.disk, root, &name)) {
            to.caution(format!("your local-scope server {name} wins over it; `claude mcp remove {name} -s local` takes that away"));
        }
        let address = documents::servers(to.disk, to.site).key(&["mcpServers", &name]);
        to.add(delegated(address, config));
        Ok(())
    }

    fn startup(&self, entry: &Map<String, Value>, env: &mut Environment<'_>) -> Result<Startup> {
        let machine = env.disk.machine;
        for site in [&Site::User, env.site] {
            // Claude Code passes over settings that it cannot read.
            let settings = env.disk.value(&documents::settings(machine, site)).unwrap_or_default();
            let pairs = settings["env"].as_object().into_iter().flatten();
            env.variables.extend(
                pairs.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))),
            );
        }
        if !entry.contains_key("command") {
            env.withhold(WITHHELD_FROM_REMOTES);
        }
        let server = env.expand(entry, "${", Environment::read_with_default)?;
        env.withhold(&["CLAUDE_CODE_OAUTH_TOKEN"]);
        let project = env.folder().to_string_lossy().into_owned();
        env.variables.insert("CLAUDE_PROJECT_DIR".into(), project);
        Ok(Startup { header_helper: startup::extra(&server, "headersHelper"), ..server.into() })
    }

    fn skill(&self, to: &mut Mapper<'_>, name: &str, files: &Files) -> Result<()> {
        to.tree(to.dir(".claude").join("skills").join(name), files.clone());
        Ok(())
    }

    fn agent(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        let mut parsed = frontmatter::parse(text);
        markdown::description(&parsed, self.title())?;
        let is_refused = markdown::text_field(&parsed.fields, "name")
            .is_some_and(|own| !is_agent_name(own) || !parsed.is_text("name"));
        if is_refused && to.adapts() {
            to.remark(format!("named {name}, since Claude Code does not accept its own name"));
            parsed.fields.shift_remove("name");
        }
        for key in ["hooks", "mcpServers", "permissionMode"] {
            if let Some(value) = parsed.fields.get(key) {
                to.caution(format!("the agent brings its own {key}: {value}"));
            }
        }
        // Claude Code reads loose YAML itself, so only a missing name calls for a rewrite.
        let named = markdown::repaired(&parsed, name)
            .filter(|_| markdown::text_field(&parsed.fields, "name").is_none());
        let (folder, known_as) =
            (to.dir(".claude").join("agents"), markdown::declared_name(&parsed, name));
        let place = name_conflict::place(
            to,
            folder.join(format!("{name}.md")),
            known_as,
            &[folder],
            false,
        )?;
        to.text_file(place, named.as_deref().unwrap_or(text::without_bom(text)));
        Ok(())
    }

    fn command(&self, to: &mut Mapper<'_>, name: &str, text: &str) -> Result<()> {
        to.text_file(
            to.dir(".claude").join("commands").join(format!("{name}.md")),
            text::without_bom(text),
        );
        Ok(())
    }

    fn context(&self, to: &mut Mapper<'_>, context: &Context) -> Result<()> {
        if let Some(root) =
            to.site.project().filter(|root| instructions::goes_in_agents_md(to, root, context))
        {
            instructions::add_to_agents_md(to, root, context)?;
            return instructions::show_agents_md_to_claude(to, root, context);
        }
        let file = to
            .dir(".claude")
            .join("rules")
            .join(&to.id.catalog)
            .join(format!("{}.md", to.id.name()));
        to.text_file(file, &context.text);
        Ok(())
    }

    fn guardrail(&self, to: &mut Mapper<'_>, files: &Files) -> Result<()> {
        let settings = documents::settings(to.machine, to.site);
        for list in ["deny", "ask", "allow"] {
            let rules = rule_list(files, list)?;
            if list == "deny" && rules.is_empty() {
                return Err(
                    Failure::environment("its deny.json is missing or holds no rules").into()
                );
            }
            for rule in rules {
                if list == "allow" {
                    to.caution(format!("widens permissions: allows {rule} without asking"));
                    to.next_step_in_project(
                        "trust the folder in Claude Code; until then its allow rules do not apply",
                    );
                } else {
                    to.effect(format!("{list}: {rule}"));
                }
                to.value(settings.member(&["permissions", list], &rule), rule);
            }
        }
        Ok(())
    }

    fn hook(&self, to: &mut Mapper<'_>, hook: &Hook) -> Result<()> {
        let event = hook.spec.event.as_deref().context("it names no event")?;
        let folder = scripts::install(to, None, hook);
        let command =
            scripts::command(to, &folder, &hook.main, &hook.files, "\"$CLAUDE_PROJECT_DIR\"")?;
        let matcher = hook.spec.matcher.as_deref().filter(|matcher| !matcher.is_empty());
        to.effect(format!(
            "on {event}{}, runs: {command}",
            matcher.map(|matcher| format!(" ({matcher})")).unwrap_or_default()
        ));
        let mut handler = json!({ "type": "command", "command": command });
        if let Some(timeout) = hook.spec.timeout {
            handler["timeout"] = timeout.get().into();
        }
        let mut group =
            Map::from_iter(matcher.map(|matcher| ("matcher".to_owned(), matcher.into())));
        group.insert("hooks".to_owned(), json!([handler]));
        to.value(
            documents::settings(to.machine, to.site).member(&["hooks", event], &command),
            group,
        );
        Ok(())
    }

    /// Claude Code loads a plugin from where its marketplace lies, so that is a lasting folder of
    /// rigger's. It is registered for the user at either scope: its path is no part of a project.
    fn claude_plugin(&self, to: &mut Mapper<'_>, name: &str, plugin: &ClaudePlugin) -> Result<()> {
        let folder = to.machine.own_dir().join("marketplaces").join(&plugin.marketplace);
        let manifest = plugin.manifest.clone();
        let mut contents =
            vec![(folder.join(".claude-plugin").join("marketplace.json"), Content::File(manifest))];
        contents.extend(
            plugin
                .files
                .clone()
                .map(|files| (folder.join("plugins").join(name), Content::Tree(files))),
        );
        for (path, content) in contents {
            to.add(Resource { catalog_wide: true, ..Resource::new(Address::Path(path), content) });
        }
        let user_settings = documents::settings(to.machine, &crate::model::names::Site::User);
        let location = json!({ "source": { "source": "directory", "path": folder } });
        to.add(delegated(
            user_settings.key(&["extraKnownMarketplaces", &plugin.marketplace]),
            location,
        ));
        let id = format!("{name}@{}", plugin.marketplace);
        to.effect(format!("enables the plugin {id}"));
        plugin.effects.iter().for_each(|effect| to.effect(effect));
        if !plugin.options.is_empty() {
            let options = plugin.options.join(", ");
            to.next_step(format!("set {options} with `/plugin configure {id}` in Claude Code"));
        }
        for variable in plugin.variables.iter().filter(|name| !to.machine.is_exported(name)) {
            to.next_step(format!("export {variable} before you start the assistant"));
        }
        to.add(delegated(
            documents::settings(to.machine, to.site).key(&["enabledPlugins", &id]),
            true.into(),
        ));
        Ok(())
    }
}

/// Claude Code passes over an agent with any other name.
pub fn is_agent_name(name: &str) -> bool {
    !name.contains(':') && !name.starts_with('-')
}

fn delegated(address: Address, value: Value) -> Resource {
    Resource { delegated: true, ..Resource::new(address, Content::Value(value)) }
}

pub(super) fn server_name(to: &mut Mapper<'_>, name: &str) -> Result<String> {
    let accepted = name.trim_start_matches(['-', '.']).replace('.', "-");
    if accepted.is_empty() || RESERVED_SERVERS.contains(&accepted.as_str()) {
        return skip(format!("Claude Code reserves the server name \"{name}\""));
    }
    if accepted != name {
        to.remark(format!("named {accepted}, since Claude Code does not accept \"{name}\""));
    }
    Ok(accepted)
}

fn reference(position: Position<'_>, variable: &Variable) -> Result<String> {
    let is_remote = matches!(position, Position::Url | Position::Header(_));
    if is_remote && WITHHELD_FROM_REMOTES.contains(&variable.name.as_str()) {
        return Err(servers::unusable_variable(
            variable,
            "Claude Code blanks it for remote servers",
        ));
    }
    let fallback =
        variable.fallback.as_ref().map(|fallback| format!(":-{fallback}")).unwrap_or_default();
    Ok(format!("${{{}{fallback}}}", variable.name))
}

/// The entry for `mcpServers`. Copilot shares it, since both read a project's `.mcp.json`.
pub(super) fn server_config(
    to: &mut Mapper<'_>,
    name: &str,
    server: &Server<Bound>,
) -> Result<Value> {
    let mut server = server.clone();
    let helper = match &mut server.transport {
        Transport::Remote { headers, .. } => launcher::header_helper(to, headers)?,
        Transport::Stdio { .. } => None,
    };
    servers::check_values(to, &server, |position, value| {
        (matches!(position, Position::Header(_)) && value.contains("${"))
            .then_some("its value holds \"${\", which Claude Code expands again in a header")
    });
    let server = Spelling { reference: &reference, reserved: &["${"] }.server(to, &server)?;
    let mut config = server.to_claude_config();
    servers::carry_extras(to, &server, &mut config, |key, value| match (server.shape, key) {
        (Shape::Claude, "oauth") if value == false => None,
        (Shape::Claude, _) => Some(value),
        (_, "timeout") if value.is_number() => Some(value),
        (_, "oauth") => servers::shared_oauth(value, "scopes"),
        _ => None,
    })?;
    if let Some(words) = helper {
        config.insert(
            "headersHelper".to_owned(),
            text::join(words.iter().map(|word| text::shell_word(word)), " ").into(),
        );
    }
    let config = Value::Object(config);
    servers::enforce(to, &config, |node, found| {
        rules::claude_server(name, node, "config", &rules::Context::default(), found)
    })?;
    Ok(config)
}

/// The rules of `<list>.json`, none if there is no such file.
fn rule_list(files: &Files, list: &str) -> Result<Vec<String>> {
    let file = format!("{list}.json");
    let Some(blob) = files.get(&file) else { return Ok(Vec::new()) };
    let value =
        document::read(Format::Jsonc, &blob.text().context(file.clone())?).context(file.clone())?;
    serde_json::from_value(value[list].clone())
        .ok()
        .with_context(|| format!("{file} must be {{\"{list}\": [rules as strings]}}"))
}
