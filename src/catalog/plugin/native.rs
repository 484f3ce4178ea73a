//! A plugin for Claude Code itself, and an account of what it will run.

use std::convert::Infallible;

use anyhow::Result;
use foldhash::HashSet;
use indexmap::IndexMap;
use serde_json::Value;

use super::declared::{self, HOOKS_FILE, PLUGIN_FILE};
use super::manifest::Plugin;
use super::marketplace::Marketplace;
use super::origin::PluginSource;
use super::{dependencies, prompts};
use crate::catalog::item::SourceItem;
use crate::catalog::options;
use crate::catalog::package::{ClaudePlugin, Package, Payload};
use crate::catalog::references::{self, References};
use crate::formats::json::Node;
use crate::formats::json::one_or_many;
use crate::formats::shape::NodeAt;
use crate::mcp::input::{Input, InputKind};
use crate::mcp::packages::{self, PackageRef};
use crate::mcp::server::Transport;
use crate::mcp::template::{Piece, Template};
use crate::model::effect::{CommandLine, Effect, PartName};
use crate::model::names::{AssistantId, Nature};
use crate::model::{names, text};
use crate::source::Tree;
use crate::sys::blob::{Blob, Files};

pub(super) fn add(
    plugin: &Plugin<'_>,
    marketplace: &Marketplace,
    origin: &PluginSource,
    package: &mut Package,
) -> Result<()> {
    let mut effects = Vec::new();
    let files = if let PluginSource::ClaudeOnly(what) = origin {
        effects.push(Effect::Downloads(what.to_string()));
        package.cautions.extend([
            "the plugin's files are not scanned, and what they run is not shown".into(),
            "if the plugin has a lockfile, Claude Code runs `npm ci --ignore-scripts` there".into(),
        ]);
        None
    } else {
        Some(own_files(plugin, marketplace, package)?)
    };
    let no_files = Files::new();
    let part_effects =
        describe(plugin, files.as_ref().unwrap_or(&no_files), &mut effects, package)?;
    let unanswered = plugin.options.iter().filter(|(_, o)| o.required && o.default.is_null());
    let server_options = server_options(plugin, files.as_ref(), &effects);
    add_inputs(plugin, &server_options, package);
    let payload = ClaudePlugin {
        needs_packages: !effects.is_empty() && files.as_ref().is_some_and(needs_packages),
        marketplace: marketplace.name.clone(),
        manifest: marketplace.rewritten.clone(),
        files,
        effects,
        part_effects,
        server_options,
        required_options: unanswered.map(|(key, _)| key.clone()).collect(),
        variables: needed_variables(plugin),
    };
    package.add(&names::ascii(plugin.name), Payload::ClaudePlugin(payload));
    Ok(())
}

type PartEffects = Vec<(PartName, Effect)>;

/// For a skill's folder that is a plugin too. The skill itself is not among the parts.
pub fn effects_of_folder(name: &str, files: &Files) -> Result<(Vec<Effect>, PartEffects)> {
    let (tree, marketplace) = (
        Tree::of_files(files.clone(), format!("{name}/")),
        Marketplace::of_one("skill", &Value::Null),
    );
    let (mut effects, mut package) = Default::default();
    let mut plugin =
        Plugin::read(&marketplace, &tree, "skill", Some(tree.clone()), Some(AssistantId::Claude))?;
    plugin.items.retain(|item| !item.path.is_empty());
    plugin.load_servers(&mut package)?;
    let of_parts = describe(&plugin, files, &mut effects, &mut package)?;
    Ok((effects, of_parts))
}

/// What a plugin holds, once a client has it.
pub struct Installed {
    pub version: Option<String>,
    pub servers: IndexMap<String, Value>,
    /// Its hooks, language servers and monitors.
    pub programs: Vec<Effect>,
    pub items: Vec<SourceItem>,
}

/// `listing` is its entry in its marketplace, or null.
pub fn installed(tree: &Tree, listing: &Value, assistant: AssistantId) -> Result<Installed> {
    let (marketplace, mut programs) = (Marketplace::of_one("plugin", listing), Vec::new());
    let mut plugin =
        Plugin::read(&marketplace, tree, "plugin", Some(tree.clone()), Some(assistant))?;
    plugin.load_servers(&mut Package::default())?;
    describe_programs(&plugin, &mut programs)?;
    let version = plugin.form.manifests.iter().find_map(|it| it["version"].as_str());
    let version = version.map(str::to_owned);
    Ok(Installed { version, servers: plugin.servers, programs, items: plugin.items })
}

/// Adds what the plugin itself runs to `effects`, and returns what its prompts do.
fn describe(
    plugin: &Plugin<'_>,
    files: &Files,
    effects: &mut Vec<Effect>,
    package: &mut Package,
) -> Result<PartEffects> {
    describe_servers(&plugin.servers, effects, &mut package.left_out);
    effects.extend(plugin.bundles.iter().map(|bundle| Effect::RunsBundle(bundle.to_string())));
    describe_programs(plugin, effects)?;
    if files.keys().any(|path| path.starts_with("bin/")) {
        effects.push(Effect::ExtendsPath);
    }
    Ok(prompts::of_plugin(plugin, files))
}

/// None is required, since Claude Code can ask for it too, and keeps a secret's value itself.
fn add_inputs(plugin: &Plugin<'_>, server_options: &[String], package: &mut Package) {
    for (key, option) in &plugin.options {
        if !option.sensitive || server_options.contains(key) {
            let Ok(input) = options::input::<Infallible>(key, option, |value, _| {
                Ok(Template(vec![Piece::Text(value.to_owned())]))
            });
            package.inputs.push(Input { required: false, ..input });
        }
    }
}

/// A hook gets an option by the same reference as a server, or from a variable named after it.
fn server_options(plugin: &Plugin<'_>, files: Option<&Files>, effects: &[Effect]) -> Vec<String> {
    let Some(files) = files.filter(|_| !plugin.options.is_empty()) else { return Vec::new() };
    let servers = text::join(plugin.servers.values().map(Value::to_string), "\n");
    let hooks = effects.iter().filter(|effect| matches!(effect, Effect::Hooks { .. }));
    let mut others: Vec<_> = hooks.map(Effect::to_string).collect();
    let references_in_hooks = others.join("\n");
    if !others.is_empty() {
        others.extend(files.values().filter_map(|blob| blob.text().ok()));
    }
    let is_for_servers = |key: &&String| {
        let reference = format!("${{user_config.{key}}}");
        let variable = format!("CLAUDE_PLUGIN_OPTION_{}", key.to_uppercase());
        servers.contains(&reference)
            && !references_in_hooks.contains(&reference)
            && !others.iter().any(|text| text.contains(&variable))
    };
    plugin.options.keys().filter(is_for_servers).cloned().collect()
}

/// Claude Code installs packages only in its own copy of a plugin, and only by a lockfile.
fn needs_packages(files: &Files) -> bool {
    let has_dependencies = |blob: &Blob| {
        let text = blob.text().unwrap_or_default();
        let manifest: Value = serde_json::from_str(text::without_bom(&text)).unwrap_or_default();
        manifest["dependencies"].as_object().is_some_and(|all| !all.is_empty())
    };
    (files.contains_key("package-lock.json") || files.contains_key("npm-shrinkwrap.json"))
        && files.get("package.json").is_some_and(has_dependencies)
}

fn own_files(
    plugin: &Plugin<'_>,
    marketplace: &Marketplace,
    package: &mut Package,
) -> Result<Files> {
    let mut files = plugin.files(package)?;
    if let Some(blob) = files.get_mut(PLUGIN_FILE)
        && let Ok(mut manifest) = serde_json::from_str(text::without_bom(&blob.text()?))
        && dependencies::unqualify(&mut manifest, marketplace.published.as_deref())
    {
        *blob = Blob::from_text(&format!("{manifest:#}\n"));
    }
    // In a folder of its own, Claude Code would load all of `skills`, whatever the listing picks.
    if plugin.form.picks_skills {
        let skills = plugin.items.iter().filter(|item| item.nature == Nature::Skill);
        let picked: HashSet<_> = skills.map(|skill| skill.path.as_str()).collect();
        let others: HashSet<_> = (files.keys())
            .filter_map(|path| path.strip_suffix("/SKILL.md"))
            .filter(|dir| skill_folder(dir) == Some(dir) && !picked.contains(dir))
            .map(str::to_owned)
            .collect();
        files.retain(|path, _| skill_folder(path).is_none_or(|dir| !others.contains(dir)));
    }
    Ok(files)
}

/// The `skills/<name>` that `path` is, or lies in.
fn skill_folder(path: &str) -> Option<&str> {
    let name = path.strip_prefix("skills/")?.split('/').next()?;
    path.get(.."skills/".len() + name.len())
}

/// What the server runs, and then what that leaves unpinned.
pub fn describe_command(
    server: &str,
    command: &str,
    args: &[String],
    variables: Vec<String>,
) -> Vec<Effect> {
    let words: Vec<_> = [command].into_iter().chain(args.iter().map(String::as_str)).collect();
    let shown = words.iter().copied().map(quoted).collect();
    let line =
        CommandLine { shown, words: words.iter().copied().map(Into::into).collect(), variables };
    let action = Box::new(Effect::Runs(line));
    let mut effects = vec![Effect::InPart { part: format!("server {server}"), action }];
    effects.extend(packages::unpinned(&words, []).iter().map(PackageRef::effect));
    effects
}

pub(super) fn describe_servers<'s>(
    servers: impl IntoIterator<Item = (&'s String, &'s Value)>,
    effects: &mut Vec<Effect>,
    left_out: &mut Vec<String>,
) {
    for (name, config) in servers {
        let of_server =
            |action| Effect::InPart { part: format!("server {name}"), action: Box::new(action) };
        match references::loadable(name, config).map(|server| server.transport) {
            Ok(Transport::Stdio { command, args, env }) => {
                effects.extend(describe_command(
                    name,
                    &command,
                    &args,
                    env.keys().cloned().collect(),
                ));
                effects.extend(
                    env.into_iter().map(|(name, value)| Effect::PassesVariable { name, value }),
                );
            }
            Ok(Transport::Remote { url, headers, .. }) => {
                effects.push(of_server(Effect::Connects { url }));
                effects.extend(
                    headers.into_iter().map(|(name, value)| Effect::SendsHeader { name, value }),
                );
                let helper = config["headersHelper"].as_str();
                effects.extend(helper.map(|helper| Effect::RunsHeaderHelper(helper.to_owned())));
            }
            // Claude Code has the last word on what it loads, so the plan hides nothing.
            Err(_) if config.get("command").is_some() || config.get("headersHelper").is_some() => {
                effects.push(of_server(Effect::UnknownServer(config.clone())));
            }
            Err(reason) => left_out.push(format!("server {name}: {reason}")),
        }
    }
}

fn describe_programs(plugin: &Plugin<'_>, effects: &mut Vec<Effect>) -> Result<()> {
    for document in plugin.documents("hooks", HOOKS_FILE)? {
        effects.extend(describe_hooks(&document));
    }
    for document in plugin.documents("lspServers", ".lsp.json")? {
        let servers = document.as_object().into_iter().flatten();
        effects.extend(servers.map(|(name, lsp)| Effect::InPart {
            part: format!("language server {name}"),
            action: Box::new(action(lsp)),
        }));
    }
    for document in plugin.documents("monitors", "monitors/monitors.json")? {
        let monitors = one_or_many(&document).iter();
        effects.extend(monitors.map(|monitor| Effect::InBackground(Box::new(action(monitor)))));
    }
    Ok(())
}

pub(super) fn describe_hooks(document: &Value) -> Vec<Effect> {
    let node = Node::of(document);
    let hooks = declared::hooks(&NodeAt::new(&node, "")).into_iter();
    hooks
        .map(|(event, matcher, hook)| {
            Effect::hook(event, Some(matcher), action(&hook.node.to_value()))
        })
        .collect()
}

pub fn action(handler: &Value) -> Effect {
    match (handler["command"].as_str(), handler["url"].as_str(), handler["type"].as_str()) {
        (Some(command), ..) => {
            let arguments = one_or_many(&handler["args"]).iter().filter_map(Value::as_str);
            Effect::RunsScript(text::join(
                [command.to_owned()].into_iter().chain(arguments.map(quoted)),
                " ",
            ))
        }
        (_, Some(url), _) => Effect::Posts { url: url.to_owned() },
        (.., Some("prompt" | "agent")) => Effect::AsksModel,
        _ => Effect::UnknownAction(handler.clone()),
    }
}

/// Quotes only what would otherwise read as several words, or as none.
fn quoted(word: &str) -> String {
    let is_one_word = !word.is_empty() && !word.contains(char::is_whitespace);
    if is_one_word { word.to_owned() } else { text::shell_word(word).into_owned() }
}

/// The variables that its servers take from the environment, with no default.
fn needed_variables(plugin: &Plugin<'_>) -> Vec<String> {
    let mut references = References::of_plugin(&plugin.options);
    let mut mentioned = String::new();
    for (name, config) in &plugin.servers {
        if references.server(name, config).is_ok() {
            mentioned.push_str(&config.to_string());
        }
    }
    let inputs = references.into_inputs().into_iter();
    let needed = inputs.filter(|input| {
        (input.required || input.kind == InputKind::Ambient { fallback: None })
            && mentioned.contains(&format!("${{{}}}", input.name))
    });
    needed.map(|input| input.name).collect()
}
